"""Cut a text in the middle, for the benchmarks whose protocol prescribes that."""

from dataclasses import dataclass, field
from typing import Any

from hayrick.core.tokenizers import Codec


@dataclass(frozen=True)
class Cut:
    """A text as it is sent, with what a sample records of the cut."""

    segments: list[str]
    extra: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def cut_middle(segments: list[str], codec: Codec | None, limit: int | None) -> Cut:
    """Keep the first and the last half of `limit` tokens, decoded together, with no marker."""
    text = "".join(segments)
    # No tokenizer makes two tokens of a byte, so a short text need not load one.
    if codec is None or limit is None or 2 * len(text.encode()) + 2 <= limit:
        return Cut(segments)
    head = limit // 2
    count, ids = codec.encode_ends(text, limit - head)
    if count <= limit:
        return Cut(segments)
    return Cut(
        [codec.decode(ids[:head] + ids[head - limit :])],
        {"cut": {"rule": "middle", "tokens_before": count, "tokens_kept": limit}},
        (f"cut in the middle to {limit:,} tokens",),
    )
