"""The stored records of a score: its figures, its provenance, and each sample's result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from hayrick.core.hashing import digest
from hayrick.core.lengths import Length
from hayrick.core.replies import Outcome
from hayrick.core.samples import AnswerKey, Candidate, Spec
from hayrick.core.sources import FetchedFile
from hayrick.data.dataset import Validation

STATISTICS_VERSION = 2  # Raised whenever a score's interval can move.
ENOUGH_CLUSTERS = 20
FEW_DOCUMENTS = (
    f"the samples share fewer than {ENOUGH_CLUSTERS} documents or questions, "
    "so the interval is rough"
)
LOST_TO_FORM = "the reply is right, but its task's scorer gives it 0 for its form"  # Of a mean.
OWN_QUESTIONS = "the model is scored on questions that it wrote, which may favour it"
UNPINNED = " is not known to be the pinned file"  # A deviation, after the file's name.
PARTIAL_PROMPT = "the model reads only part of the prompt on purpose, so no cut is looked for"
IMPORTED = "its replies were imported from another tool's log"
LOGGED_KEYS = "imported/samples.json"  # The source of an imported score that is not on our samples.
PROMPT_NOTES = {  # On an imported sample whose prompt is not known to be ours.
    "cut": "the log's prompt is Hayrick's with a part cut out",
    "different": "the log's prompt differs from Hayrick's",
    "unknown": "the log does not hold the prompt",
}
# The deviations that every table names beside the score: each one's mark, and its footnote symbol.
MARKED_DEVIATIONS = {
    PARTIAL_PROMPT: ("partial prompt", "¶"),
    IMPORTED: ("imported", "‖"),
}


@dataclass(frozen=True, kw_only=True)
class Part:
    """The score of one group of a task's samples."""

    by: str
    group: str
    samples: int  # Those that have a score.
    score: float
    ci_low: float
    ci_high: float
    figures: dict[str, float | str]


@dataclass(frozen=True)
class Latency:
    """The median and 95th percentile of the seconds to a reply's first token, and to its end."""

    first_token_p50: float | None = None
    first_token_p95: float | None = None
    total_p50: float | None = None
    total_p95: float | None = None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A row of `hayrick scores`. A suite's mean has the suite as `task`, and no dataset."""

    score_id: str
    dataset_id: str | None
    recipe_id: str
    model: str
    task: str
    length: Length
    score: float | None  # The mean over the samples that have a score.
    ci_low: float | None
    ci_high: float | None
    samples: int
    outcomes: dict[str, int]
    complete: bool
    official: bool
    deviations: list[str]
    problems: dict[str, int] = field(default_factory=dict)  # Why samples have no score.
    notes: dict[str, int] = field(default_factory=dict)  # Cuts and quirks, with their counts.
    figures: dict[str, float | str] = field(default_factory=dict)  # What else a benchmark reports.
    metrics: dict[str, float] = field(default_factory=dict)  # The mean of each of the parts.
    breakdown: list[Part] = field(default_factory=list)
    usage: dict[str, float | int | None] = field(default_factory=dict)
    latency: Latency = field(default_factory=Latency)
    # The same for the prompts that were "cached", "uncached", or of which that is "not reported".
    latency_by_cache: dict[str, Latency] = field(default_factory=dict)
    superseded: str | None = None  # Why it is now known to be wrong. A record itself never says.

    @property
    def scored(self) -> int:
        return self.samples - self.outcomes["too_long"] - self.outcomes["failed"]

    @property
    def lost_to_form(self) -> int:
        """How many right replies the task's own scorer gave 0 for their form."""
        from hayrick.benchmarks import TASKS

        quirks = TASKS[self.task].scorer.form_quirks if self.task in TASKS else ()
        return sum(self.notes.get(note, 0) for note in (*quirks, LOST_TO_FORM))

    @property
    def form_remark(self) -> str:
        return f"{self.lost_to_form:,} right but misformatted" if self.lost_to_form else ""

    @property
    def marks(self) -> list[str]:
        marks = [mark for each, (mark, _) in MARKED_DEVIATIONS.items() if each in self.deviations]
        return [*marks, "own questions"] if OWN_QUESTIONS in self.notes else marks

    @property
    def usable(self) -> bool:
        """Whether it can be ranked, tested and drawn."""
        return self.complete and self.score is not None and not self.superseded

    @property
    def marked_model(self) -> str:
        """The model's name with the marks, for a table that has no other place for them."""
        return f"{self.model} ({', '.join(self.marks)})" if self.marks else self.model


