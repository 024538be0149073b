"""The user's own audio and manifests, the open corpora, and the manual's example."""

import gzip
import json
import random
import re
import shutil
import sys
import unicodedata
from pathlib import Path

import miniatures
import numpy as np
import pytest
from conftest import ROOT, call
from miniatures import save, write

from lidkit.corpora import Clip, write_corpus
from lidkit.corpora.clips import prepared_parts
from lidkit.corpora.folders import read_folder
from lidkit.corpora.manifest import read_manifest
from lidkit.data.sets import make_sets
from lidkit.errors import LidkitError
from lidkit.io.audio import read_audio, read_utterances
from lidkit.io.datadir import DataDir
from lidkit.io.tables import read_list

RAMP = np.arange(8000, dtype=np.int16)


def prepare(corpus, *arguments, **options):
    return call(ROOT / f"local/prepare_{corpus}.py", *arguments, **options)


def touch(root, *names):
    return [write(root / name, "") for name in names]


def test_any_file_name_gives_its_own_id_and_its_own_audio(tmp_path):
    names = ["a.wav", "a.FLAC", "b/a.wav", "a b.wav", "a%20b.wav", "a_b.wav", 'it\'s "x".WAV', "ünï 語.wav"]
    names += ["$(touch pwned);`touch pwned`|.wav", "-n.wav", "tab\there.wav", "nbsp\xa0.wav", "a.wav:12.wav"]
    for n, name in enumerate(names):
        save(tmp_path / "my corpus/en" / name, RAMP + n)
    prepare("corpus", "my corpus", "out", cwd=tmp_path)
    data = DataDir.read(tmp_path / "out/all")
    assert sorted(samples[0] for _, samples in read_utterances(data, 8000)) == list(range(len(names)))
    assert not list(tmp_path.rglob("pwned")) and not Path("pwned").exists()


def test_random_names_never_share_an_id():
    rng = random.Random(0)
    names = {"".join(rng.choices("a2 0%+ch1-\t\n\u2003é\udcff", k=rng.randint(1, 4))) for _ in range(3000)}
    cuts = [(None, 0.0, None), (1, 0.0, None), (1, 1.0, None), (None, 1.0, 2.0)]
    ids = [Clip(name, Path(), "en", None, *cut).utterance for name in names for cut in cuts]
    assert len(set(ids)) == len(ids)
    assert all(len(name.split()) == 1 and name.isprintable() for name in ids)


def test_folder_labels_speakers_and_strays(tmp_path):
    corpus = tmp_path / "corpus"
    decomposed = unicodedata.normalize("NFD", "Français")
    touch(corpus, "en/Anna/2024/x.wav", "Swiss German/anna/x.mp3", f"{decomposed}/y.opus")
    touch(corpus, ".DS_Store", "README.txt", "en/Anna/._x.wav", "en/notes.txt", "__MACOSX/en/x.wav")
    (corpus / "en/Anna/loop").symlink_to(corpus)
    done = prepare("corpus", corpus, tmp_path / "out")
    data = DataDir.read(tmp_path / "out/all")
    assert {data.utt2lang[name]: speaker for name, speaker in data.utt2spk.items()} == {
        "en": "anna",
        "Swiss_German": "anna",
        "Français": f"{decomposed}/y.opus",
    }
    assert "2 hidden, 2 .txt" in done.stderr
    assert (tmp_path / "out/all/speakers_unknown").exists()


