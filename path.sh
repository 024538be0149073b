# shellcheck shell=bash
# Puts lidkit's Python and the `lidkit` command on PATH. It installs nothing.
# To use an environment of your own that has lidkit in it, set LIDKIT_ENV to its folder.
PATH="${LIDKIT_ENV:-$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)/.venv}/bin:$PATH"
export PATH LC_ALL=C PYTHONUTF8=1 PYTHONUNBUFFERED=1
