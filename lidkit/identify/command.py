"""`lidkit identify`: finds the recordings, and prints their answers as they come."""

import argparse
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from lidkit.errors import LidkitError
from lidkit.features.neural_vad import RATE, speech_probabilities
from lidkit.frontends import statistics
from lidkit.frontends.devices import BRIEFLY
from lidkit.identify import output
from lidkit.identify.options import Options
from lidkit.identify.recogniser import Recogniser
from lidkit.identify.recordings import EACH, STANDARD_INPUT, Audio, Recording, of_data, of_file, or_refusal
from lidkit.identify.workers import answers
from lidkit.jobs.runners.machine import memory_limit, usable_cpus
from lidkit.model import Model

log = logging.getLogger("lidkit")


def count_workers(model: Model, recordings: list[Audio], asked: int | None) -> int:
    """The processes to use: one for each core, as far as memory allows."""
    if any(isinstance(one, Recording) and one.entry is sys.stdin.buffer for one in recordings):
        return 1  # only this process can read it
    each = statistics.memory(model.front_ends)
    return max(min(asked or min(usable_cpus(), int(memory_limit() / each)), len(recordings)), 1)


def formatter(args: argparse.Namespace, recordings: list[Audio], options: Options) -> output.Form:
    names = [name for recording in recordings for name in recording.names]
    if args.rttm:
        files = [one.name for one in recordings if isinstance(one, Recording) and isinstance(one.entry, Path)]
        return output.Rttm(names, files)
    if args.csv:
        return output.Csv(options.timeline)
    return output.JsonLines() if args.json else output.Columns(names, options, args.top)


@contextmanager
def progress(total: int) -> Iterator[Callable[[Iterable[str], bool], None]]:
    """Yields the function that prints lines, and counts them if they begin a recording. A terminal gets a bar."""
    if total == 1 or not sys.stderr.isatty():
        yield lambda lines, _: _print(lines)
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would be running when the workers are forked
    with tqdm(total=total, unit="file", delay=2, leave=False, mininterval=0, miniters=1) as bar:

        def advance(lines: Iterable[str], new: bool) -> None:
            bar.clear()
            _print(lines)
            bar.update(new)

        logging.root.handlers[0].addFilter(lambda _: bar.clear() or True)
        yield advance


def _print(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="", flush=True)


def run(args: argparse.Namespace) -> int:
    with ThreadPoolExecutor(1) as beside:  # one clip's wait is mostly loading, so the two loads overlap
        beside.submit(speech_probabilities, np.empty(0), RATE)
        recogniser = Recogniser.load(args.model)
    keywords = {name: getattr(args, name) for name in ("languages", "open_set", "unknown_prior", "channel")}
    keywords |= {"timeline": args.timeline or args.rttm, "gate": not args.no_gate}
    if args.stream:
        audio = sys.stdin.buffer if args.files == [STANDARD_INPUT] else args.files[0]
        for update in recogniser.stream(audio, args.rate, raw=args.raw, **keywords):
            _print([output.live_line(update)])
        return 0

    options = recogniser.options(**keywords)
    recordings = [one for name in args.files for one in or_refusal(of_file, name)]
    recordings += [one for name in args.data for one in or_refusal(of_data, name)]
    count = sum(len(recording.names) for recording in recordings)
    if count == 1 and not options.timeline:
        options = replace(options, device=BRIEFLY)

    form, faults = formatter(args, recordings, options), 0
    _print(form.header())
    results = answers(options, recordings, count_workers(recogniser.model, recordings, args.nj))
    with closing(results), progress(count) as show:
        for name, answer in results:
            if isinstance(answer, LidkitError):
                log.error("error: %s", output.printable(str(answer)))
                faults += 1
                show(form.error(name, answer), True)
            else:
                show(form.lines(name, answer), args.channel != EACH or answer.channel == 1)
    return int(faults > 0)
