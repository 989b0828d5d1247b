"""Decode several prompts that share a trunk as one batch, over a single copy of its KV cache.

The trunk is the longest prompt, and each branch forks from it where their tokens part. The
branches are packed into one sequence, and a mask lets each see only itself and the trunk before it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface

from hayrick.core.text import common_length
from hayrick.engines.transformers.generation import Generation

_BRANCH_TOKENS = 512  # Of all the prompts in a batch, beyond their forks.
_LONGEST_BRANCH = 128  # A longer one is prefilled faster alone, without a mask.
# The most of the trunk that may lie beyond a fork. Attention to it is computed, and then masked.
_HIDDEN_TOKENS = 2048
_KERNEL = "hayrick_grouped"


def choose(
    own: Generation, waiting: Sequence[Generation]
) -> tuple[Generation, dict[Generation, int]]:
    """The greedy requests to decode together with `own`: the longest, and where each forks."""
    longest, forks = own, {own: len(own.ids) - 1}
    for other in () if own.decoding.temperature else waiting:
        if len(other.ids) - len(longest.ids) > _HIDDEN_TOKENS or other.decoding.temperature:
            continue
        trunk = max(longest, other, key=lambda each: len(each.ids))
        # All the prompts agree up to the first fork, so only what follows it is compared.
        first = min(*forks.values(), common_length(longest.ids[:-1], other.ids[:-1]))
        if not first or len(trunk.ids) - first > _HIDDEN_TOKENS:
            continue
        tried = {
            each: first + common_length(trunk.ids[first:-1], each.ids[first:-1])
            for each in (*forks, other)
        }
        sizes = [len(each.ids) - fork for each, fork in tried.items()]
        if max(sizes) <= _LONGEST_BRANCH and sum(sizes) <= _BRANCH_TOKENS:
            longest, forks = trunk, tried
    return longest, forks


def generate(
    network: Any, cache: Any, forks: Mapping[Generation, int], check_open: Callable[[], None]
) -> list[list[int]]:
    """Generate each request's new tokens. The cache must hold the trunk, and nothing else."""
    batch, device = list(forks), network.device
    limits = torch.tensor(list(forks.values()), device=device)
    sees_trunk = torch.arange(cache.get_seq_length(), device=device) < limits[:, None]
    owners = limits[:0]  # The branch of each cached token after the trunk.
    new: list[list[int]] = [[] for _ in batch]
    unseen = {branch: each.ids[forks[each] :] for branch, each in enumerate(batch)}
    while unseen:
        check_open()
        packed = [
            (token, len(batch[branch].ids) + len(new[branch]) - len(tokens) + offset, branch)
            for branch, tokens in unseen.items()
            for offset, token in enumerate(tokens)
        ]
        ids, positions, added = torch.tensor(packed, device=device).T
        owners = torch.cat([owners, added])
        sees_own = (owners == added[:, None]).tril(len(owners) - len(added))
        visible = torch.cat([sees_trunk[added], sees_own], dim=1)
        mask = torch.zeros_like(visible, dtype=network.dtype)
        mask.masked_fill_(~visible, torch.finfo(network.dtype).min)
        ends = torch.tensor([len(tokens) for tokens in unseen.values()], device=device).cumsum(0)
        with _grouped_attention(network.config):
            logits = network(
                input_ids=ids[None],
                position_ids=positions[None],
                attention_mask=mask[None, None],
                cache=cache,
                use_cache=True,
                logits_to_keep=ends - 1,
            ).logits
        for branch, token in zip(unseen, logits[0].argmax(-1).tolist(), strict=True):
            new[branch].append(token)
        unseen = {each: new[each][-1:] for each in unseen if not batch[each].is_finished(new[each])}
    return new


@contextmanager
def _grouped_attention(config: Any) -> Iterator[None]:
    """Use our own SDPA. Given a mask, transformers' copies the cache for each query head."""
    own = config._attn_implementation
    config._attn_implementation = _KERNEL if own == "sdpa" else own
    try:
        yield
    finally:
        config._attn_implementation = own


def _attend(
    _module: Any, query: Any, key: Any, value: Any, mask: Any, *, scaling: float, **_: Any
) -> tuple[Any, None]:
    """SDPA in which the query heads that share a key head are further rows of one query."""
    (batch, heads, tokens, size), groups = query.shape, key.shape[1]
    rows, mask = query.reshape(batch, groups, -1, size), mask.repeat(1, 1, heads // groups, 1)
    output = torch.nn.functional.scaled_dot_product_attention(rows, key, value, mask, scale=scaling)
    return output.reshape(batch, heads, tokens, -1).transpose(1, 2).contiguous(), None


AttentionInterface.register(_KERNEL, _attend)
