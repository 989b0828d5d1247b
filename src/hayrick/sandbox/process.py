"""Run a command in the sandbox, and distinguish its own failure from the sandbox's."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line
from hayrick.sandbox import bubblewrap, seccomp
from hayrick.sandbox.limits import STARTED, Limit, Limits, under_limits, watch

OPT_OUT = "HAYRICK_UNSANDBOXED"
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # As Python and as bubblewrap report it.


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    stopped: Limit | None  # The limit at which it was stopped.


@dataclass(frozen=True)
class _Launch:
    command: list[str]
    path: str
    wrappers: int = 0
    descriptors: tuple[int, ...] = ()


def run(
    command: Sequence[str],
    folder: Path,
    limits: Limits,
    *,
    stdin: bytes = b"",
    writable: bool = False,
) -> Finished:
    """Run a command that sees only `folder`. Raises HayrickError if the sandbox does not work."""
    attempt = functools.partial(_attempt, command, folder, limits, stdin, writable)
    finished = attempt()
    # A kill that was not ours comes from a machine short of memory, so try once more.
    return attempt() if finished.status in _KILLED and not finished.stopped else finished


def _attempt(
    command: Sequence[str], folder: Path, limits: Limits, stdin: bytes, writable: bool
) -> Finished:
    # Files, unlike pipes, never make a command wait for us, and the kernel bounds their size.
    with (
        _launch(command, folder, limits, writable) as launch,
        _temporary_file(stdin) as given,
        _temporary_file(b"") as output,
        _temporary_file(b"") as errors,
    ):
        process = subprocess.Popen(
            launch.command,
            cwd=folder,
            env={"PATH": launch.path, "TMPDIR": "."},
            stdin=given,
            stdout=output,
            stderr=errors,
            pass_fds=launch.descriptors,
            start_new_session=True,  # With no terminal to type into, and one group to kill.
        )
        try:
            stopped = watch(process, limits, launch.wrappers)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        error_text, printed = _content(errors).decode(errors="replace"), _content(output)
    if STARTED not in error_text.splitlines():
        raise _unusable(first_line(OSError(error_text or "it exited with no message")))
    if len(printed) >= limits.file_bytes:
        stopped = "output"
    return Finished(process.returncode, printed, stopped)


@contextlib.contextmanager
def _launch(
    command: Sequence[str], folder: Path, limits: Limits, writable: bool
) -> Iterator[_Launch]:
    limited = under_limits(command, limits)
    if os.environ.get(OPT_OUT) == "1":
        _warn_of_opt_out()
        path = os.environ.get("PATH", os.defpath)
        _require(command[0], path)
        yield _Launch(limited, path)
        return
    _require(command[0], bubblewrap.PATH)
    bwrap, alone = shutil.which("bwrap"), limits.processes == 1
    if bwrap is None:
        raise _unusable("bwrap is not on the PATH")
    try:
        rules = seccomp.computing_only() if alone else b""
    except HayrickError as error:
        raise _unusable(str(error)) from None
    with _temporary_file(rules) as file:
        descriptor = file.fileno() if alone else None
        yield _Launch(
            bubblewrap.confined(bwrap, limited, folder, writable=writable, seccomp_fd=descriptor),
            bubblewrap.PATH,
            bubblewrap.PROCESSES,
            () if descriptor is None else (descriptor,),
        )


def _require(program: str, path: str) -> None:
    if "/" not in program and shutil.which(program, path=path) is None:
        raise HayrickError(
            f"Scoring a model's programs needs {program}, which is not in {path}. "
            "Install it with the system's package manager, or leave the task out."
        )


def _unusable(reason: str) -> HayrickError:
    return HayrickError(
        f"The sandbox for a model's programs does not work here ({reason}). Install bubblewrap "
        "and allow it user namespaces, or leave the task out. On a disposable machine, "
        f"{OPT_OUT}=1 runs them without it."
    )


@functools.cache
def _warn_of_opt_out() -> None:
    console.warn(f"{OPT_OUT} is set, so a model's programs can reach your files and the network.")


@contextlib.contextmanager
def _temporary_file(content: bytes) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
