# shellcheck shell=bash
# Sets a script's variables from its command line. Source it after the defaults:
#
#   num_gauss=64  # Gaussians in the UBM
#   . utils/parse_options.sh
#
# Then `--num-gauss 128` or `--num-gauss=128` sets num_gauss, and "$@" keeps what follows the options.
# The options are the unindented lower-case assignments above that line, and `cmd` if cmd.sh is sourced
# there; `name=$(...)` counts only if it has a comment. An option that defaults to true or false takes
# nothing else. `--config FILE` sources name=value lines first, so flags win. `--help` prints the script's
# opening comment and its options. An option whose comment says "repeatable" keeps every value, one to a line.
# Afterwards, $options_all has the options' names and $options_given those that the caller set. Works in Bash 3.2.

options_fail() {
  printf '%s: error: %s\n' "${0##*/}" "$1" >&2
  exit 1
}

# Prints lines 1 to $2 of the calling script $1, which may have changed folder since it started.
_options_preamble() {
  local file
  for file in "$1" "${OLDPWD:-.}/$1" "${1##*/}"; do
    if [[ -f $file && $(sed -n "$2p" <"$file") == *parse_options* ]]; then
      sed "$2q" <"$file"
      return
    fi
  done
  options_fail "cannot find $1 to read its options. Source parse_options.sh before changing folder."
}

# Prints "name comment" for each option that the preamble on standard input declares.
_options_declared() {
  local line name comment seen=' '
  local assignment='^(export +)?([a-z][a-z0-9_]*)=(.*)' commented='[[:space:]]# +(.*)'
  local computed='^"?([$]?[(]|`)' sources_cmd='^[^#]*(\.|source) [^#]*cmd\.sh'
  while IFS= read -r line; do
    comment=
    if [[ $line =~ $commented ]]; then comment=${BASH_REMATCH[1]}; fi
    if [[ $line =~ $assignment ]]; then
      name=${BASH_REMATCH[2]}
      if [[ -z $comment && ${BASH_REMATCH[3]} =~ $computed || $seen == *" $name "* ]]; then continue; fi
      seen="$seen$name "
      printf '%s %s\n' "$name" "$comment"
    elif [[ $line =~ $sources_cmd ]]; then
      seen="$seen+cmd.sh "
    fi
  done
  if [[ $seen == *" +cmd.sh "* && $seen != *" cmd "* ]]; then echo "cmd the job runner, from cmd.sh"; fi
}

_options_help() {
  local _name _comment _default
  sed -n -e '/^#!/d' -e '/^# *shellcheck /d' -e '/^#/!q' -e 's/^# \{0,1\}//p' <<<"$_options_text"
  printf '\nOptions:\n'
  while read -r _name _comment; do
    if [[ -z $_name || $_name == config ]]; then continue; fi
    _default=${!_name:-}
    printf '  --%-16s %s\n' "${_name//_/-}" "$_comment${_default:+${_comment:+ }(default: $_default)}"
  done <<<"$_options_list"
  printf '  --%-16s %s\n' config "a file of name=value lines; flags override it" help "show this text"
}

_options_has() {
  [[ $1 != *[![:alnum:]_]* && -n $1 && $'\n'$_options_list == *$'\n'"$1 "* ]]
}

# Sources a configuration file. A misspelt name would otherwise be set, and silently have no effect.
options_source() {
  local _text _line _name _rest _number=0
  local _setting='^[[:space:]]*(export +)?([-[:alnum:]_]+)(.*)' _environment='^[[:space:]]*export +[[:upper:]]'
  local _loose_space=$'^=[^"\'$\\\\(;#[:space:]]*[[:space:]]+[^#[:space:]]'
  [[ -r $1 && ! -d $1 ]] || options_fail "cannot read the configuration file $1."
  _text=$(<"$1")
  _text=${_text#$'\xef\xbb\xbf'}
  _text=${_text//$'\r\n'/$'\n'}
  _text=${_text//$'\r'/$'\n'}
  while IFS= read -r _line; do
    _number=$((_number + 1))
    if [[ $_line =~ $_environment || ! $_line =~ $_setting ]]; then continue; fi
    _name=${BASH_REMATCH[2]} _rest=${BASH_REMATCH[3]}
    if [[ $_name != *-* && $_rest == =* && ! $_rest =~ $_loose_space ]]; then
      _options_has "$_name" || options_fail "$1, line $_number: unknown option $_name."
      options_given+=" $_name"
    elif [[ $_name == *-* || $_rest == [=:]* || $_rest == ' ='* ]] || _options_has "$_name"; then
      options_fail "$1, line $_number: write a setting as some_name=value or some_name=\"two words\"."
    fi
  done <<<"$_text"
  "$BASH" -n <<<"$_text" || options_fail "$1 is not valid Bash. Check its quotes."
  # shellcheck source=/dev/null
  . /dev/stdin <<<"$_text"
}

# Sets the variables, and _options_used to the number of arguments that were options.
_options_parse() {
  local _total=$# _flag _name _value _comment _switches='' _flagged='' _index _names=() _values=()
  while [[ ${1:-} == --?* || ${1:-} == -h ]]; do
    _flag=${1%%=*}
    _name=${_flag#--}
    _name=${_name//-/_}
    if [[ $_flag == --help || $_flag == -h ]]; then
      _options_help
      exit 0
    fi
    [[ $_name == config ]] || _options_has "$_name" || options_fail "unknown option $_flag. See --help."
    if [[ $1 == *=* ]]; then
      _value=${1#*=}
    else
      [[ $# -gt 1 && $2 != --* ]] || options_fail "$_flag needs a value. See --help."
      _value=$2
      shift
    fi
    shift
    _names+=("$_name")
    _values+=("$_value")
  done
  if [[ ${1:-} == -- ]]; then shift; fi
  _options_used=$((_total - $#))

  while read -r _name _comment; do
    if [[ -z $_name ]]; then continue; fi
    options_all+=" $_name"
    case ${!_name:-} in true | false) _switches="$_switches $_name" ;; esac
  done <<<"$_options_list"
  for ((_index = 0; _index < ${#_names[@]}; _index++)); do
    if [[ ${_names[_index]} == config ]]; then options_source "${_values[_index]}"; fi
  done
  for ((_index = 0; _index < ${#_names[@]}; _index++)); do
    _name=${_names[_index]} _value=${_values[_index]}
    if [[ $_name == config ]]; then continue; fi
    if [[ "$_flagged " == *" $_name "* && $(grep "^$_name " <<<"$_options_list") == *repeatable* ]]; then
      _value=${!_name}$'\n'$_value
    fi
    _flagged+=" $_name" options_given+=" $_name"
    # Not `printf -v`: in Bash 3.2 it does not assign an empty value.
    IFS= read -r -d '' "$_name" < <(printf '%s\0' "$_value")
  done
  for _name in $_switches; do
    case ${!_name} in
      true | false) ;;
      *) options_fail "--${_name//_/-} takes true or false, not '${!_name}'." ;;
    esac
  done
}

_options_text=$(_options_preamble "${BASH_SOURCE[1]:-$0}" "${BASH_LINENO[0]}") || exit 1
_options_list=$(_options_declared <<<"$_options_text")
options_all='' options_given=''
_options_parse ${1+"$@"}
shift "$_options_used"
unset _options_text _options_used
