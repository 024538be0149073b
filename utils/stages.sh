# shellcheck shell=bash
# What a driver needs to run numbered stages, and commands side by side. Source it after parse_options.sh.

[[ ${stage:-}${stop_stage:-} =~ ^[0-9]+$ ]] || options_fail "--stage and --stop-stage take a stage's number."

# begin NUMBER TITLE: waits for what was started; then, if that stage is to run, announces it and succeeds.
begin() {
  finish
  ((stage <= $1 && $1 <= stop_stage)) && printf '\n[%3d s] Stage %s: %s\n' "$SECONDS" "$1" "$2"
}

# start COMMAND...: runs it beside the others. finish: waits for them all, and exits if one has failed.
started=()
start() {
  "$@" &
  started+=("$!")
}
finish() {
  local process
  for process in ${started[@]+"${started[@]}"}; do wait "$process" || exit; done
  started=()
}

# default_jobs: one for each core, up to 8. Systems run side by side, and each job's accumulators take disk.
default_jobs() {
  local cores
  cores=$(getconf _NPROCESSORS_ONLN)
  echo $((cores < 8 ? cores : 8))
}

# Commands that run side by side share the machine's cores, and say each thing once between them.
scratch=$(mktemp -d)
export LIDKIT_SLOTS=$scratch LIDKIT_SAID=$scratch
# Idle threads would only spin. Runners set each job's own number.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1

stop_everything() {
  kill ${started[@]+"${started[@]}"} 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap stop_everything EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP
