#!/usr/bin/env bash
# VoxLingua107: trains on CORPUS/<language>/ and scores CORPUS/dev/<language>/.
#
#   egs/voxlingua107/v1/run.sh --corpus DIR [--dev-folder DIR] [--targets "de en fr"]
#
set -euo pipefail

prepare=(prepare_voxlingua107.py)
prepare_options="--dev-folder"
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
