#!/usr/bin/env python3
"""steps/extract_vectors.py, under the name that Kaldi's recipes give it.

Example:
    steps/extract_ivectors.py --nj 4 exp/extractor/w20 exp/mfcc/test/w20 exp/vectors/w20/test
"""

from extract_vectors import main

from lidkit import script

if __name__ == "__main__":
    script.run(lambda: main(__doc__))
