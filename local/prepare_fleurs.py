#!/usr/bin/env python3
"""Make OUT/train, OUT/dev and OUT/test from FLEURS.

CORPUS holds [data/]<language>/audio/{train,dev,test}/*.wav, which is where the archives unpack; the level
audio/ may be absent. FLEURS does not name its speakers.

    local/prepare_fleurs.py --languages "en_us es_419 fr_fr" /corpora/fleurs data/corpus
"""

from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, audio_files, write_corpus
from lidkit.corpora.folders import choose_languages
from lidkit.errors import LidkitError


def read(language: Path, part: str) -> list[Clip]:
    for folder in (language / "audio" / part, language / part):
        if folder.is_dir() and (paths := audio_files(folder)):
            return [Clip(f"{language.name}/{part}/{path.stem}", path, language.name) for path in paths]
    raise LidkitError(f"{language} has no {part} audio. Unpack {part}.tar.gz in {language / 'audio'}.")


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--languages", type=corpora.names, help='such as "en_us fr_fr" (default: all)')
    args = parser.parse_args()
    root = args.corpus / "data" if (args.corpus / "data").is_dir() else args.corpus
    languages = choose_languages(root, ["audio", "train"], args.languages)
    parts = ("train", "dev", "test")
    write_corpus(args.out, {part: [clip for folder in languages for clip in read(folder, part)] for part in parts})


if __name__ == "__main__":
    script.run(main)
