"""A step's jobs must behave alike whether it is the local runner itself or starts one."""

import argparse
import copy
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import ROOT, call

from lidkit.errors import LidkitError
from lidkit.frontends import devices
from lidkit.jobs.runners.request import parse
from lidkit.jobs.step import Step

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")

STEP = """
import json, logging, os, sys
from pathlib import Path
import numpy
from lidkit import script
from lidkit.jobs.step import Step

def job(code, n, folder):
    scope = {"n": n, "folder": folder, "os": os, "logging": logging, "result": None}
    exec(code, scope)
    return scope["result"]

def main():
    folder, cmd, code = Path(sys.argv[1]), *sys.argv[2:]
    with (step := Step(folder / "out", {}, cmd=cmd, nj=3)):
        print(json.dumps([os.getpid(), list(step.map("job", job, [(code, n, folder) for n in (1, 2, 3)]))]))

if __name__ == "__main__":
    script.run(main)
"""


@pytest.fixture(params=["forks", "runner"])
def step(request, tmp_path):
    """The command of a step whose three jobs run some Python, given the runner's options."""
    (tmp_path / "step.py").write_text(STEP)
    runner = {"forks": "utils/run.py", "runner": "env utils/run.py"}[request.param]
    return lambda code, options="": [sys.executable, tmp_path / "step.py", tmp_path, f"{runner} {options}", code]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_jobs_are_forks_where_cmd_names_the_local_runner(tmp_path):
    (tmp_path / "step.py").write_text(STEP)
    (theirs := tmp_path / "run.py").write_text(f'#!/bin/bash\nexec {ROOT}/utils/run.py "$@"\n')
    theirs.chmod(0o755)
    choices = {"": True, "utils/run.py": True, ROOT / "utils/run.py": True, theirs: False}
    for cmd, forked in (choices | {"utils/run.py --num-threads 2": False, "utils/run.py --gpu 1": False}).items():
        done = call(sys.executable, tmp_path / "step.py", tmp_path, cmd, "result = os.getppid()")
        step, parents = json.loads(done.stdout)
        assert [parent == step for parent in parents] == [forked] * 3


def test_logs_notices_and_threads(step, tmp_path):
    code = """
import scipy.linalg, threadpoolctl
print("task", n)
logging.getLogger("lidkit").info("a notice")
result = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
"""
    (said := tmp_path / "said").mkdir()
    done = call(*step(code), env=os.environ | {"LIDKIT_SAID": str(said), "OPENBLAS_NUM_THREADS": "2"})
    assert json.loads(done.stdout)[1] == [True] * 3 and done.stderr.count("a notice") == 1
    command, started, _, *output, accounting, ended = (tmp_path / "out/log/job.2.log").read_text().splitlines()
    assert re.fullmatch(r"# \S+ -m lidkit.jobs.worker \S+ 2", command) and started.startswith("# Started at ")
    assert "task 2" in output and re.fullmatch(r"# Accounting: time=\d+ threads=1", accounting)
    assert re.fullmatch(r"# Ended \(code 0\) at .*, elapsed time \d+ seconds", ended)


@pytest.mark.parametrize(
    ("fault", "words"), [("os.kill(os.getpid(), 9)", ["SIGKILL", "memory"]), ("1 / 0", ["ZeroDivisionError"])]
)
def test_a_failed_job_is_named_and_only_it_runs_again(fault, words, step, tmp_path):
    failed = subprocess.run(step(f"result = 'first'\nif n == 2: {fault}"), cwd=ROOT, capture_output=True, text=True)
    assert failed.returncode == 1 and all(word in failed.stderr for word in ["job.2.log", *words])
    assert re.search(r"# Ended \(code (137; signal 9|1)\)", (tmp_path / "out/log/job.2.log").read_text())
    assert json.loads(call(*step("result = 'second'")).stdout)[1] == ["first", "second", "first"]


