"""Set up the HTTP client under an SDK, and read what it received."""

import functools
import os
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import httpx2

from hayrick.core.errors import first_line
from hayrick.core.headers import retry_after
from hayrick.core.replies import Fault, Response
from hayrick.core.servers import is_loopback
from hayrick.engines.hosted.bodies import parse_body
from hayrick.engines.hosted.streams import StreamFormat

CONNECT_SECONDS = 10.0
_PLAIN_HEADER = re.compile(
    r"accept.*|authorization|connection|content-.*|cookie|host|transfer-encoding|user-agent"
)


@dataclass
class _Clock:
    """When a request was sent, and after how many seconds each piece of its response came."""

    limit: float
    sent: float = field(default_factory=time.monotonic)
    pieces: list[tuple[float, bytes]] = field(default_factory=list)


def client_options(
    url: str, headers: Mapping[str, str], *, sdk_headers: bool = True
) -> dict[str, Any]:
    """The arguments of an `httpx2.Client` for one server, which alone gets the further `headers`.

    Without `sdk_headers`, those that an SDK adds are dropped: it takes some from the environment,
    where they are meant for its own provider.
    """
    server = httpx2.URL(url)

    def prepare(request: httpx2.Request) -> None:
        ours = (request.url.scheme, request.url.netloc) == (server.scheme, server.netloc)
        for name in list(request.headers):  # A redirect carries the first request's headers.
            if not (ours and sdk_headers) and not _PLAIN_HEADER.fullmatch(name):
                del request.headers[name]
        if ours:
            request.headers.update(headers)
        request.extensions.setdefault("clock", _Clock(request.extensions["timeout"]["read"]))

    # A proxy that the environment names would look for a loopback address on its own machine.
    direct = {f"all://{server.netloc.decode()}": None} if is_loopback(server.host) else {}
    return {
        "mounts": direct,
        "verify": _trusted(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
        "event_hooks": {"request": [prepare], "response": [_time_pieces]},
    }


@functools.cache
def _trusted(*_places: str | None) -> ssl.SSLContext:
    """Read the certificate authorities once for each place that the environment names."""
    return httpx2.create_ssl_context()


def time_limits(seconds: float) -> httpx2.Timeout:
    return httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))


def _time_pieces(response: httpx2.Response) -> None:
    """Time the pieces of a response, and enforce a deadline for the whole of it.

    The library's timeout is for each read, so a body that trickles in would never reach it.
    """
    body, clock = cast(httpx2.SyncByteStream, response.stream), response.request.extensions["clock"]
    streamed = _is_stream(response)

    class Timed(httpx2.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            for piece in body:
                if (seconds := time.monotonic() - clock.sent) > clock.limit:
                    raise httpx2.ReadTimeout("the deadline has passed")
                if streamed:
                    clock.pieces.append((seconds, piece))
                yield piece

        def close(self) -> None:
            body.close()

    response.stream = Timed()


def no_response(cause: BaseException, url: str, timeout: float) -> Fault:
    """The Fault for an error of the HTTP library."""
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Fault("unreachable", f"cannot reach {url.rstrip('/')} ({first_line(cause)})")
    silent = isinstance(cause, httpx2.TimeoutException)
    reason = f"no reply within {timeout:g} seconds" if silent else "the connection broke"
    return Fault("transient", reason, billed=True)


def response_of(received: httpx2.Response, stream: StreamFormat | None = None) -> Response:
    """A response that has been read to its end. `stream` is given if one was asked for."""
    if not (stream and _is_stream(received)):
        body = received.content.decode(errors="replace")
        return Response(received.status_code, body, retry_after(received.headers))
    now = 0.0

    def replay() -> Iterator[bytes]:
        nonlocal now
        for seconds, piece in received.request.extensions["clock"].pieces:
            now = seconds
            yield piece

    again = httpx2.Response(
        200, headers=received.headers, content=replay(), request=received.request
    )
    source = httpx2.EventSource(again, max_event_size=None)
    events = [(now, parse_body(event.data)) for event in source if event.data]
    return stream.response(events, total=events[-1][0] if events else now)


def _is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return response.status_code == 200 and kind == "text/event-stream"
