#!/usr/bin/env bash
# Mozilla Common Voice: its own splits where it has them, or else the validated clips, divided by speaker.
#
#   egs/commonvoice/v1/run.sh --corpus DIR [--languages "de en fr"] [--validated true]
#
set -euo pipefail

prepare=(prepare_commonvoice.py)
prepare_options="--languages --validated"
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
