"""`hayrick export`, and `hayrick.dataset`: a task's requests, for use outside the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hayrick.benchmarks import task_of
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.hashing import digest
from hayrick.core.lengths import parse_level, show_length
from hayrick.core.samples import Sample, Spec
from hayrick.core.sources import mirror_folder
from hayrick.data.outputs import read_dataset
from hayrick.data.selection import build_samples, choose_rows, filter_rows, inputs_of
from hayrick.data.standalone import DatasetFlags, data_settings, fitted_specs
from hayrick.planning import fitting
from hayrick.planning.plans import read_evaluations
from hayrick.sources.fetch import fetch_all
from hayrick.storage.workspace import Workspace, store_without_workspace

if TYPE_CHECKING:
    import datasets


def export(
    task: str,
    *,
    length: int | str | None = None,
    samples: int | None = None,
    seed: int | None = None,
    tokenizer: str | None = None,
    mirror: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a task's or a suite's requests in evaluation order. This needs no workspace.

    Defaults are the benchmark's own. `options` are the task's, as under `data.overrides`.
    A row with a `response` added is valid for `grade` and `import_replies`.
    """
    folder, store = mirror_folder(mirror) if mirror else None, store_without_workspace()
    flags = DatasetFlags(
        length=length,
        samples=samples,
        seed=seed,
        tokenizer=tokenizer,
        mirror=folder,
        options=options,
    )
    flags.check()
    workspace = Workspace.current()
    specs = fitted_specs(data_settings(task, flags, "export", workspace), flags, store, workspace)
    fitting.warn_of_fallbacks(specs, folder)
    sources = [file for spec in specs for file in task_of(spec).files(spec)]
    fetched = fetch_all(sources, folder, store, copy=False)
    paths = {file.name: path for file, path in fetched.items()}
    for spec in specs:
        inputs = inputs_of(spec, paths, store)
        yield from _rows(spec, build_samples(inputs, choose_rows(spec, filter_rows(inputs))))


def _rows(spec: Spec, samples: Iterable[Sample]) -> Iterator[dict[str, Any]]:
    decoding = task_of(spec).decoding(spec)
    sharing = {"questions_per_haystack": spec.questions_per_haystack}
    for position, sample in enumerate(samples):
        prompt = sample.prompt
        yield {
            "task": spec.task,
            "length": spec.length,
            "samples": spec.samples,
            "seed": spec.seed,
            **(sharing if spec.shares_haystacks else {}),
            "position": position,
            "source_id": sample.source_id,
            **({"repeat": sample.repeat, "repeats": spec.repeats} if spec.repeats > 1 else {}),
            **({"messages": prompt.chat()} if prompt.mode == "chat" else {"prompt": prompt.text}),
            "references": sample.key.references,
            "extra": sample.key.extra,
            "max_tokens": decoding.max_tokens,
            **({"stop": list(decoding.stop)} if decoding.stop else {}),
        }


def dataset(
    task: str,
    length: int | str | None = None,
    *,
    model: str | None = None,
    workspace: str | Path | None = None,
) -> datasets.Dataset:
    """A haystack that the last run built, with the columns of `export`.

    `length` and `model` are needed only where the run built several for the task.
    """
    import datasets

    from hayrick.data.haystacks import read_haystack

    place = Workspace.find(workspace)
    spec = _find_spec(place, task, length, model)
    path = place.output("haystacks", spec, ".parquet")
    if not path.exists():
        raise HayrickError(f"{path} is missing. Run 'hayrick run' or 'dvc pull'.")
    return datasets.Dataset.from_generator(
        lambda: _rows(spec, read_haystack(path)),
        cache_dir=str(place.store.cache / "datasets"),
        fingerprint=digest([spec.name, read_dataset(place, spec).dataset_id])[:32],
        writer_batch_size=16,
    )


def _find_spec(
    workspace: Workspace, task: str, length: int | str | None, model: str | None
) -> Spec:
    try:
        wanted = None if length is None else parse_level(length)
    except ValueError as error:
        raise HayrickError(f"{error}.") from None
    runs = read_evaluations(workspace)
    matching = {
        run.spec.name: run.spec
        for run in runs
        if run.spec.task == task
        and model in (None, run.model)
        and wanted in (None, run.spec.length and parse_level(run.spec.length))
    }
    if len(matching) != 1:
        built = [f"{r.spec.task} at {show_length(r.spec.length)} for {r.model}" for r in runs]
        several = "several such datasets, so give the length or the model"
        problem = several if matching else "no such dataset"
        raise HayrickError(f"The last run built {problem}. It built {some_of(built)}.")
    return next(iter(matching.values()))
