"""`hayrick compare`: what differs between two scores, and whether the gap is significant."""

import contextlib
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.core.files import as_dict
from hayrick.provenance.compare import Comparison, RunComparison, compare_records, compare_runs
from hayrick.provenance.history import UnknownScoreError, find_record
from hayrick.provenance.latest import run_names
from hayrick.provenance.ledger import ADDED, MODELS
from hayrick.provenance.listing import read_ledgers
from hayrick.storage.workspace import Workspace
from hayrick.versioning.baselines import find_baseline
from hayrick.versioning.revisions import stores_with


def compare(
    first: str | Path, second: str | Path, *, workspace: str | Path | None = None
) -> dict[str, Any]:
    """Compare two scores by their ids, or two runs. Changes are the second minus the first.

    For two ids, the result has `comparable` with its `reasons`, the `differences`, the `samples`
    that the dataset changed, the `split` of the change among them, the samples `differing` in
    reply or score, and a paired `test` on the samples that both scored. Where the judges differ,
    `agreement` says how far they agree on the same replies.

    If either is a model, a run's name, a git revision or a bundle's path, it has one such result
    for each task and length in `comparisons`, and the other scores in `only_first` and
    `only_second`.
    """
    return as_dict(compare_named(Workspace.find(workspace), str(first), str(second)))


def compare_named(workspace: Workspace, first: str, second: str) -> Comparison | RunComparison:
    models = (name for folder in (MODELS, ADDED) for name in read_ledgers(workspace, folder))
    if not {first, second} & {*run_names(workspace), *models}:  # A name such as "a" starts ids.
        with contextlib.suppress(UnknownScoreError):
            stores = stores_with(workspace, [first, second], replies=True)
            return compare_records(stores, find_record(stores, first), find_record(stores, second))
    before, after = (find_baseline(workspace, name, replies=True) for name in (first, second))
    stores = [*dict.fromkeys([*before.stores, *after.stores])]
    found = compare_runs(stores, before.scores, after.scores)
    if not found.comparisons:
        raise HayrickError(
            f"No score of '{second}' has a counterpart in '{first}'. A counterpart has the same "
            "task and length, and the same model if there are several. To compare any two scores, "
            "give their ids."
        )
    return found
