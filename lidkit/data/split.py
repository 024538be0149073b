"""Dividing speakers: into a training and a held-out set, or into folds for cross-validation."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

FOLDS = 5


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    """Put names in a random order in which no name's place, relative to another, depends on the rest."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())


def _choose(sizes: Mapping[str, int], goal: float, seed: int) -> list[str]:
    """Choose names at random whose sizes add up to about `goal`."""
    chosen = []
    for name in _shuffled(sizes, seed):
        if sizes[name] < 2 * goal:  # taking it brings the sum nearer
            chosen.append(name)
            goal -= sizes[name]
    return chosen


def hold_out(utt2spk: Mapping[str, str], utt2lang: Mapping[str, str], share: float, seed: int) -> set[str]:
    """Choose utterances to hold out: whole speakers, with about `share` of each language's utterances.

    A language with several speakers gets at least one on each side. Where shared speakers rule that
    out, it stays in. A language with one speaker is divided by utterance, and a lone utterance stays in.
    Languages affect each other only through the speakers that they share.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must lie between 0 and 1, not {share}")
    members: dict[str, list[str]] = defaultdict(list)
    for utterance in utt2spk:
        members[utt2lang[utterance]].append(utterance)
    sizes = {language: Counter(utt2spk[key] for key in keys) for language, keys in members.items()}
    speakers = _held_speakers({key: count for key, count in sizes.items() if len(count) > 1}, share, seed)
    held: set[str] = set()
    for language, utterances in members.items():
        if len(sizes[language]) > 1:
            held.update(key for key in utterances if utt2spk[key] in speakers)
        else:
            count = min(max(round(share * len(utterances)), 1), len(utterances) - 1)
            held.update(_shuffled(utterances, seed)[:count])
    return held


def _held_speakers(sizes: Mapping[str, Counter[str]], share: float, seed: int) -> set[str]:
    """Choose the speakers to hold out. `sizes` counts each speaker's utterances in each language."""
    spoken: dict[str, list[str]] = defaultdict(list)
    for language, counts in sizes.items():
        for speaker in counts:
            spoken[speaker].append(language)
    held: set[str] = set()
    settled: set[str] = set()
    remaining = {language: len(counts) for language, counts in sizes.items()}

    def hold(speaker: str) -> bool:
        """Hold a speaker out, unless a language would be left with nobody."""
        if any(remaining[language] == 1 for language in spoken[speaker]):
            return False
        held.add(speaker)
        for language in spoken[speaker]:
            remaining[language] -= 1
        return True

    # Languages with few speakers have the least choice, so they go first.
    for language in sorted(sizes, key=lambda language: (len(sizes[language]), language)):
        counts = sizes[language]
        goal = share * counts.total() - sum(size for speaker, size in counts.items() if speaker in held)
        for speaker in _choose({key: size for key, size in counts.items() if key not in settled}, goal, seed):
            hold(speaker)
        if held.isdisjoint(counts):
            for speaker in sorted(_shuffled(counts, seed), key=lambda key: (key in settled, counts[key])):
                if hold(speaker):
                    break
        settled.update(counts)
    return held


def deal_speakers(labels: np.ndarray, speakers: np.ndarray, count: int = FOLDS) -> np.ndarray:
    """Return the (segments,) fold of each segment, when the speakers are dealt out in turn, language by language."""
    in_turn = dict.fromkeys(speakers[np.argsort(labels, kind="stable")].tolist())
    fold_of = {speaker: place % count for place, speaker in enumerate(in_turn)}
    return np.array([fold_of[speaker] for speaker in speakers.tolist()], int)


def speaker_folds(labels: np.ndarray, speakers: np.ndarray, count: int = FOLDS) -> list[np.ndarray]:
    """Return those folds as (segments,) masks. Speakers stay in training if their language would be left with none."""
    masks = deal_speakers(labels, speakers, count) == np.arange(count)[:, None]
    for held in masks:
        held &= ~np.isin(speakers, np.unique(speakers[~np.isin(labels, labels[~held])]))
    return [held for held in masks if held.any()]
