"""`lidkit identify --stream`. The stored model stands for any."""

import io
import json
import os
import select
import subprocess
import tracemalloc
from itertools import islice, repeat

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call

import lidkit
from lidkit.identify import options, streams
from lidkit.io.audio.live import open_live

MODEL, RATE = ROOT / "tests/stored/format1", 8000
NOISE = np.random.default_rng(0).uniform(-0.9, 0.9, (1501, 2))


@pytest.fixture(scope="module")
def recogniser():
    return lidkit.load(MODEL)


@pytest.fixture(scope="module")
def clip():
    return np.resize(soundfile.read(MODEL / "clip.wav", dtype="int16")[0], 7 * RATE // 2)


def encoded(samples, rate=RATE, **layout):
    soundfile.write(file := io.BytesIO(), samples, rate, **{"format": "WAV"} | layout)
    return file.getvalue()


class Trickle(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    def read(self, count):
        return super().read(min(count, 211))

    read1 = read


def read(data, *layout):
    sound = open_live(Trickle(data), *layout)
    return np.concatenate(list(sound.blocks)), sound.rate


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("coding", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"])
def test_a_wav_stream_gives_libsndfiles_samples(kind, coding):
    data = encoded(NOISE, 11025, format=kind, subtype=coding)
    samples, rate = read(data)
    assert rate == 11025 and np.array_equal(samples, soundfile.read(io.BytesIO(data), dtype="float32")[0])


@pytest.mark.parametrize("declared", [0, 400, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_live_headers_length_is_not_believed_unless_a_tag_follows(declared):
    data = encoded(NOISE)
    assert len(read(data[:40] + declared.to_bytes(4, "little") + data[44:])[0]) == len(NOISE)
    assert len(read(data + b"LIST" + bytes(500))[0]) == len(NOISE)


@pytest.mark.parametrize(("raw", "coding"), [("s16le", "PCM_16"), ("ulaw", "ULAW"), ("alaw", "ALAW")])
def test_raw_samples_are_those_of_the_same_wav(raw, coding):
    samples, _ = read(encoded(NOISE[:, 0], format="RAW", subtype=coding), raw, RATE)
    assert np.array_equal(samples, read(encoded(NOISE[:, 0], subtype=coding))[0])


@pytest.mark.parametrize(
    ("data", "layout", "complaint"),
    [
        (b"", [], "empty"),
        (bytes(100), [], "--raw"),
        (bytes(100), ["s16le"], "--rate"),
        (bytes(100), ["ulaw", 8], "in Hz"),
        (encoded(NOISE)[:30], [], "cut short"),
        (encoded(NOISE, subtype="IMA_ADPCM"), [], "compressed"),
    ],
    ids=range(6),
)
def test_a_stream_that_cannot_be_read_says_why(data, layout, complaint):
    with pytest.raises(lidkit.LidkitError, match=complaint):
        read(data, *layout)


def test_each_answer_is_that_of_the_audio_so_far_whatever_the_blocks(recogniser, clip):
    blocks = np.split(clip, np.sort(np.random.default_rng(0).integers(0, len(clip), 9)))
    updates = list(recogniser.stream(blocks, RATE, gate=False, open_set=True))
    assert [update.time for update in updates] == [1, 2, 3, 3.5] and updates[-1].language
    for update in updates:
        answer = recogniser.identify(clip[: round(update.time * RATE)], RATE, gate=False, open_set=True)
        assert update.posteriors == pytest.approx(answer.posteriors) and update.speech_seconds == answer.speech_seconds


def test_each_channel_of_a_stream_has_its_answers(recogniser, clip):
    sides = io.BytesIO(encoded(np.column_stack([0 * clip, clip])))
    *_, silent, speaking = recogniser.stream(sides, channel="each", gate=False)
    assert (silent.channel, silent.language, silent.decided, speaking.channel) == (1, None, False, 2)
    assert speaking.posteriors == pytest.approx(recogniser.identify(clip, RATE, gate=False).posteriors)


def test_neither_work_nor_memory_grows_with_the_call(recogniser, clip, monkeypatch):
    lengths, extract = [], options.extract
    monkeypatch.setattr(streams, "OPEN_SECONDS", 3)
    monkeypatch.setattr(options, "extract", lambda ends, one: lengths.append(len(one.samples)) or extract(ends, one))
    updates, peaks, seconds = recogniser.stream(repeat(clip[: 3 * RATE]), RATE, gate=False), [], []
    for count in (3, 6, 60):
        tracemalloc.start()
        seconds.append(max(update.speech_seconds for update in islice(updates, count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert max(lengths) == 3 * RATE and peaks[2] < 1.3 * peaks[1]
    assert seconds[2] == pytest.approx(23 * seconds[0], rel=0.01)


@pytest.mark.parametrize("options", [[], ["--raw", "s16le", "--rate", "8000"]])
def test_a_line_comes_for_each_second_before_the_next_is_sent(clip, options):
    command = ["lidkit", "identify", MODEL, "--no-gate", "--stream", *options, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"" if options else encoded(clip)[:44])
        for second in range(3):
            process.stdin.write(clip[second * RATE :][:RATE].astype("<i2").tobytes())
            assert select.select([process.stdout], [], [], 60)[0]
            line = json.loads(os.read(process.stdout.fileno(), 10_000))
            assert list(line) == ["time", "language", "posteriors", "speech_seconds", "decided"]
            assert line["time"] == second + 1
        process.stdin.close()
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_raw_samples_are_never_taken_without_a_stream():
    assert "--stream" in call("lidkit", "identify", MODEL, "--raw", "ulaw", "call", ok=False).stderr
