"""One BLAS thread while lidkit identifies. Its products are small, so more only spin, and dearly on a busy machine."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limit = ExitStack()
_callers = 0


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401, since it brings a BLAS of its own
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The setting belongs to the whole process, so it is given back only when the last of its callers has left."""
    global _callers
    with _lock:
        if not _callers and "OPENBLAS_NUM_THREADS" not in os.environ:  # as the command sets it, or the user
            _limit.enter_context(_libraries().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
