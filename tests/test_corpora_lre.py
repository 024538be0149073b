"""NIST's corpora, on miniature discs."""

import shutil
from collections import Counter

import miniatures
import numpy as np
import pytest
import soundfile
from conftest import ROOT, call
from miniatures import write

from lidkit.corpora.lre import LabelTable
from lidkit.io.audio import read_audio
from lidkit.io.datadir import DataDir
from lidkit.io.tables import read_list

TABLES = ROOT / "conf/languages"
KEY07, KEY09 = "LDC2009S04/docs/lre07_key.txt", "LDC2014S06/keys/NIST_LRE09_segment.key.v0.txt"


@pytest.fixture(scope="module")
def all_discs(tmp_path_factory):
    root = miniatures.lre(tmp_path_factory.mktemp("ldc"), "07", calls=2, seconds=1, each=1)
    miniatures.lre09_test(root / "LDC2014S06", each=1, longest=1)
    miniatures.lre96_and_lre03(root / "older/ldc2006s31_lre03")
    miniatures.lre05(root / "older/LDC2008S05")
    miniatures.lre07_supplement(root / "LDC2009S05", {"cfr": "chinese"}, calls=1, seconds=1)
    return root


@pytest.fixture
def discs(all_discs, tmp_path):
    return shutil.copytree(all_discs, tmp_path / "my discs")


def prepare(discs, year, *options, ok=True):
    out = discs.parent / "out"
    return call("local/prepare_lre.py", "--year", year, *options, discs, out, ok=ok).stderr, out


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("script", "disc", "labels"),
    [
        ("lre07_test", "LDC2009S04", {"chinese.mandarin.taiwan": 3, "french": 3}),
        ("lre09_test", "LDC2014S06", {"english_american": 3, "tamil": 3}),
        ("lre07_train", "LDC2009S05", {"rus": 4, "cfr": 2}),
        ("callfriend", "LDC96S55", {"mandarin.mainland": 4}),
        ("lre96", "older/ldc2006s31_lre03", {"english.am.south": 2, "farsi": 2}),
        ("lre03", "older/ldc2006s31_lre03", {"english.american": 1, "mandarin": 1, "farsi": 0}),
        ("lre05", "older/LDC2008S05", {"ie": 1, "english.indian": 1, "english.american": 1, "english": 1}),
    ],
)
def test_each_corpus_alone(all_discs, tmp_path, script, disc, labels):
    call(f"local/prepare_{script}.py", all_discs / disc, tmp_path)
    data = DataDir.read(tmp_path)
    counts = Counter(data.utt2lang.values())
    assert {label: counts[label] for label in labels} == labels
    assert all(len(read_audio(entry, 8000)) >= 8000 for entry in data.wav.values())


def test_lre07(discs):
    said, out = prepare(discs, "07")
    train, test = DataDir.read(out / "train"), DataDir.read(out / "test")
    assert read_list(out / "train/targets") == ["chinese", "english", "farsi", "russian"]
    assert "10 of the 14 targets: arabic bengali german" in said and "the published set has 7530" in said
    assert set(test.utt2lang.values()) == {"chinese", "english", "farsi", "russian", "french"}
    assert [test.extra["utt2condition"][f"seg0000{n}"] for n in range(3)] == ["3s", "10s", "30s"]
    ids = {key.partition("!")[2]: key for key in train.utt2spk}  # each begins with its call
    assert train.utt2lang[ids["cfr-lre07_tr_cfr_001_a"]] == "chinese"
    assert not any("LDC2009S04" in entry or "LDC2014S06" in entry for entry in train.wav.values())

    # A call stays together across its sides and across corpora.
    call_4200 = {name for name, key in ids.items() if train.utt2spk[key] == "callfriend-4200"}
    assert call_4200 == {
        "ldc96s55-ma_4200+ch1",
        "ldc96s55-ma_4200+ch2",
        "lid03e1-lid99001",
        "lid05e1-lid99001",
    }
    assert train.utt2spk[ids["lid05d1-lid99001"]] == train.utt2spk[ids["lid05e1-lid99003"]]
    assert train.utt2spk[ids["rus-lre07_tr_rus_001_a"]] == train.utt2spk[ids["rus-lre07_tr_rus_001_b"]]
    both, _ = soundfile.read(discs / "LDC96S55/data/train/ma_4200.sph", dtype="int16")
    for side in (1, 2):
        np.testing.assert_array_equal(read_audio(train.wav[ids[f"ldc96s55-ma_4200+ch{side}"]], 8000), both[:, side - 1])


