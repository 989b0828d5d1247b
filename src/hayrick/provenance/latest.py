"""The scores to show: those of the last run, or the latest of every model, task and length."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

from pydantic import ValidationError

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import parse_json
from hayrick.provenance.history import Current, all_entries, current_scores, stores_of
from hayrick.provenance.ledger import ADDED, MODELS, RUNS, Ledger, file_name
from hayrick.provenance.listing import read_ledgers, with_all_members
from hayrick.scoring.records import Summary
from hayrick.storage.workspace import Workspace


def shown_scores(workspace: Workspace) -> list[Summary]:
    """The last run's scores, and then those of `evaluate` and imports, with suites' means."""
    scores, added = current_scores(workspace), read_ledgers(workspace, ADDED).values()
    return [*scores, *_summaries(workspace, listed_ids(added, {s.model for s in scores}))]


def latest_scores(workspace: Workspace) -> list[Summary]:
    """The latest score of every model, task and length, starting with those of the last run."""
    named = listed_ids(read_ledgers(workspace, MODELS).values())
    named |= listed_ids(read_ledgers(workspace, ADDED).values(), named)
    listed = {(score.model, score.score_id): score for score in _summaries(workspace, named)}
    last_run = current_scores(workspace)
    first = [score for score in last_run if listed.pop((score.model, score.score_id), None)]
    return [*first, *listed.values(), *_passed_over(last_run, first)]


def _passed_over(last_run: Sequence[Summary], listed: Sequence[Summary]) -> Iterator[Summary]:
    """The last run's incomplete scores that did not replace an earlier, complete one."""
    shown = {(score.model, score.score_id) for score in listed}
    for score in last_run:
        if score.dataset_id and not score.complete and (score.model, score.score_id) not in shown:
            yield replace(score, model=f"{score.model} (last run)")


def listed_ids(ledgers: Iterable[Ledger], taken: Collection[str] = ()) -> dict[str, list[str]]:
    """Score ids by the name to show them under. `taken` has the names of a run's models."""
    named: dict[str, list[str]] = {}
    for ledger in ledgers:
        suffix = " (added)" if ledger.model in taken else ""
        for score in ledger.scores:
            named.setdefault(ledger.name_of(score) + suffix, []).append(score.id)
    return named


def _summaries(workspace: Workspace, named: Mapping[str, Sequence[str]]) -> list[Summary]:
    """The listed scores, with the models in the order in which they were scored."""
    entries = {e.summary.score_id: e for e in all_entries(stores_of(workspace))} if named else {}
    if missing := {each for ids in named.values() for each in ids} - entries.keys():
        console.warn(
            f"data/status/results lists {console.count(len(missing), 'score')} that this checkout "
            "lacks, so they are not shown. Run 'dvc pull'. After a merge, run 'hayrick run' as "
            "well."
        )
    members, models = {score_id: entry.members for score_id, entry in entries.items()}, []
    for name, ids in named.items():
        whole = with_all_members((each for each in ids if each in entries), members)
        if own := [entries[each] for each in ids if each in whole]:
            models.append((own[0].made_at, [replace(e.summary, model=name) for e in own]))
    return [score for _, own in sorted(models, key=lambda model: model[0]) for score in own]


def names_by_score(workspace: Workspace) -> dict[str, list[str]]:
    """The names of the runs that each score belongs to, by its id."""
    names: dict[str, list[str]] = {}
    for name in run_names(workspace):
        with contextlib.suppress(HayrickError):  # Only a command that asks for it needs the run.
            for score_id in {each for ids in read_run(workspace, name).values() for each in ids}:
                names.setdefault(score_id, []).append(name)
    return names


def run_names(workspace: Workspace) -> list[str]:
    return sorted(unquote(path.stem) for path in (workspace.root / RUNS).glob("*.json"))


def read_run(workspace: Workspace, name: str) -> dict[str, list[str]]:
    """The ids of a named run's scores, by model."""
    where = f"{RUNS}/{file_name(name)}"
    try:
        return parse_json((workspace.root / where).read_bytes(), Current).scores
    except (ValidationError, FileNotFoundError):
        raise HayrickError(
            f"{where} cannot be read. If two branches gave the name '{name}' to different runs, "
            "choose one with 'git checkout --ours' or '--theirs'. Otherwise name the run again."
        ) from None
