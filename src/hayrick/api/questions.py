"""`hayrick questions`: draft checked questions from a folder of documents."""

import functools
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hayrick.benchmarks.haystack.authorship import writer_name
from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.config import params
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError
from hayrick.core.files import as_dict, user_path
from hayrick.core.sources import DOCUMENTS, OWN
from hayrick.drafting.checks import Drafter
from hayrick.drafting.drafts import Draft, Reason
from hayrick.drafting.others import OtherDocuments
from hayrick.drafting.passages import assignments
from hayrick.drafting.rounds import DRAFTS_PER_QUESTION, Asker, Ceiling, ceiling_of, draft_in_rounds
from hayrick.drafting.table import check_output, rows_of, would_lose_questions, write_table
from hayrick.engines.base import Model
from hayrick.inference.budget import Budget
from hayrick.inference.dispatch import LoadedModel
from hayrick.planning.models import resolve_model
from hayrick.planning.resolve import open_pins
from hayrick.planning.selection import Selection, select
from hayrick.planning.settings import Settings
from hayrick.scoring.watching import watched
from hayrick.storage.runs import noting_run
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import LOCK_FILE
from hayrick.versioning.absorbing import absorb_archives

_MOST_QUESTIONS = 10_000


@dataclass(frozen=True)
class DraftRow:
    question: str
    answer: str
    document: str
    evidence: list[str]
    kind: str
    dropped: str | None  # The reason, unless it is kept.


@dataclass(frozen=True, kw_only=True)
class Drafted:
    output: str
    wanted: int
    at_most: Ceiling
    params: str  # The lines that declare the file in `params.yaml`.
    drafts: list[DraftRow] = field(default_factory=list)
    kept: int = 0
    written: bool = False  # Whether `output` now holds the kept questions.
    dropped: dict[str, int] = field(default_factory=dict)  # By reason.
    problems: dict[str, int] = field(default_factory=dict)  # Why requests failed.
    cost: float | None = 0.0  # What this command spent, in US dollars.


def questions(
    documents: str | Path,
    *,
    output: str | Path,
    model: str,
    count: int = 50,
    plan: bool = False,
    base_url: str | None = None,
    tokenizer: str | None = None,
    concurrency: int | None = None,
    workspace: str | Path | None = None,
) -> dict[str, Any]:
    """Have `model` ("ENGINE:NAME") draft `count` checked questions on a folder of documents.

    They are written to `output`, an .xlsx, .csv or .jsonl file, unless you have edited it. The
    result has the number `kept`, the numbers `dropped` by reason, all the `drafts`, and the lines
    to add to `params.yaml` as `params`. With `plan`, nothing is sent, and `at_most` gives the
    greatest cost. Raises `IncompleteError` if the file is not written, or if failed requests leave
    too few questions.
    """
    server = Selection(base_url=base_url, tokenizer=tokenizer, concurrency=concurrency)
    selection = replace(server, documents=documents, questions=output, models=model)
    return as_dict(draft_questions(Workspace.find(workspace), selection, count, plan=plan))


def draft_questions(
    workspace: Workspace,
    selection: Selection,
    count: int,
    *,
    plan: bool,
    show: Callable[[Drafted], None] = lambda _: None,
) -> Drafted:
    """`show` is given what was drafted, even if that is so little that an error follows."""
    if type(count) is not int or not 1 <= count <= _MOST_QUESTIONS:
        raise HayrickError(f"--count should be a whole number from 1 to {_MOST_QUESTIONS:,}.")
    if not selection.documents:
        raise HayrickError("The folder's name is empty. Name the folder of documents.")
    check_output(output := user_path(str(selection.questions)), workspace.store)
    noting = nullcontext() if plan else noting_run(workspace, "questions")
    with workspace.sole_run(), noting, workspace.using_store():
        # The settings are those that a run on the finished file would have. They are not saved.
        document = params.read_document(workspace.params)
        settings = select(document, selection, workspace.root)
        name = settings.data.tasks[0].removeprefix(OWN)
        documents = _read_documents(workspace, settings, name)
        model = _resolve_drafter(workspace, settings, plan=plan)
        planned = assignments(documents, DRAFTS_PER_QUESTION * count)
        declared = {name: dict(document["data"]["questions"][name])}
        lines = params.as_yaml({"data": {"tasks": [OWN + name], "questions": declared}})
        drafted = Drafted(
            output=str(output), wanted=count, at_most=ceiling_of(planned, model), params=lines
        )
        if plan:
            return drafted
        console.say(describe_ceiling(drafted.at_most))
        with closing(LoadedModel()) as loaded, closing(sqlite3.connect("")) as index:
            budget = Budget(settings.budget)
            ask = Asker(workspace, model, budget, watched(loaded.run, scoring=False))
            drafter = Drafter(documents, OtherDocuments(documents, index), ask)
            drafts = draft_in_rounds(drafter, planned, count)
        reasons = Counter(draft.dropped for draft in drafts)
        drafted = replace(
            drafted,
            drafts=list(map(_row, drafts)),
            kept=reasons[None],
            written=_write(workspace, output, drafts, count, model),
            dropped={reason.value: reasons[reason] for reason in Reason if reasons[reason]},
            problems=dict(ask.problems.most_common()),
            cost=budget.spent if model.prices else None,
        )
        show(drafted)
        _require_enough(drafted)
    return drafted


