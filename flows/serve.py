"""Serve until Ctrl-C. `hayrick schedule` passes a cron, and `hayrick dashboard` nothing."""

import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from hayrick.core import console
from hayrick.core.errors import EXPECTED_ERRORS, HayrickError, explain_exit
from hayrick.core.files import atomic
from hayrick.flows.server import Server, connected
from hayrick.storage.workspace import Workspace


def serve(cron: str) -> None:
    from hayrick.flows.evaluate import evaluate

    try:
        schedule = CronSchedule(cron=cron, timezone="UTC")
    except ValueError:
        raise HayrickError(
            f"'{cron}' is not a cron schedule. Write it like '0 6 * * *', in quotes."
        ) from None
    with connected(whole_server_in=get_current_settings().home) as server:
        _announce(server, f"Serving '{cron}' (UTC) until Ctrl-C.", "prefect-password")
        evaluate.serve(
            name=Path.cwd().name,
            schedules=[schedule],
            parameters={"workspace": str(Path.cwd())},
            global_limit=ConcurrencyLimitConfig(
                limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
            ),
            entrypoint_type=EntrypointType.MODULE_PATH,
            print_starting_message=False,
        )


def dashboard() -> None:
    """Serve Prefect's pages from the workspace's database, unless its runs go to another server."""
    from hayrick.flows.database import database_of, prepare_database

    database = database_of(Workspace.find())
    if not (database.exists() or get_current_settings().api.url):
        prepare_database(database)  # The server would take twice as long to start without it.
    with connected(whole_server_in=database.parent) as server:
        if not server.password:
            _announce(server, "This workspace uses a Prefect server of your own.", "")
            return
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            _announce(server, "Serving until Ctrl-C.", "dashboard-password")
            while True:
                time.sleep(1)


def _announce(server: Server, opening: str, password_file: str) -> None:
    """The password goes to a file that only this user can read. The console may be a shared log."""
    if server.password:
        with atomic(path := Workspace.find().private / password_file) as temporary:
            temporary.touch(mode=0o600)
            temporary.write_text(server.password)
        console.say(f"The dashboard's password is in {path}")
    pages = server.url.removesuffix("/api") if server.password else get_current_settings().ui_url
    console.say(f"{opening} Runs show at {re.sub('//[^/]*@', '//', pages or server.url)}")


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            serve(sys.argv[1])
        else:
            dashboard()
    except EXPECTED_ERRORS as error:
        message, status = explain_exit(error)
        console.say(message)
        sys.exit(status)
