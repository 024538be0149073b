"""Fixtures for the whole suite. What a test needs from outside is skipped for users and required in CI."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from lidkit.io.datadir import DataDir

ROOT = Path(__file__).resolve().parent.parent
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["LIDKIT_ENV"] = sys.prefix  # so that run.sh installs nothing
# A suite that a script starts in the background ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def call(*command, ok=True, cwd=ROOT, **options):
    """Run a script as a user would. It must succeed, or with ok=False fail without a traceback."""
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True, **options)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def shared():
    """The folder of outside corpora and oracles, beside the checkout."""
    folder = ROOT.parent / "shared"
    require((folder / "oracles").is_dir(), "needs the outside files in ../shared")
    return folder


@pytest.fixture(scope="session")
def kaldi():
    """Runs one of Kaldi's programs, from $KALDI_BIN or PATH."""
    program = shutil.which("compute-mfcc-feats", path=os.environ.get("KALDI_BIN"))
    require(program, "needs Kaldi's programs: set KALDI_BIN to their folder")
    return lambda name, *arguments, **options: call(Path(program).parent / name, *arguments, **options)


SMALL_DEMO = ["--", "--languages", "english german thai", "--voices", "16"]


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    """The work folder of one small finished run. Tests share it, so they copy what they change."""
    base = tmp_path_factory.getbasetemp()
    work = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "recipe"
    with work.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (work / "exp/results.tsv").exists():
            call("./run.sh", "--work", work, "--windows", "10 20", "--nj", "2", *SMALL_DEMO)
    return work


@pytest.fixture(scope="session")
def small_corpus(recipe, tmp_path_factory):
    """Folders of languages and speakers, of four seconds of each of the demo's utterances."""
    folder, data = tmp_path_factory.mktemp("corpus"), DataDir.read(recipe / "data/demo/train")
    for name, file in data.wav.items():
        (speaker := folder / data.utt2lang[name] / data.utt2spk[name]).mkdir(parents=True)
        soundfile.write(speaker / "a.wav", soundfile.read(file, 32000)[0], 8000)
    return folder
