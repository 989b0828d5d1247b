"""`hayrick compare`: what differs between two scores, and whether the gap is significant."""

from pathlib import Path
from typing import Any

from hayrick.core.files import as_dict
from hayrick.provenance.compare import Comparison, compare_records
from hayrick.provenance.history import find_record
from hayrick.storage.workspace import Workspace
from hayrick.versioning.revisions import stores_with


def compare(first: str, second: str, *, workspace: str | Path | None = None) -> dict[str, Any]:
    """Compare two scores by their ids. Changes are the second minus the first.

    The result has `comparable` with its `reasons`, the `differences`, the changed `samples`, the
    `split` of the change among them, and a paired `test` on the samples that both scored. Where
    the judges differ, `agreement` says how far they agree on the same replies.
    """
    return as_dict(compare_scores(Workspace.find(workspace), first, second))


def compare_scores(workspace: Workspace, first: str, second: str) -> Comparison:
    stores = stores_with(workspace, [first, second])
    return compare_records(stores, find_record(stores, first), find_record(stores, second))
