"""Recordings as they really come. What the ffmpeg program plays, lidkit reads, with its track, duration and times."""

import itertools
import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call, require
from numpy.testing import assert_allclose, assert_array_equal

from lidkit import notices
from lidkit.corpora.folders import audio_files
from lidkit.identify.recordings import Samples
from lidkit.io.audio import AudioError, read_audio

RATE, SECONDS = 8000, 6
MODEL = ROOT / "tests/stored/format1"


def syllables(rate, seconds=SECONDS, seed=0):
    """A hum whose level changes at random ten times a second, so that a shift in time shows."""
    time = np.arange(seconds * rate) / rate
    level = np.interp(time, np.arange(10 * seconds) / 10, np.random.default_rng(seed).random(10 * seconds))
    return level * sum(np.sin(2 * np.pi * (190 + 23 * seed) * harmonic * time) for harmonic in range(1, 5)) / 8


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["in.wav", "other.wav"]):
        soundfile.write(name, syllables(16000, seed=seed), 16000)


def run(line):
    """A command line that ends with the name of the file that it writes."""
    program, *words = line.split()
    require(shutil.which(program), f"needs {program}")
    call(program, *["-nostdin", "-v", "error", "-y"] * (program == "ffmpeg"), *words, cwd=Path.cwd())
    return Path(words[-1])


def played(path, options=""):
    """What ffmpeg makes of a file, when it keeps to its timestamps."""
    output = run(f"ffmpeg {options} -i {path} -af aresample=async=1 -ac 1 -ar {RATE} -f s16le played.raw")
    return np.fromfile(output, "<i2")


def levels(samples):
    return samples[: len(samples) // 400 * 400].reshape(-1, 400).std(axis=1)


def assert_plays_as(samples, expected, slack=0.08):
    assert len(samples) / RATE == pytest.approx(len(expected) / RATE, abs=slack)
    common = min(len(samples), len(expected))
    assert np.corrcoef(levels(samples[:common]), levels(expected[:common]))[0, 1] > 0.85


def joined(*paths):
    whole = Path(f"joined{paths[0].suffix}")
    whole.write_bytes(b"".join(path.read_bytes() for path in paths))
    return whole


def zeroed(path, count):
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + bytes(count) + content[middle + count :])
    return path


def assert_one_notice(caplog, path, words=""):
    assert len(caplog.messages) == 1 and caplog.messages[0].startswith(str(path)) and words in caplog.text


@pytest.mark.parametrize(
    "output",
    [
        *(f"a.{suffix}" for suffix in ["aac", "ac3", "avi", "g722", "m4b", "mpg", "mts", "spx", "ts", "wma", "wv"]),
        "-ar 8000 A.GSM",
        "-ar 22050 a.flv",
        "-c:a mp3 a.wav",
        "-c:a adpcm_ms -seekable 0 a.wav",
        "-q:a 5 -write_xing 0 a.mp3",
    ],
)
def test_what_ffmpeg_writes_is_found_in_a_folder_and_read_in_silence(output, caplog):
    path = run(f"ffmpeg -i in.wav {output}")
    assert_plays_as(read_audio(path, RATE), played(path))
    assert path in audio_files(Path())
    assert not [message for message in caplog.messages if str(path) in message]


@pytest.mark.parametrize("kind", ["wav", "wav -rf64 always", "aiff", "au", "caf", "w64", "flac", "matroska"])
def test_a_file_that_was_written_to_a_pipe(kind, caplog):
    require(shutil.which("ffmpeg"), "needs ffmpeg")
    assert_plays_as(read_audio(f"ffmpeg -nostdin -i in.wav -f {kind} - |", RATE), syllables(RATE))
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "written", "read"),
    [
        ("a.ulaw", "-r 8000 -t ul", "-f mulaw -ar 8000"),
        ("a.ALAW", "-r 8000 -t al", "-f alaw -ar 8000"),
        ("a.sln", "-r 8000 -t s16", ""),
        ("a.sln16", "-r 16000 -t s16", "-f s16le -ar 16000"),
    ],
)
def test_headerless_telephone_samples(name, written, read):
    soundfile.write("late.wav", np.r_[np.zeros(800), syllables(RATE)], RATE)  # silent mu-law starts as MP3 does
    path = run(f"sox -D late.wav {written} {name}")
    assert_allclose(read_audio(path, RATE), played(path, read), atol=30)
    assert path in audio_files(Path())


