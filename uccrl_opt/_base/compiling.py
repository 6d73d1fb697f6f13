"""The process's account of compilation, which can be read without loading numba."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

patience = 6.0  # seconds that kernels may still run as plain Python, before all are compiled
_lock = threading.Lock()
_account = 0.0, 0.0, 0  # the seconds up to a moment, that moment, and the threads waiting since


def seconds() -> float:
    """Spent so far on compiling or loading kernels, or on doing without. No time limit counts them.

    A wait that is still going on is included, since other threads look at the clock meanwhile.
    """
    total, since, threads = _account
    return total + (time.monotonic() - since if threads else 0.0)


@contextmanager
def waiting() -> Iterator[None]:
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def _count(change: int) -> None:
    global _account
    with _lock:
        _account = seconds(), time.monotonic(), _account[2] + change
