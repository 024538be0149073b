"""A model promises no more than its calibration data showed, and a strong one loses nothing by that."""

import numpy as np
import pytest
from conftest import call
from scipy.special import softmax

from lidkit.backends.fusion import cross_entropy
from lidkit.model import FinalFusion


def scores_of(labels, languages, separation, seed):
    """One system's (1, segments, languages) true log-likelihoods."""
    noise = np.random.default_rng(seed).normal(size=(len(labels), languages))
    return (separation * (separation * np.eye(languages)[labels] + noise))[None]


def trained(voices, separation, seed=0, cuts=4):
    """The last stage of a model, calibrated on that many voices of each language, each with some cuts of 3 s."""
    speakers = np.repeat(np.arange(sum(voices)), cuts)
    labels = np.repeat(np.arange(len(voices)), voices)[speakers]
    scores = scores_of(labels, len(voices), separation, seed)
    return FinalFusion.fit(list(map(str, range(len(voices)))), scores, labels, np.full(len(labels), 3.0), speakers)


def posteriors(final, scores, seconds=10.0):
    return softmax(final(scores, np.full(scores.shape[:2], seconds))[0], axis=1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("voices", "separation", "cuts"),
    [((3, 3, 3), 1.2, 4), ((1, 1), 6, 200), ((1,) * 8, 6, 50), ((15, 1), 4, 4), ((15, 15, 1), 4, 4)],
    ids=["few speakers", "one voice", "one voice in eight", "a scarce language", "one of three"],
)
def test_little_evidence_gives_no_certainty_however_large_the_scores(voices, separation, cuts, seed):
    wild = 100 * np.random.default_rng(seed).normal(size=(1, 200, len(voices)))
    found = posteriors(trained(voices, separation, seed, cuts), wild)
    rivalled = np.array(voices)[found.argmax(axis=1)] == max(voices)  # by a language of which little is known
    assert found[rivalled].max() < 0.9
    assert np.mean(found.argmax(axis=1) == wild[0].argmax(axis=1)) > 0.95


@pytest.mark.parametrize(("voices", "separation"), [((7,) * 13, 4), ((7,) * 13, 1.5), ((20, 20), 4)])
def test_enough_voices_cost_nothing(voices, separation):
    final, labels = trained(voices, separation), np.arange(2600) % len(voices)
    scores = scores_of(labels, len(voices), separation, seed=1)
    ours, plain = np.log(posteriors(final, scores, 3.0)), final.fusion(scores, np.full(len(labels), 3.0))
    assert cross_entropy(ours, labels)[0] < 1.02 * cross_entropy(plain, labels)[0]


def test_no_speech_stays_flat():
    assert not trained((3, 1, 2), 2)(np.zeros((1, 1, 3)), np.zeros((1, 1)))[0].any()


@pytest.mark.slow
def test_poor_real_corpora_give_few_wrong_answers_that_are_sure(shared, tmp_path):
    corpora = [shared / "corpora" / name for name in ("commonvoice", "voxlingua107")]
    cases = ["--cases", "20-speakers 1-voice 100-and-7", "--seeds", "1"]
    rows = call("benchmarks/confidence.py", *cases, *corpora, tmp_path, "--", "--windows", "20").stdout.splitlines()[2:]
    assert len(rows) == 3
    assert all("one voice" in row or int(row.split("|")[-2].strip(" %")) <= 5 for row in rows), rows
