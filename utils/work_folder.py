#!/usr/bin/env python3
"""Keep a work folder's record for run.sh. Options come as NAME=VALUE, and what is printed is for Bash to source.

  open    locks the folder, and prints the options of this call over those of earlier ones
  start   records all the options, writes the table of systems, and prints the lists that the stages loop over
  finish  notes that the stages have run, and names a front end that would serve better

Example:
    utils/work_folder.py open mine windows=20 9<>mine/exp/.run.lock
"""

import logging
import os
import re
import shlex
import sys
from pathlib import Path

from lidkit import script
from lidkit.io.owned import publish_text
from lidkit.recipe import work as folder
from lidkit.recipe.work import Record, RunOptions

log = logging.getLogger("lidkit")
LOCK = 9  # the descriptor that run.sh holds open
LAST_STAGE = 9
ROOT = Path(__file__).resolve().parents[1]


def assign(variables: dict) -> None:
    """Print Bash's assignments. A list becomes an array, and a row of a list one element of words."""
    for name, value in variables.items():
        if isinstance(value, list):
            items = (item if isinstance(item, str) else " ".join(map(str, item)) for item in value)
            sys.stdout.buffer.write(os.fsencode(f"{name}=({shlex.join(items)})\n"))
        else:
            sys.stdout.buffer.write(os.fsencode(f"{name}={shlex.quote(value)}\n"))


def anchored(options: RunOptions, recipe: Path) -> RunOptions:
    """The options with absolute paths. A file of settings is looked for in the recipe's folder first."""
    found = dict(options)
    for name, value in options.items():
        if name.endswith("_config") and (recipe / value).is_file():
            found[name] = str(recipe / value)
        elif value and (
            name in (*folder.FILES, "recipe", "defaults") or (name in folder.FILES_IF_THERE and Path(value).exists())
        ):
            found[name] = str(Path(value).absolute())
    if "vectors" in options:
        pairs = (pair.partition("=") for pair in re.split(r"\n|\s+(?=[\w.-]+=)", options["vectors"].strip()) if pair)
        found["vectors"] = "\n".join(
            name + sign + (file and str(Path(file).expanduser().absolute())) for name, sign, file in pairs
        )
    return found


def open_folder(work: Path, given: RunOptions) -> None:
    folder.lock(LOCK, work)
    record = Record.read(work / "exp") or Record()
    recipe = Path(given.get("recipe") or record.given.get("recipe") or ROOT).absolute()
    given = anchored({name: value for name, value in given.items() if name not in folder.FOR_ONE_CALL}, recipe)
    recalled = record.recall(given)
    assign(recalled | {"options_given": " ".join(recalled)})


def start(work: Path, options: RunOptions) -> None:
    from lidkit.recipe import systems
    from lidkit.recipe.plan import Plan

    record, given = Record.read(work / "exp") or Record(), options.pop("options_given").split()
    options = anchored(options, Path(options["recipe"]))
    if not record.options:
        folder.require_known_data(options, work)
    folder.check_options(options, record)
    plan = Plan.of(options)
    folder.update(record, options, given, work)
    publish_text(work / "exp" / systems.TABLE, systems.as_text(plan.systems))
    record.write(work / "exp")
    lists = plan.lists() | {"keeps_sets": str(record.keeps_sets).lower()}
    assign({name: options[name] for name in (*folder.FILES, *folder.FILES_IF_THERE)} | lists)


def finish(work: Path, options: RunOptions) -> None:
    if record := Record.read(work / "exp"):
        record.finish(int(options["stage"]), int(options["stop_stage"]))
        record.write(work / "exp")
        if int(options["stop_stage"]) >= LAST_STAGE:
            from lidkit.recipe.results import better_front_end

            if advice := better_front_end(work, record.options):
                log.info(advice)


def main() -> None:
    actions = {"open": open_folder, "start": start, "finish": finish}
    parser = script.parser(__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("work", type=Path)
    parser.add_argument("options", nargs="*", metavar="NAME=VALUE")
    args = parser.parse_args()
    actions[args.action](args.work.absolute(), dict(option.split("=", 1) for option in args.options))


if __name__ == "__main__":
    sys.argv[0] = "run.sh"  # on whose behalf it speaks
    script.run(main)
