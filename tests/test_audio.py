import contextlib
import hashlib
import io
import os
import select
import shlex
import socket
import struct
import tracemalloc

import av
import desphere
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from lidkit.features.resample import resample
from lidkit.io.audio import AudioError, open_audio, read_audio, read_utterances, stream_audio
from lidkit.io.datadir import DataDir, Segment
from lidkit.io.datadir.wavscp import files_read, wav_entry

NOISE = np.random.default_rng(0).integers(-9000, 9000, (160000, 2), np.int16)  # 20 s at 8 kHz
LEFT, RIGHT = NOISE.T
SPHERE_SUMS = {
    "123_1pcbe_shn": "e2e1bacd948ee7db132c08bdc4e942e3",
    "123_1pcle_shn": "e2e1bacd948ee7db132c08bdc4e942e3",
    "123_1ulaw_shn": "04d5b742560b8d90ae7736084a1f4509",
    "123_2alaw": "7471add6ecfc6366ff8617550d604ff2",
    "123_2pcbe_shn": "2037f1a99eba49518390cd8b548f118c",
    "123_2pcle_shn": "2037f1a99eba49518390cd8b548f118c",
    "123_2ulaw_shn": "f1838f27e1470562781654d7772c1720",
    "lhotse_stereo": "fb0fd9b61916b1b8f423d9677002cc4d",
}


def tones(rate, seconds=3):
    time = np.arange(seconds * rate) / rate
    return 0.2 * (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 3300 * time))


@pytest.fixture
def save(tmp_path):
    """Writes samples to a file whose name says nothing of its format."""

    def write(samples, rate=8000, kind="WAV", name="audio.dat", **options):
        path = tmp_path / name
        if kind in ("mp4", "webm"):
            with av.open(str(path), "w", format=kind) as container:
                stream = container.add_stream({"mp4": "aac", "webm": "libopus"}[kind], rate, layout="mono")
                frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), format="flt", layout="mono")
                frame.sample_rate, frame.pts = rate, 0
                container.mux([*stream.encode(frame), *stream.encode(None)])
        else:
            with path.open("wb") as file:
                soundfile.write(file, samples, rate, format=kind, **options)
        return path

    return write


