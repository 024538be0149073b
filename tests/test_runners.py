"""The three runners, as a recipe calls them. The cluster ones meet real schedulers."""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import ROOT, call, require
from schedulers import sge, slurm  # noqa: F401

from lidkit.jobs.runners.machine import memory_limit, usable_cpus

LOCAL = ROOT / "utils/run.py"
# Leaves its process id, and sleeps for longer than any test waits.
SLEEP = shlex.split("sh -c 'echo \\$\\$ >pid.N; exec sleep 300' | cat")


@pytest.fixture(params=["local", "slurm", "sge"])
def runner(request):
    return LOCAL if request.param == "local" else request.getfixturevalue(request.param)


@pytest.fixture(params=["slurm", "sge"])
def cluster(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    folder = tmp_path / "it's my JOB dir, 5%j $HOME é"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("LIDKIT_SLOTS", raising=False)
    return folder


@pytest.fixture(autouse=True)
def grid_engine_lock(request, tmp_path_factory):
    """Tests run side by side, and the one that sets a limit on Grid Engine must have it to itself."""
    with (tmp_path_factory.getbasetemp().parent / "sge.lock").open("w") as lock:
        if "sge" in request.node.name or "sge" in request.fixturenames:
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield lock


@pytest.fixture
def start():
    """Starts a runner in the background, and stops it after the test."""
    started = []

    def _start(*command):
        started.append(subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield _start
    for process in started:
        with process:
            process.terminate()


def run(*command, **options):
    return call(*command, cwd=".", timeout=120, **options)


def output(log):
    return [line for line in Path(log).read_text().splitlines() if not line.startswith("#")]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def written(name):
    return eventually(lambda: Path(name).exists() and Path(name).read_text().strip())


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def is_queued(job, cluster):
    listing = run(*["squeue", "-h", "-o", "%F"] if cluster.stem == "slurm" else ["qstat"]).stdout
    return re.search(rf"^ *{job}\b", listing, re.M)


def put_on_path(monkeypatch, name, body):
    """Wraps a scheduler's program; the body calls the real one as $real."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin", name).write_text(f"#!/bin/bash\nreal={shutil.which(name)}\n{body}\n")
    Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")


# All runners


def test_arguments_paths_and_log(runner, recipe):
    Path("conf").mkdir()
    for name in ("slurm.conf", "queue.conf"):
        Path("conf", name).write_text("# the site's own\n" + (ROOT / "conf" / name).read_text())
    show = "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]]), end='')"
    words = ["MYTASKS", "it's two", 'a "b" c', "", "$'x\\x20\\x27'", "JOB", "$OMP_NUM_THREADS", "x $((1+1))"]
    log = recipe / "exp/log/a.TASK.log"
    run(runner, "--mem", "0.1G", "TASK=2:3", "--num-threads", 2, log, sys.executable, "-c", show, *words)
    for n in (2, 3):
        log = Path(f"exp/log/a.{n}.log")
        expected = [str(recipe), f"MY{n}S", "it's two", 'a "b" c', "", "x '", "JOB", "2", "x 2"]
        assert json.loads(*output(log)) == expected
        assert re.fullmatch(
            r"# .*\n# Started at .*\n#\n.*\n# Accounting: time=\d+ threads=2\n"
            r"# Ended \(code 0\) at .*, elapsed time \d+ seconds\n",
            log.read_text(),
        )


def test_a_failure_names_its_task_code_and_last_lines(runner):
    script = shlex.split("echo trouble in JOB >&2 ; exit $((JOB==2?7:0))")
    said = run(runner, "JOB=1:3", "log/a.JOB.log", *script, ok=False)
    assert said.returncode == 1
    assert said.stderr.splitlines() == [
        f"{runner.name}: task 2 failed: exit code 7. Log: log/a.2.log",
        "    trouble in 2",
        f"{runner.name}: 1 / 3 failed, log is in log/a.*.log",
    ]


def test_kinds_of_failure(runner):
    require(Path("/dev/full").exists(), "needs /dev/full")
    Path("task.sh").write_text("case $1 in 2) kill -KILL $$ ;; 3) cat $0 >/dev/full ;; 4) exit 100 ;; esac")
    command = shlex.split("sh task.sh JOB && test JOB != 1 | cat")
    said = run(runner, "JOB=1:4", "a.JOB.log", *command, ok=False, env=os.environ | {"LC_ALL": "C"}).stderr
    assert "task 1 failed: exit code 1." in said
    assert "task 2 failed: killed by signal 9 (SIGKILL). It probably ran out of memory" in said
    assert "task 3 failed: exit code 1. The disk is full" in said
    assert "task 4 failed: exit code 100." in said
    assert "(code 137; signal 9)" in Path("a.2.log").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_early_failure_is_reported_early_and_an_interrupt_leaves_nothing(runner, start, number):
    first = shlex.split("echo $SLURM_ARRAY_JOB_ID$JOB_ID >job.N ; test N = 1 && exit 3 ;")
    process = start(runner, "--max-jobs-run", 2, "N=1:4", "a.N.log", *first, *SLEEP)
    assert "task 1 failed: exit code 3" in process.stderr.readline()
    pids = [written("pid.2"), written("pid.3")]
    process.send_signal(number)
    assert process.wait(60) == 2
    eventually(lambda: not any(map(is_alive, pids)))
    if runner != LOCAL:
        eventually(lambda: not is_queued(written("job.2"), runner))
    assert not Path("pid.4").exists()


# The local runner


def test_runs_with_the_standard_library_alone():
    run(sys.executable, "-S", LOCAL, "a.log", "echo", "$OPENBLAS_NUM_THREADS$MKL_NUM_THREADS", "|", "cat")
    assert output("a.log") == ["11"]
    for name in ("run.py", "slurm.py", "sge.py"):
        assert "--max-jobs-run" in run(sys.executable, "-S", ROOT / "utils" / name, "--help").stdout


def test_tasks_die_with_a_killed_runner_and_its_slots_come_free(start, monkeypatch):
    monkeypatch.setenv("LIDKIT_SLOTS", "slots")
    process = start(LOCAL, "--num-threads", usable_cpus(), "N=1", "a.log", *SLEEP)
    pid = written("pid.1")
    process.kill()
    eventually(lambda: not is_alive(pid))
    run(LOCAL, "b.log", "true")


def test_an_interrupt_lets_tasks_tidy_up_and_ends_those_that_will_not(start):
    require(shutil.which("timeout"), "needs timeout")
    Path("1.sh").write_text("trap 'sleep 0.1; echo yes >tidied; exit' TERM; echo $$ >pid.1; sleep 300 & wait")
    Path("2.sh").write_text("trap '' TERM; echo $$ >pid.2; sleep 300")
    Path("3.sh").write_text("timeout 300 sh -c 'echo $$ >pid.3; exec sleep 300'")
    process = start(LOCAL, "--max-jobs-run", 3, "JOB=1:3", "a.JOB.log", "sh", "JOB.sh")
    pids = [written(f"pid.{n}") for n in (1, 2, 3)]
    process.terminate()
    process.wait(60)
    assert Path("tidied").exists()
    eventually(lambda: not any(map(is_alive, pids)))


TRACE = shlex.split("echo 1 >>trace ; sleep 0.1 ; echo -1 >>trace")


def most_at_once():
    steps = [int(step) for step in Path("trace").read_text().split()]
    return max(sum(steps[: end + 1]) for end in range(len(steps)))


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ([], usable_cpus()),
        (["--max-jobs-run", 1, "-tc", 3], 1),
        (["--num-threads", usable_cpus() + 1], 1),
        (["--mem", memory_limit() // 2 + 1, "--mem", "1M"], 1),
    ],
)
@pytest.mark.parametrize("runners", [1, 3])
def test_cores_and_memory_limit_the_tasks_at_once(start, monkeypatch, options, most, runners):
    if runners > 1:
        monkeypatch.setenv("LIDKIT_SLOTS", "slots")
        if "--max-jobs-run" in options:  # that limit is each runner's own
            most = min(runners, usable_cpus())
    processes = [start(LOCAL, *options, "JOB=1:3", f"{n}.JOB.log", *TRACE) for n in range(runners)]
    assert [process.wait(60) for process in processes] == [0] * runners
    assert most_at_once() <= most


def test_tasks_do_run_side_by_side(monkeypatch):
    monkeypatch.setenv("LIDKIT_SLOTS", "slots")
    n = min(usable_cpus(), 3)
    Path("meet.sh").write_text(f"touch here.$1; until [ $(ls here.* | wc -l) = {n} ]; do sleep 0.02; done")
    run(LOCAL, f"JOB=1:{n}", "a.JOB.log", "sh", "meet.sh", "JOB")
    assert not list(Path("slots").glob("*.slot"))


def test_a_runner_inside_a_task_does_not_wait_for_its_parent(monkeypatch):
    monkeypatch.setenv("LIDKIT_SLOTS", "slots")
    run(LOCAL, "--num-threads", usable_cpus(), "outer.log", LOCAL, "inner.log", "echo", "done")
    assert output("inner.log") == ["done"]


def test_tasks_at_once_get_different_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    meet = "touch gpu.$CUDA_VISIBLE_DEVICES ; until test -e gpu.4 -a -e gpu.6 ; do sleep 0.02 ; done"
    run(LOCAL, "--gpu", 1, "--max-jobs-run", 2, "JOB=1:2", "a.JOB.log", *meet.split())
    assert sorted(path.name for path in Path().glob("gpu.*")) == ["gpu.4", "gpu.6"]


@pytest.mark.parametrize(("gpus", "runners"), [("5", 1), ("5", 3), ("4,6", 3)])
def test_no_gpu_has_two_tasks(start, monkeypatch, gpus, runners):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    if runners > 1:
        monkeypatch.setenv("LIDKIT_SLOTS", "slots")
    hold = (
        "mkdir $CUDA_VISIBLE_DEVICES && echo $CUDA_VISIBLE_DEVICES >>used && sleep 0.1 && rmdir $CUDA_VISIBLE_DEVICES"
    )
    options = ["--gpu", 1, "--max-jobs-run", 2, "JOB=1:2"]
    processes = [start(LOCAL, *options, f"{n}.JOB.log", *hold.split()) for n in range(runners)]
    assert [process.wait(60) for process in processes] == [0] * runners
    assert len(output("used")) == 2 * runners and set(output("used")) <= set(gpus.split(","))


@pytest.mark.parametrize(("pick", "ran"), [("all", "123"), ("failed", "23"), ("incomplete", "3")])
def test_pick(pick, ran):
    run(LOCAL, "JOB=1:2", "a.JOB.log", "test", "JOB", "=", "1", ok=False)
    run(LOCAL, "--pick", pick, "JOB=1:3", "a.JOB.log", "touch", "JOB.ran", ok=pick != "incomplete")
    assert "".join(sorted(path.stem for path in Path().glob("*.ran"))) == ran


# The cluster runners


def test_arrays_beyond_the_sites_limit_with_path_sh(cluster):
    Path("path.sh").write_text("export GREETING=hello\n")
    run(cluster, "JOB=101:110", "log/a.JOB.log", "echo", "$GREETING", "JOB")
    assert [output(f"log/a.{n}.log") for n in range(101, 111)] == [[f"hello {n}"] for n in range(101, 111)]
    assert not list(Path("q").iterdir())


@pytest.mark.parametrize("limit", ["QOSMaxSubmitJobPerUserLimit", "AssocGrpSubmitJobsLimit"])
def test_slurm_is_given_as_many_tasks_as_it_has_room_for(slurm, monkeypatch, limit):  # noqa: F811
    """These limits need Slurm's accounting database, so a wrapper plays them: no room at first, then two, then all."""
    body = f"""
    size=$(echo "$*" | sed -E 's/.*--array=1-([0-9]+).*/\\1/'); echo $size >>asked
    if test -e accepted || test $(wc -l <asked) -gt 4 -a $size -le 2; then echo $size >>accepted; exec $real "$@"; fi
    printf 'sbatch: error: %s\\n' {limit} 'Batch job submission failed: Job violates accounting/QOS policy' >&2; exit 1
    """
    put_on_path(monkeypatch, "sbatch", body)
    said = run(slurm, "JOB=1:6", "a.JOB.log", "echo", "JOB", ">>ran").stderr
    assert said == f"slurm.py: waiting for room in Slurm's queue: sbatch: error: {limit}\n"
    assert (output("accepted"), sorted(output("ran"))) == (["2", "4"], list("123456"))


def test_a_limit_that_waiting_cannot_meet_is_an_error(slurm, monkeypatch):  # noqa: F811
    policy = "Job violates accounting/QOS policy (job submit limit, size and/or time limits)"
    put_on_path(monkeypatch, "sbatch", f"echo 'QOSMaxWallDurationPerJobLimit: {policy}' >&2; exit 1")
    assert "could not submit" in run(slurm, "a.log", "true", ok=False).stderr


def test_a_site_that_takes_no_array_at_all_is_an_error(slurm, monkeypatch):  # noqa: F811
    put_on_path(monkeypatch, "sbatch", "echo 'Invalid job array specification' >&2; exit 1")
    said = run(slurm, "JOB=1:3", "a.JOB.log", "true", ok=False).stderr
    assert "could not submit" in said and "--array=1-1" in said
    assert str(ROOT / "conf/slurm.conf") in said  # this folder has no conf/


def test_grid_engines_own_limit_is_a_reason_to_wait(sge, start, grid_engine_lock):  # noqa: F811
    def limit_jobs(count):
        Path("global").write_text(re.sub(r"max_u_jobs .*", f"max_u_jobs {count}", run("qconf", "-sconf").stdout))
        run("qconf", "-Mconf", "global")

    fcntl.flock(grid_engine_lock, fcntl.LOCK_EX)
    held = run("qsub", "-terse", "-h", "-b", "y", "true").stdout.strip()
    try:
        limit_jobs(1)
        process = start(sge, "JOB=1:2", "a.JOB.log", "true")
        assert "waiting for room in Grid Engine's queue" in process.stderr.readline()
    finally:
        limit_jobs(0)
        run("qdel", held)
    assert process.wait(60) == 0


def test_runners_may_share_a_log_folder(cluster, start):
    good = start(cluster, "JOB=1:2", "log/a.JOB.log", "true")
    bad = start(cluster, "JOB=3:4", "log/a.JOB.log", "false")
    assert (good.wait(60), bad.wait(60)) == (0, 1)


def test_resources_reach_the_scheduler(cluster):
    show, expected = {
        "slurm": ("scontrol show job $SLURM_JOB_ID", ["MinMemoryNode=2G", "CPUs/Task=2", "gres:gpu:1"]),
        "sge": ("qstat -j $JOB_ID", ["mem_free=2G", "smp range: 2", "gpu=1"]),
    }[cluster.stem]
    run(cluster, "--mem", "2G", "--mem", "1500M", "--num-threads", 2, "--gpu", 1, "a.log", *show.split())
    for words in expected:
        assert words in Path("a.log").read_text()


def test_a_task_cancelled_from_outside(cluster, start):
    cancel, name = {
        "slurm": (["scancel", "--signal=KILL", "--full"], "${SLURM_ARRAY_JOB_ID}_2"),
        "sge": (["qdel"], "$JOB_ID.2"),
    }[cluster.stem]
    command = f"if test TSK = 2 ; then echo {name} >name ; sleep 300 ; fi".split()
    process = start(cluster, "--filesystem-delay", 3, "TSK=1:3", "a.TSK.log", *command)
    run(*cancel, written("name"))
    assert process.wait(60) == 1
    said = process.stderr.read()
    assert "task 2 failed" in said and "1 / 3 failed" in said
    assert "memory: raise" not in said


def test_slurm_tasks_cancelled_while_running_and_while_waiting(slurm, start):  # noqa: F811
    command = shlex.split("echo $SLURM_ARRAY_JOB_ID >job ; sleep 300")
    process = start(slurm, "--max-jobs-run", 1, "N=1:3", "a.N.log", *command)
    job = written("job")
    run("scancel", f"{job}_3")
    assert "task 3 failed: it was cancelled while it waited" in process.stderr.readline()
    run("scancel", job)
    assert process.wait(50) == 1
    said = process.stderr.read()
    assert "task 1 failed: Slurm says it was cancelled" in said and "3 / 3 failed" in said


def test_slurm_may_queue_a_task_again(slurm, start):  # noqa: F811
    command = shlex.split("test -e job || { echo $SLURM_JOB_ID >job ; sleep 300 ; }")
    process = start(slurm, "a.log", *command)
    job = written("job")
    run("scontrol", "requeue", job)
    eventually(lambda: "PENDING" in run("squeue", "-j", job, "-o", "%T").stdout)
    time.sleep(2.5)  # Slurm refuses a launch in the second in which it revoked the first one's credential
    run("scontrol", "update", f"job={job}", "StartTime=now")
    assert process.wait(100) == 0


def test_a_task_that_grid_engine_cannot_start(sge):  # noqa: F811
    said = run(sge, "-wd", "/no/such/folder", "a.log", "true", ok=False).stderr
    assert "Grid Engine could not run it" in said and "/no/such/folder" in said


def test_a_refused_submission_quotes_the_scheduler(cluster):
    flag = {"slurm": "-p", "sge": "-q"}[cluster.stem]
    said = run(cluster, flag, "nowhere", "a.log", "true", ok=False).stderr
    assert "could not submit" in said
    assert re.search("invalid partition|unknown queue", said)


def test_a_scheduler_that_is_briefly_unreachable(cluster, monkeypatch):
    programs, complaint = {
        "slurm": (["sbatch", "squeue"], "error: Unable to contact slurm controller (connect failure)"),
        "sge": (["qsub", "qstat"], "error: unable to contact qmaster using port 6444"),
    }[cluster.stem]
    for name in programs:
        once = f"if mkdir {name}.failed 2>/dev/null; then echo '{complaint}' >&2; exit 1; fi"
        put_on_path(monkeypatch, name, f'{once}; touch {name}.answered; exec $real "$@"')
    command = f"echo once >>runs ; until test -e {programs[1]}.answered ; do sleep 0.1 ; done"
    said = run(cluster, "--filesystem-delay", 1, "a.log", *command.split()).stderr
    assert said.count("does not answer") == 2
    assert output("runs") == ["once"]


def test_an_exit_code_may_arrive_after_the_job_has_left_the_queue(slurm, monkeypatch):  # noqa: F811
    put_on_path(monkeypatch, "squeue", "echo >>asked; echo 'Invalid job id specified' >&2; exit 1")
    command = "until test -e asked ; do sleep 0.1 ; done ; sleep 0.5"
    assert run(slurm, "a.log", *command.split()).stderr == ""


def test_a_sites_kaldi_configuration(cluster):
    text, variable = {
        "slurm": (
            "command sbatch --export=PATH --wait\noption mem=* --mem-per-cpu $0\n"
            "default gpu=0\noption gpu=0 -p test -J 'a b'\noption gpu=* -p gpu --gres=gpu:$0\n",
            "$SLURM_JOB_NAME",
        ),
        "sge": (
            "command qsub -v PATH -cwd -S /bin/bash -j y -l arch=*64* -sync y\noption mem=* -l mem_free=$0\n"
            "default gpu=0\noption gpu=0 -q all.q -N 'a-b'\noption gpu=* -l gpu=$0 -q g.q\n",
            "$JOB_NAME",
        ),
    }[cluster.stem]
    Path("site.conf").write_text(text)
    run(cluster, "--config", "site.conf", "--mem", "10M", "a.log", "echo", variable)
    assert output("a.log") in (["a b"], ["a-b"])