def _write(workspace: Workspace, path: Path, drafts: list[Draft], count: int, model: Model) -> bool:
    """Write the kept questions, unless they are too few and an earlier file has others."""
    kept = [draft for draft in drafts if not draft.dropped]
    check_output(path, workspace.store)  # Drafting takes long enough for someone to edit the file.
    if not kept or (len(kept) < count and would_lose_questions(path, kept)):
        return False
    write_table(path, rows_of(kept, writer_name(model.identity)), workspace.store)
    return True


def describe_ceiling(most: Ceiling) -> str:
    cost = "at an unknown price" if most.cost is None else f"for {console.dollars(most.cost)}"
    return (
        f"At most {console.count(most.drafts, 'draft')} will be made and checked. That is at most "
        f"{most.requests:,} requests with about {most.input_tokens:,} prompt tokens, {cost}."
    )


def _require_enough(drafted: Drafted) -> None:
    if drafted.problems and drafted.kept < drafted.wanted:
        problem, count = next(iter(drafted.problems.items()))
        unwritten = "" if drafted.written else f", and {drafted.output} was not written"
        raise IncompleteError(
            f"{console.count(count, 'request')} failed: {problem.rstrip('.')}. So there are "
            f"{drafted.kept:,} of the {drafted.wanted:,} questions asked for{unwritten}. "
            "Every reply is kept, and the same command goes on from here."
        )
    if not drafted.kept:
        advice = "Try a stronger model; --json shows each draft with its reason."
        if 2 * drafted.dropped.get(Reason.CUT_OFF, 0) > len(drafted.drafts):
            advice = (
                "Most replies were cut off. If the model reasons, add it to params.yaml with "
                "'thinking_tokens', such as 4096."
            )
        raise IncompleteError(
            f"No draft passed the checks, so {drafted.output} was not written. {advice}"
        )
    if not drafted.written:
        raise IncompleteError(
            f"Only {drafted.kept:,} of the {drafted.wanted:,} questions asked for passed the "
            f"checks. {drafted.output} has others, so it is left as it is. Name another --output; "
            "no stored reply is bought again."
        )


def _read_documents(workspace: Workspace, settings: Settings, name: str) -> Documents:
    """Each distinct text once, as the task will read it."""
    store, declared = workspace.store, settings.data.questions[name]
    encoding = declared.encoding or settings.data.encoding
    files = OwnFiles(store, workspace.locate, settings.data).folder(declared.documents, encoding)
    names = dict[str, str]()
    for file, sha256 in files.items():
        if file.startswith(DOCUMENTS) and store.source(sha256).stat().st_size:
            names.setdefault(sha256, file.removeprefix(DOCUMENTS))
    if not names:
        raise HayrickError(f"The documents in {declared.documents} hold no text. Add some that do.")

    @functools.lru_cache(8)
    def text(name: str) -> str:
        return store.source(files[DOCUMENTS + name]).read_bytes().decode()

    return Documents(list(names.values()), text)


def _resolve_drafter(workspace: Workspace, settings: Settings, *, plan: bool) -> Model:
    ((label, chosen),) = settings.models.items()
    if chosen.mode != "chat":
        raise HayrickError(f"{label} is a base model, which cannot draft. Name a chat model.")
    absorb_archives(workspace)
    model = resolve_model(label, chosen, pins := open_pins(workspace), ask=not plan)
    if not plan:
        pins.save(workspace.root / LOCK_FILE)
    return model


def _row(draft: Draft) -> DraftRow:
    question, reason = draft.question, draft.dropped.value if draft.dropped else None
    said = question.question, "".join(question.answers), question.document, question.quotes
    return DraftRow(*said, draft.assignment.kind, reason)
