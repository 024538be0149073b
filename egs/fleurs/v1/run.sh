#!/usr/bin/env bash
# FLEURS, with its own splits.
#
#   egs/fleurs/v1/run.sh --corpus DIR [--languages "de_de en_us"]
#
set -euo pipefail

prepare=(prepare_fleurs.py)
prepare_options="--languages"
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
