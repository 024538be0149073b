import os

import pytest
from conftest import ROOT, call

from lidkit.errors import LidkitError
from lidkit.io.datadir import DataDir, Segment

CALLS = {
    "wav.scp": "r1 cat one.wav |\nr2 cat two.wav |\n",
    "segments": "a r1 0.0 2.03\nb r1 2.5 -1\nc r2 1.0 4.0\n",
    "utt2spk": "a s2\nb s1\nc s1\n",
    "utt2lang": "a NA\nb 001\nc 001\n",
}


def save(folder, files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        if text is not None:
            (folder / name).write_bytes(text.encode())
    return folder


def contents(folder):
    return {path.name: path.read_bytes().decode() for path in folder.iterdir() if path.is_file()}


def util(verb, *arguments, **options):
    return call(ROOT / f"utils/{verb}_data_dir.py", *arguments, **options)


def test_reading_and_writing_keep_every_table(tmp_path):
    files = CALLS | {"text": "a hello\nb\nc x y\n", "spk2gender": "s1 f\ns2 m\n", "reco2dur": "r1 9\nr2 5\n"}
    data = DataDir.read(save(tmp_path / "in", files))
    assert data.utt2lang == {"a": "NA", "b": "001", "c": "001"}
    assert data.segment("b") == Segment("r1", 2.5, None)
    data.write(tmp_path / "out")
    assert contents(tmp_path / "out") == files | {"spk2utt": "s1 b c\ns2 a\n"}
    part = data.subset(["c"])
    assert (list(part.wav), part.related) == (["r2"], {"spk2gender": {"s1": "f"}, "reco2dur": {"r2": "5"}})


def test_untidy_files_read_as_tidy_ones_but_do_not_validate(tmp_path):
    untidy = {name: "\ufeff" + "\r\n\r\n".join(text.splitlines()[::-1]) for name, text in CALLS.items()}
    data = DataDir.read(save(tmp_path / "untidy", untidy))
    assert data == DataDir.read(save(tmp_path / "tidy", CALLS))
    assert list(data.utt2spk) == list(data.utt2lang) == list(data.segments) == ["a", "b", "c"]
    assert "utt2spk, line 1: a byte-order mark" in util("validate", tmp_path / "untidy", ok=False).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("utt2spk", "a s2\nb s1 x\nc s1\n", "utt2spk, line 2: expected two columns"),
        ("utt2spk", "", "utt2spk is empty"),
        ("utt2lang", None, "has no utt2lang"),
        ("utt2lang", "a en\nb Indian English\nc en\n", "utt2lang, line 2: expected two columns"),
        ("utt2lang", "a en\nc en\n", r"utt2lang has no line for b \(see .*utt2spk, line 2\)"),
        ("utt2lang", "a en\nb en\nc en\nd en\n", "utt2lang, line 4: utt2spk has no line for d"),
        ("utt2condition", "a 3s\n", "utt2condition has no line for b, c"),
        (
            "segments",
            "a r1 0 1\nb r1 0 1\nc r2-A 0 1\n",
            "segments, line 3: recording r2-A is not in wav.scp",
        ),
        ("segments", "a r1 0 1\nb r1 0 1\nx r2 0 1\n", "segments has no line for c"),
        ("segments", "a r1 0 1\nb r1 2 2\n", "segments, line 2: b runs from 2 to 2"),
        ("segments", "a r1 nan 1\n", "segments, line 1: a runs from nan"),
        ("segments", "a r1 0,5 1,5\n", "segments, line 1: expected a recording"),
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(LidkitError, match=message):
        DataDir.read(save(tmp_path, CALLS | {name: text}))


def test_speakers_without_utt2spk(tmp_path, caplog):
    data = DataDir.read(save(tmp_path, {"ivector.scp": "a x.ark:2\nb x.ark:9\n"}), needs=["ivector.scp"])
    assert (data.utt2spk, data.wav) == ({"a": "a", "b": "b"}, {})
    assert "each utterance counts as a speaker" in caplog.text
    assert DataDir.read(save(tmp_path, {"spk2utt": "s a b\n"}), needs=()).utt2spk == {"a": "s", "b": "s"}


def test_a_stale_table_matters_only_where_it_is_needed(tmp_path):
    save(tmp_path, CALLS | {"feats.scp": "old x.ark:4\n", "utt2dur": "old 1\nold 2\n", "spk2utt": "s old\n"})
    assert DataDir.read(tmp_path).extra == {}
    with pytest.raises(LidkitError, match=r"feats\.scp has no line for a, b, c"):
        DataDir.read(tmp_path, needs=["feats.scp"])


def test_writing_removes_old_tables_and_touches_nothing_else(tmp_path):
    save(tmp_path, CALLS | {"feats.scp": "a x\n", "notes.txt": "mine", "utt2spk.bak": "mine"})
    os.utime(tmp_path / "utt2spk", (0, 0))
    data = DataDir.read(tmp_path)
    DataDir(data.utt2spk, data.utt2lang).write(tmp_path)
    assert contents(tmp_path).keys() == {"utt2spk", "spk2utt", "utt2lang", "notes.txt", "utt2spk.bak"}
    assert (tmp_path / "utt2spk").stat().st_mtime == 0


def test_a_label_with_a_space_writes_nothing(tmp_path):
    with pytest.raises(LidkitError, match="'Indian English' cannot be a label"):
        DataDir({"a": "s"}, {"a": "Indian English"}).write(tmp_path)
    assert not contents(tmp_path)


def test_combining(tmp_path, caplog):
    calls = DataDir.read(save(tmp_path, CALLS))
    clips = DataDir({"0": "t"}, {"0": "en"}, {"0": "0.wav"}, extra={"feats.scp": {"0": "x.ark:2"}})
    both = DataDir.combine([calls, clips, calls])
    assert both.segments == {"0": Segment("0"), **calls.segments}
    assert (list(both.utt2spk), list(both.wav), both.extra) == (["0", "a", "b", "c"], ["0", "r1", "r2"], {})
    assert "leaving out feats.scp" in caplog.text
    with pytest.raises(LidkitError, match=r"wav\.scp has 'other\.wav' for r1"):
        DataDir.combine([calls, DataDir({"r1": "t"}, {"r1": "en"}, {"r1": "other.wav"})])
    with pytest.raises(LidkitError, match="has no utt2lang"):
        DataDir.combine([calls, DataDir({"0": "t"}, wav={"0": "0.wav"})])


def test_repair_gives_the_same_bytes_in_any_locale_and_renames_nothing(tmp_path):
    ids = ["é_1", "1_2", "b_1", "13_1", "B_1", "1_4"]
    files = {"utt2spk": "".join(f"{key} {key.split('_')[0]}\n" for key in ids)}
    files["utt2lang"] = "".join(f"{key} en\n" for key in ids)
    for locale in ("C", "C.UTF-8"):
        util("fix", save(tmp_path / locale, files), env=os.environ | {"LC_ALL": locale})
    assert contents(tmp_path / "C") == contents(tmp_path / "C.UTF-8")
    assert contents(tmp_path / "C")["utt2spk"].split()[::2] == ["13_1", "1_2", "1_4", "B_1", "b_1", "é_1"]
    assert "valid: 6 utterances, 5 speakers, 1 language" in util("validate", "--no-spk-sort", tmp_path / "C").stdout


def test_repair_lists_what_it_drops_and_keeps_every_backup(tmp_path):
    files = CALLS | {"wav.scp": "r1 cat one.wav |\n" * 2, "utt2lang": "a en\nc en\nd en\n"}
    report = util("fix", save(tmp_path, files)).stdout
    for line in ("b: not in utt2lang", "c: its recording r2 is not in wav.scp", "d: not in segments"):
        assert f"dropped {line}" in report
    assert DataDir.read(tmp_path).utt2spk == {"a": "s2"}
    assert "needs no repair" in util("fix", tmp_path).stdout
    assert contents(tmp_path / ".backup") == files
    util("fix", save(tmp_path, {"spk2utt": "s9 a\n"}))
    assert contents(tmp_path / ".backup.1") == files


@pytest.mark.parametrize(
    ("stale", "message"),
    [
        ({"utt2dur": "old 1\n", "feats.scp": "old x.ark:4\n"}, "utt2dur has no line for a, b"),
        (
            {"utt2dur": "a 2\nb 9\n", "feats.scp": "a x.ark:2\nb x.ark:9\n"},
            "utt2dur, line 2: segments gives b",
        ),
    ],
)
def test_tables_from_before_a_change_of_segments_cost_no_utterance(tmp_path, stale, message):
    files = {"segments": "a r 0 2\nb r 2 3.5\n", "utt2spk": "a s\nb s\n", "spk2utt": "s old\n"}
    report = util("validate", "--needs", "", save(tmp_path, files | stale), ok=False).stderr
    assert message in report
    assert "spk2utt is not the inverse of utt2spk" in report
    assert "removed feats.scp" in util("fix", tmp_path).stderr
    assert DataDir.read(tmp_path, needs=()).extra == {"utt2dur": {"a": "2.000", "b": "1.500"}}


def test_a_repair_that_would_keep_nothing_changes_nothing(tmp_path):
    files = CALLS | {"utt2lang": "x en\ny en\n"}
    assert "nothing was changed" in util("fix", save(tmp_path, files), ok=False).stderr
    assert "fix_data_dir" not in util("validate", tmp_path, ok=False).stderr
    assert contents(tmp_path) == files
    assert not (tmp_path / ".backup").exists()


def test_validation_notes_absent_audio_and_labels_that_differ_in_case(tmp_path):
    save(tmp_path, {"wav.scp": "a gone.wav\nb cat b.wav |\n", "utt2lang": "a en\nb EN\n"})
    report = util("validate", tmp_path, ok=False).stderr
    assert "wav.scp, line 1: no audio file for a\n" in report
    assert "EN, en differ only in case" in report


def test_split_makes_no_more_parts_than_recordings_and_combine_undoes_it(tmp_path):
    folder = save(tmp_path / "all", CALLS)
    done = util("split", folder, 8)
    assert (done.stdout.strip(), "making 2" in done.stderr) == (str(folder / "split2"), True)
    first, second = folder / "split2/1", folder / "split2/2"
    assert list(DataDir.read(first).utt2spk) == ["a", "b"]
    util("combine", tmp_path / "joined", first, second)
    assert DataDir.read(tmp_path / "joined") == DataDir.read(folder)
    assert "would be lost" in util("combine", first, second, ok=False).stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--utt-list", "utterances"], ["a", "c"]),
        (["--spk-list", "speakers"], ["b", "c"]),
        (["--utt-list", "utterances", "--languages", "001"], ["c"]),
    ],
)
def test_subset(tmp_path, options, expected):
    save(tmp_path, CALLS | {"utterances": "c x\na y\n", "speakers": "s1\n", "targets": "NA\n"})
    options = [tmp_path / word if (tmp_path / word).exists() else word for word in options]
    util("subset", *options, tmp_path, tmp_path / "part")
    assert list(DataDir.read(tmp_path / "part").utt2spk) == expected
    assert contents(tmp_path / "part")["targets"] == "NA\n"


def test_subset_by_share_and_its_refusals(tmp_path):
    utt2spk = {f"u{n}": f"s{n // 2}" for n in range(20)}
    DataDir(utt2spk, dict.fromkeys(utt2spk, "ben")).write(tmp_path)
    util("subset", "--speaker-share", 0.2, "--rest", tmp_path / "train", tmp_path, tmp_path / "dev")
    summaries = [DataDir.read(tmp_path / name, needs=()).summary() for name in ("dev", "train")]
    assert summaries == ["4 utterances, 2 speakers, 1 language", "16 utterances, 8 speakers, 1 language"]
    refused = util("subset", "--languages", "en", tmp_path, tmp_path / "x", ok=False)
    assert "no language en. It has ben" in refused.stderr
    assert "different folders" in util("subset", "--languages", "ben", tmp_path, tmp_path, ok=False).stderr
