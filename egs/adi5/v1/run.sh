#!/usr/bin/env bash
# Five Arabic dialects, from ready-made i-vectors and no audio: the worked example of --vectors.
# DIR holds ivectors.ark, utt2lang and utt2spk.
#
#   egs/adi5/v1/run.sh --corpus DIR
#
set -euo pipefail

prepare=(prepare_corpus.py)
prepare_options=
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