def test_a_header_overrules_the_name_of_a_headerless_format():
    assert_array_equal(read_audio(shutil.copy("in.wav", "a.ulaw"), RATE), read_audio("in.wav", RATE))


def test_amr_keeps_its_pauses(caplog):
    sound = np.r_[np.zeros(RATE), syllables(RATE, 2), np.zeros(2 * RATE), syllables(RATE, 2), np.zeros(RATE)]
    soundfile.write("paused.wav", sound, RATE)
    assert_plays_as(read_audio(run("sox paused.wav -C 7 -t amr-nb a.amr"), RATE), sound)
    assert not caplog.text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((f"a.{suffix}", f"b.{suffix}") for suffix in ["mp3", "aac", "opus", "ts", "webm"]),
        ("-ar 44100 a.mp3", "-ar 48000 b.mp3"),
        ("a.mp3", "-ac 2 b.mp3"),
        ("-ac 2 a.aac", "-ar 48000 b.aac"),
        ("a.ogg", "-ar 44100 -ac 2 b.ogg"),
        ("a.ogg", "b.opus"),
    ],
)
def test_joined_files_are_read_to_the_end_whatever_changes(first, second, caplog):
    parts = run(f"ffmpeg -i in.wav {first}"), run(f"ffmpeg -i other.wav {second}")
    samples, (start, end) = read_audio(joined(*parts), RATE), map(played, parts)
    assert len(samples) == pytest.approx(len(start) + len(end), abs=0.25 * RATE)
    assert_plays_as(samples[: len(start)], start)
    assert_plays_as(samples[-len(end) :], end)
    assert all("mixing" in message for message in caplog.messages)


@pytest.mark.parametrize("suffix", ["aac", "ogg"])
def test_a_rate_that_changes_and_changes_back(suffix, caplog):
    first, second = run(f"ffmpeg -i in.wav a.{suffix}"), run(f"ffmpeg -i other.wav -ar 48000 b.{suffix}")
    assert len(read_audio(joined(first, second, first), RATE)) / RATE == pytest.approx(3 * SECONDS, abs=0.4)
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["m4a", "mp3", "aac", "flac", "ogg", "opus", "webm", "ts", "wma"])
def test_damage_costs_only_the_damaged_part(suffix, caplog, capfd):
    path = run(f"ffmpeg -i in.wav -cluster_time_limit 500 -page_duration 300000 a.{suffix}")
    whole, samples = read_audio(path, RATE), read_audio(zeroed(path, 600), RATE)
    assert len(samples) == pytest.approx(len(whole), abs=0.25 * RATE)
    assert_plays_as(samples[:RATE], whole[:RATE])
    assert_plays_as(samples[-RATE:], whole[-RATE:])
    assert_one_notice(caplog, path)
    assert not capfd.readouterr().err


def test_reading_goes_on_after_more_damage_than_ffmpeg_will_search(caplog):
    path = run("ffmpeg -stream_loop 4 -i in.wav -b:a 256k -vbr off a.opus")
    whole, samples = read_audio(path, RATE), read_audio(zeroed(path, 150_000), RATE)
    assert len(samples) == pytest.approx(len(whole), abs=0.1 * RATE)
    assert_plays_as(samples[-9 * RATE :], whole[-9 * RATE :])
    assert_one_notice(caplog, path)


