"""Watch a flow as it sends, for the progress bar and for `hayrick status`.

The watcher follows the reply log, so it sees batches and a cluster's workers as it sees this
process. The sending knows nothing of it.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hayrick.core import console
from hayrick.core.errors import first_line
from hayrick.core.lengths import task_at_length
from hayrick.inference.fit import likely_tokens
from hayrick.inference.requests import PlannedRequest
from hayrick.inference.send_plan import OPEN_PLANS, Flow, SendPlan
from hayrick.planning.plans import RunPlan, read_plan
from hayrick.scoring.partial import PartialScore, Tally
from hayrick.storage.replies import LogTail
from hayrick.storage.runs import Progress, note_progress

# A look comes each second, or less often where it would take more than this share of a core.
_CPU_SHARE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0, 60.0
_BAR = "{n:,}/{total:,} |{bar:12}| {elapsed}{postfix}"


def watched(flow: Flow, *, scoring: bool = True) -> Flow:
    """Without `scoring`, the requests are only counted, as those of no dataset must be."""

    def run(plan_id: str) -> None:
        with _watching(OPEN_PLANS[plan_id], scoring):
            flow(plan_id)

    return run


@contextmanager
def _watching(plan: SendPlan, scoring: bool) -> Iterator[None]:
    watcher, ended = _Watcher(plan, scoring), threading.Event()

    def keep_looking() -> None:
        try:
            with console.progress("", total=len(plan.keys), bar_format=_BAR, miniters=0) as bar:
                while True:
                    began, last = time.thread_time(), ended.is_set()
                    # The score stage follows, so the last look only counts.
                    watcher.look(bar, seconds=0 if last else _CPU_SHARE * _SHORTEST_PAUSE)
                    if last:
                        return
                    pause = (time.thread_time() - began) / _CPU_SHARE
                    ended.wait(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))
        except Exception as error:
            console.warn(f"the run goes on, but shows no more progress: {first_line(error)}.")

    (thread := threading.Thread(target=keep_looking, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@dataclass
class _Pace:
    """The requests of one hosted model, or of all the local ones, which take turns."""

    left: dict[str, int] = field(default_factory=dict)  # The tokens of each, by its key.
    done: int = 0  # In tokens.
    first: tuple[float, int] | None = None  # When the first replies were seen, and their tokens.

    def seconds_left(self, failed: Container[str]) -> float:
        """At the pace since the first replies, which leaves out the loading of a model."""
        if not (tokens := sum(size for key, size in self.left.items() if key not in failed)):
            return 0
        if self.done and not self.first:
            self.first = time.monotonic(), self.done
        since, before = self.first or (0, 0)
        gained = self.done - before
        return tokens * (time.monotonic() - since) / gained if gained else math.inf


class _Watcher:
    def __init__(self, plan: SendPlan, scoring: bool) -> None:
        run = read_plan(plan.workspace, RunPlan) if scoring else None
        models = [queue.model for queue in plan.queues]
        self._plan, self._spent_before = plan, plan.budget.spent
        self._tails = [LogTail(plan.workspace.store, each) for each in {m.id for m in models}]
        self._is_priced = all(model.prices for model in models)
        self._is_batched = any(model.capabilities.batched for model in models)
        self._evaluations = [
            PartialScore(group, plan, run) if run else Tally(group, plan) for group in plan.groups
        ]
        self._needing = defaultdict[str, list[Tally]](list)  # By the request's key.
        for evaluation in self._evaluations:
            for key in evaluation.places:
                self._needing[key].append(evaluation)
        self._paces = defaultdict[str | None, _Pace](_Pace)
        self._unanswered: dict[str, tuple[PlannedRequest, _Pace]] = {}
        for queue in plan.queues:
            pace = self._paces[None if queue.model.capabilities.local else queue.model.label]
            for request in (request for job in queue.jobs for request in job.requests):
                self._unanswered[request.key] = request, pace
                pace.left[request.key] = likely_tokens(request) + 1
        self._cost = 0.0
        self._latest: Tally | None = None

    def look(self, bar: Any, seconds: float) -> None:
        """Take in new replies, score them for at most so many CPU seconds, and show the result."""
        self._read_replies()
        if self._latest:
            deadline = time.thread_time() + seconds
            for evaluation in (self._latest, *self._evaluations):
                evaluation.score_until(deadline)
        failures, budget = self._plan.failures, self._plan.budget
        left = max(pace.seconds_left(failures) for pace in self._paces.values())
        progress = Progress(
            [evaluation.progress() for evaluation in self._evaluations],
            # A cluster's workers report to the budget only when they end.
            max(budget.spent, self._spent_before + self._cost) if self._is_priced else None,
            budget.limit,
            None if self._is_batched or left == math.inf else round(left, 1),
        )
        note_progress(self._plan.stage, progress)
        if not bar.disable:
            bar.set_postfix_str(self._caption(progress), refresh=False)
            bar.update(bar.total - sum(key not in failures for key in self._unanswered) - bar.n)

    def _read_replies(self) -> None:
        for reply in (reply for tail in self._tails for reply in tail.new_replies()):
            # An open log may be a killed run's, with an earlier attempt at the same request.
            if (wanted := self._unanswered.get(reply.key)) and reply.attempt >= wanted[0].attempt:
                _, pace = self._unanswered.pop(reply.key)
                pace.done += pace.left.pop(reply.key)
                self._cost += reply.cost or 0.0
                for evaluation in self._needing[reply.key]:
                    evaluation.add(reply)
                    self._latest = evaluation

    def _caption(self, progress: Progress) -> str:
        parts = [f"{console.duration(progress.seconds_left)} left"] if progress.seconds_left else []
        if failed := sum(each.failed for each in progress.evaluations):
            parts.append(f"{failed:,} failed")
        if self._latest and (row := self._latest.progress()).partial_score is not None:
            where = f"{task_at_length(row.task, row.length)}, {row.model}"
            parts.append(f"partial score {row.partial_score:.2f} on {where}")
        return console.printable(", ".join(parts))
