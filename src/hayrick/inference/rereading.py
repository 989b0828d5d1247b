"""Read stored replies again, with this release's reader and all that is known by now.

A tokenizer that was set later can show that the server cut a prompt, or opened the reasoning. So
can the model's other replies.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from hayrick.core.prompts import request_key
from hayrick.core.reasoning import ReasoningStyle
from hayrick.core.replies import Limits, Reply
from hayrick.engines.base import Model
from hayrick.inference.fit import count_tokens
from hayrick.inference.requests import EvaluationRequests, Job, PlannedRequest
from hayrick.inference.stored_lines import read_again
from hayrick.inference.truncation import TRUNCATED, cut_sizes
from hayrick.storage.replies import ReplyLog
from hayrick.storage.store import Store


def reread(groups: Sequence[EvaluationRequests], store: Store, *, log: bool) -> bool:
    """Bring the groups' replies up to date, and say whether any reads differently now.

    With `log`, the new readings are appended to the reply log too.
    """
    by_label, any_changed = defaultdict(list), False
    for group in groups:
        by_label[group.model.label].append(group)
    for own in by_label.values():
        model, stored = own[0].model, own[0].replies
        adopted = dict(pair for group in own for pair in _under_former_keys(group))
        stored.update({key: replace(old, key=key, facts=None) for key, old in adopted.items()})
        changed = []
        for line in _with_all_facts(own, store):
            new = read_again(line, model.provider.parse)
            if new.id != line.id or line.key in adopted:
                changed.append(replace(new, reading=line.reading + 1, format=2))
            if new.id != line.id and line.key in adopted:  # Earlier scores link to the former key.
                changed.append(replace(changed[-1], key=adopted[line.key].key))
        stored.update({reply.key: reply for reply in changed})
        if changed and log:
            with closing(ReplyLog(store, model.id)) as file:
                for reply in changed:
                    file.append(reply)
        any_changed |= bool(changed)
    return any_changed


def _under_former_keys(group: EvaluationRequests) -> Iterator[tuple[str, Reply]]:
    """Format 1 gave a request one key whether or not its stop strings were sent.

    Sending them matters only if they end the reasoning, so a reply that got further serves both.
    """
    for request in group.requests:
        if (stops := request.decoding.cut_at) and request.key not in group.replies:
            sent = replace(request.decoding, stop=stops, cut_at=())
            old = group.replies.get(request_key(group.model.id, request.outline.digest, sent))
            if old and old.response is None and (old.text or old.finish_reason != "stop"):
                yield request.key, old


def _with_all_facts(groups: Sequence[EvaluationRequests], store: Store) -> Iterator[Reply]:
    """The stored reply to each request of one model, with its facts brought up to date."""
    model, stored, lines = groups[0].model, groups[0].replies, {}
    style = _shown_by_replies(model.reasoning, stored.values())
    for group in groups:
        answered = {r.key: r for r in group.requests if r.key in stored and stored[r.key].received}
        uncounted = [r for key, r in answered.items() if _needs_count(stored[key], r, model)]
        counts = count_tokens(Job(group.name, group.haystack, uncounted), model, store)
        for key, request in answered.items():
            facts, limits = request.facts(style), stored[key].limits
            if known := stored[key].facts:
                facts = (
                    known
                    if facts.reasoning == ReasoningStyle()
                    else replace(known, reasoning=facts.reasoning)
                )
            elif stored[key].outcome == "too_long" and limits.tokenizer:
                continue  # The count that showed the cut was not stored.
            if key in counts and model.tokenizer:
                facts = replace(facts, counted_tokens=counts[key])
                limits = replace(limits, tokenizer=model.tokenizer.id)
            # Release 0.1.0 took some models' windows for larger than they are.
            declared, window = (
                limits.declared_window or model.settings.context_window,
                model.own_window,
            )
            beyond = window and not declared and (stored[key].prompt_tokens or 0) > window
            facts = replace(facts, own_window=window if beyond else None)
            lines[key] = replace(stored[key], facts=facts, limits=limits)
    cuts = _cut_sizes(lines.values(), stored.values())
    for line in lines.values():
        if line.facts and (line.prompt_tokens, line.limits) in cuts:
            line = replace(line, facts=replace(line.facts, cut_size=line.prompt_tokens))
        yield line


def _needs_count(reply: Reply, request: PlannedRequest, model: Model) -> bool:
    if model.tokenizer is None or reply.prompt_tokens in (None, request.outline.words):
        return False
    checked_by = reply.limits.tokenizer
    return checked_by is None or (reply.outcome == "too_long" and checked_by != model.tokenizer.id)


def _cut_sizes(lines: Collection[Reply], stored: Iterable[Reply]) -> set[tuple[int | None, Limits]]:
    """The counts that mean a cut, each with the limits under which the server gave it."""
    counted = defaultdict(list)
    for line in lines:
        if line.facts and line.prompt_tokens and not line.limits.tokenizer:
            counted[line.limits].append((line.facts, line.prompt_tokens))
    cuts = {(size, limits) for limits, own in counted.items() for size in cut_sizes(own)}
    known = (r for r in stored if TRUNCATED in (r.detail or "") and not r.limits.tokenizer)
    return {*cuts, *((reply.prompt_tokens, reply.limits) for reply in known)}


def _shown_by_replies(style: ReasoningStyle, replies: Iterable[Reply]) -> ReasoningStyle:
    """If most replies close their reasoning without opening it, the template opens it."""
    unopened = [
        bool(reply.reasoning and (reply.raw or "").lstrip().startswith(reply.reasoning))
        for reply in replies
        if reply.outcome == "ok"
    ]
    opens = style.state is None and 2 * sum(unopened) > len(unopened)
    return replace(style, state="open") if opens else style
