"""`lidkit identify`: finds the recordings, and prints their answers as they come."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from lidkit.corpora.folders import audio_files
from lidkit.errors import LidkitError
from lidkit.features.neural_vad import RATE, speech_probabilities
from lidkit.frontends.devices import BRIEFLY
from lidkit.frontends.ivector.sizes import PROCESS_BYTES
from lidkit.identify import output
from lidkit.identify.answers import Candidates, Identification
from lidkit.identify.recogniser import Question, Recogniser
from lidkit.identify.sources import Recording
from lidkit.identify.workers import answers
from lidkit.io.audio import AudioError
from lidkit.io.tables import read_table
from lidkit.jobs.runners.memory import memory_limit
from lidkit.jobs.runners.slots import usable_cpus
from lidkit.model import Model
from lidkit.script import describe

log = logging.getLogger("lidkit")
STANDARD_INPUT = "-"


def recordings_of(name: str, channel: int | None) -> list[Recording]:
    path = Path(name)
    if name == STANDARD_INPUT:
        return [Recording(name, sys.stdin.buffer, channel)]
    if path.is_dir():
        if not (files := audio_files(path)):
            hint = f" For a data directory, give {path / 'wav.scp'}." if (path / "wav.scp").exists() else ""
            raise LidkitError(f"{name} holds no audio files.{hint}")
        return [Recording(str(file), file, channel) for file in files]
    if path.suffix.lower() != ".scp":
        return [Recording(name, path, channel)]
    if not (table := read_table(path)):
        raise LidkitError(f"{name} lists no recordings.")
    if path.with_name("segments").exists():
        log.info(f"{name}: each recording is identified whole; the segments file beside it is not used")
    return [Recording(recording, entry, channel) for recording, entry in table.items()]


def count_workers(model: Model, recordings: list[Recording], asked: int | None) -> int:
    """One for each core, as far as memory allows."""
    if any(recording.entry is sys.stdin.buffer for recording in recordings):
        return 1  # only this process can read it
    each = PROCESS_BYTES + sum(source.memory() for source in {front_end.source for front_end in model.front_ends})
    each += sum(front_end.pooling.memory() for front_end in model.front_ends)
    return max(min(asked or min(usable_cpus(), int(memory_limit() / each)), len(recordings)), 1)


def formatter(
    args: argparse.Namespace, recordings: list[Recording], languages: list[str]
) -> Callable[[str, Identification], list[str]]:
    names = [recording.name for recording in recordings]
    if args.rttm:
        return output.Rttm(names, [one.name for one in recordings if isinstance(one.entry, Path)], args.channel)
    return output.json_lines if args.json else output.Table(names, languages, args.top)


@contextmanager
def progress(total: int) -> Iterator[Callable[[Iterable[str]], None]]:
    """Yields the function that prints one recording's lines. On a terminal, a bar appears after two seconds."""
    if total == 1 or not sys.stderr.isatty():
        yield _print
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be running when the workers are forked
    with tqdm(total=total, unit="file", delay=2, leave=False, mininterval=0, miniters=1) as bar:

        def advance(lines: Iterable[str]) -> None:
            bar.clear()
            _print(lines)
            bar.update()

        logging.root.handlers[0].addFilter(lambda _: bar.clear() or True)
        yield advance


def _print(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="", flush=True)


def run(args: argparse.Namespace) -> int:
    with ThreadPoolExecutor(1) as beside:  # one clip's wait is mostly loading, so the two loads overlap
        beside.submit(speech_probabilities, np.empty(0), RATE)
        recogniser = Recogniser.load(args.model)
    candidates = Candidates(recogniser.model, args.languages, args.open_set)
    question = Question(candidates, args.timeline or args.rttm, not args.no_gate)
    recordings, faults = [], 0
    for name in args.files:
        try:
            recordings += recordings_of(name, args.channel)
        except (LidkitError, OSError) as error:
            log.error("error: %s", output.printable(describe(error)))
            faults += 1
    if not recordings:
        return 1

    if len(recordings) == 1 and not question.timeline:
        recogniser = Recogniser(recogniser.model, BRIEFLY)
    form = formatter(args, recordings, candidates.names)
    results = answers(recogniser, question, recordings, count_workers(recogniser.model, recordings, args.nj))
    with closing(results), progress(len(recordings)) as show:
        for answer, recording in zip(results, recordings, strict=True):
            if isinstance(answer, AudioError):
                listed = f"recording {recording.name}: " if isinstance(recording.entry, str) else ""
                log.error("error: %s", output.printable(f"{listed}{answer}"))
                faults += 1
            show([] if isinstance(answer, AudioError) else form(recording.name, answer))
    return int(faults > 0)
