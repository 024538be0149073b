"""Many recordings on many cores, answered in order."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing.connection import wait

from lidkit import notices
from lidkit.errors import LidkitError
from lidkit.identify.answers import Result
from lidkit.identify.options import BATCH, Options
from lidkit.identify.recordings import Audio

_options: Options  # in a worker


def answers(options: Options, recordings: Sequence[Audio], workers: int) -> Generator[Result, None, None]:
    size = min(max(len(recordings) // (4 * workers), 1), BATCH)  # several batches each, so that all end together
    batches = (recordings[start : start + size] for start in range(0, len(recordings), size))
    if workers == 1:
        for batch in batches:
            yield from options.identify(batch)
        return
    pending: deque[Future[tuple[list[Result], list[notices.Notice]]]] = deque()
    with ProcessPoolExecutor(workers, initializer=_start, initargs=(options,)) as pool:
        try:
            for batch in batches:
                pending.append(pool.submit(_answer, batch))
                while pending and (len(pending) > 4 * workers or pending[0].done()):
                    yield from _received(*pending.popleft().result())
            while pending:
                yield from _received(*pending.popleft().result())
        except BrokenProcessPool:
            raise LidkitError("a worker was killed, perhaps for lack of memory. Try a lower --nj.") from None
        except BaseException:  # nobody will read what they are working on
            for process in multiprocessing.active_children():
                process.terminate()
            raise


def _start(options: Options) -> None:
    global _options
    _options = options
    os.environ["OMP_NUM_THREADS"] = "1"  # for a front end that loads torch
    logging.basicConfig(format="lidkit: %(message)s")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _answer(batch: Sequence[Audio]) -> tuple[list[Result], list[notices.Notice]]:
    with notices.collected() as noted:
        return list(_options.identify(batch)), list(noted)


def _received(answers: list[Result], noted: list[notices.Notice]) -> list[Result]:
    for notice in noted:
        notices.note(*notice)
    return answers
