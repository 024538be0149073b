"""Kaldi's option files: one `--name=value` a line, with # comments."""

import logging
import math
import re
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from lidkit.errors import LidkitError
from lidkit.features.mfcc import Mfcc
from lidkit.io.files import read_text

log = logging.getLogger(__name__)
Settings = TypeVar("Settings")

KALDI_RATE = 16000
# Options of Kaldi's programs that would change nothing here: lidkit always resamples, and never warps.
_IDLE = (
    *("allow_downsample", "allow_upsample", "vtln_low", "vtln_high", "omit_unvoiced_utts"),
    *("max_feature_vectors", "write_utt2dur", "debug_mel", "print_args", "verbose"),
)
# Options that lidkit lacks, which a file may still give with Kaldi's default.
_FIXED = {
    "htk_compat": False,
    "subtract_mean": False,
    "vtln_warp": 1.0,
    "channel": -1,
    "min_duration": 0.0,
    "output_format": "kaldi",
}


def read_conf(path: Path | None, kind: type[Settings], **overrides: Any) -> Settings:
    """A dataclass of options from a file, or its defaults where there is no file. `overrides` win."""
    values = _values(path, kind) | overrides
    try:
        return kind(**values)
    except LidkitError as error:
        raise LidkitError(f"{path or 'options'}: {error}.") from None


def read_mfcc(path: Path | None, rate: int | None = None) -> Mfcc:
    """MFCC options at `rate`, or else at the file's.

    A file that names none means 16 kHz, as in Kaldi, unless it has --min-dft-length, which only lidkit reads.
    """
    values = _values(path, Mfcc)
    stated = values.get("sample_frequency")
    meant = stated or (KALDI_RATE if path and "min_dft_length" not in values else None)
    source = f"{path} is for {meant} Hz" + ("" if stated else " (Kaldi's default, as it has no --sample-frequency)")
    if rate and meant and rate != meant:
        log.warning(
            f"{source}, but --sample-rate asks for {rate} Hz. For Kaldi's features, give --sample-rate {meant}."
        )
    elif meant and not stated and not rate:
        log.info(f"{source}. For telephone speech, give --sample-rate 8000.")
    return read_conf(path, Mfcc, sample_frequency=rate or meant or Mfcc.sample_frequency)


def _values(path: Path | None, kind: type) -> dict[str, Any]:
    types, values = get_type_hints(kind), {}
    for number, line in enumerate(read_text(path).split("\n") if path else [], 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        place, match = f"{path}, line {number}", re.fullmatch(r"--([\w-]+)(?:\s*=\s*|\s+|$)(.*)", text)
        if not match:
            raise LidkitError(f"{place}: expected --name=value, not {text!r}.")
        name, value = match[1].lower().replace("-", "_"), match[2].strip("\"'").lower()
        try:
            if name in types:
                values[name] = _parse(value, types[name])
            elif name in _FIXED and _parse(value, type(_FIXED[name])) != _FIXED[name]:
                raise ValueError(f"only Kaldi's default in lidkit, {str(_FIXED[name]).lower()}")
        except ValueError as expected:
            raise LidkitError(f"{place}: --{match[1]} takes {expected}, not {match[2]!r}.") from None
        if name not in (*types, *_FIXED, *_IDLE):
            known = " ".join("--" + option.replace("_", "-") for option in types)
            raise LidkitError(f"{place}: unknown option --{match[1]}. The options are {known}")
    return values


def _parse(text: str, kind: Any) -> Any:
    """Convert an option's text to its type, or raise a ValueError that says what was expected."""
    if kind is bool:
        spelled = {"": "true", "t": "true", "1": "true", "f": "false", "0": "false"}.get(text, text)  # as in Kaldi
        return _parse(spelled, Literal["true", "false"]) == "true"
    if kind is str:
        return text
    if get_origin(kind) is Literal:
        if text not in get_args(kind):
            raise ValueError(" or ".join(get_args(kind)))
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or kind(number) != number:
        raise ValueError("a whole number" if kind is int else "a number such as 0.5")
    return kind(number)
