"""Write and read the data stages' outputs, which are links to files in the store."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import fresh_folder, link, plain, read_json, read_lines, write_lines
from hayrick.core.fingerprint import code_fingerprint
from hayrick.core.lengths import task_at_length
from hayrick.core.samples import Candidate, Inputs, Spec
from hayrick.core.sources import FetchedFile, raw_name
from hayrick.data.dataset import Dataset, Validation
from hayrick.data.selection import inputs_of
from hayrick.data.validation_files import files_of
from hayrick.planning.plans import DataPlan, read_plan, sources_of
from hayrick.storage.workspace import Workspace

DATA_DOCS = "validation/docs"  # Below data/.


def fetched_files(workspace: Workspace, spec: Spec) -> list[FetchedFile]:
    names = {(file.name, raw_name(file)) for file in sources_of(spec)}
    manifest = read_json(workspace.data / "raw/manifest.json", list[FetchedFile])
    return [file for file in manifest if (file.name, raw_name(file)) in names]


def _source_path(workspace: Workspace, file: FetchedFile) -> Path:
    """Where a source file is. Without `push_downloads`, a downloaded one is only in the store."""
    tracked = workspace.data / "raw" / raw_name(file)
    return tracked if tracked.exists() else workspace.store.source(file.sha256)


def open_inputs(workspace: Workspace, spec: Spec) -> Inputs:
    paths = {file.name: _source_path(workspace, file) for file in fetched_files(workspace, spec)}
    return inputs_of(spec, paths, workspace.store)


def title(spec: Spec) -> str:
    return task_at_length(spec.task, spec.length)


def cache_key(workspace: Workspace, spec: Spec) -> list[object]:
    """Everything that decides a dataset. The files are hashed again, to catch edits in data/raw."""
    files = {}
    for file in fetched_files(workspace, spec):
        files[file.name] = workspace.store.file_digest(_source_path(workspace, file))
        if files[file.name] != file.sha256:
            raise HayrickError(
                f"data/raw/{raw_name(file)} was changed after it was downloaded. Delete data/raw "
                "and run again. To use other data, put it in a mirror folder and pass --mirror."
            )
    return key_from_hashes(spec, files)


def key_from_hashes(spec: Spec, files: Mapping[str, str]) -> list[object]:
    return [code_fingerprint(), plain(spec), dict(files)]


def make_each(
    workspace: Workspace, folder: str, suffix: str, make: Callable[[Spec, Path], None]
) -> None:
    """Fill a stage's folder with a file for each dataset. `make` writes those the store lacks."""
    fresh_folder(workspace.data / folder)
    for spec in console.progress(folder, read_plan(workspace, DataPlan).specs, unit="dataset"):
        key = cache_key(workspace, spec)
        made = workspace.store.made(folder, key, functools.partial(make, spec))
        link(made, workspace.output(folder, spec, suffix))


def write_rows(
    workspace: Workspace, folder: str, rows_of: Callable[[Spec], Iterable[Candidate]]
) -> None:
    make_each(workspace, folder, ".jsonl", lambda spec, path: write_lines(path, rows_of(spec)))


def read_rows(workspace: Workspace, folder: str, spec: Spec) -> list[Candidate]:
    return read_lines(workspace.output(folder, spec, ".jsonl"), Candidate)


def read_dataset(workspace: Workspace, spec: Spec) -> Dataset:
    return read_json(workspace.output("haystacks", spec, ".json"), Dataset)


def find_haystack(
    workspace: Workspace, spec: Spec, files: Sequence[FetchedFile], dataset_id: str
) -> Path | None:
    """A dataset's prompts: the last run's, or else the store's. None if neither is here."""
    key = key_from_hashes(spec, {file.name: file.sha256 for file in files})
    for index, haystack in (
        [workspace.output("haystacks", spec, suffix) for suffix in (".json", ".parquet")],
        [workspace.store.cached(kind, key) for kind in ("indexes", "haystacks")],
    ):
        # A later run that stopped early may have left another dataset under this name.
        here = index.exists() and haystack.exists()
        if here and read_json(index, Dataset).dataset_id == dataset_id:
            return haystack
    return None


def read_validation(workspace: Workspace, spec: Spec, dataset: Dataset) -> Validation:
    """Raises unless the dataset has passed, so that a stage run by hand cannot skip validation."""
    path = workspace.output("validation", spec, ".json")
    validation = read_json(path, Validation) if path.exists() else None
    if validation is None or validation.dataset_id != dataset.dataset_id:
        raise HayrickError(f"{title(spec)} has not passed validation. Run 'dvc repro validate'.")
    return validation


def keep_validation(workspace: Workspace, validation: Validation) -> None:
    """Link a validation's files into the store, which lacks them after DVC restores them."""
    for name, sha256 in (files := files_of(validation)).items():
        if not (workspace.store.root / name).exists():
            link(workspace.data / DATA_DOCS / f"{sha256}.json", workspace.store.root / name)
    workspace.claims.add_files(files)
