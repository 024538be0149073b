#!/usr/bin/env python3
"""Make data directories from a release of Mozilla Common Voice.

CORPUS holds <locale>/clips/ and <locale>/*.tsv. Where every locale has train.tsv and test.tsv, they give
OUT/train and OUT/test, and dev.tsv gives OUT/dev. Otherwise validated.tsv gives OUT/all.

    local/prepare_commonvoice.py --languages "cy de en" /corpora/cv-corpus-17.0-2024-03-15 data/corpus
"""

import logging

from lidkit import corpora, script
from lidkit.corpora import Clip, write_corpus
from lidkit.corpora.folders import choose_languages, read_common_voice

log = logging.getLogger("lidkit")


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--languages", type=corpora.names, help='such as "cy de en" (default: every locale)')
    parser.add_argument(
        "--validated", type=script.boolean, default=False, help="true: use validated.tsv, which is larger"
    )
    args = parser.parse_args()
    locales = choose_languages(args.corpus, ["clips"], args.languages)

    def everywhere(table: str) -> bool:
        return all((locale / table).is_file() for locale in locales)

    if args.validated or not (everywhere("train.tsv") and everywhere("test.tsv")):
        tables = {"all": "validated.tsv"}
    else:
        tables = {part: f"{part}.tsv" for part in ("test", "dev", "train") if everywhere(f"{part}.tsv")}

    # The release keeps speakers apart within a locale, but some people record in several.
    parts: dict[str, list[Clip]] = {}
    held_out: set[str | None] = set()
    for part, table in tables.items():
        clips = [clip for locale in locales for clip in read_common_voice(locale / table)]
        parts[part] = [clip for clip in clips if clip.speaker not in held_out]
        if shared := len(clips) - len(parts[part]):
            log.warning(f"{table}: left out {shared} clips whose speakers are in a held-out set")
        held_out.update(clip.speaker for clip in clips)
    write_corpus(args.out, parts)


if __name__ == "__main__":
    script.run(main)