@pytest.mark.parametrize("suffix", ["m4a", "mkv", "flac", "opus", "ts", "wma"])
def test_stray_bytes_give_sound_or_one_error(suffix):
    path = run(f"ffmpeg -t 1 -i in.wav a.{suffix}")
    content, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(25):
        damaged = content.copy()
        damaged[rng.integers(-700, 700, 4)] = rng.integers(256, size=4)
        damaged.tofile(path)
        with notices.collected() as noted:
            try:
                assert np.isfinite(read_audio(path, RATE)).all()
            except AudioError as error:
                assert str(error).startswith(f"{path}: ") and all("tracks" in notice.kind for notice in noted)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
@pytest.mark.parametrize(("dispositions", "track"), [("0 default", 2), ("default 0", 1)])
def test_the_default_sound_track_is_read(name, dispositions, track, caplog):
    flags = "-disposition:a:0 {} -disposition:a:1 {}".format(*dispositions.split())
    path = run(f"ffmpeg -i in.wav -i other.wav -map 0 -map 1 {flags} {name}")
    samples = read_audio(path, RATE)
    assert_plays_as(samples, played(path))
    assert_plays_as(samples, syllables(RATE, seed=track - 1))
    assert_one_notice(caplog, path, f"track {track} of 2")


@pytest.mark.parametrize("suffix", ["webm", "m4a", "ts", "mka"])
def test_a_gap_in_the_timestamps_keeps_a_players_times(suffix, caplog):
    path = run(f"ffmpeg -i in.wav -af asetpts=PTS+gte(T\\,3)*20/TB a.{suffix}")
    assert_plays_as(samples := read_audio(path, RATE), played(path, "-dts_delta_threshold 60"))
    assert len(samples) / RATE == pytest.approx(26, abs=0.15)
    assert_one_notice(caplog, path, "audio is missing")


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_sound_that_starts_after_the_picture_and_ends_before_it(name, caplog):
    path = run(f"ffmpeg -f lavfi -i color=s=16x16:r=1:d=12 -itsoffset 3 -i in.wav -c:v mpeg4 {name}")
    assert_plays_as(read_audio(path, RATE), np.r_[np.zeros(3 * RATE), syllables(RATE)])
    assert not caplog.text


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_mulaw", "adpcm_ima_wav"])
@pytest.mark.parametrize("riff_too", [False, True])
def test_a_wav_file_that_outgrew_its_header(codec, riff_too, caplog):
    path = run(f"ffmpeg -i in.wav -c:a {codec} a.wav")
    whole, content = read_audio(path, RATE), bytearray(path.read_bytes())
    data = content.index(b"data")
    struct.pack_into("<I", content, data + 4, 4096)
    if riff_too:
        struct.pack_into("<I", content, 4, data + 4096)
    path.write_bytes(content)
    assert_plays_as(read_audio(path, RATE), whole)
    assert_one_notice(caplog, path, "longer than its header says")


@pytest.mark.parametrize("label", [b"LIST", b"id3 ", b"_PMX", b"ID3\3"])
def test_tags_after_a_wav_files_samples_are_not_sound(label, caplog):
    Path("a.wav").write_bytes(Path("in.wav").read_bytes() + label + struct.pack("<I", 5000) + b"x" * 5000)
    assert_array_equal(read_audio("a.wav", RATE), read_audio("in.wav", RATE))
    assert not caplog.text


def test_joined_wav_files_are_reported(caplog):
    path = joined(Path("in.wav"), Path("other.wav"))
    assert_plays_as(read_audio(path, RATE), played(path))
    assert_one_notice(caplog, path, "only the first is read")


SPEECH, NOISE = syllables(48000), np.random.default_rng(0).normal(0, 0.01, (2, 48000 * SECONDS))
HUM = 0.2 + 0.2 * np.sin(np.arange(len(SPEECH)) * 2 * np.pi * 50 / 48000)
LATER = np.where(np.arange(len(SPEECH)) < 3 * 48000, 1, -1)


