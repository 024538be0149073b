import random

import pytest

from lidkit.errors import LidkitError
from lidkit.io.tables import read_keys, read_labels, read_language_map, read_list, read_table, write_table


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table").write_bytes(text.encode())
        return tmp_path / "table"

    return save


@pytest.mark.parametrize(
    "text",
    [
        "001 NA\nnan en\n",
        "\ufeff001 NA\r\nnan en\r\n",
        "\n  nan\ten  \n\n001   NA",
        "001 NA\rnan en\r",
        "\ufeff001 NA\n\ufeffnan\u00a0en\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, text):
    assert read_labels(saved(text)) == {"001": "NA", "nan": "en"}


def test_a_value_is_the_rest_of_its_line(saved):
    assert read_table(saved("a sox 'x  #1.wav' -t wav - | \n")) == {"a": "sox 'x  #1.wav' -t wav - |"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a x\n\nb y\na z\n", "table, line 4: a is already on line 1"),
        ("a x\nb\n", "table, line 2: 'b' has no value"),
        ("a,x\n", "table, line 1: 'a,x' has no value"),
        ("a x\r\n\r\nb Indian English\r\n", "table, line 3: expected two columns"),
    ],
)
def test_a_fault_names_its_line(saved, text, message):
    with pytest.raises(LidkitError, match=message):
        read_labels(saved(text))


def test_a_language_map_may_have_commas_and_comments(saved):
    text = "# old codes\niw, he\nin\tid  # Indonesian\n#1;one\n"
    assert read_language_map(saved(text)) == {"iw": "he", "in": "id", "#1": "one"}


def test_lists(saved):
    path = saved("# the targets\nde fr  # two\n\nc#1\n")
    assert read_list(path) == ["de", "fr", "c#1"]
    assert read_keys(path) == ["de", "c#1"]


def test_written_tables_are_in_byte_order_and_read_back(tmp_path):
    rng = random.Random(0)
    table = {"".join(rng.choices("1_-aAZé中\uffee😀", k=rng.randint(1, 4))): f"v  {n}" for n in range(500)}
    write_table(tmp_path / "table", table)
    lines = (tmp_path / "table").read_bytes().splitlines()
    assert lines == sorted(lines)
    assert read_table(tmp_path / "table") == table


@pytest.mark.parametrize("table", [{"a b": "x"}, {"": "x"}, {"a": "x\nb y"}])
def test_what_would_read_back_differently_is_not_written(tmp_path, table):
    with pytest.raises(LidkitError):
        write_table(tmp_path / "table", table)
    assert not list(tmp_path.iterdir())
