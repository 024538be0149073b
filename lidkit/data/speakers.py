"""Whom a front end was trained on. It keeps hashes of their names, to tell whether a later test set has them."""

import hashlib

import numpy as np

from lidkit.io.datadir import DataDir


def _hash(speaker: str) -> int:
    """Case is ignored, as it is in the names of speakers' folders."""
    return int.from_bytes(hashlib.sha256(speaker.casefold().encode()).digest()[:7], "big")


def hashed(*sets: DataDir) -> np.ndarray:
    """(speakers,), sorted."""
    return np.unique([_hash(speaker) for data in sets for speaker in set(data.utt2spk.values())])


def among(hashes: np.ndarray, data: DataDir) -> list[str]:
    """Those of the data's speakers who have these hashes."""
    known = set(hashes.tolist())
    return sorted(speaker for speaker in set(data.utt2spk.values()) if _hash(speaker) in known)
