"""Run a flow on the user's Prefect server if PREFECT_API_URL names one, else on an embedded one."""

import atexit
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from prefect import get_client
from prefect.exceptions import TerminationSignal
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.locks import exclusive
from hayrick.core.servers import Service, free_port
from hayrick.storage.workspace import Workspace

# The scheduled flow names its task here, since DVC stands between it and the stage.
PARENT_TASK = "HAYRICK_PARENT_TASK_RUN"
# Prefect's own limits are missed on a busy machine.
_TIMEOUTS = {
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
}
_STARTUP_SECONDS = 300
# `python -m prefect`, less the time that it spends looking for garbage while it loads.
_PREFECT = (
    "from hayrick.core.runtime import collect_garbage_rarely; collect_garbage_rarely(); "
    "from prefect.cli import app; app()"
)


@functools.cache
def api_url(scheduler: bool) -> str:
    """The embedded server is slow to start, so it starts once and ends with this process."""
    settings = get_current_settings()
    if settings.api.url:
        return settings.api.url
    running = ExitStack()
    atexit.register(running.close)
    log = Workspace.find().private / "logs" / ("scheduler.log" if scheduler else "prefect.log")
    return running.enter_context(embedded_server(settings.home, log, scheduler=scheduler))


@contextmanager
def connected(*, scheduler: bool = False) -> Iterator[str]:
    url = api_url(scheduler)
    try:
        with temporary_settings({PREFECT_API_URL: url}):
            with get_client(sync_client=True) as client:
                if problem := client.api_healthcheck():
                    raise problem
            yield url
    except httpx.HTTPError:
        raise HayrickError(
            f"The Prefect server at {url.rpartition('@')[2]} does not answer. Start it, or unset "
            "PREFECT_API_URL to use an embedded one. Every reply is kept."
        ) from None
    except TerminationSignal:
        raise KeyboardInterrupt from None


@contextmanager
def embedded_server(home: Path, log: Path, *, scheduler: bool = False) -> Iterator[str]:
    """Start a server on the user's Prefect database, and give its API's URL.

    Prefect can start a temporary server by itself, but Ctrl-C would end that one before the flow
    had wound down, and `kill -9` would leave it running.
    """
    console.say("Starting Prefect")
    port = free_port()
    command = [sys.executable, "-c", _PREFECT, "server", "start", "--host", "127.0.0.1"]
    command += ["--port", str(port)]
    command += [] if scheduler else ["--no-ui", "--no-scheduler", "--no-late-runs"]
    environment = {**_TIMEOUTS, **os.environ, "PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    if not scheduler:  # Block types serve only the dashboard.
        environment.setdefault("PREFECT_SERVER_REGISTER_BLOCKS_ON_START", "false")
    with ExitStack() as running:
        # Two servers that migrate one new database at once break it.
        with exclusive(home / "hayrick-start.lock", "Waiting for another Prefect server to start"):
            server = running.enter_context(Service("Prefect", command, port, log, environment))
            server.wait_until_healthy("/api/health", _STARTUP_SECONDS)
        yield environment["PREFECT_API_URL"]
