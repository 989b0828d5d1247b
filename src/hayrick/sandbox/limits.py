"""A command's resource limits, enforced by the kernel's rlimits and by polling."""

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
_POLL_SECONDS = 0.05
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
    """A command that sets the kernel's limits, says so on standard error, and execs `command`.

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
    # Polls are counted, not timed, so that a suspended run can be resumed.
    for _ in range(int(limits.backstop_seconds / _POLL_SECONDS)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        (seconds, idle), now = _usage(process.pid), time.monotonic()
        if idle and idle_since is not None:
            asleep += now - idle_since
        idle_since = now if idle else None
        if len(seconds) - wrappers > limits.processes:
            return "processes"
        if asleep + sum(seconds) > limits.seconds:
            return "time"
    raise HayrickError(
        f"This machine is too busy to give a program {limits.seconds:g} seconds of running time "
        f"within {limits.backstop_seconds} seconds. Run again when it is quieter; every stored "
        "reply is kept."
    )


def _usage(pid: int) -> tuple[list[float], bool]:
    """The CPU seconds of a process and of each descendant, and whether all of them are idle."""
    root, seconds, idle = psutil.Process(pid), [], True
    for each in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess), each.oneshot():
            times, status = each.cpu_times(), each.status()
            seconds.append(times.user + times.system + times.children_user + times.children_system)
            idle = idle and status in _IDLE
    return seconds, idle
