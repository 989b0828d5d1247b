"""The errors that users see: one message saying what happened, where, and what to do."""

import difflib
from collections.abc import Iterable, Sequence


class HayrickError(Exception):
    """Bad input or a missing resource. Commands print the message and exit with status 2."""

    exit_status = 2


class ArgumentError(HayrickError):
    """A bad value of a Python argument. The command line names the matching flag instead."""

    def __init__(self, argument: str, reason: str) -> None:
        super().__init__(f"argument '{argument}': {reason}")
        self.argument, self.reason = argument, reason


class LengthError(HayrickError):
    """There is not enough material, or no row, for a length. A shorter or longer one may do."""


class SharingError(LengthError):
    """A task's questions cannot share a haystack of this length. Each can still have its own."""


class IncompleteError(HayrickError):
    """The work ran, but a result is incomplete or failed a check. Commands exit with status 1."""

    exit_status = 1


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence naming the known word nearest to a mistyped one."""
    nearest = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0)
    return f"Did you mean '{nearest[0]}'?" if nearest else ""


def some_of(names: Sequence[str], limit: int = 10) -> str:
    """List names in a message without flooding the terminal."""
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def first_line(error: BaseException) -> str:
    """The first line of a library's exception, for quoting in a message of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


EXPECTED_ERRORS = (HayrickError, OSError, KeyboardInterrupt)  # These never show a traceback.


def explain_exit(error: HayrickError | OSError | KeyboardInterrupt) -> tuple[str, int]:
    """The last message of a command or stage, and its exit status."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted. Every reply is kept, and the same command goes on from here.", 130
    if isinstance(error, OSError):  # Such as a full disk, or a refused permission.
        where = f" ({error.filename})" if error.filename else ""
        advice = "Fix that and run again; every stored reply is kept."
        return f"error: {error.strerror or first_line(error)}{where}. {advice}", 2
    return f"error: {error}", error.exit_status