def test_a_rerun_touches_nothing_and_another_corpus_leaves_nothing_stale(tmp_path):
    clips = [Clip("a", tmp_path / "a.wav", "en", end=2.0, condition="3s")]
    write_corpus(tmp_path, {"train": clips, "test": clips}, ["en"], synthetic=True)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}
    write_corpus(tmp_path, {"train": clips, "test": clips}, ["en"], synthetic=True)
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*")}

    (mine,) = touch(tmp_path, "dev/mine")
    write_corpus(tmp_path, {"train": [Clip("a", tmp_path / "a.wav", "en", "anna")]})
    tables = {f"train/{name}" for name in ("wav.scp", "utt2spk", "spk2utt", "utt2lang")}
    assert set(tmp_path.glob("*/[!.]*")) == {mine, *(tmp_path / name for name in tables)}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["en/a.wav", "EN/b.wav"], "differ only in case"),
        (["en/a.wav", "b.wav"], "b.wav is in no language's folder"),
        (["train/en/a.wav", "test/en/b.wav"], "named as a set"),
        (["en/train/a.wav", "en/test/b.wav", "en/anna/c.wav"], "holds sets, and beside them anna"),
        (["Validation/en/a.wav"], "named as a set"),
        (["en/a.txt"], "holds no audio"),
    ],
)
def test_ambiguous_folders_stop(tmp_path, names, message):
    touch(tmp_path / "corpus", *names)
    with pytest.raises(LidkitError, match=message):
        write_corpus(tmp_path / "out", read_folder(tmp_path / "corpus"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "text",
    [
        'path,language,speaker,start,end\n"d/a, b.wav",NA,001,1.5,75\nc.wav,Swiss German,,,\n',
        "\ufeffPath;Language;Speaker ID;Start;End\r\n\r\nd/a, b.wav;NA;001;1,500;1:15\r\n;;;;\r\nc.wav;Swiss German",
        'notes\tlang\tfile\tspk\tstart\tend\n"x\tNA\t"d/a, b.wav"\t001\t1.5\t75\ny"\tSwiss  German\tc.wav\t\t0\t-1\n',
        'sep=,\nMy list\n"path", "language", speaker, start, end,\n# a note\n'
        '"d\\a, b.wav", NA , 001, 1.50, 75.0,\n'
        "./c.wav, Swiss German\nd/../c.wav, Swiss German\n",
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    first, second = touch(tmp_path, "d/a, b.wav", "c.wav")
    assert read_manifest(write(tmp_path / "list.csv", text)) == [
        Clip("d/a, b.wav", first, "NA", "001", None, 1.5, 75.0),
        Clip("c.wav", second, "Swiss_German"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,en\n", "no header"),
        ("path,language\n", "no rows"),
        ("path,language\n\nb.wav,en\n", "line 3: there is no file .*b.wav"),
        ('path,language\na.wav,"en\nde"\n', "line 2: .*line break"),
        ("path,language\na.wav,\n", "line 2: the language is empty"),
        ("path,language\na.wav,en\na.wav,de\n", "lines 2 and 3"),
        ("path,language\na.wav,en,us\n", "line 2: more cells"),
        ('path,language,note\na.wav,en,"x\na.wav,de,y\n', "line 2: .*quotation mark"),
        ("file,audio,language\na.wav,a.wav,en\n", "file and audio"),
        ("path,language,offset\na.wav,en,1\n", "start and end"),
        ("path,language,segmentStart,segmentStop\na.wav,en,1,2\n", "segmentStart and segmentStop may be times"),
        ("path,language,von,bis\na.wav,en,0:01,0:02.5\n", "von and bis may be times"),
        ("path,language,where\na.wav,en,1.5 - 20\n", "where may be times"),
        ("path,language,start_ms,end_ms\na.wav,en,1,2\n", "start and end"),
        ("path,language,start,end\na.wav,en,5,2\n", "line 2: the end, 2, is not after"),
        ("path,language,start,end\na.wav,en,nan,2\n", "'nan' is not a time"),
        ('path,language,start,end\na.wav,en,0,"1,234"\n', "thousands or decimals"),
        ("path,language,channel\na.wav,en,0\n", "Count from 1"),
    ],
)
def test_bad_manifests_name_the_cause(tmp_path, text, message):
    touch(tmp_path, "a.wav")
    with pytest.raises(LidkitError, match=message):
        read_manifest(write(tmp_path / "list.csv", text))


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("from,to", "1.5,4"),
        ("Onset,Offset", "1.5,4"),
        ("offset,duration", "1.5,2.5"),
        ("start,duration,end", "1.5,9,4"),
    ],
)
def test_times_under_other_headings(tmp_path, columns, cells):
    touch(tmp_path, "a.wav")
    (clip,) = read_manifest(write(tmp_path / "list.csv", f"path,language,{columns}\na.wav,en,{cells}\n"))
    assert (clip.start, clip.end) == (1.5, 4)


def test_other_numbers_are_not_taken_for_times(tmp_path):
    touch(tmp_path, "a.wav")
    text = ",path,language,duration,sample_rate,down_votes,up_votes,age,date\n0,a.wav,en,2,8000,0,2,20-29,2024-03\n"
    assert not read_manifest(write(tmp_path / "list.csv", text))[0].is_cut


def json_lines(path, *records):
    text = "".join(f"{json.dumps(record)}\n" for record in records)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def test_nemo_and_lhotse_manifests(tmp_path):
    (path,) = touch(tmp_path, "a.wav")
    expected = [Clip("a.wav", path, "en", "7", 2, 3.0, 5.5), Clip("a.wav", path, "de")]
    nemo = {"audio_filepath": "a.wav", "label": "en", "offset": 3, "duration": 2.5, "speaker": 7, "channel_selector": 1}
    whole = {"audio_filepath": str(path), "label": "de", "duration": 9.0, "text": None}
    assert read_manifest(json_lines(tmp_path / "nemo.json", nemo, whole)) == expected

    recording = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": str(path)}], "duration": 9.0}
    first = {"recording_id": "r", "start": 3, "duration": 2.5, "channel": 1, "language": "en", "speaker": "7"}
    second = {"recording_id": "r", "start": 0, "duration": 9, "channel": [0, 1], "language": "de"}
    supervisions = json_lines(tmp_path / "x_supervisions_dev.jsonl.gz", first, second)
    with pytest.raises(LidkitError, match=r"line 1: .*need their recordings"):
        read_manifest(supervisions)
    json_lines(tmp_path / "x_recordings_dev.jsonl.gz", recording)
    assert read_manifest(supervisions) == expected
    cuts = [{"start": 2, "supervisions": [first | {"start": 1}]}, {"start": 0, "supervisions": [second]}]
    assert (
        read_manifest(json_lines(tmp_path / "c.jsonl", *(cut | {"recording": recording} for cut in cuts))) == expected
    )
    faster = cuts[0] | {"recording": recording | {"transforms": [{"name": "Speed"}]}}
    with pytest.raises(LidkitError, match="perturbed"):
        read_manifest(json_lines(tmp_path / "c.jsonl", faster))
    with pytest.raises(LidkitError, match="line 2: expected one whole object"):
        read_manifest(write(tmp_path / "cut short.jsonl", json.dumps(whole) + '\n{"audio_'))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("en/train/anna/1.wav en/dev/ben/1.wav en/test/cy/1.wav", {"train": ["anna"], "dev": ["ben"], "test": ["cy"]}),
        ("en/audio/Train/1.wav en/audio/test-clean/1.wav", {"train": [None], "test": [None]}),
        ("de/wav/1.wav en/wavs_16k/anna/wav/1.wav", {"all": [None, "anna"]}),
        ("de/anna/1.wav en/test/ben/1.wav", {"all": ["anna", "ben"]}),
        ("en/Dev/1.wav en/Val/1.wav en/anna/1.wav", {"all": ["dev", "val", "anna"]}),
        ("de/speaker1/1.wav en/speaker_2/1.wav", {"all": ["speaker1", "speaker_2"]}),
    ],
)
def test_folders_that_only_sort_files_are_not_speakers(tmp_path, names, expected):
    touch(tmp_path, *names.split())
    assert {part: [clip.speaker for clip in clips] for part, clips in read_folder(tmp_path).items()} == expected


