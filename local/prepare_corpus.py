#!/usr/bin/env python3
"""Make the data directory OUT/all from your own audio.

CORPUS is a folder, CORPUS/<language>/[<speaker>/]<file>, or a manifest: a CSV or TSV file with the columns
path and language, and if you have them speaker, start, end and channel.

    local/prepare_corpus.py ~/recordings data/corpus
    local/prepare_corpus.py ~/recordings/calls.csv data/corpus
"""

from lidkit import corpora, script
from lidkit.corpora import write_corpus
from lidkit.corpora.folders import read_folder
from lidkit.corpora.manifest import read_manifest


def main() -> None:
    args = corpora.parser(__doc__).parse_args()
    read = read_folder if args.corpus.is_dir() else read_manifest
    write_corpus(args.out, {"all": read(args.corpus)})


if __name__ == "__main__":
    script.run(main)
