# shellcheck shell=bash disable=SC2154  # the recipe sets `prepare` and `prepare_options`
# The rest of every egs/*/*/run.sh: calls the driver with that recipe's settings and preparation script.
#   prepare          an array: the script in local/, and its fixed arguments
#   prepare_options  the options that go to that script and not to the driver

recipe=$(cd "$(dirname "$0")" && pwd)
driver=$(cd -P "$recipe/utils/.." && pwd)/run.sh
options=()
while (($#)); do
  if [[ $1 == --help || $1 == -h ]]; then
    sed -n -e '/^#!/d' -e '/^#/!q' -e 's/^# \{0,1\}//p' "$0"
    "$driver" --help | sed -n '/^Options:/,$p'
    exit
  elif [[ -z $1 || " $prepare_options " != *" ${1%%=*} "* ]]; then
    options+=("$1")
  elif [[ $1 == *=* || $# -eq 1 ]]; then
    prepare+=("$1")
  else
    prepare+=("$1" "$2")
    shift
  fi
  shift
done

exec "$driver" --recipe "$recipe" --defaults "$recipe/run.conf" --prepare "$recipe/local/${prepare[0]}" \
  ${options[@]+"${options[@]}"} -- "${prepare[@]:1}"
