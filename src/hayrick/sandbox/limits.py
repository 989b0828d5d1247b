"""What a command may use, and the two ways in which it is held to that."""

import contextlib
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psutil

from hayrick.core.errors import HayrickError

Limit = Literal["time", "processes", "output"]

STARTED = "limits-are-set"
_SECONDS_BETWEEN_LOOKS = 0.05
_STACK_KIB = 8192  # Linux's default. The user's own setting must not decide a score.
_IDLE = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)


@dataclass(frozen=True)
class Limits:
    seconds: float  # Spent computing or asleep. Waiting for a busy machine does not count.
    memory_bytes: int  # The address space of each process.
    file_bytes: int  # Each file that it writes, and its output.
    processes: int

    @property
    def backstop_seconds(self) -> int:
        return int(20 * self.seconds) + 60


def under_limits(command: Sequence[str], limits: Limits) -> list[str]:
    """A command that sets the kernel's limits, says so on standard error, and becomes `command`.

    The command's own standard error is discarded, so it cannot pose as the sandbox.
    """
    steps = [
        "ulimit -c 0",
        f"ulimit -S -s {_STACK_KIB}",
        f"ulimit -v {limits.memory_bytes // 1024}",
        f"ulimit -f {limits.file_bytes // 512}",
        f"ulimit -t {limits.backstop_seconds}",  # For when `watch` itself is suspended.
    ]
    if limits.processes == 1:
        # It counts all of a user's processes, so no other number would mean anything.
        steps.append("{ ulimit -u 1 || ulimit -p 1; } 2>/dev/null")  # In bash, in dash.
    steps += [f"echo {STARTED} >&2", 'exec "$@" 2>/dev/null']
    return ["/bin/sh", "-c", " && ".join(steps), "sh", *command]


def watch(process: subprocess.Popen[bytes], limits: Limits, wrappers: int) -> Limit | None:
    """Wait until the process ends or passes a limit. `wrappers` of its processes are our own."""
    asleep, idle_since = 0.0, None
    # Looks are counted, not timed, so that a suspended run can be resumed.
    for _ in range(int(limits.backstop_seconds / _SECONDS_BETWEEN_LOOKS)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_BETWEEN_LOOKS)
            return None
        uses, now = _uses(process.pid), time.monotonic()
        idle = all(use.idle for use in uses)
        if idle and idle_since is not None:
            asleep += now - idle_since
        idle_since = now if idle else None
        if len(uses) - wrappers > limits.processes:
            return "processes"
        if asleep + sum(use.seconds for use in uses) > limits.seconds:
            return "time"
    raise HayrickError(
        f"This machine is too busy to give a program {limits.seconds:g} seconds within "
        f"{limits.backstop_seconds}. Run again when it is quieter; every stored reply is kept."
    )


@dataclass(frozen=True)
class _Use:
    seconds: float
    idle: bool


def _uses(pid: int) -> list[_Use]:
    """What a process and each of its descendants has used, with their finished children."""
    root, uses = psutil.Process(pid), []
    for each in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess), each.oneshot():
            times = each.cpu_times()
            seconds = times.user + times.system + times.children_user + times.children_system
            uses.append(_Use(seconds, each.status() in _IDLE))
    return uses
