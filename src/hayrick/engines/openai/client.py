"""Send requests to OpenAI-compatible servers, through the official SDK."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, cast
from urllib.parse import urlsplit

import httpx2
import openai

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import to_json
from hayrick.core.headers import retry_after
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault, Response
from hayrick.core.servers import is_loopback
from hayrick.engines.openai import wire
from hayrick.engines.openai.errors import parse_body, read_error
from hayrick.engines.openai.settings import OpenAISettings, is_default_server

_CONNECT_SECONDS = 10.0
_PLAIN_HEADER = re.compile(
    r"accept.*|authorization|connection|content-.*|cookie|host|transfer-encoding|user-agent"
)
_NO_KEY = "none"  # The SDK insists on a key; local servers ignore it.
# A shorter key is a placeholder such as EMPTY. One of middling length can still be a word, such as
# "anything", that a model may well write.
_SHORTEST_SECRET, _LONGEST_WORD = 8, 15


class Client:
    """The engine for one model's replicas. `keys` has the key of each URL that is to get one."""

    def __init__(
        self, settings: OpenAISettings, keys: Mapping[str, str], keep_markers: bool = False
    ) -> None:
        self.settings, self._keys = settings, keys
        self.replicas, self.concurrency = len(settings.base_url), settings.concurrency
        self._clients = [_sdk_client(url, keys.get(url, _NO_KEY)) for url in settings.base_url]
        # Without this, vLLM and SGLang drop the special tokens that end a model's reasoning.
        self._extras = {"skip_special_tokens": False} if keep_markers else {}
        self._refused: set[str] = set()

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        whole = self._extras | wire.request_body(request, self.settings)
        body = {name: value for name, value in whole.items() if name not in self._refused}
        # For a long prompt, the SDK's own encoder would take most of the request's time.
        content = to_json(body)
        response = self.call("post", wire.route(request.prompt), timeout, replica, content=content)
        if response.status in (400, 422):
            # We can do without these two: the reader applies the stop strings itself.
            reason = read_error(response.status, parse_body(response.body)).reason
            for name, sign in (("stop", "omit: [stop]"), ("skip_special_tokens",) * 2):
                if name in body and sign in reason:
                    self._refused.add(name)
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
        return Response(received.status_code, body, retry_after(received.headers))

    def redacted(self, body: str) -> str:
        """Some servers repeat the key, and a response is stored and shown."""
        for key in {key for key in self._keys.values() if len(key) >= _SHORTEST_SECRET}:
            if len(key) > _LONGEST_WORD or not _is_in_reply(key, body):
                body = re.sub("".join(map(_spellings, key)), "[key]", body)
        return body

    def listing(self, replica: int) -> Any:
        """A replica's answer to /models. Raises HayrickError if it is away or refuses the key."""
        try:
            response = self.call("get", "/models", _CONNECT_SECONDS, replica)
        except Fault as fault:
            if fault.kind != "unreachable":
                return None
            raise HayrickError(f"{fault.reason}; start the server, or correct 'base_url'") from None
        # A key can be allowed to ask for completions and yet not for the list of models.
        if response.status == 401 and "permission" not in response.body.lower():
            raise HayrickError(read_error(401, parse_body(response.body)).reason)
        return parse_body(response.body) if response.status == 200 else None

    def close(self) -> None:
        for client in self._clients:
            client.close()


def _is_in_reply(word: str, body: str) -> bool:
    """Whether the model itself wrote it."""
    try:
        said = wire.read_response(200, parse_body(body))
    except Fault:
        return False
    return word in f"{said.text}{said.reasoning}"


def _spellings(character: str) -> str:
    """As JSON writes it, also within other JSON, and as a URL or a web page does."""
    code = ord(character)
    escapes = rf"\\{{1,8}}u{code:04x}|%{code:02x}|&#x0*{code:x};|&#0*{code};"
    return rf"(?:\\{{0,8}}{re.escape(character)}|(?i:{escapes}))"


def _sdk_client(url: str, key: str) -> openai.OpenAI:
    host = httpx2.URL(url).netloc.decode()
    # A proxy that the environment names would look for a loopback address on its own machine.
    direct = {f"all://{host}": None} if is_loopback(urlsplit(url).hostname or "") else {}
    before = [_start_clock] if is_default_server(url) else [_start_clock, _drop_openais_headers]
    return openai.OpenAI(
        base_url=url,
        api_key=key,
        default_headers={"Authorization": f"Bearer {key}"},  # Over any in the environment.
        max_retries=0,  # Retries happen in one place, which is not the SDK.
        http_client=openai.DefaultHttpxClient(
            mounts=direct, event_hooks={"request": before, "response": [_keep_to_deadline]}
        ),
    )


def _drop_openais_headers(request: httpx2.Request) -> None:
    """The SDK adds some from the environment, where they are meant for OpenAI."""
    for name in [name for name in request.headers if not _PLAIN_HEADER.fullmatch(name)]:
        del request.headers[name]


def _start_clock(request: httpx2.Request) -> None:
    request.extensions.setdefault(
        "deadline", time.monotonic() + request.extensions["timeout"]["read"]
    )


def _keep_to_deadline(response: httpx2.Response) -> None:
    """The library's timeout is for each read, so a body that trickles in would never reach it."""
    body, deadline = (
        cast(httpx2.SyncByteStream, response.stream),
        response.request.extensions["deadline"],
    )

    class Timed(httpx2.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            for chunk in body:
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("the deadline has passed")
                yield chunk

        def close(self) -> None:
            body.close()

    response.stream = Timed()
