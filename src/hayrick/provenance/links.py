"""The links of one task's score, from its source bytes to its figure, and how to check each."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hayrick.benchmarks import find_task
from hayrick.core.files import link, plain
from hayrick.core.hashing import digest, file_digest
from hayrick.core.prompts import Prompt, PromptStats, key_of
from hayrick.core.replies import SCORED, Reply
from hayrick.core.sources import CODE, FetchedFile, SourceFile
from hayrick.core.task import Inputs, Scorer, Task
from hayrick.core.tokenizers import TIKTOKEN_SUFFIX
from hayrick.data.dataset import Row, dataset_id, recipe
from hayrick.data.selection import build_samples, choose_rows, filter_rows, inputs_of
from hayrick.engines import ENGINES, JUDGE_ENGINES
from hayrick.engines.base import provider_of
from hayrick.engines.entailment import is_entailment_model
from hayrick.inference.reader import READER_VERSION
from hayrick.inference.requests import Result, answer_to_score
from hayrick.inference.stored_lines import read_again
from hayrick.provenance.findings import (
    WITHOUT_SOURCES,
    Verification,
    compare_figures,
    is_same,
    read_stored,
    require,
)
from hayrick.scorers.answers import SCORERS
from hayrick.scoring.breakdowns import further_figures
from hayrick.scoring.records import (
    STATISTICS_VERSION,
    Details,
    Provenance,
    Record,
    ReplyLink,
    SampleScore,
    score_id,
)
from hayrick.scoring.samples import score_sample
from hayrick.scoring.summaries import tally
from hayrick.sources import mirror as mirrors
from hayrick.sources.hub import OTHER_VOCABULARIES, TOKENIZER_FILES
from hayrick.storage.replies import all_replies
from hayrick.storage.store import Store
from hayrick.tokens.encodings import ENCODINGS
from hayrick.tokens.tokenizer import EstimatingTokenizer

_TOKENIZER_NAMES = (
    *TOKENIZER_FILES,
    *OTHER_VOCABULARIES,
    "config.json",
    *(f"{name}{TIKTOKEN_SUFFIX}" for name in ENCODINGS),
)
_UNREAD = PromptStats("", 0, 0, 0, 0, ())


class _LeftOutError(Exception):
    """A check needs a source that a bundle left out."""


class _Present(dict[str, Path]):
    def __missing__(self, name: str) -> Path:
        raise _LeftOutError(name)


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
        self.inputs: Inputs | None = None
        self.at_hand: Inputs | None = None  # The same, or as much of them as a bundle has.
        own, identity = self.task and self.task.judge, made_from.judge
        self.judge = None
        if own and identity:
            self.judge = own.for_model(entailment=is_entailment_model(identity))

    def run(self, left_out: Collection[str], mirror: Path | None, *, rebuild: bool) -> None:
        paths = self.sources(left_out, mirror)
        self.recipe()
        spec = self.made_from.spec
        if self.task is None:
            own = any(name.startswith(CODE) for name in spec.own)
            code = (
                "the task's recorded Python code" if own else f"version {spec.version} of the task"
            )
            self.found.is_older("dataset", f"rebuilding it needs {code}", self.record)
        elif rebuild and len(paths) < len(self.made_from.files):
            self.found.status = WITHOUT_SOURCES
            self.found.not_recomputed["dataset"] = (
                "rebuilding it needs the sources that were left out"
            )
            self.at_hand = Inputs(self.made_from.spec, _Present(paths), EstimatingTokenizer())
        elif rebuild:
            self.inputs = self.at_hand = self.open_inputs(paths)
        self.dataset()
        self.score(self.replies())

    def note(self, link: str, finding: str) -> None:
        self.found.checked.setdefault(link, finding)

    @contextmanager
    def unless_left_out(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except _LeftOutError as name:
            self.note(f"without {name}", consequence)

    def sources(self, left_out: Collection[str], mirror: Path | None) -> dict[str, Path]:
        paths = {}
        for file in self.made_from.files:
            kind, path = (
                "wording" if file.kind == "wording" else "source",
                self.store.source(file.sha256),
            )
            if file.sha256 in left_out and not path.exists():
                if mirror is None:
                    continue
                path = self.from_mirror(mirror, file)
            require(path.is_file(), kind, f"{file.name} is missing")
            actual = file_digest(path)
            require(
                actual == file.sha256,
                kind,
                f"{file.name} has the SHA-256 {actual}, not {file.sha256}",
            )
            paths[file.name] = path
        self.note("source", f"{len(paths)} of {len(self.made_from.files)} files rehashed")
        return paths

    def from_mirror(self, mirror: Path, file: FetchedFile) -> Path:
        mirrors.require(mirror, SourceFile(file.name), self.scratch)
        return mirror / file.name

    def recipe(self) -> None:
        summary, spec = self.record.summary, self.made_from.spec
        same = digest(recipe(spec, self.made_from.files)) == summary.recipe_id
        require(
            same and (summary.task, summary.length) == (spec.task, spec.length),
            "recipe",
            "the settings and sources are not those that the recipe id covers",
        )
        self.note("recipe", "the settings and sources give its id")

    def open_inputs(self, paths: Mapping[str, Path]) -> Inputs:
        for file in (file for each in self.made_from.spec.tokenizers for file in each.sources()):
            known = file.name.split("/", 2)[2] in _TOKENIZER_NAMES and file.name in paths
            require(
                known and file_digest(paths[file.name]) == file.sha256,
                "source",
                f"{file.name} is not among its files",
            )
            link(paths[file.name], self.scratch.source(file.sha256 or ""))
        # The scratch store has no remembered token counts, so each is made afresh.
        return inputs_of(self.made_from.spec, paths, self.scratch)

    def dataset(self) -> None:
        samples = self.details.samples
        if self.inputs:
            rows = filter_rows(self.inputs)
            dropped = [row for row in rows if row.dropped]
            require(
                (len(rows), dropped) == (self.made_from.rows, self.details.dropped),
                "filter",
                "the sources give other dropped rows",
            )
            chosen = choose_rows(self.made_from.spec, rows)
            require(
                [row.source_id for row in chosen] == [s.source_id for s in samples],
                "sample",
                "the seed chooses other rows",
            )
            for built, stored in zip(build_samples(self.inputs, chosen), samples, strict=True):
                require(
                    built.prompt.digest() == stored.prompt,
                    "dataset",
                    f"sample {stored.source_id} is rebuilt with another prompt",
                )
                require(
                    plain(built.key) == plain(stored.key),
                    "dataset",
                    f"sample {stored.source_id} is rebuilt with another answer key",
                )
        same = dataset_id([(s.prompt, s.key) for s in samples]) == self.record.summary.dataset_id
        require(same, "dataset", "the samples are not those that the dataset id covers")
        self.note(
            "dataset",
            f"{len(samples)} samples {'rebuilt, which ' if self.inputs else ''}give its id",
        )

    def replies(self) -> list[tuple[list[Reply], list[Reply]]]:
        identities = filter(None, (self.made_from.model, self.made_from.judge))
        stored = {
            ReplyLink(r.key, r.id): r
            for each in identities
            for r in all_replies(self.store, digest(each))
        }
        found = []
        for sample in self.details.samples:
            where = f"sample {sample.source_id}"
            for each in (*sample.replies, *sample.verdicts):
                require(each in stored, "reply", f"the reply to {where} is missing or was altered")
            replies, verdicts = (
                [stored[each] for each in links] for links in (sample.replies, sample.verdicts)
            )
            for reply, key in zip(
                [*replies, *verdicts], self.request_keys(sample, replies), strict=False
            ):
                require(
                    reply.key == key,
                    "reply",
                    f"the reply to {where} answers another request or model",
                )
            for identity, own in (
                (self.made_from.model, replies),
                (self.made_from.judge, verdicts),
            ):
                for reply in own if identity else ():
                    self.check_reading(reply, str(identity and identity["engine"]), where)
            if sample.outcome in SCORED:
                require(
                    replies and replies[-1].outcome == sample.outcome,
                    "reply",
                    f"{where} has another outcome",
                )
            found.append((replies, verdicts))
        self.note(
            "reply", f"{sum(len(a) + len(b) for a, b in found)} stored replies match their requests"
        )
        return found

    def check_reading(self, reply: Reply, engine: str, where: str) -> None:
        """Check that a reply is what its stored response reads as."""
        if reply.facts is None:
            return
        if engine not in ENGINES | JUDGE_ENGINES:
            self.found.is_older("reply", f"reading it needs the engine {engine}", self.record)
            return
        if read_again(reply, provider_of(engine).parse).id == reply.id:
            return
        problem = f"the reply to {where} is not what its stored response reads as"
        require(reply.reader != READER_VERSION, "reply", problem)
        self.found.is_older("reply", f"it was read by version {reply.reader}", self.record)

    def request_keys(self, sample: SampleScore, replies: Sequence[Reply]) -> list[str]:
        """The keys of a sample's requests. Those made from a reply need the task's wording."""
        made_from, task = self.made_from, self.task

        def key(identity: object, prompt: Prompt, settings: Mapping[str, Any] | None) -> str:
            return key_of(digest(identity), prompt.digest(), settings or {})

        keys = [key_of(digest(made_from.model), sample.prompt, made_from.request)]
        if task and self.inputs and task.follow_up and len(replies) > 1:
            prompt = task.follow_up.prompt(self.inputs, sample.key, replies[0].text)
            keys.append(key(made_from.model, prompt, made_from.follow_up_request))
        answer = answer_to_score(Result(sample.outcome, None, list(replies))) if replies else None
        if self.judge and self.at_hand and (sample.verdicts or answer is not None):
            with self.unless_left_out("the judge's prompts are not rebuilt"):
                prompts = self.judge.prompts(self.at_hand, sample.key, replies[-1].text)
                require(
                    len(prompts) == len(sample.verdicts) or sample.outcome not in SCORED,
                    "reply",
                    f"sample {sample.source_id} lacks a verdict, or has one too many",
                )
                keys += [key(made_from.judge, each, made_from.judge_request) for each in prompts]
        return keys

    def scorer(self) -> Scorer | None:
        wanted = (self.made_from.scorer, self.made_from.scorer_version)
        known = [self.task.scorer, *SCORERS.values()] if self.task else []
        return next((scorer for scorer in known if (scorer.name, scorer.version) == wanted), None)

    def score(self, replies: Sequence[tuple[list[Reply], list[Reply]]]) -> None:
        summary, samples, scorer = self.record.summary, self.details.samples, self.scorer()
        made_from = self.made_from
        if scorer is None:
            needed = f"version {made_from.scorer_version} of the scorer {made_from.scorer}"
            self.found.is_older("score", f"rescoring needs its task and {needed}", self.record)
        if made_from.statistics_version != STATISTICS_VERSION:
            needed = f"version {made_from.statistics_version} of the statistics"
            self.found.is_older("interval", f"it is not checked, which needs {needed}", self.record)
        for sample, (answers, verdicts) in zip(samples, replies, strict=True):
            if sample.outcome not in SCORED:
                require(
                    sample.score is None,
                    "score",
                    f"sample {sample.source_id} has a score without a reply",
                )
            elif scorer:
                again = self.score_again(sample, scorer, answers, verdicts)
                require(
                    is_same([sample.score, sample.parts], [again.score, again.parts])
                    and further_figures([sample]) == further_figures([again]),
                    "score",
                    f"sample {sample.source_id} has {sample.score}, but scores {again.score}",
                )
        official = not summary.deviations and all(file.pinned for file in self.made_from.files)
        compare_figures(self.record, {**plain(tally(samples)), "official": official}, self.found)
        again_id = score_id(
            summary.recipe_id, summary.dataset_id or "", self.made_from, summary.official, samples
        )
        require(again_id == summary.score_id, "score", "its id is not the hash of all that made it")
        self.note(
            "score", f"{'rescored' if scorer else 'summed'} as {summary.score}, which gives its id"
        )

    def score_again(
        self, sample: SampleScore, scorer: Scorer, answers: list[Reply], verdicts: list[Reply]
    ) -> SampleScore:
        row = Row(sample.source_id, sample.occurrence, _UNREAD, sample.key, None, None, ())
        result = Result(sample.outcome, None, answers)
        if self.judge is None or answer_to_score(result) is None:
            return score_sample(row, result, scorer)
        if self.at_hand is None:
            return sample
        texts = enumerate(verdict.text for verdict in verdicts)
        require(
            all(self.judge.readable(sample.key, number, text) for number, text in texts),
            "score",
            f"sample {sample.source_id} has a score, but a verdict on it cannot be read",
        )
        judged = self.judge, self.at_hand, Result("ok", None, verdicts)
        with self.unless_left_out("the verdicts are not read again"):
            return score_sample(row, result, scorer, judged)
        return sample
