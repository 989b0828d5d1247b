"""The prices that the `genai-prices` package knows, by host and model name."""

import re
from typing import Any

from hayrick.config.models import Prices, Tier
from hayrick.core.servers import is_loopback
from hayrick.engines.openai.settings import OpenAISettings


def published_prices(settings: OpenAISettings) -> Prices | None:
    """Of the tier that the settings ask for, and of a batch if they ask for batches."""
    asked = {k: v for k, v in settings.extra_body.items() if k in ("service_tier", "speed")}
    usual = _rates(settings, asked)
    batched = _rates(settings, {"processing": "batch"}) if settings.batch else None
    if batched is None or batched == _rates(settings, {}):  # The package knows no batch price.
        return usual
    return batched.model_copy(update={"batch_discount": 0})


def _rates(settings: OpenAISettings, context: dict[str, Any]) -> Prices | None:
    import genai_prices  # Its data comes with the package; it fetches nothing unless asked to.

    try:
        known = genai_prices.calc_price(
            genai_prices.Usage(),
            settings.model,
            provider_api_url=settings.base_url[0],
            price_context=context,
        ).model_price
    except LookupError:
        return None
    fields = {"input": "input_mtok", "output": "output_mtok", "cached_input": "cache_read_mtok"}
    # Elsewhere this API writes to no cache that is paid for.
    if settings.is_openai or settings.host == "openrouter.ai":
        fields["cache_write"] = "cache_write_mtok"
    listed = {ours: getattr(known, theirs, None) for ours, theirs in fields.items()}
    if listed["input"] is None or listed["output"] is None:
        return None
    starts = sorted({tier.start for rate in listed.values() for tier in getattr(rate, "tiers", ())})

    def rates(start: int) -> dict[str, Any]:
        return {name: _rate_from(rate, start) for name, rate in listed.items()}

    return Prices(**rates(0), tiers=tuple(Tier(above=start, **rates(start)) for start in starts))


def _rate_from(rate: Any, start: int) -> float | None:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    price = reached[-1] if reached else getattr(rate, "base", rate)
    return None if price is None else float(price)


def is_known_provider(settings: OpenAISettings) -> bool:
    if is_loopback(settings.host):
        return False
    from genai_prices.data_snapshot import get_snapshot

    patterns = (provider.api_pattern for provider in get_snapshot().providers)
    return any(re.match(pattern, settings.base_url[0]) for pattern in patterns)
