#!/usr/bin/env python3
"""Make OUT/train and OUT/test from VoxLingua107.

CORPUS holds <language>/<clip>. The corpus's development set, dev/<language>/<clip> inside or beside CORPUS,
is the test set. A clip's video stands in for its speaker. Languages that are not targets stay in OUT/train.

    local/prepare_voxlingua107.py /corpora/voxlingua107 data/corpus
"""

import logging
from pathlib import Path

from lidkit import corpora, script
from lidkit.corpora import Clip, audio_files, subfolders, write_corpus
from lidkit.errors import LidkitError, some

log = logging.getLogger("lidkit")
VIDEO_ID_LENGTH = 11


def read(folders: list[Path]) -> list[Clip]:
    return [
        Clip(f"{path.stem}-{folder.name}", path, folder.name, speaker=path.name[:VIDEO_ID_LENGTH])
        for folder in folders
        for path in audio_files(folder)
    ]


def find_dev(corpus: Path) -> Path:
    for folder in (corpus / "dev", corpus.absolute().parent / "dev"):
        if folder.is_dir() and folder != Path("/dev"):
            return folder
    raise LidkitError(f"no folder dev inside or beside {corpus}. Unpack dev.zip there, or name it with --dev-folder.")


def main() -> None:
    parser = corpora.parser(__doc__)
    parser.add_argument("--dev-folder", type=Path, help="the unpacked dev.zip, if it is elsewhere")
    parser.add_argument(
        "--targets", type=corpora.names, help='such as "de en fr" (default: the languages in both sets)'
    )
    args = parser.parse_args()
    root = args.corpus / "train" if (args.corpus / "train").is_dir() else args.corpus
    folders = subfolders(root)
    dev = args.dev_folder or find_dev(root)
    train = read([folder for folder in folders if folder.name != "dev" and not folder.samefile(dev)])
    test = read(subfolders(dev))

    trained = {clip.language for clip in train}
    targets = set(args.targets or trained & {clip.language for clip in test})
    if not targets:
        raise LidkitError(f"no language has audio both in {root} and in {dev}. Unpack each into <language>/.")
    if lacking := targets - trained:
        raise LidkitError(f"{root} has no audio for {some(sorted(lacking))}. It has {' '.join(sorted(trained))}.")
    tested = {clip.speaker for clip in test}
    kept = [clip for clip in train if clip.speaker not in tested]
    if len(kept) < len(train):
        log.warning(f"left out {len(train) - len(kept)} training clips from videos that are in {dev}")
    write_corpus(args.out, {"train": kept, "test": test}, targets)


if __name__ == "__main__":
    script.run(main)
