"""The settings of a model behind OpenAI's protocol."""

import os
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from hayrick.config.models import ModelSettings
from hayrick.config.settings import Count, Listed

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_DOMAINS = (
    *(".api.openai.com", ".openai.azure.com", ".services.ai.azure.com"),
    *(".cognitiveservices.azure.com", ".api.cognitive.microsoft.com"),
)
_OWN_PARAMETERS = {
    *("model", "messages", "prompt", "stream", "n", "stop", "temperature", "top_p"),
    *("max_tokens", "max_completion_tokens", "truncate_prompt_tokens"),
}


def check_url(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            "a URL is recorded with each score, so it cannot hold a password or a query; "
            "put the key in an environment variable and name that in 'api_key_env'"
        )
    whole = url.isprintable() and " " not in url and parts.hostname and parts.port != 0
    if parts.scheme not in ("http", "https") or not whole:
        raise ValueError("it should be a URL such as http://localhost:8000/v1")
    return url.rstrip("/")


def is_default_server(url: str) -> bool:
    """Whether the OPENAI_ variables of the environment are meant for this server."""
    scheme, host = urlsplit(url)[:2]
    official = scheme == "https" and f".{host.lower()}".endswith(".api.openai.com")
    return official or (scheme, host) == urlsplit(os.environ.get("OPENAI_BASE_URL", "").strip())[:2]


def _check_variable(name: str) -> str:
    # The value is not repeated in the message: it may be the key itself.
    if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.search(r"(?=\w*[a-z])[A-Za-z0-9]{20}", name):
        raise ValueError("it should be the name of an environment variable, not the key itself")
    return name


class RequestSettings(ModelSettings):
    """What shapes a request's body, whoever runs the server."""

    extra_body: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _no_clash(self) -> Self:
        if clash := sorted(self.extra_body.keys() & _OWN_PARAMETERS):
            raise ValueError(f"Hayrick sends '{clash[0]}' itself; take it out of 'extra_body'")
        return self

    @property
    def template_options(self) -> dict[str, Any]:
        def field(*path: str) -> Any:
            found: Any = self.extra_body
            for name in path:
                found = found.get(name) if isinstance(found, dict) else None
            return found

        # Servers turn each of these switches into the template's own.
        off = (
            False in (field("enable_thinking"), field("reasoning", "enabled"))
            or "none" in (field("reasoning_effort"), field("reasoning", "effort"))
            or field("thinking", "type") == "disabled"
        )
        given = field("chat_template_kwargs")
        switches = dict.fromkeys(("enable_thinking", "thinking") if off else (), False)
        return switches | (given if isinstance(given, dict) else {})


class OpenAISettings(RequestSettings):
    base_url: Annotated[tuple[Annotated[str, AfterValidator(check_url)], ...], Listed] = ()
    api_key_env: Annotated[str, AfterValidator(_check_variable)] | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    batch: bool = False
    batch_tokens: Count | None = None

    @model_validator(mode="after")
    def _replicas_are_allowed(self) -> Self:
        if len(self.base_url) > 1 and not self.revision:
            raise ValueError(
                "a list of replicas needs a 'revision', which names the weights that all serve"
            )
        if len(self.base_url) > 1 and self.batch:
            raise ValueError("'batch' takes one base_url")
        return self

    @property
    def host(self) -> str:
        return (urlsplit(self.base_url[0]).hostname or "") if self.base_url else ""

    @property
    def is_openai(self) -> bool:
        """Whether it is OpenAI's own service, there or on Azure."""
        return f".{self.host}".endswith(_OPENAI_DOMAINS)
