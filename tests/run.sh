#!/usr/bin/env bash
# Sets up what it needs, then runs the linters, the type checker and the tests. Arguments go to pytest:
# `tests/run.sh -m slow` runs the tests that install packages or download models.
set -euo pipefail
cd "$(dirname "$0")/.."

utils/setup_env.sh test
. ./path.sh
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 # the tests run side by side

ruff check .
ruff format --check --quiet .
shellcheck -x ./*.sh .ci/* {local,tests,utils}/*.sh egs/*/*/*.sh
mypy
pytest --quiet --numprocesses auto "$@"