def test_a_common_voice_release_as_a_plain_folder_keeps_its_speakers(tmp_path):
    touch(tmp_path, "en/clips/1.mp3")
    write(tmp_path / "en/validated.tsv", "client_id\tpath\nanna\t1.mp3\n")
    assert [clip.speaker for clip in read_folder(tmp_path)["all"]] == ["anna"]


def test_a_manifest_finds_a_name_whose_accents_are_stored_apart(tmp_path):
    (stored,) = touch(tmp_path, unicodedata.normalize("NFD", "été.wav"))
    (clip,) = read_manifest(write(tmp_path / "list.csv", "path,language\nété.wav,fr\n"))
    assert clip.path.samefile(stored)


def test_a_call_with_a_language_on_each_side(tmp_path):
    save(tmp_path / "call.wav", np.stack([RAMP, -RAMP], axis=1))
    text = "path,language,channel,start,end\ncall.wav,en,A,,\ncall.wav,es,2,0.25,0.5\n"
    prepare("corpus", write(tmp_path / "calls.csv", text), tmp_path / "out")
    data = DataDir.read(tmp_path / "out/all")
    heard = {data.utt2lang[name]: samples for name, samples in read_utterances(data, 8000)}
    assert len(data.wav) == 2 and len(set(data.utt2spk.values())) == 1
    np.testing.assert_array_equal(heard["en"], RAMP)
    np.testing.assert_array_equal(heard["es"], -RAMP[2000:4000])


