import random
from collections import Counter

import pytest

from lidkit.data.split import hold_out
from lidkit.jobs.sharding import shards


def corpus(rows):
    """utt2spk and utt2lang from (speaker, language, number of utterances)."""
    keys = [(f"{who}-{language}-{n}", who, language) for who, language, size in rows for n in range(size)]
    return {key: who for key, who, _ in keys}, {key: language for key, _, language in keys}


def random_rows(seed, speakers):
    rng = random.Random(seed)
    return [(f"{code}{n}", code, rng.randint(1, 20)) for code in ("de", "en", "fr") for n in range(speakers)]


@pytest.mark.parametrize("seed", range(5))
def test_whole_speakers_make_up_the_share_of_each_language(seed):
    utt2spk, utt2lang = corpus(random_rows(seed, 40))
    held = hold_out(utt2spk, utt2lang, 0.2, seed)
    assert {utt2spk[key] for key in held}.isdisjoint(utt2spk[key] for key in utt2spk.keys() - held)
    totals, counts = Counter(utt2lang.values()), Counter(utt2lang[key] for key in held)
    assert all(counts[code] / totals[code] == pytest.approx(0.2, abs=0.03) for code in totals)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_each_language_is_on_both_sides(share):
    for seed in range(20):
        utt2spk, utt2lang = corpus(random_rows(seed, 2 + seed % 3))
        held = hold_out(utt2spk, utt2lang, share, seed)
        for side in (held, utt2spk.keys() - held):
            assert {utt2lang[key] for key in side} == {"de", "en", "fr"}


def test_the_choice_depends_on_the_seed_and_not_on_order_or_other_languages():
    rows = random_rows(0, 15)
    held = hold_out(*corpus(rows), 0.3, 1)
    assert hold_out(*corpus(rows[::-1]), 0.3, 1) == held != hold_out(*corpus(rows), 0.3, 2)
    fewer = hold_out(*corpus([row for row in rows if row[1] != "de"]), 0.3, 1)
    assert fewer == {key for key in held if not key.startswith("de")}


def test_a_speaker_of_several_languages_stays_on_one_side():
    for seed in range(100):
        rng = random.Random(seed)
        rows = [(who, code, rng.randint(1, 9)) for code in "wxyz" for who in rng.sample("abcdefgh", 4)]
        utt2spk, utt2lang = corpus(rows)
        held = hold_out(utt2spk, utt2lang, rng.choice([0.1, 0.3]), seed)
        rest = utt2spk.keys() - held
        assert {utt2spk[key] for key in held}.isdisjoint(utt2spk[key] for key in rest)
        assert {utt2lang[key] for key in held} == {utt2lang[key] for key in rest} == set("wxyz")


def test_a_lone_speaker_is_divided_and_a_lone_utterance_stays_in():
    utt2spk, utt2lang = corpus([("a", "de", 10), ("b", "en", 1), ("c", "fr", 2)])
    assert Counter(utt2lang[key] for key in hold_out(utt2spk, utt2lang, 0.2, 0)) == {"de": 2, "fr": 1}


def test_shares_are_contiguous_and_even():
    for size in range(30):
        for n in range(1, 12):
            parts = shards(range(size), n)
            assert [item for part in parts for item in part] == list(range(size))
            assert len(parts) == min(n, size)
            assert all(size // len(parts) <= len(part) <= -(-size // len(parts)) for part in parts)


def test_shares_keep_a_group_together():
    assert shards(["a1", "b1", "a2", "c1"], 8, lambda item: item[0]) == [["a1", "a2"], ["b1"], ["c1"]]
    assert [len(part) for part in shards("aaaaaaaaaabcde", 3, str)] == [10, 2, 2]
    assert [len(part) for part in shards("bcdeaaaaaaaaaa", 3, str)] == [3, 1, 10]
