"""Stage 0: the sets that it makes, what it says of them, and the files that it leaves alone."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, call
from miniatures import save, write

from lidkit.corpora import Clip, read_data, write_corpus
from lidkit.corpora.clips import prepared_parts
from lidkit.data.duplicates import same_audio
from lidkit.data.sets import SETS, make_sets
from lidkit.errors import LidkitError
from lidkit.io import owned
from lidkit.io.datadir import DataDir, Segment


def corpus(root, speakers=6, clips=3, languages=("de", "en"), seed=0):
    """Files of noise, all of one size."""
    rng = np.random.default_rng(seed)
    for language in languages:
        for speaker in range(speakers):
            for clip in range(clips):
                path = root / language / f"{language}{seed}{speaker}" / f"{clip}.wav"
                save(path, rng.integers(-9999, 9999, 2000, np.int16))
    return root


def prepared(tmp_path, **corpora):
    for name, folder in corpora.items():
        read_data(folder).write(tmp_path / "prepared" / name)
    return {name: tmp_path / "prepared" / name for name in corpora}


def audio(data):
    return {Path(path).read_bytes() for path in data.wav.values()}


def assert_apart(sets):
    heard = [audio(sets.parts[name]) for name in SETS]
    assert all(heard) and sum(map(len, heard)) == len(set.union(*heard))


@pytest.mark.parametrize("speakers", [2, 6])
@pytest.mark.parametrize("seed", range(3))
def test_copied_folders_are_divided_as_the_originals_are(tmp_path, speakers, seed):
    root = corpus(tmp_path / "c", speakers, clips=8)
    clean = make_sets(prepared(tmp_path, all=root), seed=seed)
    for folder in list(root.glob("*/*")):
        for path in shutil.copytree(folder, folder.with_name(f"{folder.name}_copy")).iterdir():
            path.rename(path.with_name(f"renamed {path.name}"))
    sets = make_sets(prepared(tmp_path, all=root), seed=seed)
    assert_apart(sets)
    for name in SETS:
        assert audio(sets.parts[name]) == audio(clean.parts[name])
        assert len(sets.parts[name].utt2spk) == 2 * len(clean.parts[name].utt2spk)
    assert sets.notes == clean.notes


@pytest.mark.parametrize(("folder", "name"), [("copy", "renamed {}.flac"), ("16 kHz", "{}.wav")])
def test_a_recording_in_another_coding_is_known(tmp_path, folder, name):
    rng, originals = np.random.default_rng(0), []
    for number in range(6):  # all have the same opening, and all but the first one loudness contour
        samples = np.repeat(np.arange(20) % (3 if number else 4) + 1, 800) * rng.normal(0, 1000, 16000)
        samples[:4000] = originals[0][:4000] if originals else samples[:4000]
        originals.append(samples)
        save(tmp_path / f"a/{number}.wav", samples.astype(np.int16))
    copy = tmp_path / folder / name.format(0)
    save(copy, (0.5 * np.pad(originals[0], (80, 0))).astype(np.int16), 16000)
    wav = {str(path).replace(" ", "_"): str(path) for path in tmp_path.glob("*/*")}
    (group,) = same_audio({"all": DataDir(dict.fromkeys(wav, "s"), wav=wav)})
    assert {wav[key] for _, key in group} == {str(copy), str(tmp_path / "a/0.wav")}


def test_a_jingle_in_every_folder_does_not_make_everyone_one_speaker(tmp_path):
    root = corpus(tmp_path / "c")
    save(tmp_path / "jingle.wav", np.arange(2000, dtype=np.int16))
    for folder in root.glob("*/*"):
        shutil.copy(tmp_path / "jingle.wav", folder)
    sets = make_sets(prepared(tmp_path, all=root))
    assert_apart(sets)
    assert sum(len(set(data.utt2spk.values())) for data in sets.parts.values()) == 12 and not sets.notes


def test_copies_in_the_users_own_sets_are_noted_and_kept(tmp_path):
    train, test = corpus(tmp_path / "train"), corpus(tmp_path / "test", speakers=2, seed=1)
    assert not make_sets(prepared(tmp_path, train=train, test=test)).notes
    for folder in train.glob("de/*"):
        shutil.copy(folder / "0.wav", test / f"de/de10/from {folder.name}.wav")
    sets = make_sets(prepared(tmp_path, train=train, test=test))
    assert len(sets.parts["test"].utt2spk) == 18
    assert [note.partition(" test utterances")[0] for note in sets.notes] == [
        "The train and test sets share the audio of 5 of the 18",
        "The dev and test sets share the audio of 1 of the 18",
    ]


def test_stretches_of_one_recording_are_copies_only_where_they_overlap(tmp_path):
    keys = {f"{kind}{n:02}": n for kind in "ab" for n in range(24)}
    segments = {key: Segment("radio", 10 * n + (key[0] == "b"), 10 * n + 10.5) for key, n in keys.items()}
    languages = {key: ("de", "en")[n % 2] for key, n in keys.items()}
    DataDir({key: f"s{key}" for key in keys}, languages, {"radio": "/radio.wav"}, segments).write(tmp_path)
    for data in make_sets({"all": tmp_path}).parts.values():
        assert len(data.utt2spk) == 2 * len({keys[key] for key in data.utt2spk}) > 0


def test_a_data_directory_without_audio_keeps_its_ids_and_is_divided_by_speaker(shared, tmp_path):
    given = read_data(shared / "oracles/adi5")
    call("local/prepare_corpus.py", shared / "oracles/adi5", tmp_path / "corpus")
    call("local/make_sets.py", "--prepared", tmp_path / "corpus", "--perturbations", "noise", tmp_path / "sets")
    parts = [read_data(tmp_path / "sets" / name) for name in SETS]
    assert {key: label for data in parts for key, label in data.utt2lang.items()} == given.utt2lang
    assert sum(len(set(data.utt2spk.values())) for data in parts) == 995
    assert len(parts[2].utt2spk) == pytest.approx(1524 / 4, abs=5)


def test_a_data_directory_keeps_its_segments_and_finds_its_audio_from_anywhere(tmp_path):
    save(tmp_path / "a.wav", np.zeros(9, np.int16))
    DataDir({"u": "s"}, {"u": "de"}, {"r": "a.wav"}, {"u": Segment("r", 1, 2)}).write(tmp_path / "mine")
    call(ROOT / "local/prepare_corpus.py", "mine", "out", cwd=tmp_path)
    data = read_data(tmp_path / "out/all")
    assert (data.segments, data.wav) == ({"u": Segment("r", 1, 2)}, {"r": str(tmp_path / "a.wav")})


@pytest.mark.parametrize(("dev_seed", "marked", "refit"), [(2, False, True), (1, False, False), (2, True, False)])
def test_a_dev_set_that_may_have_the_tests_speakers_only_calibrates(tmp_path, dev_seed, marked, refit):
    seeds = {"train": 0, "test": 1, "dev": dev_seed}
    folders = prepared(tmp_path, **{name: corpus(tmp_path / name, 2, seed=seed) for name, seed in seeds.items()})
    if marked:
        write(folders["dev"] / "speakers_unknown", "")
    make_sets(folders).write(tmp_path / "sets")
    assert (tmp_path / "sets/no_refit").exists() != refit
    make_sets({name: folders[name] for name in ("train", "test")}).write(tmp_path / "sets")
    assert not (tmp_path / "sets/no_refit").exists()


@pytest.mark.parametrize("name", ["#1", "out", "SegmentID"])
def test_a_language_that_a_list_or_table_would_lose_is_refused(tmp_path, name):
    with pytest.raises(LidkitError, match=f"may not be called {name}"):
        make_sets(prepared(tmp_path, all=corpus(tmp_path / "c", languages=("de", "en", name))))


@pytest.mark.parametrize("first_release", [False, True])
def test_only_what_lidkit_wrote_is_replaced(tmp_path, first_release):
    def run(seed):
        call("local/prepare_corpus.py", corpus(tmp_path / f"c{seed}", seed=seed), tmp_path / "corpus")
        make_sets(prepared_parts(tmp_path / "corpus")).write(tmp_path / "sets", ["noise"] * (seed == 0))

    run(0)
    mine = [write(tmp_path / name, "u mine\n") for name in ("sets/train/text", "corpus/all/text", "corpus/dev/utt2spk")]
    if first_release:  # which kept no ledger
        for ledger in list(tmp_path.rglob(owned.LEDGER)):
            ledger.unlink()
    run(1)
    assert all(path.read_text() == "u mine\n" for path in mine)
    assert "de10" in "".join((tmp_path / "sets" / name / "utt2spk").read_text() for name in SETS)
    assert not (tmp_path / "sets/train/utt2perturbation").exists()


def test_the_users_own_tables_are_never_overwritten(tmp_path):
    sets = make_sets(prepared(tmp_path, all=corpus(tmp_path / "c")))
    mine = [write(tmp_path / name, "u mine\n") for name in ("corpus/all/wav.scp", "sets/test/utt2lang")]
    with pytest.raises(LidkitError, match=r"did not write .*all/wav\.scp"):
        write_corpus(tmp_path / "corpus", {"all": [Clip("a", tmp_path / "a.wav", "en")]})
    with pytest.raises(LidkitError, match=r"did not write .*test/utt2lang"):
        sets.write(tmp_path / "sets")
    left = [path for name in ("corpus", "sets") for path in (tmp_path / name).rglob("*") if path.is_file()]
    assert left == mine and all(path.read_text() == "u mine\n" for path in mine)


def test_a_language_with_no_readable_audio_stops_the_feature_step(tmp_path):
    root = corpus(tmp_path / "c")
    for speaker in "abc":
        write(root / f"fr/{speaker}/0.wav", "not audio")
    make_sets(prepared(tmp_path, all=root)).write(tmp_path / "sets")
    done = call("steps/make_mfcc.py", "--sample-rate", 8000, tmp_path / "sets/train", tmp_path / "mfcc", ok=False)
    assert "nothing is left of fr" in done.stderr