@pytest.mark.parametrize("limit", ["--max-jobs-run 1", "--mem 100T"])
def test_limits_keep_jobs_apart(limit, step):
    code = "import time; (folder / 'busy').mkdir(); time.sleep(0.1); (folder / 'busy').rmdir(); result = n"
    assert json.loads(call(*step(code, limit)).stdout)[1] == [1, 2, 3]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_jobs_and_their_children_end_with_the_step(number, step, tmp_path):
    # The reading end of a pipe sees its end only when every process that could write to it has gone.
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    code = "held = open(folder / 'alive', 'w'); os.system(f'exec >{folder}/alive; touch {folder}/began.{n}; sleep 600')"
    process = subprocess.Popen(step(code, "--max-jobs-run 2"), cwd=ROOT, start_new_session=True)
    wait_for(lambda: len(list(tmp_path.glob("began.*"))) == 2)
    os.killpg(process.pid, number)
    assert process.wait() != 0

    def ended():
        try:
            return os.read(alive, 1) == b""
        except BlockingIOError:
            return False

    wait_for(ended)
    os.close(alive)
    assert not (tmp_path / "began.3").exists()


def test_large_shards_become_rounds_of_no_more_jobs_than_were_asked_for(tmp_path):
    (cmd := tmp_path / "cmd").write_text(f'#!/bin/bash\necho "$@" >{tmp_path}/call\nexec {ROOT}/utils/run.py "$@"\n')
    cmd.chmod(0o755)
    items = [f"u{number}" for number in range(9)]
    with (step := Step(tmp_path / "out", {}, cmd=str(cmd), nj=2)):
        shards = list(step.map("copy", copy.copy, [(shard,) for shard in step.shards(items, largest=3)]))
    assert sorted(item for shard in shards for item in shard) == items and max(map(len, shards)) <= 3
    assert "--max-jobs-run 2 JOB=1:4" in (tmp_path / "call").read_text()


@pytest.mark.parametrize(("visible", "chosen"), [(None, "1"), ("4,6", "6"), ("4", None)])
def test_a_numbered_gpu_is_the_only_one_that_jobs_see(visible, chosen, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.add_option(parser := argparse.ArgumentParser())
    if chosen is None:
        with pytest.raises(LidkitError, match="there is no cuda:1"):
            parser.parse_args(["--device", "cuda:1"])
        return
    assert parser.parse_args(["--device", "cuda:1"]).device == "cuda"
    with (step := Step(tmp_path, {}, nj=2)):
        assert list(step.map("look", os.getenv, [("CUDA_VISIBLE_DEVICES",)] * 2, gpu=True)) == [chosen] * 2


def test_a_gpu_job_asks_for_one_gpu_and_memory_for_cuda(tmp_path):
    (cmd := tmp_path / "cmd").write_text(f'#!/bin/bash\necho "$@" >{tmp_path}/call\nexec {ROOT}/utils/run.py "$@"\n')
    cmd.chmod(0o755)
    with (step := Step(tmp_path / "out", {}, cmd=str(cmd))):
        step.run("copy", copy.copy, 1, memory=400e6, gpu=True)
    request = parse((tmp_path / "call").read_text().split())
    assert request.gpus == 1 and request.memory > 4e9


def test_large_arrays_travel_whole_and_can_be_changed(tmp_path):
    generator = np.random.default_rng(0)
    arrays = [generator.integers(256, size=2**24 + 3, dtype=np.uint8), generator.random((1500, 1500)).T, np.ones(3)]
    with (step := Step(tmp_path, {}, cmd=f"env {ROOT}/utils/run.py")):
        results = step.map("copy", copy.copy, [(arrays,)])
        for _ in range(2):  # what one reader changes, the next does not see
            for array, returned in zip(arrays, next(iter(results)), strict=True):
                assert np.array_equal(array, returned) and returned.flags.aligned
                returned[0] += 1
