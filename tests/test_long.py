"""Long recordings: they give what they would give in memory, and take no more of it for being longer."""

import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call

from lidkit.errors import LidkitError
from lidkit.features import long
from lidkit.features.mfcc import Mfcc
from lidkit.io.archive import ArchiveWriter, read_matrix
from lidkit.io.audio import Cutter
from lidkit.io.datadir import DataDir
from lidkit.recipe import feature_dirs
from lidkit.recipe.feature_dirs import StoredFeatures


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(long, "IN_MEMORY", 400)
    monkeypatch.setattr(long, "STEP", 37)
    monkeypatch.setattr(feature_dirs, "STEP", 37)


@pytest.mark.parametrize("shape", [(), (3,)])
def test_slices_on_disk_are_those_of_the_array(shape, little_memory):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(500, *shape)).astype(np.float32)
    stored = long.joined(np.split(values, [10, 10, 200, 499]))
    assert isinstance(stored, long.OnDisk)
    for start, end, inner in generator.integers(-600, 600, (200, 3)):
        np.testing.assert_array_equal(np.asarray(stored[start:end][inner:]), values[start:end][inner:])


@pytest.mark.parametrize("seed", range(20))
def test_cuts_that_overlap_or_outlast_the_recording_are_its_slices(seed, little_memory):
    generator, samples = np.random.default_rng(seed), np.arange(1000, dtype=np.float32)
    cutter = Cutter(iter(np.split(samples, np.unique(generator.integers(1, 1000, 12)))), 1)
    starts = np.sort(generator.integers(0, 1100, 8)).tolist()
    spans = [(start, generator.choice([None, start, start + 5, start + 300])) for start in starts]
    cuts = [cutter.cut(*span) for span in spans]
    for (start, end), cut in zip(spans, cuts, strict=True):
        np.testing.assert_array_equal(np.asarray(cut), samples[start:end])


@pytest.mark.parametrize("snip_edges", [True, False])
@pytest.mark.parametrize("window", [5, 20, 30.125])
def test_frames_in_parts_are_the_frames_of_the_whole(snip_edges, window):
    samples = np.random.default_rng(0).normal(0, 3, 150_037).astype(np.float32)  # so quiet that the dither shows
    mfcc = Mfcc(frame_length=window, snip_edges=snip_edges, min_dft_length=32)
    frames = mfcc.frames_of(len(samples))
    parts = [mfcc(samples, part)[0] for part in (frames[:1], frames[1:900], frames[900:-1], frames[-1:])]
    np.testing.assert_allclose(np.vstack(parts), mfcc(samples)[0], atol=1e-3)


@pytest.mark.parametrize("method", [None, 2, 3, 5])
def test_stored_features_are_read_in_ranges(method, little_memory, tmp_path, request):
    values, ark = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32), tmp_path / "a.ark"
    with ArchiveWriter(ark) as writer:
        writer.write("u", long.joined(np.split(values, 3)))
    np.testing.assert_array_equal(read_matrix(f"{ark}:2"), values)
    if method:
        options = "--compress=true", f"--compression-method={method}"
        request.getfixturevalue("kaldi")("copy-feats", *options, f"ark:{ark}", f"ark:{(ark := tmp_path / 'b.ark')}")
    with ArchiveWriter(tmp_path / "vad.ark") as writer:
        writer.write("right", np.ones(300))
        writer.write("wrong", np.ones(299))
    right, wrong = (StoredFeatures("u", f"{ark}:2", f"{writer.path}:{at}") for at in writer.offsets.values())
    cepstra = right.open().cepstra
    assert isinstance(cepstra, long.OnDisk)
    np.testing.assert_array_equal(np.asarray(cepstra[50:260]), read_matrix(f"{ark}:2")[50:260])
    with pytest.raises(LidkitError, match=r"300 frames in feats\.scp and 299"):
        wrong.open()


def test_cutting_an_hour_holds_minutes():
    tracemalloc.start()
    cutter = Cutter((np.ones(80_000, np.float32) for _ in range(360)), 8000)
    lengths = [len(cutter.cut(0, None)), len(cutter.cut(1800, 3000))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == [3600 * 8000, 1200 * 8000] and peak < 2 * long.IN_MEMORY


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's measure of peak memory")
def test_features_of_a_long_recording_and_its_copies_take_what_the_job_asks_for(tmp_path):
    generator = np.random.default_rng(0)
    minute = generator.normal(size=480_000) * np.repeat(10 ** generator.uniform(1, 3.5, 600), 800)
    program = """if True:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], check=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""

    def peak(minutes):
        soundfile.write(tmp_path / "a.wav", np.tile(minute.astype(np.int16), minutes), 8000)
        kinds = {"u": "none", "u@noise": "noise", "u@reverb": "reverb", "u@speed0.9": "speed0.9"}
        wav, extra = dict.fromkeys(kinds, str(tmp_path / "a.wav")), {"utt2perturbation": kinds}
        DataDir(dict.fromkeys(kinds, "u"), wav=wav, extra=extra).write(tmp_path / "data")
        step = sys.executable, ROOT / "steps/make_mfcc.py", tmp_path / "data", tmp_path / f"mfcc{minutes}"
        return int(call(sys.executable, "-c", program, *step).stdout)

    short, longer = peak(21), peak(61)
    assert longer < short + 30e6 and longer < 500e6
