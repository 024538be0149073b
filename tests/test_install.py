"""lidkit outside its checkout: `lidkit new`, the wheel, a git URL, and what the dependencies' licences allow."""

import hashlib
import importlib.metadata
import json
import os
import re
import shutil
import sys

import pytest
from conftest import ROOT, call, require
from packaging.requirements import Requirement

from lidkit.features.neural_vad import network_file
from lidkit.new import recipes

SMALLEST = ["--windows", "20", "--augment", "false", "--nj", "2"]
SMALLEST_DEMO = ["--", "--languages", "english thai", "--voices", "8", "--seconds", "4", "6"]
OUTSIDE = {name: value for name, value in os.environ.items() if not name.startswith(("LIDKIT_", "PYTHON"))}
OUTSIDE["PATH"] = os.defpath
GLIBC = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 29))]  # up to that of RHEL 8
PLATFORMS = {f"Linux {cpu}": [f"{tag}_{cpu}" for tag in GLIBC] for cpu in ("x86_64", "aarch64")}
PLATFORMS["Apple silicon"] = ["macosx_14_0_arm64"]


def requirements(package, extra=""):
    needed = map(Requirement, importlib.metadata.requires(package) or [])
    return [one for one in needed if not one.marker or one.marker.evaluate({"extra": extra})]


def test_every_required_package_may_be_used_and_passed_on():
    free = re.compile(r"\b(MIT|BSD|Apache|PSF|Python Software Foundation|MPL|Mozilla|LGPL|HPND|ISC)", re.IGNORECASE)
    names = [one.name for one in requirements("lidkit")]
    for name in names:  # grows as it is walked
        about = importlib.metadata.metadata(name)
        classifiers = [line for line in about.get_all("Classifier", []) if line.startswith("License")]
        licence = about.get("License-Expression") or " ".join(classifiers) or about.get("License", "")[:200]
        assert free.search(licence), f"{name}: {licence!r}"
        assert not re.search(r"proprietary|non-?commercial|evaluation|\bA?GPL", licence, re.IGNORECASE), name
        names += [one.name for one in requirements(name) if one.name not in names]
    assert {"numpy", "cffi"} <= set(names)


def test_the_gates_network_is_the_one_in_sileros_own_release():
    checksum = "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3"  # in silero-vad 6.2.3
    assert hashlib.sha256(network_file().read_bytes()).hexdigest() == checksum


def test_onnx_runtime_is_told_to_report_nothing():
    asking = "import os, lidkit; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert call(sys.executable, "-c", asking, env={"PYTHONPATH": str(ROOT)}).stdout == "1\n"


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.10", "3.14"])
@pytest.mark.parametrize("platform", PLATFORMS)
def test_wheels_alone_install_the_core_and_the_demo(platform, python, tmp_path):
    target = ["--python-version", python, *(f"--platform={tag}" for tag in PLATFORMS[platform]), "--target", tmp_path]
    needed = [f"{one.name}{one.specifier}" for one in requirements("lidkit", "demo")]
    done = call(sys.executable, "-m", "pip", "install", "--dry-run", "--only-binary", ":all:", *target, *needed)
    assert "onnxruntime" in done.stdout.partition("Would install")[2]


@pytest.mark.parametrize("recipe", recipes())
def test_a_corpus_folder_stands_alone_and_can_be_moved(recipe, tmp_path):
    call("lidkit", "new", tmp_path / "first", "--recipe", recipe)
    folder = (tmp_path / "first").rename(tmp_path / "it's moved")
    assert all(path.resolve(strict=True).is_relative_to(folder) for path in folder.rglob("*"))
    assert (folder / "run.conf").read_text() == (ROOT / "egs" / recipe / "v1/run.conf").read_text()
    assert "./run.sh --corpus DIR" in call(folder / "run.sh", "--help", cwd=tmp_path, env=OUTSIDE).stdout


def test_a_corpus_folder_prepares_its_corpus(shared, tmp_path):
    call("lidkit", "new", tmp_path, "--recipe", "voxlingua107")
    call("./run.sh", "--corpus", shared / "corpora/voxlingua107", "--stop-stage", "0", cwd=tmp_path, env=OUTSIDE)
    assert len((tmp_path / "data/sets/targets").read_text().split()) == 13


def test_new_overwrites_nothing(tmp_path):
    (tmp_path / "run.sh").write_text("mine")
    assert "not an empty folder" in call("lidkit", "new", tmp_path, ok=False).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_whose_environment_has_gone_says_so(tmp_path):
    call("lidkit", "new", tmp_path)
    done = call(tmp_path / "run.sh", ok=False, env=OUTSIDE | {"LIDKIT_ENV": str(tmp_path / "gone")})
    assert "no Python environment" in done.stderr


@pytest.fixture
def source(tmp_path):
    """The working tree as a fresh git repository, so that building leaves nothing in the checkout."""
    require(shutil.which("git") and (ROOT / ".git").exists(), "needs a git checkout")
    folder = tmp_path / "source"
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout.split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        call("git", *command.split(), cwd=folder)
    return folder


def environment(folder):
    """Makes a clean one, and returns the function that installs in it. Dependencies must come ready built."""
    call(sys.executable, "-m", "venv", folder)
    return lambda *packages: call(folder / "bin/pip", "install", "--no-compile", "--only-binary", ":all:", *packages)


def train_and_identify(tmp_path):
    """The smallest recipe, with nothing of the checkout in reach. Returns what run.sh printed."""
    programs, outside = tmp_path / "env/bin", {"cwd": tmp_path, "env": OUTSIDE}
    shutil.rmtree(tmp_path / "source")
    imported = call(programs / "python", "-c", "import lidkit, lidkit.io.archive, lidkit.identify.command", **outside)
    assert imported.stdout + imported.stderr == ""
    call(programs / "lidkit", "new", "my recipe", **outside)
    printed = call("my recipe/run.sh", *SMALLEST, *SMALLEST_DEMO, **outside).stdout
    assert not (tmp_path / "my recipe/.venv").exists()

    (tmp_path / "my recipe/exp/model").rename(tmp_path / "model")
    done = call(programs / "lidkit", "identify", "model", "my recipe/data/demo/test/wav.scp", "--json", **outside)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == 4 and all(set(answer["posteriors"]) == {"english", "thai"} for answer in answers)
    assert "final" in call(programs / "lidkit", "evaluate", "model", "my recipe/data/demo/test", "on", **outside).stdout

    call(programs / "lidkit", "new", "lre", "--recipe", "lre07", **outside)
    assert "experiments=true" in (tmp_path / "lre/run.conf").read_text()
    assert (tmp_path / "lre/conf/languages/lre07_targets.txt").is_file()
    return printed


@pytest.mark.slow
def test_a_wheel_with_the_newest_dependencies(source, tmp_path):
    install = environment(tmp_path / "env")
    install("build")
    call(tmp_path / "env/bin/python", "-m", "build", "--outdir", tmp_path / "dist", source)  # by way of an sdist
    install(*tmp_path.glob("dist/*.whl"))
    assert "Installing babel" in train_and_identify(tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest NumPy has no wheel for this Python")
def test_a_git_url_with_the_oldest_dependencies(source, tmp_path):
    oldest = [f"{one.name}{one.specifier}".replace(">=", "==") for one in requirements("lidkit", "demo")]
    environment(tmp_path / "env")(*oldest)
    call(tmp_path / "env/bin/pip", "install", f"git+{source.as_uri()}", *oldest)
    assert "Installing" not in train_and_identify(tmp_path)
