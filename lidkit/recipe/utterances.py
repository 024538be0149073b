"""The audio of a data directory, as every front end's jobs take it."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from lidkit.errors import LidkitError, some
from lidkit.features import augment
from lidkit.features.long import Long
from lidkit.io.audio import AudioError, cut_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import originals
from lidkit.io.datadir.wavscp import files_read
from lidkit.io.owned import publish_text
from lidkit.io.tables import format_table, read_list
from lidkit.jobs import freshness

log = logging.getLogger(__name__)
MAX_SKIPPED_SHARE = 0.05
FEW = 3  # so few may always be skipped: in a small set they pass any share
LISTED = 10


def audio_digest(data: DataDir) -> str:
    """Changes when any file that wav.scp names does."""
    entries = dict.fromkeys(data.wav.values())
    return freshness.digest([freshness.status(path) for entry in entries for path in files_read(entry)])


def read_perturbed(data: DataDir, rate: int) -> Iterator[tuple[str, Long | AudioError]]:
    """Each utterance's samples with its perturbation applied, or the reason why it has none."""
    kinds = data.extra.get("utt2perturbation", {})
    for utterance, samples in cut_utterances(data, rate):
        if not isinstance(samples, AudioError):
            samples = augment.perturb(samples, rate, kinds.get(utterance, augment.NONE), utterance)
        yield utterance, samples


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
    details += f"\n  All are listed in {listing}" * (len(skipped) > LISTED)
    if len(skipped) == len(counted) or len(skipped) > max(FEW, max_share * len(counted)):
        raise LidkitError(f"{summary}, over {max_share:.0%}. Repair or remove them, or raise --max-skipped.{details}")
    if data.path and (data.path / "targets").exists():  # a training set, which needs each of these
        usable = {data.utt2lang.get(utterance) for utterance in counted if utterance not in reasons}
        if lost := sorted(set(read_list(data.path / "targets")) & set(data.utt2lang.values()) - usable):
            raise LidkitError(f"{summary}, and nothing is left of {some(lost)}. Repair or remove it.{details}")
    log.warning(f"{summary}, and are skipped:{details}")
