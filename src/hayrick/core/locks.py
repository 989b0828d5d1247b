"""File locks, which the operating system releases when their holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError


class BusyError(HayrickError):
    """Another process has the workspace."""


@contextmanager
def _hold(path: Path, kind: int, if_busy: str, wait: bool) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise BusyError(if_busy) from None
            console.say(if_busy)
            fcntl.flock(file, kind)
        yield


def exclusive(path: Path, if_busy: str, *, wait: bool = True) -> AbstractContextManager[None]:
    """Hold a lock. If another process has it, say `if_busy` and wait, or raise with it."""
    return _hold(path, fcntl.LOCK_EX, if_busy, wait)


def shared(path: Path, if_busy: str) -> AbstractContextManager[None]:
    """Hold a lock together with others, waiting for any process that holds it alone."""
    return _hold(path, fcntl.LOCK_SH, if_busy, wait=True)
