"""The provider of models behind a server that someone else runs."""

import os
import threading
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

from hayrick.config.models import Prices
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.replies import Completion, Response
from hayrick.engines.base import Capabilities, Model, ModelIdentity, Provider
from hayrick.engines.openai import wire
from hayrick.engines.openai.prices import published_prices
from hayrick.engines.openai.settings import OpenAISettings, check_url
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import Pins

if TYPE_CHECKING:
    from hayrick.engines.openai.batches import BatchClient

_OPENAI_URL = "https://api.openai.com/v1"


class OpenAIProvider(Provider[OpenAISettings]):
    settings_type = OpenAISettings

    def with_defaults(self, settings: OpenAISettings) -> OpenAISettings:
        if settings.base_url:
            return settings
        try:
            url = check_url(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL)
        except ValueError as error:
            raise HayrickError(f"OPENAI_BASE_URL: {error}.") from None
        return settings.model_copy(update={"base_url": (url,)})

    def capabilities(self, settings: OpenAISettings) -> Capabilities:
        return Capabilities(batched=settings.batch)

    def identify(self, settings: OpenAISettings, pins: Pins) -> ModelIdentity:
        # We cannot see the weights behind a server, so its URL stands in for them.
        revision = settings.revision
        return ModelIdentity(
            name=settings.model,
            weights={"revision": revision} if revision else {"url": settings.base_url[0]},
            serving={"extra_body": settings.extra_body},
        )

    def prices(self, settings: OpenAISettings) -> Prices | None:
        return published_prices(settings)

    def check(self, model: Model[OpenAISettings], workspace: Workspace) -> int | None:
        windows, problems = [], []
        with self.start(model, workspace, threading.Event()) as client:
            for replica in range(client.replicas):
                try:
                    windows.append(client.window(replica))
                except HayrickError as error:
                    problems.append(error)
        if not windows:
            raise problems[0]
        for problem in problems:
            console.warn(f"{model.label}, one replica: {problem}.")
        return min(filter(None, windows), default=None)

    def start(
        self, model: Model[OpenAISettings], workspace: Workspace, cancelled: threading.Event
    ) -> AbstractContextManager["BatchClient"]:
        from hayrick.engines.openai.batches import BatchClient  # The SDK takes a second to load.

        return closing(BatchClient(model.settings, _api_key(model.settings), workspace.store.root))

    def parse(self, response: Response, prefill: str) -> Completion:
        return wire.read_response(response.status, wire.parse_body(response.body), prefill)


def _api_key(settings: OpenAISettings) -> str:
    variable = settings.api_key_env or "OPENAI_API_KEY"
    key = os.environ.get(variable, "").strip()
    if not key and (settings.api_key_env or settings.is_openai):
        raise HayrickError(
            f"the environment variable {variable} is not set; put the API key in it, or give "
            "'base_url' for a server of your own"
        )
    if not (key.isascii() and key.isprintable()):
        raise HayrickError(f"the key in {variable} holds a stray character; copy it again")
    return key


PROVIDER = OpenAIProvider()