def test_voxlingua107(tmp_path):
    corpus, out = miniatures.voxlingua107(tmp_path / "vox", videos=2, seconds=1), tmp_path / "out"
    tested = next(corpus.glob("dev/de/*"))
    shutil.copy(tested, corpus / "de")
    assert "left out 1 training clips" in prepare("voxlingua107", corpus, out).stderr
    train, test = DataDir.read(out / "train"), DataDir.read(out / "test")
    assert (len(train.utt2spk), len(set(train.utt2spk.values())), len(test.utt2spk)) == (16, 8, 18)
    assert "-es_0000001" in train.utt2spk.values()
    assert read_list(out / "train/targets") == ["de", "en", "ru"]

    (corpus / "dev").rename(tmp_path / "dev")
    prepare("voxlingua107", "--targets", "en,es", corpus, out)
    assert read_list(out / "train/targets") == ["en", "es"]
    assert DataDir.read(out / "test").utt2lang == test.utt2lang
    assert "no audio for e." in prepare("voxlingua107", "--targets", "e en", corpus, out, ok=False).stderr
    (tmp_path / "dev").rename(tmp_path / "elsewhere")
    assert "--dev" in prepare("voxlingua107", corpus, out, ok=False).stderr


def test_commonvoice(tmp_path):
    corpus, out = miniatures.commonvoice(tmp_path / "cv", speakers=5, seconds=1), tmp_path / "out"
    with (corpus / "de/train.tsv").open("a") as table:
        table.write(f"en{0:032x}\tbilingual.mp3\n")
    assert "left out 1 clips" in prepare("commonvoice", corpus, out).stderr
    sizes = {part: len(DataDir.read(out / part).utt2spk) for part in ("train", "dev", "test")}
    assert sizes == {"train": 18, "dev": 6, "test": 6}

    prepare("commonvoice", "--validated", "true", "--languages", "en zh-CN", corpus, out)
    data = DataDir.read(out / "all")
    assert set(data.utt2lang.values()) == {"en", "zh-CN"} and len(data.utt2spk) == 20
    assert not (out / "train").exists()
    assert "It has de en zh-CN" in prepare("commonvoice", "--languages", "zh", corpus, out, ok=False).stderr


def test_fleurs(tmp_path):
    corpus, out = miniatures.fleurs(tmp_path / "fleurs", clips=1, seconds=1), tmp_path / "out"
    prepare("fleurs", corpus, out)
    assert [len(DataDir.read(out / part).utt2spk) for part in ("train", "dev", "test")] == [6, 3, 3]
    assert set(DataDir.read(out / "test").utt2lang.values()) == {"de_de", "en_us", "cmn_hans_cn"}
    assert (out / "train/speakers_unknown").exists()
    assert not make_sets(prepared_parts(out)).may_refit
    shutil.rmtree(corpus / "data/en_us/audio/dev")
    assert "Unpack dev.tar.gz" in prepare("fleurs", corpus, out, ok=False).stderr


def test_real_voxlingua107_and_commonvoice(shared, tmp_path):
    prepare("voxlingua107", shared / "corpora/voxlingua107", tmp_path / "vox")
    train, test = (DataDir.read(tmp_path / "vox" / part) for part in ("train", "test"))
    assert (len(train.utt2spk), len(test.utt2spk)) == (730 + 403, 476)
    assert len(read_list(tmp_path / "vox/train/targets")) == 13
    prepare("commonvoice", shared / "corpora/commonvoice", tmp_path / "cv")
    data = DataDir.read(tmp_path / "cv/all")
    assert (len(data.utt2spk), len(set(data.utt2lang.values()))) == (800, 8)
    assert len(read_audio(next(iter(data.wav.values())), 8000)) > 8000


def test_the_manuals_example_script(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/corpora.md").read_text("utf-8"), re.DOTALL)
    for speaker, part in enumerate(("train", "dev", "test")):
        for folder in ("mls_dutch", "mls_polish_opus"):
            save(tmp_path / "mls" / folder / part / f"audio/{speaker}/7/{speaker}_7_000000.flac", RAMP)
    call(sys.executable, write(tmp_path / "prepare_mls.py", example), tmp_path / "mls", tmp_path / "out")
    data = DataDir.read(tmp_path / "out/test")
    assert data.utt2lang == {"2_7_000000-dutch": "dutch", "2_7_000000-polish": "polish"}
    assert set(data.utt2spk.values()) == {"2"}
