"""What a finished run suggests for the next."""

from collections import defaultdict
from pathlib import Path
from statistics import median

from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, conditions, originals
from lidkit.recipe import systems
from lidkit.recipe.vector_dirs import SECONDS, read_seconds
from lidkit.recipe.work import RunOptions

ENOUGH_MINUTES = 60


def better_front_end(work: Path, options: RunOptions) -> str | None:
    """Advice to use an encoder, if the run had only i-vectors and its typical language has too little real speech."""
    if options["pretrained"] or options["vectors"] or (work / "data/sets/train/synthetic").exists():
        return None
    vectors = work / "exp/vectors" / systems.read(work / "exp" / systems.TABLE)[0].front_end
    seconds: dict[str, float] = defaultdict(float)
    for folder in (vectors / "train", vectors / "dev"):
        if not (folder / SECONDS).exists():
            return None
        data = DataDir.read(folder, needs=["utt2lang"])
        whole = sorted(set(conditions(data)[WHOLE]).intersection(originals(data)))
        for segment, length in zip(whole, read_seconds(folder, whole), strict=True):
            seconds[data.utt2lang[segment]] += length
    if (minutes := median(seconds.values()) / 60) >= ENOUGH_MINUTES:
        return None
    return (
        f"the typical language has {minutes:.1f} minutes of speech to learn from. With under an hour, "
        "--pretrained openai/whisper-base usually makes far fewer errors than i-vectors: see docs/pretrained.md."
    )
