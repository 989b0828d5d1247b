"""A score's validation: its stored results, the check of them, and their Data Docs."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hayrick.core.errors import HayrickError
from hayrick.core.files import read_json
from hayrick.core.hashing import file_digest
from hayrick.data.dataset import Validation
from hayrick.data.validation_files import Result, is_hash, result_paths, suite_name
from hayrick.provenance.findings import BrokenError, Verification, read_stored, require
from hayrick.provenance.history import stores_of
from hayrick.scoring.records import Provenance, Record
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace


@dataclass(frozen=True)
class StoredResult:
    """One validation of a dataset. There are several if the expectations have changed."""

    result: str  # The names of its files in a store, an archive or a bundle.
    suite: str
    status: str
    tally: str
    unmet: list[str]


def stored_results(stores: Sequence[Store], made_from: Provenance) -> list[StoredResult]:
    dataset_id = made_from.validation.dataset_id
    paths = {s.name_of(path): path for s in stores for path in result_paths(s, dataset_id)}
    results = ((name, read_json(path, Result)) for name, path in sorted(paths.items()))
    return [
        StoredResult(
            result=name,
            suite=suite_name(result.meta.suite),
            status=result.status,
            tally=result.tally,
            unmet=[each.failure for each in result.unmet],
        )
        for name, result in results
    ]


def check_validation(store: Store, validation: Validation, found: Verification) -> None:
    """Rehash each result of a score's dataset, and check that the one that it names is a pass."""

    def rehash(path: Path) -> None:
        intact = path.is_file() and file_digest(path) == path.stem
        require(intact, "validation", f"{store.name_of(path)} is missing or was altered")

    results = {}
    for path in result_paths(store, validation.dataset_id):
        rehash(path)
        results[path.stem] = result = read_stored("validation", path, Result)
        require(is_hash(result.meta.suite), "validation", f"{path.name} names no suite")
        rehash(store.root / suite_name(result.meta.suite))
    if validation.suite is None and validation.result is None:
        return
    own = results.get(validation.result or "")
    if own is None:
        raise BrokenError("validation", f"its result {validation.result} is missing")
    ours = (own.meta.dataset_id, own.meta.suite) == (validation.dataset_id, validation.suite)
    require(
        ours and own.passed,
        "validation",
        "its result does not show that this dataset passed this expectation suite",
    )
    found.note("validation", f"its suite and result match their hashes: {own.tally}")


def write_data_docs_of(
    workspace: Workspace, records: Iterable[Record], folder: Path
) -> dict[str, str]:
    """Write the Data Docs of these scores' datasets, and give each score's page by its id."""
    from hayrick.data.data_docs import page_name, write_data_docs

    latest = {r.score_id: _latest(workspace, r.provenance) for r in records if r.provenance}
    written = write_data_docs(stores_of(workspace), latest.values(), folder)
    pages = {each.result: page_name(each) for each in written}
    return {score: pages[each.result] for score, each in latest.items() if each.result in pages}


def _latest(workspace: Workspace, made_from: Provenance) -> Validation:
    """The dataset's latest validation. A later run may have added expectations to the record's."""
    with contextlib.suppress(OSError, HayrickError):
        last = read_json(workspace.output("validation", made_from.spec, ".json"), Validation)
        if last.result and last.dataset_id == made_from.validation.dataset_id:
            return last
    return made_from.validation
