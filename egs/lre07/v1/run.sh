#!/usr/bin/env bash
# NIST LRE 2007 as in the papers: 14 targets at 3, 10 and 30 s, closed and open set.
# DIR holds the LDC corpora that you have, each in a folder named by its catalogue number.
#
#   egs/lre07/v1/run.sh --corpus DIR [--key FILE] [--list FILE]
#
set -euo pipefail

prepare=(prepare_lre.py --year 07)
prepare_options="--key --list"
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
