"""utils/parse_options.sh, sourced by a strict script that first changes folder."""

import shutil

import pytest
from conftest import ROOT, call

SCRIPT = """\
#!/usr/bin/env bash
# Trains a thing.
#
#   train.sh --num-gauss 8 DATA
set -euo pipefail
cd "$(dirname "$0")"
here=$(pwd)
. ./cmd.sh
num_gauss=$((32 * 2))  # Gaussians
windows="10 20"        # window lengths
corpus=                # where the audio is
augment=false          # add noise
stage=0
. ./parse_options.sh
later=1
printf '%s|' "$num_gauss" "$windows" "$corpus" "$augment" "$stage" "$cmd" ${1+"$@"}
"""


@pytest.fixture
def train(tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    (folder / "train.sh").write_text(SCRIPT)
    shutil.copy(ROOT / "utils/parse_options.sh", folder)
    (folder / "cmd.sh").write_text("export cmd=run.py\n")

    def _train(*arguments, config=None, ok=True):
        if config is not None:
            (folder / "my.conf").write_bytes(config.encode())
            arguments = (*arguments, "--config", "my.conf")
        done = call("bash", "it's here/train.sh", *arguments, cwd=tmp_path, ok=ok)
        return done.stdout if ok else done.stderr

    return _train


def test_both_forms_and_the_remaining_arguments(train):
    assert train() == "64|10 20||false|0|run.py|"
    given = ["--num-gauss", "8", "--windows=", "--augment=true", "--stage", "-1", "--cmd", "q.py --mem 1G"]
    assert train(*given, "a b", "--stage", "3") == "8|||true|-1|q.py --mem 1G|a b|--stage|3|"
    assert train("--", "--stage").endswith("|0|run.py|--stage|")


@pytest.mark.parametrize("value", ['it\'s "$(echo no)" `echo no` $HOME', " a=b\\n * é%s ", "two\nlines\n"])
def test_values_stay_text(train, value):
    assert train("--corpus", value).split("|")[2] == value
    assert train(f"--corpus={value}").split("|")[2] == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *((f"--{name} 1", f"unknown option --{name}") for name in ("gauss", "PATH", "here", "later", "*")),
        ("--stage", "--stage needs a value"),
        ("--corpus --stage 1", "--corpus needs a value"),
        ("--augment yes", "--augment takes true or false, not 'yes'"),
        ("--config none.conf", "cannot read the configuration file none.conf"),
    ],
)
def test_bad_arguments(train, arguments, message):
    assert message in train(*arguments.split(), ok=False)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_flags_win_over_the_configuration(train, mark, newline):
    lines = ["num_gauss=4 # it's small", "", "export TMPDIR=/tmp", 'windows="5 $num_gauss"', "stage=2"]
    assert train("--stage", "3", config=mark + newline.join(lines) + newline) == "4|5 4||false|3|run.py|"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("num_gaus=4", "my.conf, line 2: unknown option num_gaus"),
        ("STAGE=4", "unknown option STAGE"),
        ("augment=1", "true or false"),
        ("corpus=it's", "my.conf is not valid Bash"),
        *(
            (line, "my.conf, line 2: write a setting as")
            for line in ("--num-gauss=4", "num-gauss=4", "stage = 4", "stage: 4", "stage 4", "windows=10 20")
        ),
    ],
)
def test_bad_configurations(train, line, message):
    assert message in train(config=f"# mine\n{line}\n", ok=False)


def test_help_has_the_header_and_the_real_defaults(train):
    lines = [" ".join(line.split()) for line in train("--num-gauss", "8", "--help").splitlines()]
    assert lines[:11] == [
        "Trains a thing.",
        "",
        "train.sh --num-gauss 8 DATA",
        "",
        "Options:",
        "--num-gauss Gaussians (default: 64)",
        "--windows window lengths (default: 10 20)",
        "--corpus where the audio is",
        "--augment add noise (default: false)",
        "--stage (default: 0)",
        "--cmd the job runner, from cmd.sh (default: run.py)",
    ]
