"""Servers that Hayrick starts on loopback, and that never outlive it."""

import contextlib
import http.client
import ipaddress
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from hayrick.core import tether
from hayrick.core.errors import HayrickError

_ERROR_LINE = re.compile(r"\b(?:\w*(?:Error|Exception)|error): \S.*")
# These only say that something else went wrong earlier.
_INDIRECT = re.compile("See root cause above|initialization failed|See stack trace")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Service:
    """A running server. Leaving the `with` block stops it."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        port: int,
        log: Path,
        environment: Mapping[str, str],
    ) -> None:
        self.name, self.port, self.log = name, port, log
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as output:
            # In a session of its own, Ctrl-C does not reach it before we have finished with it.
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", tether.__file__, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()  # Closes the tether's input.

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def has_ended(self, within: float = 0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(within)
        return self._process.returncode is not None

    def wait_until_healthy(
        self, path: str, seconds: float, cancelled: threading.Event | None = None
    ) -> None:
        deadline, cancelled = time.monotonic() + seconds, cancelled or threading.Event()
        while not self._is_healthy(path):
            if self.has_ended():
                raise HayrickError(f"{self.name} did not start: {self.cause()}")
            if time.monotonic() > deadline:
                raise HayrickError(
                    f"{self.name} was not ready after {seconds:g} seconds: {self.cause()}"
                )
            if cancelled.wait(0.1):
                raise HayrickError("the run was interrupted")

    def _is_healthy(self, path: str) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def cause(self) -> str:
        """The line of the log that best says what went wrong, and where the rest is."""
        with self.log.open("rb") as file:
            file.seek(max(self.log.stat().st_size - 200_000, 0))
            text = re.sub(r"\x1b\[[0-9;]*m", "", file.read().decode(errors="replace"))
        text = re.sub(r"(validation errors? for \w+)\n.*?(Value error)", r"\1: \2", text)
        errors = [line for line in _ERROR_LINE.findall(text) if not _INDIRECT.search(line)]
        lines = errors or text.strip().splitlines() or ["it printed nothing"]
        return f"{lines[-1].strip()[:600]} (the whole log is {self.log})"
