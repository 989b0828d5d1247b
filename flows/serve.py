"""Serve the scheduled evaluation from this process. `hayrick schedule` runs this."""

import sys
from pathlib import Path

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.client.schemas.schedules import CronSchedule
from prefect.types.entrypoint import EntrypointType

from hayrick.core import console
from hayrick.core.errors import EXPECTED_ERRORS, HayrickError, explain_exit
from hayrick.core.files import atomic
from hayrick.flows.evaluate import evaluate
from hayrick.flows.server import connected
from hayrick.storage.workspace import Workspace


def serve(cron: str) -> None:
    try:
        schedule = CronSchedule(cron=cron, timezone="UTC")
    except ValueError:
        raise HayrickError(
            f"'{cron}' is not a cron schedule. Write it like '0 6 * * *', in quotes."
        ) from None
    with connected(scheduler=True) as server:
        if server.password:
            path = _keep_private(server.password)
            print(f"The dashboard's password is in {path}", file=sys.stderr)
        shown = server.url.rpartition("@")[2].removesuffix("/api")
        print(f"Serving '{cron}' (UTC) until Ctrl-C. Runs show at {shown}", file=sys.stderr)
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


def _keep_private(password: str) -> Path:
    """Write it to a file that only this user can read. The console may be a shared log."""
    with atomic(path := Workspace.find().private / "prefect-password") as temporary:
        temporary.touch(mode=0o600)
        temporary.write_text(password)
    return path


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except EXPECTED_ERRORS as error:
        message, status = explain_exit(error)
        console.say(message)
        sys.exit(status)
