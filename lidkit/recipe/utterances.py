"""The speech of a data directory's utterances, as every job reads it, and the list of those that have none."""

import argparse
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from lidkit import script
from lidkit.errors import LidkitError, some
from lidkit.features import augment
from lidkit.features.long import blocks_of
from lidkit.features.sdc import MIN_SPEECH_FRAMES
from lidkit.features.speech import MAX_SAMPLE, Gaps, Speech
from lidkit.features.vad import FRAME
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import GAPS, gaps_of, originals
from lidkit.io.datadir.wavscp import files_read
from lidkit.io.owned import publish_text
from lidkit.io.tables import format_table, read_list
from lidkit.jobs import freshness

log = logging.getLogger(__name__)
MAX_SKIPPED_SHARE = 0.05
FEW = 3  # so few may always be skipped: in a small set they pass any share
LISTED = 10
GATED = "silent, or only music, tones or noise: the gate found no speech"


def audio_digest(data: DataDir) -> str:
    """A digest that changes when any file that wav.scp names does."""
    entries = dict.fromkeys(data.wav.values())
    return freshness.digest([freshness.status(path) for entry in entries for path in files_read(entry)])


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options of the steps that read audio."""
    parser.add_argument("--gate", type=script.boolean, default="true", help="drop long stretches without speech")
    parser.add_argument("--max-skipped", type=float, default=MAX_SKIPPED_SHARE, help="the share that may be unusable")


def read_speech(data: DataDir, rate: int, gate: bool, skipped: dict[str, str]) -> Iterator[tuple[str, Speech]]:
    """Each utterance with its speech, perturbed if it is a copy. One that cannot be read has none, and is `skipped`.

    The gate runs once for an utterance and its copies, and not at all where the directory has its decisions.
    """
    from lidkit.io.audio import AudioError, cut_utterances

    kinds, found = data.extra.get("utt2perturbation", {}), dict[str, Gaps]()
    for utterance, audio in cut_utterances(data, rate):
        if not isinstance(audio, AudioError) and any(np.abs(block).max() > MAX_SAMPLE for block in blocks_of(audio)):
            audio = AudioError("its samples are far beyond full scale")
        if isinstance(audio, AudioError):
            skipped[utterance], audio = str(audio), np.empty(0, np.float32)
        kind, original = kinds.get(utterance, augment.NONE), data.original(utterance)
        if GAPS in data.extra:
            found[original] = Gaps(gaps_of(data, utterance).times * augment.speed_of(kind))
        elif original not in found:
            found[original] = Gaps.find(audio, rate, gate)
        yield utterance, Speech.of(audio, rate, found[original]).perturbed(kind, utterance)


def lack_of_speech(speech: Speech, decisions: Iterable[np.ndarray]) -> str:
    """Why an utterance is of no use, if any of these VADs finds too little in it."""
    if min(frames.sum() for frames in decisions) >= MIN_SPEECH_FRAMES:
        return ""
    if (seconds := len(speech.samples) / speech.rate + speech.gaps.lengths.sum()) < MIN_SPEECH_FRAMES * FRAME:
        return f"too short: {1000 * seconds:.0f} ms"
    return "silent: the VAD found no speech" if len(speech.samples) else GATED


def report_skipped(data: DataDir, reasons: Mapping[str, str], listing: Path, max_share: float) -> None:
    """List the utterances that gave nothing, each with its reason, and stop if they are too many."""
    counted = originals(data)
    skipped = [utterance for utterance in counted if utterance in reasons]
    lines = {utterance: " ".join(reasons[utterance].split()) for utterance in skipped}
    publish_text(listing, format_table(lines, listing) or None)
    if not skipped:
        return
    summary = f"{len(skipped)} of the {len(counted)} utterances in {data.path} cannot be used"
    details = "".join(f"\n  {utterance}: {lines[utterance]}" for utterance in skipped[:LISTED])
    if len(skipped) > LISTED:
        details += f"\n  All are listed in {listing}"
    if GATED in lines.values():
        details += "\n  If the gate is wrong, turn it off: --gate false, or --no-gate for the lidkit command."
    if len(skipped) == len(counted) or len(skipped) > max(FEW, max_share * len(counted)):
        raise LidkitError(f"{summary}, over {max_share:.0%}. Repair or remove them, or raise --max-skipped.{details}")
    if data.path and (data.path / "targets").exists():  # a training set, which needs each of these
        usable = {data.utt2lang.get(utterance) for utterance in counted if utterance not in reasons}
        if lost := sorted(set(read_list(data.path / "targets")) & set(data.utt2lang.values()) - usable):
            raise LidkitError(f"{summary}, and nothing is left of {some(lost)}. Repair or remove it.{details}")
    log.warning(f"{summary}, and are skipped:{details}")