def test_lre96_is_used_only_where_its_calls_are_absent(discs):
    shutil.rmtree(discs / "LDC96S50")
    _, out = prepare(discs, "07")
    labels = DataDir.read(out / "train").utt2lang
    assert {name: labels[name] for name in labels if name.startswith("lid96")} == {
        "lid96d1-farsi!lid96d1-0zz3": "farsi",
        "lid96e1-farsi!lid96e1-0zz3": "farsi",
    }


def test_lre09_with_a_list(discs):
    write(discs / "voa/a.sph", "")
    voa = write(discs / "voa/list.csv", "path,language,start,end\na.sph,Creole-Haitian,10,40\n")
    said, out = prepare(discs, "09", "--list", voa)
    targets = "creole_haitian english_american english_indian farsi french mandarin russian"
    assert " ".join(read_list(out / "train/targets")) == targets
    assert "left out 1 clips of 'english'" in said
    assert len(DataDir.read(out / "test").utt2lang) == 15  # broadcast segments, side X, are kept
    assert not any("LDC2014S06" in entry for entry in DataDir.read(out / "train").wav.values())

    (discs / "voa/link.sph").symlink_to(discs / "LDC2014S06/eval/seg00003.sph")
    write(voa, "path,language\nlink.sph,farsi\n")
    assert "is in the test set" in prepare(discs, "09", "--list", voa, ok=False)[0]


def test_a_missing_key_stops_with_instructions(discs):
    key = (discs / KEY07).rename(discs / "saved key")
    said, out = prepare(discs, "07", ok=False)
    assert "openslr.org/23" in said and "--key" in said and not out.exists()
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().upper().replace(b"\n", b"\r\n\r\n").replace(b" ", b"\t"))
    prepare(discs, "07", "--key", key)
    assert DataDir.read(out / "test").utt2lang["seg00003"] == "farsi"


@pytest.mark.parametrize(
    ("year", "key", "old", "new", "message"),
    [
        ("07", KEY07, "farsi", "farsi_or_dari", "no class for farsi_or_dari"),
        ("07", KEY07, "seg00001", "seg99999", "no audio for 1 of the key's 15 segments: seg99999"),
        ("07", KEY07, "seg00001", "seg00003", "two rows for seg00003"),
        ("07", KEY07, "x 30", "30", "line 4: expected 6"),
        ("09", KEY09, "x,x,x", "x,x,3", "--duration-column"),
        ("09", KEY09, "english_american", "english", "no class for english"),
    ],
)
def test_bad_keys_stop(discs, year, key, old, new, message):
    edit(discs / key, old, new)
    said, out = prepare(discs, year, ok=False)
    assert message in said and not out.exists()


def test_labels_never_match_by_substring():
    table = LabelTable(TABLES / "lre_labels.txt", "lre07")
    labels = [
        "ben",
        "en",
        "bengal",
        "englishman",
        "x.english",
        "Hindustani.Urdu",
        "spanish.carib",
        "Shanghai-Wu",
    ]
    classes = ["bengali", None, None, None, None, "hindustani", "spanish", "chinese"]
    assert list(map(table.lookup, labels)) == classes


@pytest.mark.parametrize(("evaluation", "count"), [("lre07", 14), ("lre09", 23)])
def test_every_target_is_its_own_class(evaluation, count):
    targets = read_list(TABLES / f"{evaluation}_targets.txt")
    assert len(set(targets)) == count
    assert list(map(LabelTable(TABLES / "lre_labels.txt", evaluation).lookup, targets)) == targets


def test_export_nist(tmp_path):
    scores = write(tmp_path / "scores.tsv", "segmentid\tchinese\tenglish\tfarsi\tout\nseg1\t3\t0\t-1\t0\n")
    out = tmp_path / "trials"
    call("local/export_nist.py", scores, out)
    assert out.read_text().splitlines() == [
        "General_LR Chinese closed-set seg1 T 3.379885",
        "General_LR English closed-set seg1 F -2.325003",
        "General_LR Farsi closed-set seg1 F -3.355440",
    ]
    call("local/export_nist.py", "--year", "09", "--condition", "open-set", scores, out)
    assert out.read_text().splitlines()[:2] == [
        "open-set chinese seg1 T 3.210272",
        "open-set english seg1 F -1.877329",
    ]
    write(scores, "segmentid\tchinese\tenglish\nseg1\t3\t0\n")
    assert "no column 'out'" in call("local/export_nist.py", "--condition", "open-set", scores, out, ok=False).stderr
