"""Features against Kaldi's programs and torchaudio, and against values worked out by hand."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import soundfile
from conftest import ROOT, call, require
from scipy.stats import norm

from lidkit.data import cuts
from lidkit.errors import LidkitError
from lidkit.features import augment, normalize
from lidkit.features.mfcc import Mfcc
from lidkit.features.sdc import Sdc
from lidkit.features.vad import EnergyVad
from lidkit.io.archive import ArchiveWriter, read_archive
from lidkit.io.conf import read_conf, read_mfcc
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import Cut


def babble(seconds, rate=8000, seed=0):
    """Whole-numbered samples with a tilted spectrum, an offset, and loud and quiet stretches."""
    generator, count = np.random.default_rng(seed), round(seconds * rate)
    noise = np.convolve(generator.normal(size=count), [1, 0.8, 0.3], "same")
    loudness = np.repeat(10 ** generator.uniform(0.5, 3.5, count // 800 + 1), 800)[:count]
    return np.round(noise * loudness + 20).astype(np.float32)


def only(archive):
    ((_, array),) = read_archive(archive)
    return array


@pytest.fixture
def stored(tmp_path):
    def store(array, name="in.ark"):
        with ArchiveWriter(tmp_path / name) as writer:
            writer.write("u", array)
        return f"ark:{tmp_path / name}"

    return store


@pytest.mark.parametrize(
    "options",
    [
        "",
        (ROOT / "conf/kaldi/mfcc.conf").read_text(),
        "--window-type=hamming\n--snip-edges=false\n--frame-length=30\n--use-energy=false\n--high-freq=-300",
        "--snip-edges=false\n--frame-length=10\n--num-mel-bins=15\n--cepstral-lifter=0\n--window-type=hanning",
        "--sample-frequency=16000\n--remove-dc-offset=false\n--preemphasis-coefficient=0\n--window-type=rectangular",
        "--window-type=blackman\n--blackman-coeff=0.4\n--raw-energy=false\n--round-to-power-of-two=false",
        "--window-type=sine\n--energy-floor=1e7\n--allow-downsample\n--vtln-high=-400\n--htk-compat=F\n--channel=-1",
    ],
    ids=["defaults", "lre07", "centred", "short", "wideband", "blackman", "floored"],
)
def test_mfcc_is_kaldis(options, kaldi, tmp_path):
    conf = tmp_path / "mfcc.conf"
    conf.write_text(f"--sample-frequency=8000\n--dither=0\n{options}\n")
    mfcc = read_conf(conf, Mfcc)
    samples = babble(11.337, mfcc.sample_frequency)
    soundfile.write(tmp_path / "a.wav", samples.astype(np.int16), mfcc.sample_frequency)
    kaldi("compute-mfcc-feats", f"--config={conf}", "scp:-", f"ark:{tmp_path}/out.ark", input=f"u {tmp_path}/a.wav\n")
    np.testing.assert_allclose(mfcc(samples)[0], only(tmp_path / "out.ark"), atol=2e-3)


def test_mfcc_is_torchaudios(tmp_path):
    python = os.environ.get("TORCHAUDIO_PYTHON", sys.executable)
    found = subprocess.run([python, "-c", "import torchaudio.compliance.kaldi"], capture_output=True)
    require(not found.returncode, "needs torchaudio: set TORCHAUDIO_PYTHON to an interpreter that has it")
    np.save(tmp_path / "in.npy", samples := babble(3))
    program = """if True:
        import numpy, torch, torchaudio
        samples = torch.from_numpy(numpy.load("in.npy"))[None]
        numpy.save("out.npy", torchaudio.compliance.kaldi.mfcc(samples, sample_frequency=8000, use_energy=True))"""
    call(python, "-c", program, cwd=tmp_path)
    np.testing.assert_allclose(Mfcc(dither=0)(samples)[0], np.load(tmp_path / "out.npy"), atol=2e-3)


@pytest.mark.parametrize("frames", [40, 1000])
@pytest.mark.parametrize(("reach", "variance"), [(1, False), (2, True)])
def test_sliding_normalisation_and_sdc_are_kaldis(frames, reach, variance, kaldi, stored, tmp_path):
    cepstra = Mfcc(num_ceps=7)(babble(11))[0][:frames]
    speech = np.random.default_rng(0).random(frames) > 0.3
    a, b, c = (f"ark:{tmp_path}/{name}.ark" for name in "abc")
    options = ["--center=true", "--cmn-window=300", f"--norm-vars={str(variance).lower()}"]
    kaldi("apply-cmvn-sliding", *options, stored(cepstra), a)
    kaldi("add-deltas-sdc", f"--delta-window={reach}", a, b)
    kaldi("select-voiced-frames", b, stored(speech.astype(np.float32), "vad.ark"), c)
    sdc = read_conf(ROOT / "conf/kaldi/sdc.conf", Sdc, delta_window=reach, norm_vars=variance)
    np.testing.assert_allclose(sdc(cepstra, speech), only(c), atol=2e-5)


@pytest.mark.parametrize(("context", "share"), [(0, 0.6), (2, 0.6), (5, 0.12)])
def test_vad_is_kaldis(context, share, kaldi, stored, tmp_path):
    cepstra, log_energy = Mfcc()(babble(10))
    options = [f"--vad-frames-context={context}", f"--vad-proportion-threshold={share}", "--vad-energy-threshold=8"]
    kaldi("compute-vad", *options, stored(cepstra), f"ark:{tmp_path}/vad.ark")
    ours = EnergyVad(vad_energy_threshold=8, vad_frames_context=context, vad_proportion_threshold=share)(
        log_energy, 200
    )
    assert 0 < ours.mean() < 1
    np.testing.assert_array_equal(ours, only(tmp_path / "vad.ark") > 0)


def test_the_range_vad_keeps_30_db_and_no_digital_silence():
    vad = EnergyVad("range")
    assert vad(np.log(1e9 * np.array([1, 1.1e-3, 0.9e-3, 0.5])), 160).tolist() == [True, True, False, True]
    assert not vad(Mfcc()(np.zeros(8000))[1], 200).any()


def test_sdc_by_hand():
    squares, everything = (np.arange(12.0) ** 2)[:, None], np.ones(12, bool)
    sdc = Sdc(delta_window=2, block_shift=3, num_blocks=5, normalization="none")
    assert sdc(squares, everything)[0].tolist() == [0, 4, 25 - 1, 64 - 16, 121 - 49, 121 - 100]
    slope = Sdc(num_blocks=2, delta_type="slope", normalization="none")
    np.testing.assert_allclose(slope(squares, everything)[0], [0, 0.9, 6])


def test_utterance_normalisation_counts_only_the_speech():
    generator = np.random.default_rng(0)
    features = Sdc()(generator.normal(5, 3, (500, 7)).astype(np.float32), generator.random(500) > 0.5)
    assert features.shape[1] == 56
    np.testing.assert_allclose([features.mean(axis=0), features.std(axis=0) - 1], 0, atol=1e-5)


def test_warping_gives_the_quantile_of_the_rank():
    features = np.random.default_rng(0).exponential(size=(60, 2)).astype(np.float32)
    warped = normalize.warp(features, 21)
    for frame, start in [(0, 0), (30, 20), (59, 39)]:
        rank = (features[start : start + 21] < features[frame]).sum(axis=0)
        np.testing.assert_allclose(warped[frame], norm.ppf((rank + 0.5) / 21), atol=1e-6)


@pytest.mark.parametrize("window", [10, 15, 20, 25, 30])
def test_every_window_has_the_same_frames(window):
    samples = np.zeros(8000, np.float32)
    samples[4039:4041] = 1000  # the centre of frame 50
    cepstra, log_energy = read_conf(ROOT / "conf/papers/mfcc.conf", Mfcc, frame_length=window, dither=0)(samples)
    assert len(cepstra) == 100
    assert np.flatnonzero(log_energy > 0).mean() == 50


def test_cuts_count_speech_and_the_middle_counts_time():
    speech = np.array([0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1], bool)
    assert cuts.by_speech(speech, 3) == [(1, 6), (6, 10)]
    assert cuts.by_speech(speech, 8) == []
    assert (cuts.central(np.ones(1000), 300), cuts.central(np.ones(200), 300)) == ((350, 650), (0, 201))


def test_perturbations_do_what_they_say_and_repeat():
    tone = (1000 * np.sin(2 * np.pi * 500 * np.arange(16000) / 8000)).astype(np.float32)
    faster = augment.perturb(tone, 8000, "speed1.25", "u")
    assert len(faster) == 12800
    assert np.abs(np.fft.rfft(faster)).argmax() * 8000 / len(faster) == 625
    assert 7 < 20 * np.log10(tone.std() / (augment.perturb(tone, 8000, "noise", "u") - tone).std()) < 26
    first, again, other = (augment.perturb(tone, 8000, "reverb", name) for name in "uuv")
    assert np.array_equal(first, again) and not np.allclose(first, other)
    with pytest.raises(LidkitError, match="speed9"):
        augment.perturb(tone, 8000, "speed9", "u")


@pytest.mark.parametrize(
    ("options", "asked", "rate", "notice"),
    [
        ("--use-energy=false", None, 16000, "is for 16000 Hz (Kaldi's default"),
        ("--high-freq=7600\n--allow-downsample=true\n--allow-upsample=true", 16000, 16000, ""),
        ("--sample-frequency=22050.0", None, 22050, ""),
        ("--sample-frequency=16000\n--high-freq=-200", 8000, 8000, "give --sample-rate 16000"),
        ((ROOT / "conf/mfcc.conf").read_text(), None, 8000, ""),
        ((ROOT / "conf/papers/mfcc.conf").read_text(), 16000, 16000, ""),
    ],
)
def test_a_file_of_kaldis_has_kaldis_rate(options, asked, rate, notice, tmp_path, caplog):
    caplog.set_level("INFO", "lidkit")
    (tmp_path / "mfcc.conf").write_text(options)
    assert read_mfcc(tmp_path / "mfcc.conf", asked).sample_frequency == rate
    assert notice in caplog.text if notice else not caplog.text


def test_a_vad_file_of_kaldis_loads(tmp_path):
    (tmp_path / "vad.conf").write_text(
        "--vad-energy-threshold=5.5\n--vad-frames-context=2\n--omit-unvoiced-utts=true\n"
    )
    assert read_conf(tmp_path / "vad.conf", EnergyVad) == EnergyVad(vad_energy_threshold=5.5, vad_frames_context=2)


def test_option_files_as_people_save_them(tmp_path):
    conf = tmp_path / "mfcc.conf"
    conf.write_bytes(b"\xef\xbb\xbf# it's mine\r\n\r\n --num-ceps = 7 # few\r\n--Use_Energy=False\r\n--low-freq 40")
    assert read_conf(conf, Mfcc) == Mfcc(num_ceps=7, use_energy=False, low_freq=40)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--num-cepz=7", "line 2: unknown option --num-cepz"),
        ("num-ceps=7", "line 2: expected --name=value"),
        ("--dither=0,5", "line 2: --dither takes a number"),
        ("--num-ceps=7.5", "line 2: --num-ceps takes a whole number"),
        ("--window-type=square", "povey or hamming"),
        ("--high-freq=7000", "between 0 and 4000 Hz, as the sample rate is 8000"),
        ("--htk-compat=true", "line 2: --htk-compat takes only Kaldi's default in lidkit, false"),
    ],
)
def test_a_bad_option_is_named(line, message, tmp_path):
    (tmp_path / "mfcc.conf").write_text(f"# comment\n{line}\n")
    with pytest.raises(LidkitError, match=message):
        read_conf(tmp_path / "mfcc.conf", Mfcc)


def test_copies_add_as_many_cuts_as_their_language_has_or_a_few():
    kinds = ["none", "noise", "reverb", "speed0.9", "speed1.1"]
    utterances = {f"{language}@{kind}": (language, kind) for language in ("rich", "poor", "least") for kind in kinds}
    languages, perturbations = ({name: pair[place] for name, pair in utterances.items()} for place in (0, 1))
    data, each = DataDir(languages, languages, extra={"utt2perturbation": perturbations}), {"rich": 100, "poor": 10}
    listed = {f"{name}-{n}": Cut(name, n, n + 3) for name in utterances for n in range(each.get(languages[name], 2))}
    drawn = [utterances[listed[name].utterance] for name in cuts.draw(data, listed, 10**6)]
    assert Counter(language for language, kind in drawn if kind == "none") == {"rich": 100, "poor": 10, "least": 2}
    assert Counter(language for language, kind in drawn if kind != "none") == {"rich": 100, "poor": 32, "least": 8}
    assert {kind for language, kind in drawn if language == "rich"} == set(kinds)
