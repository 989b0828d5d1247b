"""The `python` engine: a function in one of the user's files, or in an installed module."""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from hayrick.config.models import ModelSettings, Prices
from hayrick.config.settings import Count, Text
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import write_bytes
from hayrick.engines.base import Capabilities, Engine, Model, ModelIdentity, Provider
from hayrick.engines.python.engine import FunctionEngine
from hayrick.engines.python.target import find_target, importing_anew, load_function
from hayrick.engines.python.threads import CallQueue, OnOneThread
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace, run_token_file
from hayrick.tokens.pins import Pins

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


def _check_target(written: str) -> str:
    if not re.fullmatch(rf"(?:.+\.py|{_DOTTED}):{_DOTTED}", written):
        raise ValueError("it should be FILE.py:NAME or package.module:NAME, such as rag.py:answer")
    return written


class PythonSettings(ModelSettings):
    model: Annotated[Text, AfterValidator(_check_target)]
    concurrency: Annotated[Count, Field(le=1024)] = 1  # A function may keep state between calls.


def _run_token(root: Path) -> str:
    if not (path := run_token_file(root)).exists():
        write_bytes(path, uuid.uuid4().hex.encode())
    return path.read_text()


class PythonProvider(Provider[PythonSettings]):
    settings_type = PythonSettings

    def capabilities(self, settings: PythonSettings) -> Capabilities:
        return Capabilities(local=True, question=True)

    def prices(self, settings: PythonSettings) -> Prices | None:
        return None  # It may call a paid API.

    def identify(self, settings: PythonSettings, pins: Pins) -> ModelIdentity:
        target, revision = find_target(settings.model, pins.locate), settings.revision
        return ModelIdentity(
            name=f"{target.module}:{target.name}",
            weights={"revision": revision} if revision else {"run": _run_token(target.folders[0])},
            code=target.store_code(pins.store),
        )

    def recognize(
        self, model: Model[PythonSettings], store: Store, *, ask: bool
    ) -> Model[PythonSettings]:
        """Count the function as an open model only if it has a Hugging Face tokenizer."""
        return replace(model, open_weights=model.has_open_tokenizer)

    @contextmanager
    def start(
        self, model: Model[PythonSettings], workspace: Workspace, cancelled: threading.Event
    ) -> Iterator[Engine]:
        settings, target = model.settings, find_target(model.settings.model, workspace.locate)
        if target.store_code(workspace.store) != model.identity["code"]:
            raise HayrickError(f"the code of {settings.model} changed during the run; run again")
        if not settings.revision:
            console.say(
                f"{model.label} has no 'revision', so each new run asks it afresh. To reuse its "
                "replies, set 'revision' to a version name of your own."
            )
        with importing_anew(target), closing(CallQueue()) as calls:
            threading.Thread(target=calls.serve, daemon=True).start()
            engine = FunctionEngine(calls.call(lambda: load_function(target)), settings.concurrency)
            yield engine if settings.concurrency > 1 else OnOneThread(engine, calls)


PROVIDER = PythonProvider()
