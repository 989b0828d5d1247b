"""Check the parts of a record that its ids do not cover: its files, protocol and usage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hayrick.config.models import ModelSettings
from hayrick.core.files import parse_json, to_json
from hayrick.core.prompts import Decoding
from hayrick.core.replies import Reply
from hayrick.core.scorer import Judge
from hayrick.core.sources import DOCUMENTS, OWN, is_stored, public_url
from hayrick.core.task import Task
from hayrick.data.validation import rule_names
from hayrick.engines.base import Model
from hayrick.planning.plans import Evaluation, sources_of
from hayrick.provenance.findings import Verification, expect, require
from hayrick.scoring.deviations import deviations, import_deviations
from hayrick.scoring.latency import latency_of
from hayrick.scoring.records import Provenance, Record
from hayrick.scoring.summaries import usage_of

# The lines of the log that hold one reply. There are several if it was received more than once.
Lines = Sequence[Reply]


def check_own_files(made_from: Provenance) -> None:
    spec = made_from.spec
    own = {file.name: file.sha256 for file in made_from.files if file.name.startswith(OWN)}
    has_documents = any(name.startswith(DOCUMENTS) for name in own)
    require(
        spec.own == own and bool(spec.documents) == has_documents,
        "recipe",
        "its settings and its list of sources disagree on which of the user's files it used",
    )


def check_files(record: Record, made_from: Provenance, found: Verification) -> None:
    """Check each file's recorded description against the task's own."""
    named = {source.name: source for source in sources_of(made_from.spec)}
    names = sorted(file.name for file in made_from.files)
    found.expect_unless_older(record, "source", "list of files", names, sorted(named))
    for file in (file for file in made_from.files if file.name in named):
        source = named[file.name]
        urls: list[str | None] = [*map(public_url, source.locations)] or [None]
        # With no published hash, only the mirror's receipts could tell.
        pinned = file.sha256 == source.sha256 if source.sha256 else file.pinned
        again = {
            **{name: getattr(source, name) for name in ("kind", "revision", "licence", "credit")},
            "url": file.url if file.url in urls else urls[0],
            "pinned": pinned or not (file.from_mirror or source.sha256),
            "from_mirror": file.from_mirror and not is_stored(source),
        }
        for name, value in again.items():
            whose = f"{file.name}'s {name}"
            found.expect_unless_older(record, "source", whose, getattr(file, name), value)


def check_protocol(record: Record, made_from: Provenance, task: Task, found: Verification) -> None:
    """Check the options, filter, validation and kinds of request against the task's own."""
    spec, judged = made_from.spec, bool(task.judge) and not _replaced_scorer(made_from, task)
    rules = rule_names(record.summary.samples, spec, task)
    found.expect_unless_older(
        record, "recipe", "options", sorted(spec.options), sorted(task.options)
    )
    found.expect_unless_older(record, "filter", "rule", made_from.filter_rule, task.filter_rule)
    found.expect_unless_older(record, "dataset", "validation", made_from.validation.rules, rules)
    found.expect_unless_older(record, "reply", "use of a judge", bool(made_from.judge), judged)
    require(
        (made_from.follow_up_request is None) == (task.follow_up is None)
        and (made_from.judge is None) == (made_from.judge_request is None),
        "reply",
        "its requests are not those that its task makes",
    )


def _replaced_scorer(made_from: Provenance, task: Task) -> str | None:
    return None if made_from.scorer == task.scorer.name else made_from.scorer


@dataclass(frozen=True)
class _RecordedModel(Model):
    """A model as a record shows it: by its identity, and by the settings that it was sent."""

    sent: Sequence[tuple[Decoding, Mapping[str, Any]]] = ()  # For each of the task's requests.

    def decoding(self, own: Decoding) -> Decoding:
        settings = next(sent for wanted, sent in self.sent if wanted == own)
        return parse_json(to_json({"temperature": None, "top_p": None, **settings}), Decoding)


def _recorded(
    identity: dict[str, Any], is_open: bool, *sent: tuple[Decoding, Mapping[str, Any] | None]
) -> Model:
    return _RecordedModel(
        label="",
        settings=ModelSettings.model_construct(engine=identity["engine"], model=""),
        identity=identity,
        chat_template=identity.get("chat_template"),
        open_weights=is_open or bool(identity["weights"].keys() & {"commit", "sha256"}),
        sent=[(own, settings or {}) for own, settings in sent],
    )


def deviations_of(made_from: Provenance, task: Task, judge: Judge | None, cut: int) -> list[str]:
    """The deviations that follow from a record. `cut` counts the replies that were cut off."""
    if made_from.imported:
        return import_deviations(made_from)
    evaluation = Evaluation("", made_from.spec, _replaced_scorer(made_from, task))
    first = task.decoding(made_from.spec), made_from.request
    second = [(task.follow_up.decoding, made_from.follow_up_request)] if task.follow_up else []
    model, judging = _recorded(made_from.model, made_from.open_model, first, *second), None
    if judge and made_from.judge:
        sent = judge.decoding, made_from.judge_request
        judging = judge, _recorded(made_from.judge, False, sent)
    return [*deviations(evaluation, made_from.files, model, judging, cut), *made_from.alterations]


def check_usage(
    record: Record, replies: Sequence[Lines], verdicts: Sequence[Lines], found: Verification
) -> None:
    """Check the token and cost totals, and the served model names.

    A reply may be on several lines of the log, and any of them may be the one that was counted.
    """
    made_from, stored = record.provenance, record.summary.usage
    assert made_from
    usage = {name: _nearest_total(replies, name, stored.get(name)) for name in usage_of([])}
    if made_from.judge:
        usage["judge_cost"] = _nearest_total(verdicts, "cost", stored.get("judge_cost"))
    names = [{line.served_model for line in lines} for lines in replies]
    said = {None, *made_from.served_as}
    served = sorted(filter(None, set[str | None]().union(*(own & said or own for own in names))))
    # The first release's bundles kept one line of each reply, which may be another attempt's.
    if any(line.attempt > 1 for lines in (*replies, *verdicts) for line in lines):
        found.expect_unless_older(record, "reply", "usage", stored, usage)
        found.expect_unless_older(record, "reply", "served_as", made_from.served_as, served)
    else:
        expect("reply", "usage", stored, {name: usage.get(name) for name in stored})
        found.expect_unless_older(record, "reply", "usage", stored, usage)
        expect("reply", "served_as", made_from.served_as, served)


def check_latency(record: Record, replies: Sequence[Lines]) -> None:
    """Check the latency figures, unless a reply was received twice with different times."""
    if all(len({(line.timing, line.cached_tokens) for line in lines}) == 1 for lines in replies):
        for name, again in latency_of(lines[0] for lines in replies).items():
            expect("reply", name, getattr(record.summary, name), again)


def _nearest_total(replies: Sequence[Lines], name: str, stored: float | None) -> float | None:
    """The stored total if some choice of lines could give it, and else the greatest one."""
    least, most = (
        usage_of([pick(lines, key=lambda r: getattr(r, name) or 0) for lines in replies])[name]
        for pick in (min, max)
    )
    between = stored and (least or 0) - 1e-9 <= stored <= (most or 0) + 1e-9
    return stored if between or stored == least else most
