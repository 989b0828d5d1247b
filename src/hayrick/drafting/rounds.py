"""Draft in rounds until enough questions are kept, through the pipeline's own sender."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hayrick.core import console
from hayrick.core.prompts import Decoding, Prompt, PromptStats
from hayrick.core.replies import SCORED
from hayrick.drafting.checks import MOST_CHECKS, Drafter
from hayrick.drafting.drafts import Draft, Reason, without_duplicates
from hayrick.drafting.passages import Assignment
from hayrick.drafting.prompts import CHECKING, DRAFTING, drafting_prompt
from hayrick.engines.base import Model
from hayrick.inference.budget import Budget
from hayrick.inference.forecast import Expected, expected_cost
from hayrick.inference.pending import ask
from hayrick.inference.send_plan import Flow, SendPlan
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace

DRAFTS_PER_QUESTION = 4  # At most. It bounds the cost if the model's drafts are poor.


class _DraftStore(Store):
    """Drafts quote documents that no score may ever use, so no archive or bundle reads them."""

    @property
    def replies(self) -> Path:
        return self.root / "drafts/replies"


@dataclass(frozen=True)
class Ceiling:
    """The most that drafting can send, if no reply is stored and each uses its whole budget."""

    drafts: int
    requests: int
    input_tokens: int  # An estimate.
    cost: float | None  # In US dollars. None if the price is unknown.


def ceiling_of(planned: Sequence[Assignment], model: Model) -> Ceiling:
    """A check's prompt is at most about half as long again as the prompt of its draft."""
    sizes = [PromptStats.of(drafting_prompt(each)).estimated_tokens for each in planned]
    expected = [
        Expected(round(size * factor), model.decoding(decoding).max_tokens, times=times)
        for size in sizes
        for decoding, times, factor in ((DRAFTING, 1, 1), (CHECKING, MOST_CHECKS, 1.5))
    ]
    return Ceiling(
        drafts=len(planned),
        requests=sum(each.times for each in expected),
        input_tokens=sum(each.times * each.prompt_tokens for each in expected),
        cost=expected_cost(expected, model, cached=False),
    )


class Asker:
    """Asks one model, within one budget, and keeps count of why requests failed."""

    def __init__(self, workspace: Workspace, model: Model, budget: Budget, flow: Flow) -> None:
        self._workspace = replace(workspace, store=_DraftStore(workspace.store.root))
        self._model, self._budget, self._flow = model, budget, flow
        self.problems = Counter[str]()

    def __call__(
        self, step: str, prompts: Sequence[Prompt], decoding: Decoding
    ) -> list[str | Reason]:
        plan, replies = SendPlan(self._workspace, self._budget, "drafting"), list[str | Reason]()
        for result in ask(plan, self._model, step, prompts, decoding, self._flow):
            if result.outcome not in SCORED:
                self.problems[result.detail or result.outcome] += 1
                replies.append(Reason.FAILED)
            elif result.outcome == "ok" and result.replies[-1].text.strip():
                replies.append(result.replies[-1].text)
            else:
                replies.append(Reason.CUT_OFF)
        return replies


def draft_in_rounds(drafter: Drafter, planned: Sequence[Assignment], count: int) -> list[Draft]:
    """All the drafts that were made, of which at most `count` are kept."""
    drafts: list[Draft] = []
    kept = 0
    while kept < count and len(drafts) < len(planned):
        # As many as the share that has passed so far suggests.
        size = math.ceil((count - kept) * max(len(drafts), 1) / max(kept, 1))
        new = drafter.draft(planned[len(drafts) : len(drafts) + size])
        drafts = list(without_duplicates([*drafts, *new]))
        kept = sum(not draft.dropped for draft in drafts)
        console.say(f"{kept:,} of {console.count(len(drafts), 'draft')} passed the checks.")
        # Probably the server is down or the budget is spent, and more drafts would fare no better.
        if 2 * sum(draft.dropped is Reason.FAILED for draft in new) > len(new):
            break
    places = itertools.count(1)
    return [
        replace(draft, dropped=Reason.SURPLUS)
        if not draft.dropped and next(places) > count
        else draft
        for draft in drafts
    ]
