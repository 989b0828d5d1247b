"""Read stored responses again, with this release's reader and all that is known by now.

A tokenizer that was set later can show that the server cut a prompt, and so can another cut.
"""

from contextlib import closing
from dataclasses import replace

from hayrick.core.replies import SCORED, Reply
from hayrick.engines.base import Model
from hayrick.inference.fit import count_tokens
from hayrick.inference.reader import TRUNCATED, read_reply
from hayrick.inference.requests import EvaluationRequests, Job, PlannedRequest
from hayrick.storage.replies import ReplyLog
from hayrick.storage.store import Store


def reread(group: EvaluationRequests, store: Store, *, log: bool) -> None:
    """Bring the group's replies up to date. With `log`, the new lines go into the reply log too."""
    changed = _new_readings(group, store)
    group.replies.update({reply.key: reply for reply in changed})
    if changed and log:
        with closing(ReplyLog(store, group.model.id)) as file:
            for reply in changed:
                file.append(reply)


def _new_readings(group: EvaluationRequests, store: Store) -> list[Reply]:
    model, stored = group.model, group.replies
    answered = {request.key: request for request in group.requests if request.key in stored}
    uncounted = [each for key, each in answered.items() if _needs_count(stored[key], each, model)]
    counts = count_tokens(Job(group.name, group.haystack, uncounted), model, store)
    cuts = {(r.prompt_tokens, r.limits) for r in stored.values() if TRUNCATED in (r.detail or "")}
    changed = []
    for key, request in answered.items():
        old = stored[key]
        facts, limits = old.facts or request.facts, old.limits
        if key in counts and model.tokenizer:
            facts = replace(facts, counted_tokens=counts[key])
            limits = replace(limits, tokenizer=model.tokenizer.id)
        elif old.outcome in SCORED and (old.prompt_tokens, limits) in cuts:
            facts = replace(facts, cut_size=old.prompt_tokens)
        new = read_reply(replace(old, facts=facts, limits=limits), model.provider.parse)
        if new.id != old.id:
            changed.append(replace(new, reading=old.reading + 1))
    return changed


def _needs_count(reply: Reply, request: PlannedRequest, model: Model) -> bool:
    if model.tokenizer is None or reply.prompt_tokens in (None, request.outline.words):
        return False
    checked_by = reply.limits.tokenizer
    return checked_by is None or (reply.outcome == "too_long" and checked_by != model.tokenizer.id)
