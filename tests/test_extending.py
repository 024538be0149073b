"""The examples of docs/extending.md, in a copy of the code; and what an edit to that code reruns."""

import json
import os
import re
import shlex
import shutil

import pytest
from conftest import ROOT, call
from tiny_networks import networks, torch  # noqa: F401

PAGE = (ROOT / "docs/extending.md").read_text()


@pytest.fixture
def clone(tmp_path):
    """Runs a command in a copy of the checkout, with that copy's library."""
    for name in ("lidkit", "steps", "utils", "local", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("run.sh", "path.sh", "cmd.sh"):
        shutil.copy(ROOT / name, tmp_path)
    return lambda *command: call(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.parametrize("example", ["bands", pytest.param("discriminant", marks=pytest.mark.slow)])
def test_a_back_end_a_source_and_a_pooling_are_each_one_file_and_one_line(
    example, request, clone, small_corpus, tmp_path
):
    for name, source in re.findall(r"^`(lidkit/\S+)`:\n\n```python\n(.*?)```", PAGE, re.S | re.M):
        (tmp_path / name).write_text(source)
    for table, name, line in re.findall(r"Add to `(\w+)` in `(\S+)`:\n\n```python\n.*\n(.*\n)", PAGE):
        opening = re.search(rf"^{table}\b.*= {{\n", (tmp_path / name).read_text(), re.M)[0]
        edit(tmp_path / name, f"\n{opening}", f"\n{opening}{line}")
    (command,) = re.findall(rf"```bash\n(.*{example}.*)\n", PAGE)
    if example == "discriminant":
        command = command.replace("openai/whisper-base", str(request.getfixturevalue("networks") / "whisper"))
    clone(*shlex.split(command.replace("DIR", shlex.quote(str(small_corpus)))), "--nj", "1")

    systems = [f"bands-{pooling}_{backend}" for pooling in ("moments", "ivector") for backend in ("median", "plda")]
    systems = systems if example == "bands" else ["encoder-discriminant_gaussian", "tokens_mapping"]
    for file in ("results.tsv", "report.html", "model/model.json"):
        assert all(system in (tmp_path / "exp" / file).read_text() for system in systems)
    header, first = (
        line.split("\t") for line in (tmp_path / "exp/scores/final/scores.tsv").read_text().splitlines()[:2]
    )
    clip = dict(line.split(" ", 1) for line in (tmp_path / "data/sets/test/wav.scp").read_text().splitlines())[first[0]]
    posteriors = json.loads(clone("lidkit", "identify", "exp/model", "--json", clip).stdout)["posteriors"]
    likelihoods = {language: 2.718281828 ** float(score) for language, score in zip(header[1:], first[1:], strict=True)}
    assert posteriors == pytest.approx(
        {key: value / sum(likelihoods.values()) for key, value in likelihoods.items()}, abs=1e-3
    )


def test_an_edit_reruns_the_steps_that_ran_that_code(clone, small_corpus, tmp_path):
    def rerun():
        before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("exp/**/step.json")}
        clone("./run.sh", "--stop-stage", "6")
        return {path.relative_to(tmp_path).parts[1] for path, date in before.items() if path.stat().st_mtime_ns != date}

    options = ["--windows", "", "--front-ends", "mfcc:moments", "--final-backends", "gaussian", "--augment", "false"]
    clone("./run.sh", "--corpus", small_corpus, *options, "--nj", "1", "--stop-stage", "6")
    scores = tmp_path / "exp/scores/mfcc-moments_gaussian/scores.tsv"
    old = scores.read_text()
    edit(tmp_path / "lidkit/backends/linear.py", "log_likelihoods(self.shrinkage_)])", "log_likelihoods(1)])")
    assert rerun() == {"backends", "scores"} and scores.read_text() != old
    edit(tmp_path / "lidkit/frontends/poolings/moments.py", "values.mean(axis=0)", "values.max(axis=0)")
    assert rerun() == {"extractor", "vectors", "backends", "scores"}


def test_the_ubm_runs_no_code_of_the_back_ends(recipe):
    for step in ("mfcc/train", "ubm/w20", "extractor/w20", "vectors/w20/train"):
        code = json.loads((recipe / "exp" / step / "step.json").read_text())["code"]
        assert "lidkit/features/mfcc.py" in code and not [name for name in code if "backends" in name]
