"""Send requests to Bedrock's Converse API.

The SDK checks, encodes and signs a request, and decodes a stream. The HTTP client of the other
engines carries it, since the SDK's has no deadline for a reply and no timeout for one request.
"""

import os
import re
import ssl
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import botocore.session
import httpx2
from botocore.config import Config
from botocore.eventstream import EventStreamBuffer, ParserError
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.prompts import Request
from hayrick.core.replies import Fault, Response
from hayrick.engines.bedrock import wire
from hayrick.engines.bedrock.wire import BedrockSettings
from hayrick.engines.hosted import transport
from hayrick.engines.hosted.bodies import parse_body, text_at
from hayrick.engines.hosted.calls import token_count
from hayrick.engines.hosted.native_client import NativeClient

_EVENT_STREAM = "application/vnd.amazon.eventstream"


class _Signed(Exception):
    """Carries a request out of the SDK at the point where that would send it."""


def _hand_over(request: Any, **_: Any) -> NoReturn:
    raise _Signed(request)


class BedrockClient(NativeClient[BedrockSettings]):
    def __init__(self, settings: BedrockSettings) -> None:
        super().__init__(settings, needs_key=False)
        self._marks = settings.takes_markers
        try:
            session = _session()
            signs = settings.is_default_server and not self.key
            self._credentials = session.get_credentials() if signs else None
            if settings.is_official and not (self.key or self._credentials):
                raise HayrickError(
                    "there are no AWS credentials; put a Bedrock API key in "
                    "AWS_BEARER_TOKEN_BEDROCK, or set AWS_PROFILE"
                )
            config = Config(
                signature_version="v4" if self._credentials else botocore.UNSIGNED,
                retries={"total_max_attempts": 1},
                defaults_mode="standard",  # With `auto`, the SDK asks for instance metadata.
            )
            self._sdk = session.create_client(
                "bedrock-runtime", settings.region, endpoint_url=settings.url, config=config
            )
            bundle = session.get_config_variable("ca_bundle")
            trusted: dict[str, Any] = (
                {"verify": ssl.create_default_context(cafile=bundle)} if bundle else {}
            )
        except (BotoCoreError, ClientError, OSError, ValueError) as error:
            raise HayrickError(f"check the AWS settings: {first_line(error)}") from None
        self._sdk.meta.events.register("before-send", _hand_over)
        bearer = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        self._http = httpx2.Client(
            limits=httpx2.Limits(max_connections=None),
            **transport.client_options(settings.url, bearer | self.headers) | trusted,
        )

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        marked = self._marks and bool(request.prefixes)
        method = self._sdk.converse_stream if self.settings.stream else self._sdk.converse
        signed = self._sign(method, wire.request_fields(request, self.settings, marked=marked))
        response = self.redacted(self._send(signed, timeout))
        if marked and response.status in (400, 403) and "cach" in response.body.lower():
            self._marks = False
            self.warn_once("refuses cache points, so prompts cost the full price")
            return self.complete(request, replica, timeout)
        return response

    def count_tokens(self, request: Request, timeout: float) -> int:
        whole = wire.request_fields(request, self.settings, marked=False)
        turns = {name: whole[name] for name in ("system", "messages") if name in whole}
        # The route takes a foundation model's id, which an inference profile's ends with.
        model = re.sub(r".*\.(?=anthropic\.)", "", self.settings.model)
        signed = self._sign(
            self._sdk.count_tokens, {"modelId": model, "input": {"converse": turns}}
        )
        return token_count(self.redacted(self._send(signed, timeout)), "inputTokens")

    def _sign(self, method: Callable[..., Any], fields: dict[str, Any]) -> Any:
        try:
            method(**fields)
        except _Signed as signed:
            if self._credentials:  # They are renewed during a long run.
                self.secrets |= set(filter(None, self._credentials.get_frozen_credentials()[:3]))
            return signed.args[0]
        except ParamValidationError as error:
            problem = str(error).splitlines()[1][:300]
            raise Fault("fatal", f"the SDK refuses 'extra_body' ({problem})") from None
        except (BotoCoreError, ClientError) as error:
            raise Fault("fatal", f"cannot get AWS credentials: {first_line(error)}") from None

    def _send(self, signed: Any, timeout: float) -> Response:
        limits, headers = transport.time_limits(timeout), dict(signed.headers)
        try:
            start = time.monotonic()
            with self._http.stream(
                "POST", signed.url, headers=headers, content=signed.body, timeout=limits
            ) as received:
                if (
                    _EVENT_STREAM in received.headers.get("content-type", "")
                    and received.is_success
                ):
                    events = [(time.monotonic() - start, event) for event in _events(received)]
                    return wire.EVENTS.response(events, total=time.monotonic() - start)
                received.read()
        except (httpx2.HTTPError, ParserError) as error:
            raise transport.no_response(error, self.settings.url, timeout) from None
        return transport.response_of(received)

    def close(self) -> None:
        self._http.close()
        self._sdk.close()


def _events(received: httpx2.Response) -> Iterator[dict[str, Any]]:
    buffer = EventStreamBuffer()
    for piece in received.iter_bytes():
        buffer.add_data(piece)
        for message in buffer:
            headers, fields = message.headers, parse_body(message.payload.decode(errors="replace"))
            if headers.get(":message-type") == "event":
                yield {headers.get(":event-type"): fields}
            else:
                kind = headers.get(":exception-type") or headers.get(":error-code")
                said = text_at(fields, "message") or headers.get(":error-message")
                yield {"error": {"type": str(kind), "message": str(said)}}


def _session() -> Any:
    session = botocore.session.Session()
    # Elsewhere than on EC2, looking for an instance's role would call an address unasked.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    return session


def profiles_region() -> str | None:
    try:
        region: str | None = botocore.session.Session().get_config_variable("region")
    except BotoCoreError as error:
        raise HayrickError(f"Check the AWS settings: {first_line(error)}.") from None
    return region
