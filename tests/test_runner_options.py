"""The runners' command line, queue configurations, memory sizes and Slurm's states."""

import random
import shlex

import pytest
from conftest import ROOT

from lidkit.errors import LidkitError
from lidkit.jobs.runners.machine import cgroup_limits, parse_size
from lidkit.jobs.runners.request import QueueConfig, parse
from lidkit.jobs.runners.schedulers import GridEngine, Slurm

SITE = """\
# The site's own
command qsub -l arch=*64*   # don't change
option mem=* -l mem_free=$0,ram_free=$0
option mem=0          # nothing
option num-threads=* -pe smp $0
option num_threads=1
default gpu=0
option gpu=0 -q all.q
option gpu=* -l gpu=$0 -q g.q
"""


def submit_command(options, path):
    config = QueueConfig(path)
    return config.submit_command(config.complete(parse([*options.split(), "a.log", "true"])))


@pytest.mark.parametrize(
    ("text", "size"), [("4G", 4 << 30), ("1500m", 1500 << 20), ("1.5GB", 3 << 29), ("2KiB", 2048), ("7", 7)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b\n", {"a/b/memory.max": "max", "a/memory.max": "500"}),
        ("5:cpu:/\n4:memory:/docker/x\n0::/\n", {"memory/memory.limit_in_bytes": "500"}),
    ],
)
def test_cgroup_limits(tmp_path, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path)) == [500]


def test_options_mean_the_same_in_any_order():
    parts = ["--mem 4G", "--mem=1500M", "-tc 3", "--max-jobs-run 5", "N=2:4", "-V", "-pe smp 2", "--gpu 1"]
    generator = random.Random(0)
    for _ in range(50):
        generator.shuffle(parts)
        request = parse([*" ".join(parts).split(), "lr=0.1/N.log", "echo", "--mem", "N"])
        assert request.options == {"mem": "4G", "max_jobs_run": "3", "gpu": "1"}
        assert (request.tasks, request.threads, request.command) == (range(2, 5), 2, "echo --mem N")
        assert str(request.log(3)) == "lr=0.1/3.log"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("JOB=0:3 a.JOB.log true", "counting from 1"),
        ("JOB=3:2 a.JOB.log true", "not a range"),
        ("JOB=1: a.JOB.log true", "not a range"),
        ("JOB=1:2 a.log true", "share the log"),
        ("JOB=1:2 a.JOB.log", "LOG command"),
        ("--mem lots a.log true", "not a memory size"),
        ("--mem --gpu 1 a.log true", "--mem needs a value"),
        ("--max-jobs-run 0 a.log true", "whole number from 1"),
    ],
)
def test_bad_command_lines(line, message):
    with pytest.raises(LidkitError, match=message):
        parse(line.split())


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("--mem 0 --num-threads 1", "-q all.q"),
        ("--mem 1.5G --num-threads 4", "-q all.q -l mem_free=1536M,ram_free=1536M -pe smp 4"),
        ("--gpu 2 -l 'h=a*|b*' -l h=c|d", "-l 'h=a*|b*' -l 'h=c|d' -l gpu=2 -q g.q"),
    ],
)
def test_submit_command(options, flags, tmp_path):
    (tmp_path / "site.conf").write_text(SITE)
    assert submit_command(options, tmp_path / "site.conf") == f"qsub -l arch=*64* {flags}"


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("--tyme 1:00", SITE, "does not describe --tyme"),
        ("", "option mem=0", "no `command` line"),
        ("", "command sbatch\nmem=4G", "site.conf, line 2: cannot read"),
        ("", "command sbatch -J it's", "line 1: No closing quotation"),
    ],
)
def test_bad_configurations(options, text, message, tmp_path):
    (tmp_path / "site.conf").write_text(text)
    with pytest.raises(LidkitError, match=message):
        submit_command(options, tmp_path / "site.conf")


def test_configuration_files(tmp_path):
    path = tmp_path / "site.conf"
    with pytest.raises(FileNotFoundError):
        QueueConfig(path)
    path.write_text(SITE)
    plain = vars(QueueConfig(path))
    path.write_bytes(SITE.replace("\n", "\r\n").replace("option ", " option\t").encode("utf-8-sig"))
    assert vars(QueueConfig(path)) == plain


@pytest.mark.parametrize("scheduler", [Slurm, GridEngine])
def test_shipped_configuration_names_no_queue(scheduler):
    command = submit_command("--mem 1G --num-threads 2 --gpu 1 --time 1:00:00", ROOT / scheduler.config_file)
    assert not [word for word in shlex.split(command) if word in ("-p", "-q") or "partition" in word]


@pytest.mark.parametrize("statuses", ["253 1792 9 0 15 0", "0:125 7:0 0:9 0:0 0:15 0:0"], ids=["22.05", "23.02"])
def test_slurm_states(statuses, tmp_path, monkeypatch):
    rows = "1 OUT_OF_MEMORY {}\n2 FAILED {}\n3 FAILED {}\n4 COMPLETED {}\n5 TIMEOUT {}\n6-8:2%1 PENDING {}"
    rows = rows.format(*statuses.split())
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho '{rows}'\n")
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    states = Slurm().states("1")
    assert "out of memory" in states[1].reason and "time limit" in states[5].reason
    assert [states[index].code for index in (2, 3, 4)] == [7, 137, 0]
    assert [index for index, state in states.items() if not state.ended] == [6, 8]
