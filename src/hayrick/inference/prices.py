"""What a request costs at a model's prices."""

from hayrick.config.models import Prices, Rates


def cost_of(
    prices: Prices,
    prompt_tokens: int,
    completion_tokens: int,
    *,
    cached: int = 0,
    written: int | None = None,
    batch: bool = False,
) -> float:
    """One request's cost in US dollars. Unless told, all that is not cached is written to cache."""
    reached = [tier for tier in prices.tiers if prompt_tokens > tier.above]
    rates: Rates = max(reached, key=lambda tier: tier.above) if reached else prices
    cached = min(cached, prompt_tokens)
    written = prompt_tokens - cached if written is None else min(written, prompt_tokens - cached)
    total = (
        (prompt_tokens - cached - written) * rates.input
        + cached * (rates.input if rates.cached_input is None else rates.cached_input)
        + written * (rates.input if rates.cache_write is None else rates.cache_write)
        + completion_tokens * rates.output
    )
    return total / 1e6 * (1 - prices.batch_discount if batch else 1)
