"""A seccomp filter for a program that only computes. Unlike RLIMIT_NPROC, it applies to root.

Any other system call fails: those that start a process or a thread, open a socket, send a signal,
or hold memory outside the address space. The program goes on, so `system("pause")` does no harm.
"""

import errno
import platform
import struct

from hayrick.core.errors import HayrickError

# Each processor's AUDIT_ARCH value, and its column below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_ALLOWED: dict[str, tuple[int, int | None]] = {
    # Reading files, and writing to those that are open.
    "read": (0, 63),
    "write": (1, 64),
    "readv": (19, 65),
    "writev": (20, 66),
    "pread64": (17, 67),
    "lseek": (8, 62),
    "open": (2, None),
    "openat": (257, 56),
    "close": (3, 57),
    "dup": (32, 23),
    "dup2": (33, None),
    "dup3": (292, 24),
    "fcntl": (72, 25),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "stat": (4, None),
    "fstat": (5, 80),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "getcwd": (79, 17),
    # Memory.
    "brk": (12, 214),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "mremap": (25, 216),
    "munmap": (11, 215),
    "madvise": (28, 233),
    # Starting and ending: the shell that sets the limits, the loader and the C library.
    "execve": (59, 221),
    "exit": (60, 93),
    "exit_group": (231, 94),
    "arch_prctl": (158, None),
    "set_tid_address": (218, 96),
    "set_robust_list": (273, 99),
    "rseq": (334, 293),
    "futex": (202, 98),
    "getrlimit": (97, 163),
    "setrlimit": (160, 164),
    "prlimit64": (302, 261),
    "getrandom": (318, 278),
    "uname": (63, 160),
    "sysinfo": (99, 179),
    "getpid": (39, 172),
    "getppid": (110, 173),
    "gettid": (186, 178),
    "getuid": (102, 174),
    "geteuid": (107, 175),
    "getgid": (104, 176),
    "getegid": (108, 177),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "restart_syscall": (219, 128),
    # Clocks.
    "clock_gettime": (228, 113),
    "clock_getres": (229, 114),
    "gettimeofday": (96, 169),
    "time": (201, None),
    "times": (100, 153),
    "getrusage": (98, 165),
    "nanosleep": (35, 101),
    "clock_nanosleep": (230, 115),
}
# Classic BPF over `struct seccomp_data`, from linux/filter.h and linux/seccomp.h.
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET = 0, 4
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def computing_only() -> bytes:
    """The filter, as bubblewrap reads it."""
    if platform.machine() not in _MACHINES:
        raise HayrickError(f"it supports {' and '.join(_MACHINES)}, not {platform.machine()}")
    architecture, column = _MACHINES[platform.machine()]
    allowed = [number for row in _ALLOWED.values() if (number := row[column]) is not None]
    steps = [
        _step(_LOAD, _ARCHITECTURE_OFFSET),
        _step(_JUMP_IF_EQUAL, architecture, skip=1),  # The 32-bit calls have other numbers.
        _step(_RETURN, _FAIL),
        _step(_LOAD, _NUMBER_OFFSET),
        *(
            _step(_JUMP_IF_EQUAL, number, skip=len(allowed) - place)
            for place, number in enumerate(allowed)
        ),
        _step(_RETURN, _FAIL),
        _step(_RETURN, _ALLOW),
    ]
    return b"".join(steps)


def _step(operation: int, value: int, skip: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip, 0, value)
