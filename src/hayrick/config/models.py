"""The settings that every model has. Each engine adds its own in a subclass."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from hayrick.config.settings import Amount, Count, Listed, Seconds, Section, Size, Text, Whole
from hayrick.core.hashing import digest
from hayrick.core.prompts import Mode

_SECRET_NAME = re.compile(
    r"(?:api|access|secret|private|subscription|virtual)_?key|secret$|password|credential|cookie"
    r"|authorization|(?:access|api|auth|bearer|hf|session|refresh)_?token$"
)
# These also name harmless things, such as `eos_token`, so the value must look like a secret.
_KEY_NAME = re.compile(r"(?:^|_)(?<!cache_)(?:key|token|auth)$")
_OPAQUE = re.compile(r"(?=.*[0-9])[A-Za-z0-9_./+=-]{8,}")
_CREDENTIAL = re.compile(
    r"://[^/ ]+:[^/ ]+@|://[^ ]+[?&][a-z_-]*(?:key|token|sig|secret)=|^Bearer [^ ]+$"
    r"|(?<![A-Za-z0-9])(?:(?:hf_|gsk_|xai-)[A-Za-z0-9]{30}|AIza[A-Za-z0-9_-]{30}"
    r"|sk-(?=[a-z0-9_-]*(?:[A-Z]|[a-z0-9]{20}))[A-Za-z0-9_-]{20})"
)
# In a header's value: $NAME or ${NAME}, or as in `api_key_env` a name such as TEAM_KEY alone.
VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*\}|\$[A-Za-z_]\w*|^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$")


def is_credential(text: str) -> bool:
    """Whether a text looks like a well-known kind of API key, or is a URL with a password."""
    return _CREDENTIAL.search(text) is not None


def without_credentials(text: str) -> str:
    """Replace each word that holds a credential with a short hash of that word."""

    def masked(word: re.Match[str]) -> str:
        return f"[credential {digest(word[0])[:6]}]" if is_credential(word[0]) else word[0]

    return re.sub(r"[^\s'\"]+", masked, text) if is_credential(text) else text


def _credential_in(given: Any, path: tuple[str, ...]) -> str | None:
    """The dotted name of the first setting that holds a credential."""
    if isinstance(given, str):
        if path[0] == "headers" and VARIABLE.fullmatch(re.sub(r"^[A-Za-z]+ ", "", given)):
            return None
        names = [name.lower().replace("-", "_") for name in path if name != "api_key_env"]
        secret = given.lower() not in ("", "none") and any(map(_SECRET_NAME.search, names))
        opaque = _OPAQUE.fullmatch(given) and any(map(_KEY_NAME.search, names))
        return ".".join(path) if secret or opaque or is_credential(given) else None
    if isinstance(given, dict):
        found = (_credential_in(value, (*path, str(key))) for key, value in given.items())
    else:
        found = (
            _credential_in(v, path) for v in (given if isinstance(given, list | tuple) else ())
        )
    return next(filter(None, found), None)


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
    cache_storage: Amount | None = None  # For a million tokens in an explicit cache, each hour.


class ModelSettings(Section):
    engine: str
    model: Text
    revision: Text | None = None
    trial: Text | None = None
    serving: dict[str, JsonValue] = Field(default_factory=dict)
    tokenizer: Text | None = None
    chat_template: Text | None = None
    system: Text | None = None
    mode: Mode = "chat"
    prefill: bool | None = None
    completions: bool | None = None
    context_window: Size | None = None
    skip_too_long: bool = False
    whole_prompt: bool = True  # False for a system that reads only part of it on purpose.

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

    @model_validator(mode="after")
    def _has_no_credential(self) -> Self:
        if name := _credential_in(dict(self), ()):  # The message never repeats the value.
            raise ValueError(
                f"settings are recorded with each score, so '{name}' cannot hold a credential; put "
                "it in an environment variable, and name that in 'api_key_env', or as $NAME in "
                "'headers'"
            )
        return self

    @property
    def template_options(self) -> dict[str, Any]:
        """The variables that the chat template is given, such as `enable_thinking`."""
        return {}


class LocalSettings(ModelSettings):
    """For an engine that loads weights itself: `model` is a Hub repository, folder or pattern."""

    dtype: Literal["auto", "float32", "float16", "bfloat16"] | None = None
    adapter: Text | None = None
    trust_remote_code: bool = False
    attn_implementation: Text | None = None
    rope_scaling: dict[str, JsonValue] = Field(default_factory=dict)
    settle_seconds: Amount = 60

    @model_validator(mode="before")
    @classmethod
    def _adapter_alone(cls, given: Any) -> Any:
        """Let `model` be left out if there is an `adapter`, which names its own base model."""
        if isinstance(given, dict) and given.get("adapter") and not given.get("model"):
            return {**given, "model": given["adapter"], "adapter": None}
        return given
