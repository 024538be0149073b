import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lidkit.errors import LidkitError
from lidkit.io.archive import ArchiveWriter, archive_path, read_archive, read_matrix, read_vector
from lidkit.io.tables import read_table

RNG = np.random.default_rng(0)
MATRIX = RNG.normal(3, 10, (40, 7)).astype(np.float32)
ARRAYS = {"fm": MATRIX, "dm": RNG.normal(size=(9, 3)), "中é": MATRIX[0], "dv": RNG.normal(size=5)}


def write(path, arrays):
    with ArchiveWriter(path) as writer:
        for key, array in arrays.items():
            writer.write(key, array)
    return {key: f"{path}:{offset}" for key, offset in writer.offsets.items()}


@pytest.fixture(scope="module")
def mixed(kaldi, tmp_path_factory):
    """An archive with every form of matrix, its locations, and what Kaldi decodes from it."""
    folder = tmp_path_factory.mktemp("mixed")
    write(folder / "mixed.ark", {"FM": MATRIX, "DM": MATRIX.astype(float)})
    locations = {}
    forms = [("CM", MATRIX, 2), ("CM2", MATRIX, 3), ("CM3", MATRIX, 5), ("empty", MATRIX[:0], 1)]
    for key, array, method in [*forms, ("short", MATRIX[:6], 1), ("text", MATRIX, None)]:
        write(folder / "one.ark", {key: array})
        options = ["--compress", f"--compression-method={method}"] if method else []
        kaldi("copy-feats", *options, f"ark:{folder}/one.ark", f"ark{'' if method else ',t'}:{folder}/two.ark")
        entry = (folder / "two.ark").read_bytes()
        assert not key.startswith("CM") or entry.startswith(f"{key} \0B{key} ".encode())
        with (folder / "mixed.ark").open("ab") as file:
            locations[key] = f"{file.name}:{file.tell() + len(key) + 1}"
            file.write(entry)
    return folder / "mixed.ark", locations | {"FM": f"{folder}/mixed.ark:3"}


def test_every_form_decodes_as_in_kaldi(mixed, kaldi, tmp_path):
    path, locations = mixed
    (tmp_path / "all.scp").write_text("".join(f"{key} {value}\n" for key, value in locations.items()))
    kaldi("copy-feats", f"scp:{tmp_path}/all.scp", f"ark:{tmp_path}/plain.ark")
    ours = dict(read_archive(path))
    assert list(ours) == ["FM", "DM", "CM", "CM2", "CM3", "empty", "short", "text"]
    for key, expected in read_archive(tmp_path / "plain.ark"):
        assert_allclose(ours[key], expected, atol=2e-5)
        assert_array_equal(read_matrix(locations[key]), ours[key])
        assert ours[key].dtype == np.float32
    assert_allclose(ours["CM"], MATRIX, atol=0.3)


@pytest.mark.parametrize(
    ("text", "shape"),
    [("[2:5]", (4, 7)), ("[0:0]", (1, 7)), ("[2:5,1:3]", (4, 3)), ("[:,6:6]", (40, 1)), ("[38:41]", (2, 7))],
)
def test_ranges_are_as_in_kaldi(mixed, kaldi, tmp_path, text, shape):
    ranged = {key: mixed[1][key] + text for key in ("FM", "CM", "CM2", "CM3", "text")}
    (tmp_path / "part.scp").write_text("".join(f"{key} {value}\n" for key, value in ranged.items()))
    kaldi("copy-feats", f"scp:{tmp_path}/part.scp", f"ark:{tmp_path}/part.ark")
    expected = dict(read_archive(tmp_path / "part.ark"))
    for key, location in ranged.items():
        assert read_matrix(location).shape == shape
        assert_allclose(read_matrix(location), expected[key], atol=2e-5)


@pytest.mark.parametrize("form", ["ark,scp", "ark,t,scp"])
def test_vectors_pass_through_kaldi(kaldi, tmp_path, form):
    vectors = {"中é": MATRIX[0], "double": ARRAYS["dv"], "empty": np.zeros(0), "vad": np.array([True, False])}
    write(tmp_path / "ours.ark", vectors)
    kaldi("copy-vector", f"ark:{tmp_path}/ours.ark", f"{form}:{tmp_path}/v.ark,{tmp_path}/v.scp")
    locations = read_table(tmp_path / "v.scp")
    assert list(locations) == [key for key, _ in read_archive(tmp_path / "v.ark")] == list(vectors)
    for key, location in locations.items():
        assert_allclose(read_vector(location), vectors[key], rtol=1e-6)


