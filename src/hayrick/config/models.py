"""The settings that every model has. Each engine adds its own in a subclass."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from hayrick.config.settings import Amount, Count, Listed, Seconds, Section, Size, Text, Whole
from hayrick.core.prompts import Mode

_CREDENTIAL_NAME = re.compile(
    r"(?:api|access|secret|private|subscription|virtual)_?key|secret$|password|credential|cookie"
    r"|authorization|^(?:key|auth|token)$|(?:access|api|auth|bearer|hf|session|refresh)_?token$"
)
_CREDENTIAL = re.compile(
    r"://[^/\s]+:[^/\s]+@|^Bearer \S+$|\b(?:sk-|hf_|gsk_|xai-|AIza)(?=[\w-]*[A-Z\d])[\w-]{24}"
)


def is_credential(text: str) -> bool:
    """Whether it has the form of a well-known kind of key, or is a URL with a password."""
    return _CREDENTIAL.search(text) is not None


def _without_credentials(given: Any, name: str = "") -> Any:
    """The message names the field alone, and never repeats its value."""
    named = _CREDENTIAL_NAME.search(name.lower().replace("-", "_"))
    if isinstance(given, str) and given and (named or is_credential(given)):
        raise ValueError(
            f"it is recorded with each score, so '{name}' cannot hold a credential; put the key "
            "in an environment variable and name that in 'api_key_env'"
        )
    for key, value in given.items() if isinstance(given, dict) else ():
        _without_credentials(value, key)
    for value in given if isinstance(given, list) else ():
        _without_credentials(value, name)
    return given


Recorded = Annotated[dict[str, JsonValue], AfterValidator(_without_credentials)]


class Rates(Section):
    """US dollars for a million tokens."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | None = None


class Tier(Rates):
    above: Size  # A prompt of more tokens than this is billed wholly at these rates.


class Prices(Rates):
    tiers: tuple[Tier, ...] = ()
    batch_discount: Annotated[Amount, Field(le=1)] = 0.5


class ModelSettings(Section):
    engine: str
    model: Text
    revision: Text | None = None
    trial: Text | None = None
    serving: Recorded = Field(default_factory=dict)
    tokenizer: Text | None = None
    chat_template: Text | None = None
    mode: Mode = "chat"
    prefill: bool | None = None
    completions: bool | None = None
    context_window: Size | None = None
    skip_too_long: bool = False

    temperature: Amount | None = None
    top_p: Annotated[Amount, Field(gt=0, le=1)] | None = None
    max_tokens: Size | None = None
    thinking_tokens: Size | None = None
    omit: Annotated[tuple[Literal["temperature", "top_p", "seed", "stop"], ...], Listed] = ()

    concurrency: Annotated[Count, Field(le=1024)] = 8
    timeout: Seconds | None = None
    retries: Annotated[Whole, Field(le=100)] = 8
    retry: Annotated[
        tuple[Literal["filtered", "out_of_budget", "too_long", "failed"], ...], Listed
    ] = ()
    requests_per_minute: Count | None = None
    tokens_per_minute: Count | None = None
    prices: Prices | None = None

    @property
    def template_options(self) -> dict[str, Any]:
        """The variables that the chat template is given, such as `enable_thinking`."""
        return {}


class LocalSettings(ModelSettings):
    """For an engine that loads weights itself: `model` is a Hub repository, folder or pattern."""

    dtype: Literal["auto", "float32", "float16", "bfloat16"] | None = None
    settle_seconds: Amount = 60
