"""Run a flow on the user's Prefect server if PREFECT_API_URL names one, else on an embedded one."""

import functools
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from prefect import get_client
from prefect.context import get_settings_context
from prefect.exceptions import TerminationSignal
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.imports import without_garbage_collection
from hayrick.core.locks import exclusive
from hayrick.core.runtime import AFTER_LAST_STAGE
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
    "from hayrick.core.runtime import start_lightly; start_lightly(); "
    "from prefect.cli import app; app()"
)


@dataclass(frozen=True)
class Server:
    url: str
    password: str | None = None  # Of an embedded one, as USER:SECRET.


def _new_password() -> str:
    return f"hayrick:{secrets.token_urlsafe()}"


@functools.cache
def _in_this_process() -> Server:
    """It starts once, and serves all the stages that this process runs."""
    console.say("Starting Prefect")
    with without_garbage_collection():
        from hayrick.flows.database import database_of
        from hayrick.flows.server_thread import server_in_thread

    password = _new_password()
    starting = server_in_thread(database_of(Workspace.find()), password)
    return Server(AFTER_LAST_STAGE.enter_context(starting), password)


def embedded_database() -> Path | None:
    """That of the server in this process, if one has started."""
    if not _in_this_process.cache_info().currsize:
        return None
    from hayrick.flows.database import database_of

    return database_of(Workspace.find())


@contextmanager
def connected(*, whole_server_in: Path | None = None) -> Iterator[Server]:
    """With a folder, an embedded server has a dashboard and a scheduler, and its database there."""
    with ExitStack() as running:
        if url := get_current_settings().api.url:
            server = Server(url)
        elif whole_server_in:
            log, password = Workspace.find().private / "logs/prefect.log", _new_password()
            starting = embedded_server(whole_server_in, log, password=password)
            server = Server(running.enter_context(starting), password)
        else:
            server = _in_this_process()
        with _using(server):
            yield server


@contextmanager
def _using(server: Server) -> Iterator[None]:
    settings: dict[Any, str] = {PREFECT_API_URL: server.url}
    if server.password:
        settings[PREFECT_API_AUTH_STRING] = server.password
    try:
        with temporary_settings(settings):
            with get_client(sync_client=True) as client:
                if problem := client.api_healthcheck():
                    raise problem
            yield
    except httpx.HTTPError as error:
        raise HayrickError(f"{_explain(server, error)} Every reply is kept.") from None
    except TerminationSignal:
        raise KeyboardInterrupt from None


def _explain(server: Server, error: httpx.HTTPError) -> str:
    """Name the setting that chose the server, wherever Prefect found it."""
    if server.password:
        return "The embedded Prefect server stopped answering. Run the command again."
    profile = get_settings_context().profile
    if os.environ.get("PREFECT_API_URL"):
        source, remedy = "PREFECT_API_URL", "unset that variable"
    elif profile.settings.get(PREFECT_API_URL) == server.url:
        source = f"the Prefect profile '{profile.name}'"
        remedy = "run 'prefect profile use ephemeral'"
    else:
        source, remedy = "prefect.toml, pyproject.toml or .env", "remove it there"
    if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
        problem = "refuses the login. Set PREFECT_API_KEY or PREFECT_API_AUTH_STRING"
    else:
        problem = "does not answer. Start it"
    return (
        f"The Prefect server at {server.url.rpartition('@')[2]}, which {source} names, {problem}, "
        f"or {remedy} to use an embedded one."
    )


@contextmanager
def embedded_server(home: Path, log: Path, *, password: str | None = None) -> Iterator[str]:
    """Start a whole server, in a process of its own, on the database in `home`. Give its URL.

    Prefect can start a temporary server by itself, but Ctrl-C would end that one before the flow
    had wound down, and `kill -9` would leave it running.
    """
    console.say("Starting Prefect")
    port = free_port()
    command = [sys.executable, "-c", _PREFECT, "server", "start", "--host", "127.0.0.1"]
    command += ["--port", str(port)]
    environment = {**_TIMEOUTS, **os.environ, "PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    environment["PREFECT_HOME"] = str(home)
    if password:  # Any user of this machine can reach its loopback.
        environment["PREFECT_SERVER_API_AUTH_STRING"] = password
        environment["PREFECT_API_AUTH_STRING"] = password
    with ExitStack() as running:
        # Two servers that migrate one new database at once break it.
        with exclusive(home / "hayrick-start.lock", "Waiting for another Prefect server to start"):
            server = running.enter_context(Service("Prefect", command, port, log, environment))
            server.wait_until_healthy("/api/health", _STARTUP_SECONDS)
        yield environment["PREFECT_API_URL"]
