#!/usr/bin/env bash
# Makes .venv and installs lidkit in it with the named extras, unless that is already done.
# PYTHON chooses the interpreter. With LIDKIT_ENV set, that environment is used as it is.
# A .venv of your own, or the environment of a folder from `lidkit new`, gains the packages that it lacks
# and keeps those that it has.
#
# Example: utils/setup_env.sh demo
set -euo pipefail

fail() {
  echo "error: $*" >&2
  exit 1
}

cd -P "$(dirname "$0")/.."
if [[ ! -f lidkit/__init__.py ]]; then
  # shellcheck source=path.sh
  . ./path.sh
  [[ -x ${LIDKIT_ENV:-}/bin/python3 ]] ||
    fail "no Python environment at '${LIDKIT_ENV:-}'. Set LIDKIT_ENV in path.sh to one that has lidkit."
  exec python3 -m lidkit.extras "$@"
fi
[[ -z ${LIDKIT_ENV:-} ]] || exit 0
python=${PYTHON:-python3}
remedy="Move it away, or set LIDKIT_ENV to an environment that has lidkit."

check_version() {
  "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 14))' ||
    fail "$1 is not Python 3.10 to 3.14, the versions with wheels of ONNX Runtime and lidkit's other packages. $2"
}

# Waits for any other set-up, and holds it off until this script ends. macOS has no flock program.
lock() {
  exec 9>>.venv.lock
  "$1" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' 2>/dev/null || true # some cluster filesystems have no locks
}

is_ours() { [[ ! -L .venv && -f .venv/lidkit-root ]]; }
is_absent() { [[ ! -L .venv && (! -e .venv || (-d .venv && -z $(ls -A .venv))) ]]; }
works_here() { [[ -x .venv/bin/python3 && $(cat .venv/lidkit-root 2>/dev/null) -ef . ]]; }
has() { for extra; do cmp -s pyproject.toml ".venv/lidkit-$extra" || return 1; done; }

# Another set-up may be making it just now, so the mark of ours is looked for last.
if ! is_absent && ! is_ours; then
  [[ $(.venv/bin/python3 -I -c 'import sys; print(sys.prefix)' 2>/dev/null) -ef .venv ]] ||
    fail "$PWD/.venv is not a working Python environment, and lidkit did not make it. $remedy"
  lock .venv/bin/python3
  source=$(.venv/bin/python3 -I -c 'import lidkit; print(lidkit.__path__[0])' 2>/dev/null || true)
  [[ -z $source || $source -ef lidkit ]] || fail "$PWD/.venv has another copy of lidkit, at $source. $remedy"
  if [[ -z $source ]] || { [[ -f .venv/lidkit-core ]] && ! has core; }; then
    check_version .venv/bin/python3 "$remedy"
    .venv/bin/python3 -m lidkit.extras --checkout .
    cp pyproject.toml .venv/lidkit-core
  fi
  exec .venv/bin/python3 -m lidkit.extras "$@"
fi

if works_here && has "${@:-core}"; then exit 0; fi
lock "$python"
if ! works_here; then
  check_version "$python" "Set PYTHON to such an interpreter."
  if ! is_absent; then # it was moved, or its Python has gone; but the user may have added to it
    aside=$(mktemp -d .venv.old.XXXXXX)
    mv .venv "$aside"
    echo "The old .venv does not work here. It is now in $PWD/$aside, which you may delete."
  fi
  mkdir -p .venv
  touch .venv/lidkit-root
  "$python" -m venv .venv
  echo "$PWD" >.venv/lidkit-root
fi

for extra in "${@:-core}"; do
  if ! has "$extra"; then
    echo "Installing lidkit ($extra) in .venv. This happens once."
    if [[ $extra == core ]]; then package=.; else package=".[$extra]"; fi
    .venv/bin/python3 -m pip install --quiet --disable-pip-version-check --editable "$package"
    .venv/bin/python3 -m compileall -q lidkit  # as pip does for an ordinary install
    cp pyproject.toml ".venv/lidkit-$extra"
    cp pyproject.toml .venv/lidkit-core
  fi
done