def test_real_ivectors(shared):
    (path,) = (shared / "oracles/adi5").glob("*.ark")
    assert np.stack([vector for _, vector in read_archive(path)]).shape == (1524, 400)


@pytest.mark.parametrize(
    "specifier",
    ["{}.ark", "ark:{}.ark", "ark,s,cs:cat '{}.ark' |", "{}.scp", "scp:{}.scp", "scp:cat '{}.scp' |"],
)
def test_every_specifier_gives_back_what_was_written(tmp_path, specifier):
    locations = write(tmp_path / "my a:1 [x].ark", ARRAYS)
    (tmp_path / "my a:1 [x].scp").write_text("".join(f"{key} {value}\n" for key, value in locations.items()))
    arrays = dict(read_archive(specifier.format(tmp_path / "my a:1 [x]")))
    assert list(arrays) == list(ARRAYS)
    for key, array in arrays.items():
        assert_array_equal(array, ARRAYS[key], strict=True)
        assert array.flags.writeable


def test_locations(tmp_path):
    path = tmp_path / "a.ark"
    location = write(path, ARRAYS)["fm"]
    pipe = f"tail -c +4 {path} |"
    assert_array_equal(read_matrix(pipe), MATRIX)
    assert_array_equal(read_matrix(f"{pipe}[2:5]"), MATRIX[2:6])
    assert [archive_path(text) for text in (location, f"{location}[2:5]", pipe)] == [path, path, None]
    os.truncate(path, 300)  # a range reads its own rows alone
    assert_array_equal(read_matrix(f"{location}[2:5]"), MATRIX[2:6])


def test_faults_name_their_cause(tmp_path):
    path = tmp_path / "a.ark"
    locations = write(path, ARRAYS)
    for read, location, message in [
        (read_matrix, locations["dv"], "holds vectors"),
        (read_vector, locations["fm"], "holds matrices"),
        (read_matrix, locations["fm"] + "[30:50]", "30:50 does not lie within 0:39"),
        (read_matrix, f"{path}:1", "not a Kaldi matrix"),
        (read_matrix, f"{path}:99999", "truncated"),
        (read_matrix, f"{path}.gone:3", "No such file"),
        (read_matrix, "echo broken >&2; exit 3 |", "status 3: broken"),
        (lambda text: list(read_archive(text)), f"ark:cat {path}; exit 4 |", "status 4"),
        (
            lambda text: list(read_archive(text)),
            f"ark:cat {path} {path} |",
            "entry fm: this key occurs twice",
        ),
    ]:
        with pytest.raises(LidkitError, match=message):
            read(location)


def test_an_archive_cut_inside_any_entry_is_an_error(mixed, tmp_path):
    content = mixed[0].read_bytes()
    for location in mixed[1].values():
        for extra in (-2, 0, 1, 4, 10, 20):
            (tmp_path / "cut.ark").write_bytes(content[: int(location.rpartition(":")[2]) + extra])
            with pytest.raises(LidkitError, match="truncated"):
                list(read_archive(tmp_path / "cut.ark"))


def test_damage_is_never_a_crash(mixed, tmp_path):
    content, rng, refused = mixed[0].read_bytes(), np.random.default_rng(0), 0
    for location in list(mixed[1].values()) * 30:
        damaged = bytearray(content)
        damaged[int(location.rpartition(":")[2]) + rng.integers(22)] = rng.integers(256)
        (tmp_path / "bad.ark").write_bytes(damaged)
        try:
            with np.errstate(all="ignore"):
                list(read_archive(tmp_path / "bad.ark"))
        except LidkitError:
            refused += 1
    assert refused > 100


def test_leaving_a_pipe_early_ends_its_command(tmp_path):
    write(tmp_path / "a.ark", ARRAYS)
    entries = read_archive(f"ark:echo $$ > {tmp_path}/pid; cat {tmp_path}/a.ark; exec sleep 60 |")
    next(entries)
    entries.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_failed_writer_leaves_nothing(tmp_path):
    with pytest.raises(LidkitError, match="'a b' cannot be a key"):
        write(tmp_path / "a.ark", {"a": MATRIX, "a b": MATRIX})
    assert not list(tmp_path.iterdir())
