"""Build a model's C++ program and test it, all in the sandbox."""

import functools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hayrick import sandbox
from hayrick.core.errors import HayrickError

_MIB, _GIB = 1 << 20, 1 << 30
COMPILER = sandbox.Limits(seconds=30, memory_bytes=2 * _GIB, file_bytes=256 * _MIB, processes=8)
PROGRAM = sandbox.Limits(seconds=3, memory_bytes=2 * _GIB, file_bytes=_MIB, processes=1)
_COMPILE = ("g++", "-std=c++11", "-O")
_HEADER = "header.h"
_PROBE = "#include <iostream>\nint main() { int n; std::cin >> n; std::cout << n + 1 << '\\n'; }"


@dataclass(frozen=True)
class Case:
    stdin: str
    stdout: str


@dataclass(frozen=True)
class Verdict:
    passed: bool
    stopped: str | None = None  # Says which limit was reached, if one was.


def try_program(header: str, code: str, cases: Sequence[Case]) -> Verdict:
    """Whether the code, after the header, builds and prints exactly what each case expects."""
    verdict = _build_and_run(header, code, cases)
    if not verdict.passed:
        check_machine(header)  # A full disk or a broken compiler must not count against a model.
    return verdict


def check_machine(header: str = "") -> None:
    """Raise unless a correct program builds and passes on this machine."""
    if not _build_and_run(header, _PROBE, [Case("41\n", "42\n")]).passed:
        raise HayrickError(
            "A C++ program that is known to be correct fails on this machine, so a model's "
            f"programs cannot be scored. Check that g++ works, and that {tempfile.gettempdir()} "
            "has free space and may run programs (TMPDIR moves it), or leave "
            "longproc/pseudo_to_code out."
        )


def _build_and_run(header: str, code: str, cases: Sequence[Case]) -> Verdict:
    with tempfile.TemporaryDirectory(prefix="hayrick-") as name:
        folder = Path(name)
        (folder / _HEADER).write_text(header, encoding="utf-8")
        (folder / f"{_HEADER}.gch").write_bytes(_precompiled(header))
        (folder / "main.cpp").write_text(code, encoding="utf-8", errors="replace")
        built = _compile(folder, "-include", _HEADER, "main.cpp", "-o", "main")
        if built.status or built.stopped:
            return _failure("the compiler", built)
        for case in cases:
            ran = sandbox.run(["./main"], folder, PROGRAM, stdin=case.stdin.encode())
            if ran.stopped or ran.output != case.stdout.encode():
                return _failure("the program", ran)
    return Verdict(passed=True)


def _failure(subject: str, finished: sandbox.Finished) -> Verdict:
    limit = finished.stopped
    return Verdict(False, f"{subject} is stopped at its limit on {limit}" if limit else None)


def _compile(folder: Path, *arguments: str) -> sandbox.Finished:
    return sandbox.run([*_COMPILE, *arguments], folder, COMPILER, writable=True)


@functools.lru_cache(maxsize=4)
def _precompiled(header: str) -> bytes:
    """The header takes three quarters of the build time. A cache in memory is never stale."""
    with tempfile.TemporaryDirectory(prefix="hayrick-") as name:
        folder = Path(name)
        (folder / _HEADER).write_text(header, encoding="utf-8")
        built = _compile(folder, "-x", "c++-header", _HEADER, "-o", "header.gch")
        if built.status or built.stopped:
            raise HayrickError(
                "g++ cannot compile the header of longproc/pseudo_to_code. Check that the C++ "
                f"standard library is installed and that {tempfile.gettempdir()} has free space."
            )
        return (folder / "header.gch").read_bytes()