@pytest.mark.parametrize(
    ("channels", "gain"),
    [
        ([SPEECH, -SPEECH], 1),
        ([SPEECH, -0.8 * SPEECH], 0.9),
        ([SPEECH, LATER * SPEECH], 1),
        ([SPEECH + NOISE[0], NOISE[1] - SPEECH], 1),
        ([HUM + SPEECH, HUM - SPEECH], 1),
        ([0 * SPEECH, SPEECH, -SPEECH], 2 / 3),
        ([SPEECH, -SPEECH] * 4, 1),
    ],
)
def test_mixing_cancels_no_speech_in_files_or_arrays(channels, gain):
    array = np.stack(channels, axis=1).astype(np.float32)
    soundfile.write("a.wav", array, 48000, "FLOAT")
    samples = read_audio("a.wav", RATE)
    ((_, mix),) = Samples(array, 48000).parts(RATE, None)
    assert_allclose(mix[:, 0], samples, atol=0.1)
    kept = levels(samples) / levels(32768 * gain * syllables(RATE))
    assert np.mean(np.abs(kept - 1) < 0.1) > 0.9


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "flac"])
def test_an_inverted_side_in_compressed_audio(suffix):
    path = run(f"ffmpeg -i in.wav -af pan=stereo|c0=c0|c1=-1*c0 a.{suffix}")
    assert read_audio(path, RATE).std() == pytest.approx(32768 * syllables(RATE).std(), rel=0.1)


@pytest.mark.parametrize("name", ["a.flac", "a.m4a"])
def test_eight_compressed_channels(name):
    assert_plays_as(read_audio(run(f"ffmpeg -i in.wav -ac 8 {name}"), RATE, channel=3), syllables(RATE))


def stereo_files(count):
    Path("calls").mkdir()
    for number in range(count):
        soundfile.write(f"calls/{number}.wav", np.c_[syllables(RATE, 2), syllables(RATE, 2, 1)], RATE)
    return sorted(Path("calls").absolute().iterdir())


@pytest.mark.parametrize("workers", [1, 2])
def test_identify_says_each_kind_of_notice_once_and_nothing_else(workers):
    stereo_files(12)
    soundfile.write("calls/half.flac", syllables(16000), 16000)
    os.truncate("calls/half.flac", Path("calls/half.flac").stat().st_size // 2)
    said = call("lidkit", "identify", MODEL, "calls", "--nj", workers, cwd=Path.cwd()).stderr.splitlines()
    assert len(said) == 2
    assert said[0].endswith("and 7 more: mixing its 2 channels")
    assert "calls/half.flac" in said[1] and "truncated" in said[1]


def test_a_steps_jobs_say_each_kind_of_notice_once(tmp_path):
    Path("data").mkdir()
    for table, values in (("wav.scp", stereo_files(12)), ("utt2spk", range(12)), ("utt2lang", itertools.repeat("a"))):
        Path("data", table).write_text("".join(f"u{n} {value}\n" for n, value in zip(range(12), values, strict=False)))
    said = call("steps/make_mfcc.py", "--nj", 3, "--windows", 20, tmp_path / "data", tmp_path / "mfcc").stderr
    assert said.count("mixing") == 1 and "and 7 more: mixing its 2 channels" in said


def test_an_error_while_resampling_leaves_nothing_to_be_called_leaked():
    soundfile.write("a.wav", np.full(16000, np.nan), 16000, "FLOAT")
    (line,) = call("lidkit", "identify", MODEL, "a.wav", ok=False, cwd=Path.cwd()).stderr.splitlines()
    assert "NaN" in line


def test_wav_is_read_without_loading_ffmpeg():
    code = "import sys, lidkit.io.audio as audio; audio.read_audio(sys.argv[1], 8000); print(*sys.modules)"
    assert "av" not in call(sys.executable, "-c", code, Path("in.wav").absolute()).stdout.split()


@pytest.mark.parametrize("suffix", ["ogg", "mkv"])
def test_tags_that_are_not_utf8_do_no_harm(suffix):
    path = run(f"ffmpeg -i in.wav -metadata title={os.fsdecode(b'caf' + bytes([0xE9]))} tagged.{suffix}")
    assert_plays_as(read_audio(path, RATE), read_audio("in.wav", RATE))
