"""Find the scores that a name stands for, for the regression gate and for `compare`."""

from pathlib import Path

from hayrick.core.errors import HayrickError
from hayrick.core.files import link, user_path
from hayrick.core.hashing import short
from hayrick.provenance.findings import is_same
from hayrick.provenance.gate import BUNDLE, Baseline
from hayrick.provenance.history import (
    UnknownScoreError,
    current_scores,
    find_details,
    find_with_members,
    stores_of,
)
from hayrick.provenance.latest import latest_scores, run_names, shown_scores
from hayrick.provenance.unpacking import open_bundle
from hayrick.scoring.records import Record, Summary, score_id
from hayrick.scoring.summaries import tally
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.names import named_scores
from hayrick.versioning.revisions import commit_of, scores_at, stores_with


def find_baseline(workspace: Workspace, name: str, *, replies: bool = False) -> Baseline:
    """Try the name as a model, a run, a git revision, a bundle and a score's id, in that order.

    A model of an earlier run comes after a bundle, so that it never hides a pinned baseline.
    With `replies`, those of a score that only another commit has are fetched too.
    """

    def found(kind: str, scores: list[Summary]) -> Baseline:
        ids = [each.score_id for each in scores]
        return Baseline(scores, stores_with(workspace, ids, replies=replies), kind)

    if scores := [score for score in shown_scores(workspace) if score.model == name]:
        return found("model", scores)
    if name in run_names(workspace):
        return found("run", named_scores(workspace, name))
    if commit_of(workspace, name):
        return found("git revision", _at_revision(workspace, name))
    # A flag is relative to the current folder, and a setting to the workspace.
    for path in (user_path(name), workspace.locate(name)):
        if path.is_file():
            return _from_bundle(workspace, path)
    if scores := [score for score in latest_scores(workspace) if score.model == name]:
        return found("model", scores)
    try:
        stores = stores_with(workspace, [name])
    except UnknownScoreError:
        is_shallow = workspace.git("rev-parse", "--is-shallow-repository") == "true"
        advice = (
            "This clone is shallow, so fetch the rest of the history first."
            if is_shallow
            else "'hayrick scores --all' lists the scores; in a fresh clone, run 'dvc pull' first."
        )
        raise HayrickError(
            f"'{name}' is not a model, a run's name, a git revision, a bundle or a score's id. "
            + advice
        ) from None
    return found("score", [r.summary for r in find_with_members(stores, name)])


def _at_revision(workspace: Workspace, revision: str) -> list[Summary]:
    """A revision's scores: those of its last run, and its latest for anything else scored here."""

    def subject(score: Summary) -> object:
        return score.model, score.task, score.length

    last = scores_at(workspace, revision)
    lacking = {*map(subject, current_scores(workspace))} - {*map(subject, last)}
    earlier = scores_at(workspace, revision, latest=True) if lacking else []
    return [*last, *(score for score in earlier if subject(score) in lacking)]


def _from_bundle(workspace: Workspace, path: Path) -> Baseline:
    """A bundle's scores. They are kept in the store's cache, out of the archive and the report."""
    kept = Store(workspace.store.cached("bundles", workspace.store.file_digest(path)))
    with open_bundle(path) as (store, manifest):
        records = find_with_members([store], *manifest.scores)
        if altered := [each.score_id for each in records if not _gives_its_id(store, each)]:
            raise HayrickError(
                f"The score {short(altered[0])} in {path} has been altered, so it cannot be a "
                "baseline. 'hayrick audit --verify --bundle' says where."
            )
        for folder in ("replies", "details", "superseded", "scores"):
            for file in filter(Path.is_file, (store.root / folder).rglob("*")):
                link(file, kept.root / store.name_of(file))
    return Baseline([each.summary for each in records], [*stores_of(workspace), kept], BUNDLE)


def _gives_its_id(store: Store, record: Record) -> bool:
    """Whether a record and its samples hash to its id. This check needs no source file."""
    summary = record.summary
    if record.provenance is None:
        return True  # Only the scores that a mean is made of are compared.
    samples = find_details([store], record).samples
    ids = summary.recipe_id, summary.dataset_id or ""
    if score_id(*ids, record.provenance, summary.official, samples) != summary.score_id:
        return False
    again = tally(samples)
    return again["complete"] == summary.complete and is_same(again["score"], summary.score)
