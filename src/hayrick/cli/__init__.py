"""The `hayrick` command. Data goes to standard output, and progress to standard error."""

import sys
from collections.abc import Sequence

from hayrick.cli import actions
from hayrick.cli.parser import make_parser
from hayrick.core import console
from hayrick.core.errors import EXPECTED_ERRORS, ArgumentError, explain_exit
from hayrick.core.runtime import INTERRUPTED, start_lightly

_FLAGS = {"tasks": "task", "lengths": "length", "models": "model"}  # Others keep their names.


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 complete, 1 incomplete or not verified, 2 bad input."""
    start_lightly()
    flags = vars(make_parser().parse_args(arguments))
    try:
        getattr(actions, flags.pop("command").replace("-", "_"))(**flags)
        sys.stdout.flush()
    except BrokenPipeError:  # As in `hayrick export … | head`.
        console.discard(sys.stdout)
    except ArgumentError as error:
        flag = _FLAGS.get(error.argument, error.argument.replace("_", "-"))
        console.say(f"error: --{flag}: {error.reason}")
        return error.exit_status
    except EXPECTED_ERRORS as error:
        if isinstance(error, KeyboardInterrupt) and arguments is None:  # Not in a caller's process.
            INTERRUPTED.set()
        message, status = explain_exit(error)
        console.say(message)
        return status
    return 0
