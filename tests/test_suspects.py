"""exp/suspects.tsv: doubtful labels and repeated recordings."""

import dataclasses

import numpy as np
import pytest
from conftest import call
from test_evaluate import manual_commands

from lidkit.backends.training import Examples
from lidkit.data.duplicates import same_vectors
from lidkit.evaluation.scoring import write_rows
from lidkit.io.datadir import DataDir
from lidkit.recipe import suspects
from lidkit.report.page import Page
from lidkit.report.results_page import add_suspects
from lidkit.report.typesetting import read_frame


def voices(count=60, takes=4):
    """Speakers of three languages, whose own traits are strong enough for a classifier to remember."""
    generator, speakers = np.random.default_rng(0), np.arange(count).repeat(takes)
    labels, ones = speakers % 3, np.ones(len(speakers))
    vectors = 6 * np.eye(80)[labels] + generator.normal(size=(count, 80))[speakers]
    vectors += 0.1 * generator.normal(size=vectors.shape)
    return Examples(np.arange(len(ones)), vectors, labels, speakers, ones, 0 * ones, ones == 0)


def test_a_speaker_with_a_wrong_label_comes_first_and_has_no_say_in_their_own_scores():
    right = voices()
    moved = right.speakers == 59
    wrong = dataclasses.replace(right, labels=np.where(moved, 0, right.labels))
    scores = suspects.held_out_scores(wrong, wrong, 3)
    assert moved[np.argsort(-suspects.label_error_scores(scores, wrong.labels))[:4]].all()
    assert (scores[moved].argmax(1) == 2).all()
    silenced = dataclasses.replace(wrong, vectors=wrong.vectors * ~moved[:, None])
    assert suspects.held_out_scores(silenced, wrong, 3)[moved] == pytest.approx(scores[moved])


def test_a_languages_only_speaker_is_not_judged():
    examples = voices(5)
    errors = suspects.label_error_scores(suspects.held_out_scores(examples, examples, 3), examples.labels)
    assert list(np.isnan(errors)) == list(examples.labels == 2)


@pytest.mark.parametrize("size", [1, 3, 8, 80])
def test_duplicate_vectors_are_neither_one_speakers_clips_nor_chance_neighbours(size):
    generator = np.random.default_rng(0)
    vectors = generator.normal(size=(1500, size))
    vectors[:, :2] += 5 * generator.normal(size=(150, 1)).repeat(10, axis=0)  # ten clips of each voice
    vectors[1400] = vectors[7] + 0.2 * generator.normal(size=size)
    assert same_vectors(vectors) == ([(7, 1400)] if size == 80 else [])


def test_a_run_lists_every_utterance_and_reports_the_head(recipe):
    (command,) = manual_commands("head")
    assert call(*command, cwd=recipe).stdout.startswith("utterance\tfile\tlabel\tlikeliest")
    rows = read_frame(recipe / "exp/suspects.tsv")
    assert dict(rows["set"].value_counts()) == {"train": 30, "test": 12, "dev": 6}
    assert rows["doubt"].is_monotonic_decreasing and list(rows["doubt"] > 0) == list(rows["label"] != rows["likeliest"])
    assert rows["copies"].isna().all() and "Doubtful labels" in (recipe / "exp/report.html").read_text()


def test_a_wrong_test_label_and_a_copy_are_shown_and_move_no_other_score(recipe, tmp_path):
    sets = {name: DataDir.read(recipe / "data/sets" / name) for name in ("train", "dev", "test")}
    arguments = sets, suspects.vector_folders(recipe / "exp/systems.tsv"), ["english", "german", "thai"]
    before = suspects.table(*arguments)
    surest = [row for row in before if row["set"] == "test"][-1]
    sets["test"].utt2lang[surest["utterance"]] = "thai" if surest["label"] != "thai" else "german"
    sets["test"].wav[surest["utterance"]] = next(iter(sets["train"].wav.values()))
    first, *others = after = suspects.table(*arguments)
    assert (first["utterance"], first["likeliest"]) == (surest["utterance"], surest["label"])
    assert [row["doubt"] for row in others] == [row["doubt"] for row in before if row is not surest]
    assert [row["set"] for row in after if row["copies"]] == ["test", "train"]

    first["utterance"] = "=<b>"
    write_rows(tmp_path / "suspects.tsv", after)
    add_suspects(page := Page("", ""), tmp_path / "suspects.tsv")
    assert page.html().count("<td>=&lt;b&gt;") == 2 and "Repeated recordings" in page.html()
