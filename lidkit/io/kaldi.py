"""Changing a data directory so that Kaldi's scripts and programs take it, where they are stricter than lidkit."""

import dataclasses
import functools
import logging
import math
import wave
from contextlib import suppress

from lidkit.io.audio import AudioError, open_audio
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.datafiles import BY_RECORDING, BY_SPEAKER, JOINT
from lidkit.io.datadir.wavscp import anchored, parse_entry, wav_entry

log = logging.getLogger(__name__)


def with_speakers_first(data: DataDir) -> DataDir:
    """The data with each utterance's id led by its speaker, as in anna!call1, so that the ids sort by speaker."""
    tables = data.tables()
    for name in tables.keys() - {*BY_SPEAKER, *(BY_RECORDING if data.segments else ())}:
        tables[name] = {f"{data.utt2spk[key]}{JOINT}{key}": value for key, value in tables[name].items()}
    return DataDir.from_tables(tables, data.path)


def with_ends(data: DataDir) -> DataDir:
    """The data with a time for each end of -1, measured by decoding. A recording that cannot be read keeps -1."""

    @functools.cache
    def seconds(recording: str) -> float:
        try:
            with open_audio(data.wav[recording]) as sound:
                return math.floor(1000 * sum(map(len, sound.blocks)) / sound.rate) / 1000
        except AudioError as error:
            log.warning("cannot find the end of %s", error)
            return 0

    measured = {
        utterance: segment._replace(end=seconds(segment.recording))
        for utterance, segment in data.segments.items()
        if segment.end is None and segment.recording in data.wav and seconds(segment.recording) > segment.start
    }
    return dataclasses.replace(data, segments=data.segments | measured)


def readable_entry(entry: str, rate: int) -> str:
    """A wav.scp value that gives Kaldi a file as 16-bit mono WAV at `rate`. Commands and archives stay as they are."""
    source = parse_entry(entry)
    if source is None or source.offset or source.either_side:
        return anchored(entry)
    with suppress(OSError, EOFError, wave.Error), wave.open(str(source.path)) as header:
        if (header.getsampwidth(), header.getnchannels(), header.getframerate()) == (2, 1, rate) and not source.channel:
            return wav_entry(source.path)
    return wav_entry(source.path, source.channel, rate)
