"""`hayrick import-replies`: turn replies that were made elsewhere into stored scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hayrick.api.scores import as_frame
from hayrick.benchmarks import get_task
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError, some_of
from hayrick.core.files import user_path
from hayrick.core.lengths import task_at_length
from hayrick.core.sources import mirror_folder
from hayrick.data.standalone import DatasetFlags
from hayrick.importing.datasets import dataset_for
from hayrick.importing.formats import FORMATS, read_logs
from hayrick.importing.groups import Group, group_rows
from hayrick.importing.keys import at_row
from hayrick.importing.scores import ImportedScore, keep_import, score_import
from hayrick.planning.settings import check_label
from hayrick.planning.specs import register_nearby
from hayrick.provenance.chain import import_facts
from hayrick.provenance.listing import add_scores
from hayrick.storage.workspace import Workspace
from hayrick.versioning.added import archive_if_shared

if TYPE_CHECKING:
    import polars as pl


def import_replies(
    file: str | Path,
    name: str,
    *,
    format: str | None = None,
    task: str | None = None,
    mirror: str | Path | None = None,
    length: int | str | None = None,
    samples: int | None = None,
    seed: int | None = None,
    tokenizer: str | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
) -> pl.DataFrame:
    """Score and store the replies in another tool's log, or in a folder of logs, as model `name`.

    Returns the new scores as `scores` does; `audit` has the comparison with the log. `task` and
    the arguments of `export` describe the log's dataset, where it does not itself. A repeated or
    foreign row raises before anything is stored. With missing or failed rows, the scores are
    stored as incomplete, and then this raises IncompleteError.
    """
    flags = DatasetFlags(
        length=length,
        samples=samples,
        seed=seed,
        tokenizer=tokenizer,
        mirror=mirror_folder(mirror) if mirror else None,
        options=options,
    )
    scores = import_logs(Workspace.find(workspace), user_path(file), name, format, task, flags)
    console.say(findings(scores))
    require_complete(scores)
    return as_frame([score.record.summary for score in scores])


def import_logs(
    workspace: Workspace,
    path: Path,
    name: str,
    format: str | None,
    task: str | None,
    flags: DatasetFlags,
) -> list[ImportedScore]:
    try:
        check_label(name.strip() or ".")
    except ValueError as error:
        raise HayrickError(f"--name '{name}': {error}.") from None
    if flags.mirror and not flags.mirror.is_dir():
        raise HayrickError(f"The mirror {flags.mirror} is not a folder. Correct the path.")
    if task:
        register_nearby([task], workspace)
        get_task(task)
    length = flags.check().length
    groups = group_rows(read_logs(path, format, task), task, length)
    if not groups:
        raise HayrickError(
            f"{path} holds no replies in a format that can be imported: "
            f"{format or ', '.join(FORMATS)}. Check the path, and that the tool logged its samples."
        )
    with workspace.using_store():
        workspace.claims.announce()
        scores = [
            score_import(dataset_for(group, flags, workspace), name, workspace)
            for group in console.progress("Importing", _scorable(groups, workspace), unit="score")
        ]
        for score in scores:
            keep_import(workspace, score)
        add_scores(workspace, [score.record.summary for score in scores])
        archive_if_shared(workspace)
    return scores


def _scorable(groups: Sequence[Group], workspace: Workspace) -> list[Group]:
    """Importing asks no model anything, so it leaves out the tasks that only a judge can score."""
    register_nearby([group.task for group in groups], workspace)
    judged = []
    for group in groups:
        with at_row(group.entries[0].where):
            task = get_task(group.task)
        if task.judge:
            judged.append(group)
        elif task.scorer.check:
            task.scorer.check()
    problem = f"a judge is needed to score {some_of([each.title for each in judged])}"
    if len(judged) == len(groups):
        raise HayrickError(f"Nothing can be imported, since {problem}. Use 'hayrick run' for that.")
    if judged:
        console.warn(f"{problem}, so those replies are not imported.")
    return [group for group in groups if group not in judged]


def findings(scores: Sequence[ImportedScore]) -> str:
    return "\n\n".join(console.sections(_findings(score)) for score in scores)


def _findings(score: ImportedScore) -> Iterator[tuple[str, str]]:
    summary, made_from = score.record.summary, score.record.provenance
    assert made_from and made_from.imported
    yield "Imported", task_at_length(summary.task, summary.length)
    for title, text in import_facts(made_from.imported, score.details).items():
        yield title.capitalize(), text or ""


def require_complete(scores: Sequence[ImportedScore]) -> None:
    """Name the samples that have no score, and their rows."""
    problems = []
    for score in scores:
        summary, repeats = score.record.summary, score.dataset.spec.repeats
        rows = enumerate(zip(score.details.samples, score.dataset.rows, strict=True))
        unscored = [
            f"{entry.where} ({sample.detail})"
            if entry
            else f"sample {sample.name} at position {place // repeats} (its row is missing)"
            for place, (sample, (_, entry)) in rows
            if sample.score is None
        ]
        if unscored:
            problems.append(
                f"{task_at_length(summary.task, summary.length)} is stored as incomplete, with "
                f"no score for {some_of(unscored, 5)}."
            )
    if problems:
        raise IncompleteError(
            f"{' '.join(problems)} Complete the log and import it again, or, if its run had fewer "
            "samples, give their number with --samples."
        )
