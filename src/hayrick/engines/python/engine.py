"""Call the user's function, and turn what it returns or raises into a response or a fault."""

import asyncio
import functools
import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hayrick.config.models import without_credentials
from hayrick.core import console, prompts
from hayrick.core.errors import first_line
from hayrick.core.files import describe_invalid
from hayrick.core.fingerprint import PACKAGE
from hayrick.core.replies import Completion, Fault, Response
from hayrick.core.users_code import users_line
from hayrick.engines.python.request import Request, for_function

_COMPLETION = TypeAdapter(Completion)


class Failures:
    """Reports what the user's code raises."""

    def __init__(self, subject: str) -> None:
        self._subject, self._shown, self._lock = subject, set[str](), threading.Lock()

    def fault(self, error: BaseException) -> Fault:
        """Show the traceback, unless the same line has raised the same kind of error before."""
        line = users_line(error)
        place = f" at {Path(line.filename).name}, line {line.lineno}" if line else ""
        raised = f"{self._subject} raised {type(error).__name__}{place}"
        with self._lock:
            if raised not in self._shown:
                self._shown.add(raised)
                console.say(without_credentials(_users_traceback(error)))
        said = without_credentials(str(error))
        return Fault("rejected", f"{raised}: {first_line(Exception(said))}" if said else raised)


class FunctionEngine:
    replicas = 1

    def __init__(self, function: Callable[[Request], object], concurrency: int) -> None:
        self._function, self.concurrency = function, concurrency
        self._failures, self._lock = Failures("the function"), threading.Lock()

    def complete(self, request: prompts.Request, replica: int, timeout: float) -> Response:
        try:
            returned = self._function(for_function(request))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise self._failures.fault(error) from None
        if inspect.isawaitable(returned):
            awaiting = self._awaited(returned, timeout)
            with self._lock:
                loop = _event_loop()
            returned = asyncio.run_coroutine_threadsafe(awaiting, loop).result()
        return Response.of(_completion(returned))

    async def _awaited(self, reply: Awaitable[object], timeout: float) -> object:
        try:
            async with asyncio.timeout(timeout):
                return await reply
        except BaseException as error:  # SystemExit would stop the loop for every later request.
            raise self._failures.fault(error) from None


def _users_traceback(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [each for each in shown.stack if not each.filename.startswith(f"{PACKAGE}/")]
    return "".join(shown.format()).rstrip()


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """The event loop for async functions.

    There is one for the whole process, because a notebook's own loop is busy, and an async client
    must stay on one loop.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _completion(returned: object) -> Completion:
    if isinstance(returned, str):
        returned = Completion(str(returned))
    if not isinstance(returned, Completion):
        kind = "None" if returned is None else f"a value of type {type(returned).__name__}"
        raise Fault("rejected", f"the function returned {kind}; return a str or hayrick.Completion")
    # Log-probabilities would be scored in place of the text.
    ours = {"log_probabilities": None, "from_function": True}
    try:
        completion = _COMPLETION.validate_python(vars(returned) | ours)
    except ValidationError as error:
        problem = describe_invalid(error)
        raise Fault("rejected", f"the function returned a bad Completion ({problem})") from None
    if any(isinstance(count, int) and count < 0 for count in asdict(completion).values()):
        raise Fault("rejected", "the function returned a Completion with a negative count")
    # From a server, no text and no count is a fault. From a function it is the whole answer.
    return completion if completion.text.strip() else replace(completion, hid_reasoning=True)
