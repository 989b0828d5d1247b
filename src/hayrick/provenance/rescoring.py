"""Check that a score's replies answer its requests, and score them again."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from hayrick.core.hashing import digest
from hayrick.core.prompts import PromptStats, digest_with_question, key_of
from hayrick.core.replies import SCORED, Reply
from hayrick.core.samples import Inputs
from hayrick.core.scorer import Judge, Scorer
from hayrick.core.task import Task
from hayrick.data.dataset import Row
from hayrick.inference.requests import Result
from hayrick.provenance import descriptions
from hayrick.provenance.findings import (
    Verification,
    expect,
    require,
)
from hayrick.provenance.reply_lines import (
    JUDGING,
    check_ending,
    last_result,
    linked_lines,
    was_judged,
)
from hayrick.scorers.answers import SCORERS
from hayrick.scorers.likelihood import LIKELIHOOD, continuations
from hayrick.scoring.records import (
    Details,
    Provenance,
    Record,
    SampleScore,
)
from hayrick.scoring.samples import score_sample, scorer_of
from hayrick.storage.store import Store

# A release can change these fields of a sample without raising a version, since no score moves.
# But a score that has the earlier wording then verifies in full only with the release that made it.
_WORDED = ("answer", "detail", "notes")
_Exchange = tuple[list[Reply], list[Reply]]  # A sample's replies, and the verdicts on them.


class _LeftOutError(Exception):
    """A check needs a source that a bundle left out."""


class PresentFiles(dict[str, Path]):
    """The sources that a bundle has."""

    def __missing__(self, name: str) -> Path:
        raise _LeftOutError(name)


@dataclass(frozen=True)
class AtHand:
    """How a score was made, and as much of its task and data as this machine has."""

    made_from: Provenance
    task: Task | None
    judge: Judge | None
    inputs: Inputs | None = None
    rows: list[Row] | None = None  # The samples as rebuilt. Only then are the inputs whole.


class ReplyLinks:
    def __init__(
        self, store: Store, record: Record, details: Details, found: Verification, at_hand: AtHand
    ) -> None:
        self.store, self.record, self.details, self.found = store, record, details, found
        self.made_from, self.task, self.judge = at_hand.made_from, at_hand.task, at_hand.judge
        self.inputs, self.rows = at_hand.inputs, at_hand.rows
        self.verdicts_needed: dict[str, int] = {}  # By sample, where the prompts were rebuilt.
        rebuilt = zip(details.samples, self.rows or (), strict=False)
        self.question_sizes = {sample.name: row.outline.question_size for sample, row in rebuilt}

    @contextmanager
    def unless_left_out(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except _LeftOutError as name:
            self.found.note(f"without {name}", consequence)

    def check(self) -> list[_Exchange]:
        """Each sample's replies and verdicts, once they are known to answer its requests."""
        samples, made_from = self.details.samples, self.made_from
        lines = functools.partial(linked_lines, self.store, self.record, self.found)
        answers = lines(made_from.model, {each: s for s in samples for each in s.replies})
        judged = lines(made_from.judge, {each: s for s in samples for each in s.verdicts})
        found = []
        for sample in samples:
            # Lines with one id can differ in their detail.
            replies = [
                max(answers[each], key=lambda line: line.detail == sample.detail)
                for each in sample.replies
            ]
            verdicts = [judged[each][0] for each in sample.verdicts]
            check_ending(made_from, sample, replies)
            for reply, key in zip(
                [*replies, *verdicts], self.request_keys(sample, replies), strict=False
            ):
                require(
                    reply.key == key,
                    "reply",
                    f"the reply to sample {sample.name} answers another request or model",
                )
            found.append((replies, verdicts))
        firsts = [answers[sample.replies[0]] for sample in samples if sample.replies]
        descriptions.check_latency(self.record, firsts)
        descriptions.check_usage(self.record, [*answers.values()], [*judged.values()], self.found)
        self.found.note(
            "reply", f"{sum(len(a) + len(b) for a, b in found)} stored replies match their requests"
        )
        return found

    def request_keys(self, sample: SampleScore, replies: list[Reply]) -> list[str]:
        """The keys of a sample's requests. Those made from a reply need the task's wording."""
        made_from, task = self.made_from, self.task
        key = functools.partial(key_of, digest(made_from.model), repeat=sample.repeat)
        texts = continuations(task, made_from.scorer, sample.key) if task else ()
        keys = [key(self.asked(sample, replies), made_from.request, continuations=texts)]
        if made_from.scorer == LIKELIHOOD and self.scorer() is None:  # Its texts are not known.
            keys = []
        if task and self.rows and self.inputs and task.follow_up and len(replies) > 1:
            prompt = task.follow_up.prompt(self.inputs, sample.key, replies[0].text)
            keys.append(key(prompt.digest(), made_from.follow_up_request or {}))
        keys += [reply.key for reply in replies[len(keys) :]]  # Its prompt cannot be rebuilt.
        if self.judge and self.inputs and was_judged(sample, replies):
            with self.unless_left_out("the judge's prompts are not rebuilt"):
                prompts = self.judge.prompts(self.inputs, sample.key, replies[-1].text)
                require(
                    len(prompts) == len(sample.verdicts)
                    or (sample.outcome not in SCORED and len(prompts) > len(sample.verdicts)),
                    "reply",
                    f"sample {sample.source_id} lacks a verdict, or has one too many",
                )
                self.verdicts_needed[sample.name] = len(prompts)
                judge, settings = digest(made_from.judge), made_from.judge_request or {}
                keys += [key_of(judge, each.digest(), settings) for each in prompts]
        return keys

    def asked(self, sample: SampleScore, replies: list[Reply]) -> str:
        """The digest of a sample's prompt, as it enters the key of the sample's first request."""
        size = replies[0].facts.question_size if replies and replies[0].facts else 0
        if size:  # Its engine was given the question apart.
            size = self.question_sizes.get(sample.name, size)
        return digest_with_question(sample.prompt, size)

    def scorer(self) -> Scorer | None:
        wanted = (self.made_from.scorer, self.made_from.scorer_version)
        task = self.task
        known = [task.scorer, scorer_of(task, LIKELIHOOD), *SCORERS.values()] if task else []
        return next((scorer for scorer in known if (scorer.name, scorer.version) == wanted), None)

    def rescore(self, exchanges: Sequence[_Exchange]) -> bool:
        """Compare each sample with what its replies score as. False if the scorer is gone."""
        made_from, scorer = self.made_from, self.scorer()
        if scorer is None:
            needed = f"version {made_from.scorer_version} of the scorer {made_from.scorer}"
            self.found.is_older("score", f"rescoring needs its task and {needed}", self.record)
            return False
        for place, sample in enumerate(self.details.samples):
            row = self.rows[place] if self.rows else as_row(sample)
            again = self.score_again(sample, row, scorer, *exchanges[place])
            if not self.rows and again is not sample:  # The dataset's own notes come first.
                own = sample.notes[: max(len(sample.notes) - len(again.notes), 0)]
                again = replace(again, notes=[*own, *again.notes])
            for name, stored in vars(sample).items() if again != sample else ():
                compared = f"sample {sample.name}'s {name}", stored, getattr(again, name)
                if name in _WORDED:
                    self.found.expect_unless_older(self.record, "score", *compared)
                else:
                    expect("score", *compared)
        return True

    def score_again(
        self,
        sample: SampleScore,
        row: Row,
        scorer: Scorer,
        replies: list[Reply],
        verdicts: list[Reply],
    ) -> SampleScore:
        """Rescore a sample. If a source that this needs was left out, return the stored sample."""
        judge = self.judge
        if judge is None or not was_judged(sample, replies):
            answered = replies and replies[-1].outcome == sample.outcome
            result = (
                last_result(replies) if answered else Result(sample.outcome, sample.detail, replies)
            )
            return score_sample(row, result, scorer)
        if self.inputs is None:
            return sample
        whole = self.verdicts_needed.get(sample.name) == len(verdicts) or sample.outcome in SCORED
        usable = whole and all(
            verdict.outcome == "ok" and judge.readable(sample.key, number, verdict.text)
            for number, verdict in enumerate(verdicts)
        )
        reason = (sample.detail or "").removeprefix(JUDGING)
        judged = Result("ok", None, verdicts) if usable else Result("failed", reason, verdicts)
        with self.unless_left_out("the verdicts are not read again"):
            return score_sample(row, last_result(replies), scorer, (judge, self.inputs, judged))
        return sample


def as_row(sample: SampleScore, notes: tuple[str, ...] = (), question_size: int = 0) -> Row:
    """A stored sample as a row of its dataset, without the sizes that scoring does not read."""
    stats = PromptStats(sample.prompt, 0, 0, 0, 0, question_size=question_size)
    return Row(
        source_id=sample.source_id,
        occurrence=sample.occurrence,
        repeat=sample.repeat,
        outline=stats,
        key=sample.key,
        document=sample.document,
        depth=sample.depth,
        notes=notes,
    )
