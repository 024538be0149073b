"""Vector directories as the labelled examples that back ends learn from."""

import dataclasses
import operator
import sys
from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path

import numpy as np

from lidkit.backends.training import Examples
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import WHOLE, duration_of, originals
from lidkit.recipe.vectors import gather, read_seconds


def describe(folder: Path, languages: list[str]) -> Examples:
    """A folder's examples, with each language as its place in `languages`, and as yet with vectors of length 0."""
    data = DataDir.read(folder, needs=["utt2lang"])
    segments, plain = list(data.utt2spk), set(originals(data))
    number = {language: place for place, language in enumerate(languages)}
    nominal, duration = data.extra.get("utt2condition", {}), cache(duration_of)
    return Examples(
        np.array(segments, object),
        np.empty((len(segments), 0), np.float32),
        np.array([number.get(language, -1) for language in data.utt2lang.values()]),
        np.array(list(map(sys.intern, data.utt2spk.values())), object),
        read_seconds(folder, segments),
        np.array([duration(nominal.get(segment, WHOLE)) for segment in segments]),
        np.array([segment not in plain for segment in segments]),
    )


def with_vectors(parts: Sequence[tuple[Path, Examples]]) -> Examples:
    """The examples that `describe` gave for each folder, or some of them, joined and with their vectors."""
    joined = reduce(operator.add, (examples for _, examples in parts))
    return dataclasses.replace(joined, vectors=gather([(folder, list(part.names)) for folder, part in parts]))


def read_examples(folder: Path, languages: list[str]) -> Examples:
    return with_vectors([(folder, describe(folder, languages))])
