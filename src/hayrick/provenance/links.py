"""The links of one task's score, from its source bytes to its figure, and how to check each."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hayrick.benchmarks import find_task
from hayrick.core.hashing import digest
from hayrick.core.replies import SCORED
from hayrick.core.samples import Inputs, Sample
from hayrick.core.sources import CODE
from hayrick.core.task import Task
from hayrick.data.dataset import Row, dataset_id, recipe
from hayrick.data.selection import build_samples, choose_rows, filter_rows
from hayrick.engines.entailment import is_entailment_model
from hayrick.provenance import descriptions
from hayrick.provenance.findings import (
    WITHOUT_CODE,
    WITHOUT_SOURCES,
    WITHOUT_TEXT,
    Omissions,
    Verification,
    compare_figures,
    expect,
    read_stored,
    require,
)
from hayrick.provenance.privacy import is_private, public_sample, without_quotations
from hayrick.provenance.rescoring import AtHand, PresentFiles, ReplyLinks, as_row
from hayrick.provenance.source_files import open_inputs, rehash_code, rehash_sources
from hayrick.provenance.validations import check_validation
from hayrick.scoring.records import (
    STATISTICS_VERSION,
    Details,
    Provenance,
    Record,
    SampleScore,
    score_id,
)
from hayrick.scoring.summaries import model_notes, tally
from hayrick.storage.store import Store
from hayrick.tokens.tokenizer import EstimatingTokenizer


class Links:
    """The links of one task's score in one store, in the order in which they were made."""

    def __init__(
        self,
        store: Store,
        record: Record,
        made_from: Provenance,
        found: Verification,
        scratch: Store,
    ) -> None:
        self.store, self.record, self.made_from = store, record, made_from
        self.found, self.scratch = found, scratch
        self.details = read_stored("score", store.details(record.score_id), Details)
        task = find_task(made_from.spec)
        self.task: Task | None = task if task and task.version == made_from.spec.version else None
        own, identity = self.task and self.task.judge, made_from.judge
        self.judge = None
        if own and identity:
            self.judge = own.for_model(entailment=is_entailment_model(identity))

    def run(self, omitted: Omissions, *, rebuild: bool) -> None:
        withheld = self.record.score_id in omitted.text_of
        paths = rehash_sources(self.made_from, self.store, self.scratch, omitted, withheld=withheld)
        self.found.note("source", f"{len(paths)} of {len(self.made_from.files)} files rehashed")
        if code := self.made_from.code:
            rehashed = rehash_code(self.made_from, self.store, omitted)
            self.found.note("code", f"{rehashed} of {len(code)} files rehashed, none run")
        self.recipe()
        if self.task:
            self.protocol(self.task)
        if withheld:
            self.without_text()
            return
        at_hand = self.rebuild(paths, wanted=rebuild)
        self.dataset(rebuilt=at_hand.rows is not None)
        replies = ReplyLinks(self.store, self.record, self.details, self.found, at_hand)
        self.summary("rescored" if replies.rescore(replies.check()) else "summed")

    def rebuild(self, paths: dict[str, Path], *, wanted: bool) -> AtHand:
        """Rebuild the samples if their sources and code are here, and else say what is missing."""
        spec, at_hand = self.made_from.spec, AtHand(self.made_from, self.task, self.judge)
        if self.task is None:
            own = any(name.startswith(CODE) for name in spec.own)
            code = (
                "the task's recorded Python code" if own else f"version {spec.version} of the task"
            )
            self.found.is_older("dataset", f"rebuilding it needs {code}", self.record)
        elif wanted and len(paths) < len(self.made_from.files):
            self.found.lower(WITHOUT_SOURCES)
            self.found.not_recomputed["dataset"] = (
                "rebuilding it needs the sources that were left out"
            )
            return replace(at_hand, inputs=Inputs(spec, PresentFiles(paths), EstimatingTokenizer()))
        elif wanted and any(each.has_code for each in spec.tokenizers):
            self.found.lower(WITHOUT_CODE)
            self.found.not_recomputed["dataset"] = "verifying never runs a model's own code"
            return replace(at_hand, inputs=Inputs(spec, paths, EstimatingTokenizer()))
        elif wanted:
            inputs = open_inputs(self.made_from, paths, self.scratch)
            return replace(at_hand, inputs=inputs, rows=list(self.rebuilt(inputs)))
        return at_hand

    def protocol(self, task: Task) -> None:
        descriptions.check_files(self.record, self.made_from, self.found)
        descriptions.check_protocol(self.record, self.made_from, task, self.found)

    def without_text(self) -> None:
        """Check a score that was shared without the user's files, its answer keys and replies."""
        require(is_private(self.made_from.spec), "reply", "its replies are missing")
        for sample in self.details.samples:
            require(
                sample == public_sample(sample),
                "dataset",
                f"sample {sample.name} holds text, which nothing in this bundle can confirm",
            )
        self.found.lower(WITHOUT_TEXT)
        self.found.not_recomputed |= {
            "dataset": "the user's files, the prompts and the answer keys were left out",
            "reply": "the replies were left out, so nothing confirms them or their usage",
            "score": "each sample's score, document, depth and notes are taken as stored",
        }
        self.summary("summed", withheld=True)

    def recipe(self) -> None:
        summary, spec = self.record.summary, self.made_from.spec
        same = digest(recipe(spec, self.made_from.files)) == summary.recipe_id
        require(
            same and (summary.task, summary.length) == (spec.task, spec.length),
            "recipe",
            "the settings and sources do not hash to the recipe id",
        )
        descriptions.check_own_files(self.made_from)
        self.found.note("recipe", "the settings and sources give its id")

    def dataset(self, *, rebuilt: bool) -> None:
        samples, stored_id = self.details.samples, self.record.summary.dataset_id
        same = dataset_id([(s.prompt, s.key) for s in samples]) == stored_id
        require(same, "dataset", "the samples do not hash to the dataset id")
        self.found.note(
            "dataset",
            f"{len(samples)} samples {'rebuilt, which ' if rebuilt else ''}give its id",
        )

    def rebuilt(self, inputs: Inputs) -> Iterator[Row]:
        spec, samples, task = inputs.spec, self.details.samples, self.task
        if task and task.fills_length:  # Before generating however many a record asks for.
            expect("sample", "number of samples", len(samples), (spec.samples or 0) * spec.repeats)
        require(spec.repeats <= len(samples), "sample", "it has fewer samples than repeats")
        rows = filter_rows(inputs)
        require(
            (len(rows), [row for row in rows if row.dropped])
            == (self.made_from.rows, self.details.dropped),
            "filter",
            "filtering the sources again drops other rows",
        )
        chosen = choose_rows(spec, rows)
        require(
            [row.source_id for row in chosen] == [s.source_id for s in samples],
            "sample",
            "the seed chooses other rows",
        )
        for built, stored in zip(build_samples(inputs, chosen), samples, strict=True):
            whose = f"sample {stored.name}'s"
            notes = self.prompt_notes(stored, built)
            for name in ("key", "occurrence", "repeat", "document", "depth"):
                expect("dataset", f"{whose} {name}", getattr(stored, name), getattr(built, name))
            yield as_row(stored, notes, len(built.prompt.question))

    def prompt_notes(self, stored: SampleScore, built: Sample) -> tuple[str, ...]:
        """Check a sample's prompt, and give the notes on it."""
        expect("dataset", f"sample {stored.name}'s prompt", stored.prompt, built.prompt.digest())
        return built.notes

    def summary(self, how: str, *, withheld: bool = False) -> None:
        summary, samples, made_from = self.record.summary, self.details.samples, self.made_from
        if made_from.statistics_version != STATISTICS_VERSION:
            needed = f"version {made_from.statistics_version} of the statistics"
            self.found.is_older("interval", f"it is not checked, which needs {needed}", self.record)
        for sample in samples:
            require(
                (sample.score is not None) == (sample.outcome in SCORED),
                "score",
                f"sample {sample.name} has a score without a reply, or a reply without a score",
            )
        expect("dataset", "validated id", made_from.validation.dataset_id, summary.dataset_id)
        check_validation(self.store, made_from.validation, self.found)
        again = tally(samples)
        again["notes"] |= model_notes(made_from, again["notes"], len(samples))
        if withheld:
            again["notes"] = without_quotations(again["notes"])
        if self.task:
            cut = again["outcomes"]["out_of_budget"]
            again["deviations"] = descriptions.deviations_of(made_from, self.task, self.judge, cut)
        official = not summary.deviations and all(file.pinned for file in made_from.files)
        compare_figures(self.record, again | {"official": official, "superseded": None}, self.found)
        again_id = score_id(
            summary.recipe_id, summary.dataset_id or "", made_from, summary.official, samples
        )
        require(
            again_id == summary.score_id and not self.record.members,
            "score",
            "its id is not the hash of its recorded inputs and results",
        )
        self.found.note("score", f"{how} as {summary.score}, which gives its id")
