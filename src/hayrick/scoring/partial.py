"""Score an evaluation's replies as they arrive. Such a score is only shown, and never kept."""

import functools
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import replace

from hayrick.benchmarks import task_of
from hayrick.core.replies import SCORED, Reply
from hayrick.core.samples import Inputs
from hayrick.data.dataset import Row
from hayrick.data.outputs import open_inputs, read_dataset
from hayrick.inference.pending import read_results
from hayrick.inference.requests import EvaluationRequests, Result, is_pending, result_of
from hayrick.inference.send_plan import SendPlan
from hayrick.planning.plans import RunPlan
from hayrick.scoring.breakdowns import contributions
from hayrick.scoring.records import SampleScore
from hayrick.scoring.samples import score_sample, scorer_of
from hayrick.storage.runs import EvaluationProgress


class Tally:
    """Counts the requests of one evaluation in one stage, or of one step of drafting."""

    def __init__(self, group: EvaluationRequests, plan: SendPlan) -> None:
        self.group, self._plan = group, plan
        self.places = defaultdict[str, list[int]](list)  # The samples that need each request.
        for place, requests in enumerate(group.samples):
            for request in requests:
                self.places[request.key].append(place)
        stored = (request for request in group.requests if not is_pending(request, group))
        self._replies = {request.key: group.replies[request.key] for request in stored}

    def add(self, reply: Reply) -> None:
        self._replies[reply.key] = reply

    def score_until(self, deadline: float) -> None:
        """A plain tally has nothing to score."""

    def progress(self) -> EvaluationProgress:
        done, problems = 0, Counter[str]()
        for key in self.places:
            if (reply := self._replies.get(key)) and reply.outcome in SCORED:
                done += 1
            elif reason := self._plan.problem(key) or (reply and reply.detail):
                problems[reason] += 1
        evaluation = self.group.evaluation
        return EvaluationProgress(
            stage=self._plan.stage,
            model=evaluation.model,
            task=evaluation.spec.task,
            length=evaluation.spec.length,
            requests=len(self.places),
            done=done,
            failed=problems.total(),
            retries=sum(self._plan.retries[key] for key in self.places),
            problems=dict(problems.most_common(5)),
            samples=len(self.group.samples),
        )


class PartialScore(Tally):
    """Also scores the replies as they arrive."""

    def __init__(self, group: EvaluationRequests, plan: SendPlan, run: RunPlan) -> None:
        super().__init__(group, plan)
        self._task, judging = task_of(group.evaluation.spec), run.judging(group.evaluation)
        self._scorer = scorer_of(self._task, group.evaluation.scorer)
        self._judge = judging[0] if judging else None
        self._unscored = set(range(len(group.samples)))  # Those that have changed since a look.
        self._scores: dict[int, SampleScore] = {}
        self._mean: float | None = None
        self._note = None if self._scorer.previews else "scored at the end"
        if self._judge and plan.stage == "infer":
            self._note = "scored by the judge"

    def add(self, reply: Reply) -> None:
        super().add(reply)
        self._unscored.update(self.places[reply.key])

    def score_until(self, deadline: float) -> None:
        """Score new replies until this thread's CPU clock reaches the deadline."""
        before = len(self._scores)
        try:
            while self._unscored and not self._note and time.thread_time() < deadline:
                sample = self._score(place := self._unscored.pop())
                if sample and sample.score is not None:
                    self._scores[place] = sample
        except Exception:  # The score stage will meet the same error, and report it.
            self._note, self._scores, self._mean = "scored at the end", {}, None
        if len(self._scores) > before:
            self._mean = statistics.fmean(contributions(list(self._scores.values())))

    def _score(self, place: int) -> SampleScore | None:
        """None unless all the replies that decide the sample's score are here."""
        requests = [replace(each, unreadable=False) for each in self.group.samples[place]]
        if (result := result_of(requests, self._replies, {})).outcome not in SCORED:
            return None
        row = self._rows[place]
        if self._judge is None:
            awaits_more = self._task.follow_up and len(requests) == 1
            if awaits_more and result.replies[0].text.strip():
                return None
            return score_sample(row, result, self._scorer)
        for index, verdict in enumerate(result.replies):
            if verdict.outcome != "ok" or not self._judge.readable(row.key, index, verdict.text):
                return None
        judged = self._judge, self._inputs, result
        return score_sample(row, self._answers[place], self._scorer, judged)

    @functools.cached_property
    def _rows(self) -> list[Row]:
        return read_dataset(self._plan.workspace, self.group.evaluation.spec).rows

    @functools.cached_property
    def _inputs(self) -> Inputs:
        return open_inputs(self._plan.workspace, self.group.evaluation.spec)

    @functools.cached_property
    def _answers(self) -> list[Result]:
        return read_results(self._plan.workspace, "replies", self.group.evaluation)

    def progress(self) -> EvaluationProgress:
        counts = super().progress()
        return replace(counts, scored=len(self._scores), partial_score=self._mean, note=self._note)
