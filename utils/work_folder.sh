# shellcheck shell=bash disable=SC2034,SC2154  # run.sh sources this, and shares its variables
# Opens the work folder: locks it, recalls its options, sets up Python, and gets the lists that the stages loop over.

# settings NAME...: sets `settings` to NAME=VALUE for each of those variables.
settings() {
  local name
  settings=()
  for name in "$@"; do settings+=("$name=${!name}"); done
}

# settle: sets the options from the --defaults file, and then from the scratch folder's file, which wins.
settle() {
  if [[ -n $defaults ]]; then options_source "$defaults"; fi
  # shellcheck source=/dev/null
  . "$scratch/options"
}

data_caller=$PWD vectors_caller=$PWD
arguments=$(printf '%s\n' "$@")
if [[ -n $arguments ]]; then options_given+=" arguments"; fi
for name in $options_given options_given; do printf '%s=%q\n' "$name" "${!name}"; done >"$scratch/options"
settle
work=${work:-${recipe:-$root}}
[[ $work == /* ]] || work=$PWD/$work
data=$work/data
exp=$work/exp

"$root/utils/setup_env.sh"
# shellcheck source=path.sh
. "${recipe:-$root}/path.sh"
mkdir -p "$exp"
exec 9<>"$exp/.run.lock"
# shellcheck disable=SC2086  # a list of names
settings $options_given
"$root/utils/work_folder.py" open "$work" ${settings[@]+"${settings[@]}"} >"$scratch/options"
printf '%s=%q\n' work "$work" stage "$stage" stop_stage "$stop_stage" >>"$scratch/options"
# shellcheck source=/dev/null
. "$scratch/options"  # which may name the recipe and its defaults
settle
recipe=${recipe:-$root}

# shellcheck source=path.sh
. "$recipe/path.sh"
# shellcheck disable=SC2086
settings $options_all arguments data_caller vectors_caller options_given
"$root/utils/work_folder.py" start "$work" "${settings[@]}" >"$scratch/lists"
# shellcheck source=/dev/null
. "$scratch/lists"
if $needs_torch; then "$root/utils/setup_env.sh" torch; fi

set --
while IFS= read -r argument; do set -- "$@" "$argument"; done < <(grep . <<<"$arguments")
