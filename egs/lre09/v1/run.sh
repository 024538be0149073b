#!/usr/bin/env bash
# NIST LRE 2009 as in the papers: 23 targets at 3, 10 and 30 s, closed and open set.
# DIR holds the LDC corpora that you have, each in a folder named by its catalogue number.
#
#   egs/lre09/v1/run.sh --corpus DIR [--key FILE] [--list FILE] [--duration-column N]
#
set -euo pipefail

prepare=(prepare_lre.py --year 09)
prepare_options="--key --list --duration-column"
# shellcheck source=utils/recipe.sh
. "$(dirname "$0")/utils/recipe.sh"
