"""utils/setup_env.sh, in a copy of the checkout whose packages are small wheels made here."""

import importlib.util
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT, call

# A build back end that makes lidkit's editable wheel without fetching setuptools.
BACKEND = """
import shutil
def build_editable(folder, *_, **__):
    return shutil.copy("wheels/lidkit-1-py3-none-any.whl", folder).rpartition("/")[2]
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# Makes environments without pip, which takes seconds to install: theirs is on PYTHONPATH.
PYTHON = f'#!/bin/sh\n[ "$2" != venv ] || set -- "$@" --without-pip\nexec {sys.executable} "$@"\n'


def wheel(folder, name, version, metadata="", files=()):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
        for file in files:
            archive.writestr(*file)
    return archive.filename


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder, tools = tmp_path / "my checkout", tmp_path / "tools"
    for name in ("__init__", "errors", "script", "notices", "extras"):
        (folder / f"lidkit/{name}.py").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / f"lidkit/{name}.py", folder / f"lidkit/{name}.py")
    for path in (folder / "utils", folder / "wheels", tools):
        path.mkdir()
    shutil.copy(ROOT / "utils/setup_env.sh", folder / "utils")
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text(PROJECT)
    needs = 'Requires-Dist: base>=2\nProvides-Extra: demo\nRequires-Dist: voices>=2; extra == "demo"\n'
    wheel(folder / "wheels", "lidkit", 1, needs, [("lidkit.pth", str(folder))])
    wheel(tools, "base", 2)
    wheel(tools, "voices", 2)
    for name in ("pip", "packaging"):
        (tools / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
    (tools / "python").write_text(PYTHON)
    (tools / "python").chmod(0o755)
    monkeypatch.delenv("LIDKIT_ENV")
    settings = {"PYTHON": tools / "python", "PYTHONPATH": tools, "PIP_FIND_LINKS": tools, "PIP_NO_INDEX": 1}
    for name, value in (settings | {"PIP_NO_BUILD_ISOLATION": 0, "PIP_CONFIG_FILE": os.devnull}).items():
        monkeypatch.setenv(name, str(value))
    return folder


def set_up(checkout, *extras, ok=True):
    done = call(checkout / "utils/setup_env.sh", *extras, ok=ok)
    return done.stdout + done.stderr


def own_environment(folder, *wheels):
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    (folder / "notes.txt").write_text("mine")
    for file in wheels:
        shutil.unpack_archive(file, next(folder.glob("lib/*/site-packages")), "zip")


def packages(folder):
    return sorted(path.stem for path in folder.glob("lib/*/site-packages/*.dist-info"))


@pytest.mark.parametrize("linked", [False, True])
def test_the_users_environment_only_gains_packages(checkout, tmp_path, linked):
    folder = tmp_path / "shared" if linked else checkout / ".venv"
    own_environment(folder, wheel(tmp_path, "base", 3), wheel(tmp_path, "theirs", 1))
    if linked:
        (checkout / ".venv").symlink_to(folder)
    set_up(checkout, "demo")
    assert packages(folder) == ["base-3", "lidkit-1", "theirs-1", "voices-2"]
    assert (folder / "notes.txt").read_text() == "mine"
    assert set_up(checkout, "demo") == ""


@pytest.mark.parametrize("old", ["base", "voices"])
def test_a_package_that_is_too_old_is_not_replaced(checkout, tmp_path, old):
    own_environment(checkout / ".venv", wheel(tmp_path, old, 1))
    assert "To let them change, run" in set_up(checkout, "demo", ok=False)
    assert f"{old}-1" in packages(checkout / ".venv")


def test_another_copy_of_lidkit_is_neither_run_nor_replaced(checkout, tmp_path):
    own_environment(checkout / ".venv", wheel(tmp_path, "lidkit", 0, files=[("lidkit/__init__.py", "")]))
    assert "another copy of lidkit" in set_up(checkout, ok=False)
    assert packages(checkout / ".venv") == ["lidkit-0"]


@pytest.mark.parametrize(
    "making",
    [
        "echo myenv > .venv",
        "mkdir .venv; echo mine > .venv/notes",
        "ln -s gone .venv",
        "mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s /gone/python .venv/bin/python3",
    ],
)
def test_whatever_else_is_called_venv_is_left_alone(checkout, making):
    call("sh", "-c", making, cwd=checkout)
    before = call("ls", "-lR", ".venv", cwd=checkout).stdout
    assert "lidkit did not make it" in set_up(checkout, ok=False)
    assert call("ls", "-lR", ".venv", cwd=checkout).stdout == before


def test_two_set_ups_at_once_install_once(checkout):
    runs = [subprocess.Popen([checkout / "utils/setup_env.sh"], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(run.communicate()[0].count("\n") for run in runs) == [0, 1]
    assert [run.returncode for run in runs] == [0, 0]
    assert packages(checkout / ".venv") == ["base-2", "lidkit-1"]


@pytest.mark.parametrize("fault", ["moved", "no interpreter"])
def test_our_environment_is_set_aside_when_it_no_longer_works(checkout, fault):
    own_environment(checkout / ".venv")
    (checkout / ".venv/lidkit-root").write_text(f"{checkout}\n")
    if fault == "moved":
        checkout = checkout.rename(checkout.with_name("elsewhere"))
    else:
        (checkout / ".venv/bin/python3").unlink()
        (checkout / ".venv/bin/python3").symlink_to("/gone/python")
    assert "which you may delete" in set_up(checkout)
    assert [path.read_text() for path in checkout.glob(".venv.old.*/.venv/notes.txt")] == ["mine"]
    assert packages(checkout / ".venv") == ["base-2", "lidkit-1"]


@pytest.mark.parametrize("version", [(3, 9, 0), (3, 15, 0)])
def test_a_python_without_wheels_is_told_which_have_them(checkout, tmp_path, version):
    (tmp_path / "tools/sitecustomize.py").write_text(f"import sys; sys.version_info = {version}")
    assert "Python 3.10 to 3.14" in set_up(checkout, ok=False)
    assert not (checkout / ".venv").exists()
