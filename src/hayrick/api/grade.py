"""`hayrick grade`: score replies that were made elsewhere."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from hayrick.benchmarks import get_task
from hayrick.core.errors import HayrickError, first_line
from hayrick.core.reasoning import split_reasoning
from hayrick.core.sources import SourceFile, mirror_folder
from hayrick.core.task import AnswerKey, Score, Scorer, Task
from hayrick.planning.specs import register_nearby

_PASSED_ON = ("length", "position", "source_id")


def grade(
    rows: Iterable[Mapping[str, Any]], *, mirror: str | Path | None = None
) -> list[dict[str, Any]]:
    """Score rows that have `task`, `response`, `references` and, where the task needs it, `extra`.

    Returns a row for each, in order, with `score`, `answer` and any further `parts`. The score is
    None where the response is None. `mirror` is for scorers that read wording, and for rows whose
    `extra` only names a source row. This needs no workspace.
    """
    return grade_located(((f"row {number}", row) for number, row in enumerate(rows, 1)), mirror)


def grade_located(
    rows: Iterable[tuple[str, Any]], mirror: str | Path | None
) -> list[dict[str, Any]]:
    """Like `grade`, for rows that come with the place to name in a message."""
    if mirror and not mirror_folder(mirror).is_dir():
        raise HayrickError(f"The mirror {mirror} is not a folder. Correct the path.")
    graded, fetch = [], functools.cache(functools.partial(_fetch, mirror))
    named = functools.cache(_task_named)
    for where, row in rows:
        try:
            graded.append(_grade_row(row, named, fetch))
        except HayrickError as error:
            raise HayrickError(f"{where}: {error}") from None
    return graded


def _task_named(name: str) -> Task:
    register_nearby([name])
    return get_task(name)


def _fetch(mirror: str | Path | None, file: SourceFile) -> Path:
    from hayrick.sources.fetch import fetch_all
    from hayrick.storage.workspace import store_without_workspace

    folder = mirror_folder(mirror) if mirror else None
    (path,) = fetch_all([file], folder, store_without_workspace()).values()
    return path


def _grade_row(
    row: Any, named: Callable[[str], Task], fetch: Callable[[SourceFile], Path]
) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise HayrickError("it should be an object with 'task', 'response' and 'references'.")
    if missing := [name for name in ("task", "response", "references") if name not in row]:
        raise HayrickError(
            f"'{missing[0]}' is missing. Add 'response' to the rows of 'hayrick export'."
        )
    task, response = named(str(row["task"]).strip()), row["response"]
    if not isinstance(response, str | None):
        raise HayrickError("'response' should be text in quotes, or null for a failed request.")
    key = _answer_key(task, row, fetch)
    try:
        score = None if response is None else _score(task.scorer, response, key)
    except (TypeError, AttributeError, LookupError, ValueError, ArithmeticError, re.error) as error:
        raise HayrickError(
            f"'references' or 'extra' is not as 'hayrick export' gives it ({first_line(error)})."
        ) from None
    return {
        "task": task.name,
        **{name: row[name] for name in _PASSED_ON if name in row},
        "score": score.value if score else None,
        "answer": score.answer if score else None,
        **({"parts": score.parts} if score and score.parts else {}),
    }


def _score(scorer: Scorer, response: str, key: AnswerKey) -> Score:
    """As a run scores it: without its reasoning, and as 0 if that never ends."""
    split = split_reasoning(response)
    return Score(0.0, None) if split.unfinished else scorer.score(split.answer, key)


def _answer_key(
    task: Task, row: Mapping[str, Any], fetch: Callable[[SourceFile], Path]
) -> AnswerKey:
    """The row's key, with what the scorer needs from the source row and from the wording."""
    scorer, references, extra = task.scorer, row["references"], row.get("extra") or {}
    if not isinstance(extra, dict):
        raise HayrickError("'extra' should be an object, as 'hayrick export' gives it.")
    references = [references] if isinstance(references, str) else references
    if scorer.look_up and _lacking(scorer, extra):
        found = scorer.look_up(AnswerKey(references, extra), fetch)
        references, extra = found.references, found.extra
    if not isinstance(references, list) or not references or None in references or "" in references:
        raise HayrickError("'references' should be a list of the right answers.")
    if lacking := _lacking(scorer, extra):
        raise HayrickError(
            f"{task.name} needs '{lacking[0]}' in 'extra', as 'hayrick export' gives it."
        )
    if any(Path(entry.name).name not in extra for entry in scorer.wording):
        extra = extra | scorer.wording_extra({each.name: fetch(each) for each in scorer.wording})
    return AnswerKey(references, extra)


def _lacking(scorer: Scorer, extra: Mapping[str, Any]) -> list[str]:
    return [name for name in scorer.needs if extra.get(name) in (None, "", [], {})]
