#!/usr/bin/env python3
"""Make the data directory OUT/all from your own data.

CORPUS is a folder, CORPUS/<language>/[<speaker>/]<file>; or a manifest, a CSV, TSV or JSON Lines file with the
columns path and language, and if you have them speaker, start, end and channel; or a Kaldi data directory, which
keeps its ids and needs no audio. Folders train, dev and test within each language give OUT/train and so on.

    local/prepare_corpus.py ~/recordings data/corpus
    local/prepare_corpus.py ~/recordings/calls.csv data/corpus
"""

from lidkit import corpora, script
from lidkit.corpora.reading import copy_data_dir, is_data_dir, read_clips


def main() -> None:
    args = corpora.parser(__doc__).parse_args()
    if is_data_dir(args.corpus):
        copy_data_dir(args.corpus, args.out)
    else:
        corpora.write_corpus(args.out, read_clips(args.corpus))


if __name__ == "__main__":
    script.run(main)
