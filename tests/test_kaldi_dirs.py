"""Data directories against the rules of Kaldi's utils/validate_data_dir.sh, and against its programs."""

import os
import random
import re
import subprocess

import numpy as np
import pytest
import soundfile
from conftest import call
from test_datadir import contents, save, util

from lidkit.corpora import Clip, write_corpus
from lidkit.io.archive import read_archive
from lidkit.io.audio import read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.datadir.origins import suffix_mark, with_perturbations
from lidkit.io.kaldi import validate

SOUND = {
    "wav.scp": "r1 one.wav\nr2 two.wav\n",
    "segments": "s1-a r1 0.0 2.0\ns1-b r1 2.5 3.0\ns2-c r2 1.0 4.0\n",
    "utt2spk": "s1-a s1\ns1-b s1\ns2-c s2\n",
    "spk2utt": "s1 s1-a s1-b\ns2 s2-c\n",
    "utt2lang": "s1-a en\ns1-b en\ns2-c de\n",
}


def assert_kaldi_accepts(folder):
    """The rules that bear on the tables that lidkit writes, stated without lidkit's help."""
    paths = [path for path in folder.iterdir() if re.fullmatch(r"utt2\w+|spk2utt|segments|\w+\.scp", path.name)]
    rows = {path.name: [line.split() for line in path.read_bytes().splitlines()] for path in paths}
    keys = {name: [row[0] for row in table] for name, table in rows.items()}
    assert all(listed == sorted(set(listed)) for listed in keys.values())
    by_speaker = subprocess.run(["sort", "-k2", "-C", folder / "utt2spk"], env=os.environ | {"LC_ALL": "C"})
    assert by_speaker.returncode == 0, f"{folder} does not sort by speaker"
    assert rows["utt2spk"] == [[key, speaker] for speaker, *utterances in rows["spk2utt"] for key in utterances]
    assert all(keys[name] == keys["utt2spk"] for name in keys.keys() - {"spk2utt", "wav.scp", "cmvn.scp"})
    if "segments" in rows:
        assert all(float(end) > float(start) for _, _, start, end in rows["segments"])
        assert keys["wav.scp"] == sorted({row[1] for row in rows["segments"]})
    elif "wav.scp" in rows:
        assert keys["wav.scp"] == keys["utt2spk"]
    assert validate(folder)[1] == []


def noise(path, seconds=1.0, rate=8000, channels=1):
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (round(seconds * rate), channels)), rate)
    return path


def test_every_directory_of_a_run_passes(recipe):
    folders = [path.parent for path in recipe.rglob("utt2spk")]
    assert len(folders) > 15
    for folder in folders:
        assert_kaldi_accepts(folder)


@pytest.mark.parametrize("seed", range(12))
def test_any_names_give_ids_that_sort_by_speaker_with_their_copies(tmp_path, seed):
    rng = random.Random(seed)
    words = sorted({"".join(rng.choices("a1-_. !'é", k=rng.randint(0, 3))) for _ in range(40)})
    speakers = [["a" + word for word in words], [None], ["a", "a-b", None]][seed % 3]
    clips = []
    for word in words:
        speaker = rng.choice(speakers)
        name = f"{speaker}-{word}" if seed % 2 else f"n{word}"
        clips.append(Clip(name, tmp_path / "x.wav", rng.choice(["de", "en"]), speaker, rng.choice([None, 1])))
    write_corpus(tmp_path, {"all": clips})
    data = DataDir.read(tmp_path / "all")
    assert len(data.utt2spk) == len(clips)
    augmented = with_perturbations(data, ["noise", "speed0.9"], ["de"])
    augmented.write(tmp_path / "augmented")
    mark = suffix_mark(augmented)
    cuts = {key + cut: speaker for key, speaker in augmented.utt2spk.items() for cut in ("", f"{mark}3s")}
    DataDir(cuts).write(tmp_path / "cuts")
    for name in ("all", "augmented", "cuts"):
        assert_kaldi_accepts(tmp_path / name)