def fault(entry, channel=None):
    with pytest.raises(AudioError) as caught:
        read_audio(entry, 8000, channel)
    return str(caught.value)


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "PCM_24"), ("WAV", "FLOAT"), ("FLAC", None), ("AIFF", None), ("NIST", None)],
)
def test_lossless_formats_give_the_same_samples_on_kaldis_scale(save, kind, subtype):
    path = save(LEFT / 32768 if subtype == "FLOAT" else LEFT, kind=kind, subtype=subtype)
    for entry in (path, str(path), f"cat {path} |", io.BytesIO(path.read_bytes())):
        assert_array_equal(read_audio(entry, 8000), LEFT.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("kind", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS"), ("mp4", None), ("webm", None)]
)
def test_lossy_formats(save, kind, subtype):
    samples = read_audio(save(tones(48000), 48000, kind, subtype=subtype), 8000)
    assert len(samples) == pytest.approx(24000, abs=400)
    assert np.median(np.abs(samples[:24000] / 32768 - tones(8000))) < 0.02


def test_mp3_blocks_join_without_a_seam(save):
    path = save(LEFT, kind="MP3")
    assert_allclose(read_audio(path, 8000), soundfile.read(path, dtype="float32")[0] * 32768, atol=0.5)


def test_mp3_without_a_length_and_joined_files_are_read_to_the_end(save):
    loud_then_silent = np.concatenate([LEFT[:16000], np.zeros(64000, np.int16), LEFT[:16000]])
    path = save(loud_then_silent, 16000, "MP3")
    mp3 = path.read_bytes()
    oggs = [save(loud_then_silent, 16000, "OGG").read_bytes() for _ in range(2)]
    for content, seconds in [(mp3[mp3.index(mp3[:2], 4) :], 6), (mp3 + mp3, 12), (b"".join(oggs), 12)]:
        path.write_bytes(content)
        assert len(read_audio(path, 16000)) / 16000 == pytest.approx(seconds, abs=0.2)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
def test_any_rate_gives_the_same_signal(save, rate):
    samples = read_audio(path := save(tones(rate, 9), rate, subtype="FLOAT"), 8000)
    assert_allclose(samples[200:-200], 32768 * tones(8000, 9)[200:-200], atol=15)
    assert_allclose(samples, resample(32768 * tones(rate, 9), rate, 8000), atol=0.05)
    assert_array_equal(np.concatenate(list(stream_audio(path, 8000))), samples)


@pytest.mark.parametrize("name", SPHERE_SUMS)
def test_sphere_is_sample_exact(shared, name):
    path = shared / f"oracles/sphere/{name}.sph"
    rate = 8000 if name == "lhotse_stereo" else 20000
    with open_audio(path) as sound:
        sides = [read_audio(wav_entry(path, side + 1), rate) for side in range(sound.channels)]
    assert hashlib.md5(np.stack(sides, 1).astype("<i2").tobytes()).hexdigest() == SPHERE_SUMS[name]


def edited_header(content, old, new):
    assert old in content[:1024]
    return content[:1024].replace(old, new).ljust(1024)[:1024] + content[1024:]


@pytest.mark.parametrize(
    ("subtype", "endian", "old", "new"),
    [
        ("PCM_16", "BIG", b"sample_coding -s3 pcm\n", b""),
        ("ULAW", "FILE", b"-s4 ulaw", b"-s6 mu-law"),
        ("ULAW", "FILE", b"sample_n_bytes", b"other"),
        ("ULAW", "FILE", b"sample_count -i 160000", b"sample_count -i 320000"),
    ],
)
def test_old_sphere_headers(save, subtype, endian, old, new):
    path = save(NOISE, kind="NIST", subtype=subtype, endian=endian)
    expected = soundfile.read(path, dtype="int16")[0][:, 1]
    path.write_bytes(edited_header(path.read_bytes(), old, new))
    assert_array_equal(read_audio(path, 8000, channel=2), expected)


def test_shorten_with_an_old_header_or_cut_short(shared, tmp_path):
    content, path = (shared / "oracles/sphere/123_2ulaw_shn.sph").read_bytes(), tmp_path / "call.sph"
    path.write_bytes(edited_header(content, b"-i 37120", b"-i 74240"))
    assert_array_equal(read_audio(path, 8000, 2), read_audio(shared / "oracles/sphere/123_2ulaw.wav", 8000, 2))
    path.write_bytes(content[: len(content) // 2])
    assert "truncated" in fault(path)


def test_a_call_is_decoded_once_for_both_sides_without_sph2pipe(shared, tmp_path, monkeypatch):
    decodings, transcode = [], desphere.transcode
    monkeypatch.setattr(desphere, "transcode", lambda *given: decodings.append(transcode(*given)))
    monkeypatch.setenv("PATH", str(tmp_path))
    call, mono = (shared / f"oracles/sphere/123_{name}_shn.sph" for name in ("2pcle", "1ulaw"))
    wav = {"a": f"sph2pipe -f wav -p -c 1 {call} |", "b": f"sph2pipe -f wav -p -c 2 {mono} |"}
    wav["c"] = f"/gone/sph2pipe -c 2 -f wav '{call}'|"
    sides = dict(read_utterances(DataDir(dict.fromkeys(wav, "s"), wav=wav), 20000))
    assert len(decodings) == 2
    assert_array_equal(np.c_[sides["a"], sides["c"]], read_twin(call))
    assert_array_equal(sides["b"], read_twin(mono))


def read_twin(sphere):
    return soundfile.read(str(sphere).replace("_shn.sph", ".wav"), dtype="int16")[0]


def test_sph2pipe_on_the_path_decodes_shorten(save, tmp_path, monkeypatch):
    program = tmp_path / "sph2pipe"
    program.write_text(f"#!/bin/sh\ncat {save(LEFT, name='answer.wav')}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    path = save(RIGHT, kind="NIST")
    path.write_bytes(edited_header(path.read_bytes(), b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00"))
    assert_array_equal(read_audio(path, 8000), LEFT)


def test_channels_are_mixed_only_with_a_notice(save, caplog):
    path = save(NOISE)
    assert_array_equal(read_audio(wav_entry(path, 1), 8000), LEFT)
    assert_array_equal(read_audio(path, 8000, channel=2), RIGHT)
    assert not caplog.text
    assert_array_equal(read_audio(path, 8000), NOISE.mean(axis=1))
    assert "mixing its 2 channels" in caplog.text
    assert "no channel 3: it has 2" in fault(path, channel=3)


@pytest.mark.parametrize(
    "name",
    [
        'it\'s "é" $(touch x);.wav',
        "touch x |",
        "a.wav ",
        "a.wav:12",
        "two\nlines%20",
        "\udce9.wav",
        "-c",
        "~a",
    ],
)
def test_any_file_name_passes_through_a_table_and_runs_nothing(save, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    path = save(LEFT[:800], name=name)
    wav = {"mixed": wav_entry(name), "first": wav_entry(name, 1)}
    DataDir(dict.fromkeys(wav, "s"), wav=wav).write("data")
    for key, samples in read_utterances(DataDir.read("data", needs=["wav.scp"]), 8000):
        assert_array_equal(samples, LEFT[:800])
        assert files_read(wav[key]) == [path]
    assert not (tmp_path / "x").exists()


def test_kaldi_reads_our_entries_and_we_read_its_archives(save, kaldi, tmp_path):
    entry = wav_entry(save(NOISE, kind="FLAC", name="it's a\ncall $HOME"), 2)
    (tmp_path / "wav.scp").write_text(f"a {entry}\nb {wav_entry(save(LEFT, name='a b.wav'))}\n")
    kaldi("wav-copy", f"scp:{tmp_path}/wav.scp", f"ark,scp:{tmp_path}/wav.ark,{tmp_path}/wav.scp.new")
    first, second = (line.split()[1] for line in (tmp_path / "wav.scp.new").read_text().splitlines())
    assert_array_equal(read_audio(first, 8000), RIGHT)
    assert_array_equal(read_audio(second, 8000), LEFT)


def test_the_files_of_a_command(save):
    path = save(LEFT[:80], name="a #1.wav")
    assert files_read(f"sox {shlex.quote(str(path))} -t wav {'x' * 999} -|cat|") == [path]
    assert files_read(f"cat <{shlex.quote(str(path))}|") == [path]
    assert files_read("gone.wav") == files_read("cat 'open |") == []


@pytest.mark.parametrize("size", [0x7FFFF000, 0xFFFFFFFF, 0])
def test_a_streamed_header_is_read_to_the_end(save, size):
    path = save(LEFT[:16000])
    content = path.read_bytes()
    path.write_bytes(b"RIFF" + struct.pack("<I", size) + content[8:40] + struct.pack("<I", size) + content[44:])
    for entry in (path, f"cat {path} |"):
        assert_array_equal(read_audio(entry, 8000), LEFT[:16000])


def test_streamed_flac_has_no_length(save):
    path = save(LEFT, kind="FLAC")
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])
    assert_array_equal(read_audio(path, 8000), LEFT)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "MP3", "OGG", "webm"])
def test_a_file_cut_in_half_is_read_as_far_as_it_goes(save, kind, caplog):
    path = save(LEFT / 32768, 16000, kind)
    whole = read_audio(path, 16000)
    os.truncate(path, path.stat().st_size // 2)
    half = read_audio(path, 16000)
    assert 0.4 < len(half) / len(whole) < 0.55
    assert_array_equal(half[:60000], whole[:60000])
    assert len(caplog.messages) == 1 and str(path) in caplog.text and "truncated" in caplog.text


@pytest.mark.parametrize("kind", ["WAV", "NIST", "FLAC", "OGG", "MP3", "webm"])
def test_a_damaged_header_is_never_a_crash(save, kind):
    path = save(tones(16000, 0.2), 16000, kind)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(60):
        damaged = bytearray(content)
        damaged[rng.integers(160 if kind == "NIST" else 48)] = rng.integers(256)
        path.write_bytes(damaged)
        with contextlib.suppress(AudioError):
            assert np.isfinite(read_audio(path, 8000)).all()


@pytest.mark.parametrize("name", ["list.wav", "list.ffconcat", "list.m3u8"])
@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile other.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:20,\n{}\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_opens_no_other_file(save, tmp_path, monkeypatch, name, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(playlist.format(save(LEFT, kind="MP3", name="other.mp3")))
    assert "not audio" in fault(tmp_path / name)


def test_a_playlist_opens_no_address(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{address}\n#EXT-X-ENDLIST\n")
        assert "not audio" in fault(tmp_path / "a.m3u8")
        assert not select.select([server], [], [], 0)[0]


def test_samples_that_are_no_numbers_become_silence(save, caplog):
    samples = LEFT / 32768
    samples[[4000, 90000]] = np.nan, np.inf
    path = save(samples, subtype="FLOAT")
    assert_array_equal(read_audio(path, 8000), np.where(np.isfinite(samples), LEFT, 0))
    assert caplog.messages == [f"{path} (at 0.5 s): damaged; the rest is read"]


def test_files_without_usable_samples(save, tmp_path):
    assert "no samples" in fault(save(LEFT[:0]))
    assert "infinite" in fault(save(np.array([[np.inf, -np.inf]]), subtype="FLOAT"))
    assert "No such file" in fault(tmp_path / "gone.wav")
    assert "must end with |" in fault("sox a.wav -t wav -")
    for content, message in [(b"", "empty"), (b"Not sound.\n" * 99, "not audio"), (b"NIST_1A\n", "damaged")]:
        (tmp_path / "a.wav").write_bytes(content)
        assert message in fault(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("entry", "status", "message"),
    [
        ("{} |", 126, "Permission denied"),
        ("nosuchprogram x |", 127, "not found"),
        ("cat {}; echo tired >&2; exit 3 |", 3, "tired"),
        ("false | cat {} |", 1, "no message"),
    ],
)
def test_a_failed_command_gives_the_recording_the_status_and_its_message(save, entry, status, message):
    path = save(LEFT)
    wav = {"bad": entry.format(path), "good": f"yes | cat {path} |"}
    results = dict(read_utterances(DataDir(dict.fromkeys(wav, "s"), wav=wav), 8000))
    assert isinstance(results["bad"], AudioError)
    assert all(part in str(results["bad"]) for part in ("recording bad", f"status {status}", message))
    assert_array_equal(results["good"], LEFT)


def test_segment_ends(save, tmp_path, caplog):
    times = {"a": (0, 2.03), "b": (19, None), "c": (19, 20.1), "d": (19, 25), "e": (20, None), "f": (21, 22)}
    segments = {key: Segment("call", *span) for key, span in times.items()}
    DataDir(dict.fromkeys(times, "s"), wav={"call": str(save(LEFT))}, segments=segments).write(tmp_path)
    cuts = dict(read_utterances(DataDir.read(tmp_path, needs=()).subset(times), 8000))
    assert_array_equal(cuts["a"], LEFT[:16240])
    assert_array_equal(cuts["b"], LEFT[-8000:])
    assert_array_equal(cuts["c"], LEFT[-8000:])
    assert "segments, line 3: c ends at 20.1 s, but call lasts 20 s: clipped" in caplog.text
    assert "segments, line 4: d ends at 25 s" in str(cuts["d"])
    assert "segments, line 5: e starts at 20 s" in str(cuts["e"])
    assert "segments, line 6: f starts at 21 s" in str(cuts["f"])


def test_overlapping_segments_come_from_one_decoding(save, tmp_path):
    path = save(LEFT)
    spans = np.sort(np.random.default_rng(0).integers(0, 320001, (60, 2))).tolist()
    segments = {f"u{n}": Segment("r", start / 16000, end / 16000) for n, (start, end) in enumerate(spans)}
    wav = {"r": f"echo run >> {tmp_path}/runs; cat {path} |"}
    cuts = dict(read_utterances(DataDir(dict.fromkeys(segments, "s"), wav=wav, segments=segments), 16000))
    whole = read_audio(path, 16000)
    for n, (start, end) in enumerate(spans):
        assert_array_equal(cuts[f"u{n}"], whole[start:end])
    assert (tmp_path / "runs").read_text() == "run\n"


def test_a_bad_recording_fails_each_of_its_segments():
    segments = {"a": Segment("r", 0, 1), "b": Segment("r", 1, 2)}
    data = DataDir({"a": "s", "b": "s"}, wav={"r": "/gone.wav"}, segments=segments)
    messages = [str(error) for _, error in read_utterances(data, 8000)]
    assert messages == ["recording r: /gone.wav: No such file or directory"] * 2


def test_memory_follows_the_segment_and_not_the_recording(save):
    entry = f"cat {save(np.tile(LEFT, 50))} |"  # 32 MB as float32
    segments = {str(start): Segment("r", start, start + 5) for start in range(0, 1000, 100)}
    data = DataDir(dict.fromkeys(segments, "s"), wav={"r": entry}, segments=segments)
    tracemalloc.start()
    lengths = [len(samples) for _, samples in read_utterances(data, 8000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == [40000] * 10
    assert peak < 4e6
