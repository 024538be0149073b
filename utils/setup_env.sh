#!/usr/bin/env bash
# Makes .venv and installs lidkit in it with the named extras, unless that is already done.
# PYTHON chooses the interpreter. With LIDKIT_ENV set, that environment is used as it is.
# In a folder from `lidkit new`, it only adds what the extras need to the environment that path.sh names.
#
# Example: utils/setup_env.sh demo
set -euo pipefail

cd -P "$(dirname "$0")/.."
if [[ ! -f lidkit/__init__.py ]]; then
  # shellcheck source=path.sh
  . ./path.sh
  if [[ ! -x ${LIDKIT_ENV:-}/bin/python3 ]]; then
    echo "error: no Python environment at '${LIDKIT_ENV:-}'. Set LIDKIT_ENV in path.sh to one that has lidkit." >&2
    exit 1
  fi
  exec python3 -m lidkit.recipe.extras "$@"
fi
[[ -z ${LIDKIT_ENV:-} ]] || exit 0
python=${PYTHON:-python3}

# An environment cannot be moved, so one that was made elsewhere is made again.
if [[ ! -x .venv/bin/python || $(cat .venv/lidkit-root 2>/dev/null) != "$PWD" ]]; then
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "error: lidkit needs Python 3.10 or later. Set PYTHON to such an interpreter." >&2
    exit 1
  fi
  "$python" -m venv --clear .venv
  echo "$PWD" >.venv/lidkit-root
fi

for extra in "${@:-core}"; do
  if ! cmp -s pyproject.toml ".venv/lidkit-$extra"; then
    echo "Installing lidkit ($extra) in .venv. This happens once."
    if [[ $extra == core ]]; then package=.; else package=".[$extra]"; fi
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable "$package"
    .venv/bin/python -m compileall -q lidkit  # as pip does for an ordinary install
    cp pyproject.toml ".venv/lidkit-$extra"
    cp pyproject.toml .venv/lidkit-core
  fi
done
