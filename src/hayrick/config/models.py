"""The settings that every model has. Each engine adds its own in a subclass."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from hayrick.config.settings import Amount, Count, Listed, Seconds, Section, Size, Text, Whole
from hayrick.core.prompts import Mode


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
    serving: dict[str, JsonValue] = Field(default_factory=dict)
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
