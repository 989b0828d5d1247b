"""Send requests to OpenAI-compatible servers, through the official SDK."""

import re
from typing import Any

import httpx2
import openai

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import to_json
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault, Response
from hayrick.engines.openai import wire
from hayrick.engines.openai.settings import OpenAISettings

_CONNECT_SECONDS = 10.0
_NO_KEY = "none"  # The SDK insists on a key; local servers ignore it.
# A shorter key is a placeholder such as EMPTY. One of middling length can still be a word, such as
# "anything", that a model may well write.
_SHORTEST_SECRET, _LONGEST_WORD = 8, 15


class Client:
    """The engine for one model's replicas."""

    def __init__(self, settings: OpenAISettings, key: str = "") -> None:
        self.settings, self._key = settings, key
        self.replicas, self.concurrency = len(settings.base_url), settings.concurrency
        # Retries happen in one place, which is not the SDK.
        self._clients = [
            openai.OpenAI(base_url=url, api_key=key or _NO_KEY, max_retries=0)
            for url in settings.base_url
        ]
        self._sends_stop = True

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        body = wire.request_body(request, self.settings, send_stop=self._sends_stop)
        # For a long prompt, the SDK's own encoder would take most of the request's time.
        content = to_json(body)
        response = self.call("post", wire.route(request.prompt), timeout, replica, content=content)
        if "stop" in body and wire.refuses_stop(response):
            self._sends_stop = False
            return self.complete(request, replica, timeout)
        return response

    def call(
        self, method: str, path: str, timeout: float, replica: int = 0, **arguments: Any
    ) -> Response:
        """Any response, whatever its status. Raises a Fault if none came."""
        client = self._clients[replica]
        limits = httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        options = {**arguments.pop("options", {}), "timeout": limits}
        try:
            send = getattr(client, method)
            received = send(path, cast_to=httpx2.Response, options=options, **arguments)
        except openai.APIStatusError as error:
            received = error.response
        except openai.APIConnectionError as error:
            cause, url = error.__cause__ or error, str(client.base_url).rstrip("/")
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise Fault("unreachable", f"cannot reach {url} ({first_line(cause)})") from None
            silent = isinstance(error, openai.APITimeoutError)
            reason = f"no reply within {timeout:g} seconds" if silent else "the connection broke"
            raise Fault("transient", reason, billed=True) from None
        body = self.redacted(received.content.decode(errors="replace"))
        return Response(received.status_code, body, wire.retry_after(received.headers))

    def redacted(self, body: str) -> str:
        """Some servers repeat the key, and a response is stored and shown."""
        if len(self._key) < _SHORTEST_SECRET or (
            len(self._key) <= _LONGEST_WORD and '"choices"' in body
        ):
            return body
        # JSON may write any character as an escape.
        spellings = (rf"(?:\\?{re.escape(c)}|(?i:\\u{ord(c):04x}))" for c in self._key)
        return re.sub("".join(spellings), "[key]", body)

    def window(self, replica: int) -> int | None:
        """Ask a replica for its window, which also shows that it is there and takes the key."""
        try:
            response = self.call("get", "/models", _CONNECT_SECONDS, replica)
        except Fault as fault:
            if fault.kind != "unreachable":
                return None
            raise HayrickError(f"{fault.reason}; start the server, or correct 'base_url'") from None
        body = wire.parse_body(response.body)
        # A key can be allowed to ask for completions and yet not for the list of models.
        if response.status == 401 and "permission" not in response.body.lower():
            raise HayrickError(wire.read_error(401, body).reason)
        return wire.read_window(body, self.settings.model)

    def close(self) -> None:
        for client in self._clients:
            client.close()
