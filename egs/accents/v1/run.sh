#!/usr/bin/env bash
# Accents of English from the Speech Accent Archive, as DIR/<accent>/<speaker>/<file>, with whisper-base's frames.
#
#   egs/accents/v1/run.sh --corpus DIR
#
set -euo pipefail

prepare=(prepare_corpus.py)
prepare_options=
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