@pytest.mark.parametrize(
    ("named", "ids"),
    [
        ({"en/1.wav": "a-b", "de/2.wav": "a"}, ["a!de/2.wav", "a-b!en/1.wav"]),
        ({"a-z": "a", "a-b-c": "a-b"}, ["a!a-z", "a-b!a-b-c"]),
        ({"anna-1": "anna", "bob-1": "bob"}, ["anna-1", "bob-1"]),
        ({"lid00001": None, "lid00002": None}, ["lid00001", "lid00002"]),
    ],
)
def test_a_speaker_goes_before_the_ids_unless_they_begin_with_it_and_sort(tmp_path, named, ids):
    write_corpus(tmp_path, {"all": [Clip(name, tmp_path / name, "en", speaker) for name, speaker in named.items()]})
    assert list(DataDir.read(tmp_path / "all").utt2spk) == ids


def test_copies_keep_the_users_ids_and_share_one_decoding(tmp_path):
    entry = f"echo >> {tmp_path}/count; cat {noise(tmp_path / 'a.wav')} |"
    data = DataDir({"utt1": "utt1", "utt10": "utt10"}, {"utt1": "en", "utt10": "xx"}, {"utt1": entry, "utt10": entry})
    with_perturbations(data, ["noise", "reverb"], ["en"]).write(tmp_path)
    assert_kaldi_accepts(tmp_path)
    read = dict(read_utterances(DataDir.read(tmp_path), 8000))
    assert list(read) == ["utt1", "utt1!noise", "utt1!reverb", "utt10"]
    assert (tmp_path / "count").read_text() == "\n\n"
    assert len(dict(read_utterances(DataDir.read(tmp_path).subset(["utt1!noise"]), 8000))["utt1!noise"]) == 8000


def test_whole_files_beside_cut_ones_get_their_ends(tmp_path):
    first, second = noise(tmp_path / "a.flac", 1.25, 44100), noise(tmp_path / "b.wav", 2)
    clips = [Clip("a", first, "en", "x"), Clip("b", second, "de", "y", end=1), Clip("b", second, "de", "x", start=1)]
    write_corpus(tmp_path, {"all": clips})
    assert_kaldi_accepts(tmp_path / "all")
    assert contents(tmp_path / "all")["segments"] == "x!a a 0.0 1.25\nx!b+1-end b 1.0 2.0\ny!b+0.0-1 b 0.0 1.0\n"
    write_corpus(tmp_path / "other", {"all": [Clip("c", first, "en", "z")]})
    util("combine", tmp_path / "joined", tmp_path / "all", tmp_path / "other/all")
    assert_kaldi_accepts(tmp_path / "joined")


# Each directory that Kaldi's script refuses, our reason, and whether fix_data_dir.py can put it right.
REFUSED = [
    ({"spk2utt": None}, "has no spk2utt", True),
    ({"utt2spk": None}, "has no utt2spk", True),
    ({"wav.scp": None}, "has no wav.scp", False),
    ({"spk2utt": "s1 s1-b s1-a\ns2 s2-c\n"}, "spk2utt, line 1: utterances out of order", True),
    ({"utt2spk": "s1-a s1\ns1-b s2\ns2-c s1\n", "spk2utt": "s1 s1-a s2-c\ns2 s1-b\n"}, "line 3: the ids do not", False),
    ({"segments": SOUND["segments"].replace("4.0", "-1")}, "segments, line 3: an end of -1", True),
    ({"wav.scp": "r1 ~/one.wav\nr2 two.wav\n"}, "wav.scp, line 1: a path that starts with ~", True),
    ({"wav.scp": SOUND["wav.scp"] + "r3 x.wav\n"}, "wav.scp, line 3: a recording with no segment", True),
    ({"wav.scp": SOUND["wav.scp"].strip()}, "wav.scp, line 2: no line ending", True),
    ({"utt2lang": "r1 en\nr2 de\n"}, "utt2lang, line 1: a label for a whole recording", True),
    ({"reco2dur": "r1 3\nr2 5\nr3 1\n"}, "reco2dur, line 3: a recording with no segment", True),
    ({"reco2dur": "r1 3\nr2 0\n"}, "reco2dur, line 2: a value that is not a positive", False),
    ({"reco2file_and_channel": "r1 one A\nr2 two 2\n"}, "line 2: a channel other than A or B", False),
    ({"spk2gender": "s1 f\ns2 male\n"}, "spk2gender, line 2: a gender other than m or f", False),
    ({"cmvn.scp": "s1 x:1\ns2 x:2\ns3 x:3\n"}, "cmvn.scp, line 3: a speaker with no utterance", True),
    ({"spk2warp": "s1 1.0\ns2 2.0\n"}, "spk2warp, line 2: a warp factor", False),
    ({"utt2num_frames": "s1-a 200\ns1-b 50.5\ns2-c 300\n"}, "utt2num_frames, line 2: a value", False),
    ({"vad.scp": "s1-a x:1\ns2-c x:2\n"}, "vad.scp has no line for s1-b", True),
    ({"text": "s1-a <s> a\ns1-b b\ns2-c c\n"}, "text, line 1: the word <s>", False),
]


