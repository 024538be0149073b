"""Stage 0 counts voices, named or not, and refuses a corpus from which only they could be learnt."""

import numpy as np
import pytest
import soundfile

from lidkit.corpora import read_data, synthetic
from lidkit.data.sets import make_sets
from lidkit.data.speakers import estimate_voices
from lidkit.errors import LidkitError
from lidkit.io.datadir import DataDir


def flat_corpus(folder, files):
    """The directories for `make_sets`, from files by language that lose their speakers' names."""
    for language, own in files.items():
        (folder / "flat" / language).mkdir(parents=True)
        for number, file in enumerate(own):
            (folder / "flat" / language / f"{number}{file.suffix}").symlink_to(file)
    read_data(folder / "flat").write(folder / "all")
    return {"all": folder / "all"}


def speakers(sets):
    return {speaker for data in sets.parts.values() for speaker in data.utt2spk.values()}


@pytest.mark.parametrize(("voices", "least", "most"), [(1, 1, 1), (4, 2, 8), (40, np.inf, np.inf)])
def test_voices_are_counted_from_spectra(voices, least, most):
    generator = np.random.default_rng(voices)
    spectra = [
        generator.normal(size=(voices, 39))[np.arange(40) % voices] + 0.9 * generator.normal(size=(40, 39))
        for _ in range(4)
    ]
    assert all(least <= count <= most for count in estimate_voices(spectra))


def test_one_unnamed_voice_a_language_is_refused(tmp_path):
    files = {}
    for number, language in enumerate(["english", "german", "thai"]):
        plans = synthetic.plan_corpus([language], 3, 12, (3, 3), 0)[12 * number :][:12]
        synthetic.write_audio(plans, tmp_path)
        files[language] = [tmp_path / plan.file for plan in plans]
    with pytest.raises(LidkitError, match=r"sound like one voice.*Add speakers"):
        make_sets(flat_corpus(tmp_path, files))


@pytest.mark.parametrize("voices", [1, 3, 100])
def test_real_voices_in_flat_folders_count_as_about_as_many_as_they_are(shared, tmp_path, voices):
    files = {}
    for language in ("cv", "dv", "ga-IE"):
        own = sorted(
            (sorted(folder.iterdir()) for folder in sorted(shared.glob(f"corpora/unheard/{language}/*"))), key=len
        )
        files[language] = [file for clips in own[-voices:] for file in clips[: 30 // voices or 1]]
    if voices == 1:
        with pytest.raises(LidkitError, match="sound like one voice"):
            make_sets(flat_corpus(tmp_path, files))
        return
    sets = make_sets(flat_corpus(tmp_path, files))
    assert any("few voices" in note for note in sets.notes) == (voices == 3)
    least, most = (4, 18) if voices == 3 else [sum(map(len, files.values()))] * 2
    assert least <= len(speakers(sets)) <= most, sets.notes


@pytest.mark.parametrize(("counts", "refused"), [((1, 1), True), ((1, 1, 9), True), ((1, 9), False), ((2, 2), False)])
def test_named_speakers_are_refused_only_where_most_languages_have_one(tmp_path, counts, refused):
    utt2spk = {f"l{n}-{k}": f"l{n}-s{k % count}" for n, count in enumerate(counts) for k in range(18)}
    DataDir(utt2spk, {utterance: utterance[:2] for utterance in utt2spk}).write(tmp_path)
    if refused:
        with pytest.raises(LidkitError, match=r"l0, l1 each have one speaker.*Add speakers"):
            make_sets({"all": tmp_path})
    else:
        assert len(speakers(make_sets({"all": tmp_path}))) == sum(counts)


def test_silent_or_unreadable_files_are_left_for_the_feature_step(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(200), 8000)
    (tmp_path / "broken.wav").write_text("not audio")
    names = [f"{language}{number}" for language in "ab" for number in range(10)]
    wav = {name: str(tmp_path / f"{name}.wav") for name in names}
    for number, file in enumerate(wav.values()):
        (tmp_path / file).write_bytes((tmp_path / ("silent.wav", "broken.wav")[number % 2]).read_bytes())
    DataDir({name: name for name in names}, {name: name[0] for name in names}, wav).write(tmp_path / "all")
    assert len(speakers(make_sets({"all": tmp_path / "all"}))) == 20