@dataclass(frozen=True, kw_only=True)
class Import:
    """The log that a score's replies came from. It may hold secrets, so only its hash is kept."""

    format: str
    files: dict[str, str]  # Each one's name, by its SHA-256.
    prompts: dict[str, int]  # How many are "identical" to ours, "cut", "different", and so on.
    metric: str | None  # The other tool's own, with the mean of its scores.
    score: float | None
    differences: dict[str, float]  # Its score of each sample that we score otherwise.
    unchecked: list[str]


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Everything that produced a task's score, except the samples."""

    spec: Spec
    files: list[FetchedFile]
    filter_rule: str
    rows: int
    validation: Validation
    model: dict[str, Any]  # The identity.
    served_as: list[str]
    request: dict[str, Any]
    scorer: str
    scorer_version: int
    follow_up_request: dict[str, Any] | None = None
    judge: dict[str, Any] | None = None
    judge_request: dict[str, Any] | None = None
    statistics_version: int = 1
    # What the deviations depend on, beyond the model's identity and its request.
    open_model: bool = False
    alterations: list[str] = field(default_factory=list)  # How its server changes a prompt.
    imported: Import | None = None

    @property
    def code(self) -> dict[str, str]:
        """The SHA-256 of each file of a model or a judge that is the user's own code, by name."""
        files = {"model": self.model.get("code", {}), "judge": (self.judge or {}).get("code", {})}
        return {f"{who}/{name}": sha256 for who in files for name, sha256 in files[who].items()}

    @property
    def sources(self) -> dict[str, str]:
        """The same for every stored file that the score was made from."""
        return {file.name: file.sha256 for file in self.files} | self.code


@dataclass(frozen=True)
class RunInfo:
    """The circumstances in which a score was first made. They enter no id."""

    at: str
    hayrick: str
    git_commit: str | None
    uncommitted: bool  # Whether the workspace's files differed from that commit.


@dataclass(frozen=True, kw_only=True)
class Record:
    format: Literal[1] = 1
    summary: Summary
    made: RunInfo
    provenance: Provenance | None = None
    members: list[str] = field(default_factory=list)  # The scores that a suite's mean is made of.

    @property
    def score_id(self) -> str:
        return self.summary.score_id


@dataclass(frozen=True)
class ReplyLink:
    key: str
    id: str


@dataclass(frozen=True, kw_only=True)
class SampleScore:
    source_id: str
    occurrence: int
    prompt: str  # Its digest.
    key: AnswerKey
    document: str | None
    depth: float | None
    outcome: Outcome
    detail: str | None
    replies: list[ReplyLink]
    verdicts: list[ReplyLink]
    score: float | None
    answer: str | None
    notes: list[str]
    parts: dict[str, float | None] = field(default_factory=dict)
    repeat: int = 0

    @property
    def name(self) -> str:
        """The key by which a sample is paired across models and versions."""
        name = f"{self.source_id}#{self.occurrence}" if self.occurrence else self.source_id
        return f"{name}~{self.repeat}" if self.repeat else name


@dataclass(frozen=True, kw_only=True)
class Details:
    format: Literal[1] = 1
    samples: list[SampleScore]
    dropped: list[Candidate]


def score_id(
    recipe_id: str,
    dataset_id: str,
    provenance: Provenance,
    official: bool,
    samples: Sequence[SampleScore],
) -> str:
    """A hash of everything that produced a score, down to each reply."""
    version, log = provenance.statistics_version, provenance.imported
    return digest(
        {
            "recipe": recipe_id,
            "dataset": dataset_id,
            "model": provenance.model,
            "request": provenance.request,
            "scorer": [provenance.scorer, provenance.scorer_version],
            "judge": provenance.judge,
            "official": official,
            **({"statistics": version} if version > 1 else {}),  # The first ids had no such entry.
            **({"imported": vars(log) | {"files": sorted(log.files)}} if log else {}),
            "samples": [
                [
                    s.source_id,
                    s.occurrence,
                    s.outcome,
                    s.score,
                    [r.id for r in (*s.replies, *s.verdicts)],
                ]
                for s in samples
            ],
        }
    )


def suite_id(name: str, members: Sequence[str]) -> str:
    return digest([name, list(members)])