def test_the_validator_accepts_what_kaldis_does(tmp_path):
    extras = {"reco2file_and_channel": "r1 one 1\nr2 two B\n", "spk2gender": "s1 f\ns2 m\n", "reco2dur": "r1 3\nr2 5\n"}
    assert_kaldi_accepts(save(tmp_path, SOUND | extras))


@pytest.mark.parametrize(("change", "reason", "repaired"), REFUSED)
def test_the_validator_refuses_what_kaldis_does(tmp_path, change, reason, repaired):
    [fault] = validate(save(tmp_path, SOUND | change))[1]
    assert reason in fault
    if repaired:
        util("fix", ".", cwd=noise(tmp_path / "two.wav", 4).parent)
        assert_kaldi_accepts(tmp_path)


@pytest.mark.parametrize(
    "labels",
    [
        {"utt2lang": "r1 en\nr2 de\n"},
        {"utt2lang": "r1 en\nr2 en\ns2-c de\n"},
        {"utt2lang": "r1 en\nr2 de\nr3 fr\n", "wav.scp": SOUND["wav.scp"] + "r3 x.wav\n"},
        {"utt2lang": "r1 en\nr2 de\n", "utt2spk": "r1 s1\nr2 s2\n", "spk2utt": None},
    ],
)
def test_segments_inherit_the_labels_of_their_recordings(tmp_path, labels):
    assert DataDir.read(save(tmp_path / "by_recording", SOUND | labels)) == DataDir.read(
        save(tmp_path / "plain", SOUND)
    )


def test_scores_of_segments_are_held_against_a_key_of_recordings(tmp_path):
    scores = "segmentid\tde\ten\ns1-a\t-3\t-1\ns1-b\t-1\t-2\ns2-c\t-1\t-4\n"
    folders = save(tmp_path / "a", SOUND), save(tmp_path / "b", SOUND | {"utt2lang": "r1 en\nr2 de\n"})
    save(tmp_path, {"scores.tsv": scores})
    plain, inherited = (call("steps/score.py", tmp_path / "scores.tsv", folder / "utt2lang") for folder in folders)
    assert plain.stdout == inherited.stdout and "66.67" in plain.stdout


def test_kaldis_programs_read_an_exported_directory(tmp_path, kaldi):
    files = {
        "mp3": noise(tmp_path / "it's a.mp3", rate=48000),
        "plain": noise(tmp_path / "plain.wav"),
        "stereo": noise(tmp_path / "stereo.wav", rate=16000, channels=2),
    }
    data = DataDir(dict(zip(files, "bab", strict=True)), dict.fromkeys(files, "en"), files)
    with_perturbations(data, ["noise"], ["en"]).write(tmp_path / "ours")
    out = tmp_path / "theirs"
    util("export", tmp_path / "ours", out)
    assert_kaldi_accepts(out)
    assert DataDir.read(out).wav["a!plain"] == str(files["plain"])
    options = ["--sample-frequency=8000", "--dither=0"]
    kaldi("compute-mfcc-feats", *options, f"scp:{out}/wav.scp", f"ark:{out}/feats.ark")
    theirs = dict(read_archive(out / "feats.ark"))
    assert list(theirs) == ["a!plain", "b!mp3", "b!stereo"]

    (out / "mfcc.conf").write_text("\n".join(options))
    call("steps/make_mfcc.py", "--mfcc-config", out / "mfcc.conf", tmp_path / "ours", tmp_path / "mfcc")
    ours = dict(read_archive(f"scp:{tmp_path}/mfcc/w25/feats.scp"))
    for key, cepstra in theirs.items():
        np.testing.assert_allclose(cepstra, ours[key.partition("!")[2]], atol=0.1)
    assert "a data directory already" in util("export", out, tmp_path / "ours", ok=False).stderr
