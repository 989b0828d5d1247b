"""`hayrick export`, and `hayrick.dataset`: a task's requests, for use outside the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hayrick.benchmarks import expand, task_of
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.config.settings import DataSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.files import user_path
from hayrick.core.hashing import digest
from hayrick.core.lengths import parse_length, show_length
from hayrick.core.sources import mirror_folder
from hayrick.core.task import LENGTH_TOKENIZER, Sample, Spec
from hayrick.data.outputs import read_dataset
from hayrick.data.selection import build_samples, choose_rows, filter_rows, inputs_of
from hayrick.planning import fitting
from hayrick.planning.plans import read_evaluations
from hayrick.planning.specs import check_override, register_nearby, wanted_specs
from hayrick.sources.fetch import fetch_all
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace, store_without_workspace
from hayrick.tokens.counts import open_tokenizer
from hayrick.tokens.pins import Pins
from hayrick.tokens.tokenizer import ModelTokenizer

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
    A row with a `response` added is valid for `grade`.
    """
    workspace, declared = register_nearby([task])
    expand([task])  # Report an unknown name as such, and not as a bad override.
    given = {
        "lengths": length,
        "samples": samples,
        "seed": seed,
        "encoding": declared.encoding,
        "overrides": {task: options or {}},
        "questions": {
            name: each.model_copy(update={"control": False})
            for name, each in declared.questions.items()
        },
    }
    data = DataSettings.parse({"tasks": task, **given}, "export")
    check_override(task, data.overrides[task], "export: option")
    wanted, store = [spec for spec, _ in wanted_specs(data)], store_without_workspace()
    folder, files = mirror_folder(mirror) if mirror else None, None
    pins = Pins(store, mirror=folder)
    if tokenizer:
        files = pins.pin(tokenizer).tokenizer_files(tokenizer)
    named = LENGTH_TOKENIZER in (options or {})
    stand_in = tokenizer if files and not files.encoding and not named else None
    own = next(filter(None, (spec.options.get(LENGTH_TOKENIZER) for spec in wanted)), "")
    if stand_in and own:
        console.warn(
            f"{stand_in} also stands in for the tokenizer that measures long documents, which is "
            f"a deviation. For the benchmark's own, add --option {LENGTH_TOKENIZER}={own}."
        )
    gather = OwnFiles(store, workspace.locate if workspace else user_path, data)
    wanted = [fitting.with_length_tokenizer(spec, pins, stand_in) for spec in wanted]
    wanted = list(map(gather.with_own_files, wanted))
    wanted = [_with_prompt_mode(fitting.for_tokenizer(spec, files), store) for spec in wanted]
    specs = [fitting.for_mirror(spec, folder) for spec in wanted]
    specs = specs if folder else fitting.for_downloads(specs, store)
    fitting.warn_of_fallbacks(specs, folder)
    sources = [file for spec in specs for file in task_of(spec).files(spec)]
    fetched = fetch_all(sources, folder, store, copy=False)
    paths = {file.name: path for file, path in fetched.items()}
    for spec in specs:
        inputs = inputs_of(spec, paths, store)
        yield from _rows(spec, build_samples(inputs, choose_rows(spec, filter_rows(inputs))))


def _with_prompt_mode(spec: Spec, store: Store) -> Spec:
    """A tokenizer with no chat template is a base model's, which takes completion prompts."""
    if not task_of(spec).fits_model:
        return spec
    tokenizer = open_tokenizer(spec.tokenizer, store)
    base = isinstance(tokenizer, ModelTokenizer) and not tokenizer.has_chat_template
    if task_of(spec).completes and spec.tokenizer and spec.tokenizer.encoding:
        return replace(spec, chat_only=True)
    return replace(spec, mode="completion") if base else spec


def _rows(spec: Spec, samples: Iterable[Sample]) -> Iterator[dict[str, Any]]:
    decoding = task_of(spec).decoding(spec)
    for position, sample in enumerate(samples):
        prompt = sample.prompt
        yield {
            "task": spec.task,
            "length": spec.length,
            "position": position,
            "source_id": sample.source_id,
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
        wanted = None if length is None else parse_length(length)
    except ValueError as error:
        raise HayrickError(f"{error}.") from None
    runs = read_evaluations(workspace)
    matching = {
        run.spec.name: run.spec
        for run in runs
        if run.spec.task == task
        and model in (None, run.model)
        and wanted in (None, run.spec.length and parse_length(run.spec.length))
    }
    if len(matching) != 1:
        built = [f"{r.spec.task} at {show_length(r.spec.length)} for {r.model}" for r in runs]
        several = "several haystacks; give the length or the model"
        problem = several if matching else "no such haystack"
        raise HayrickError(f"The last run built {problem}. It built {some_of(built)}.")
    return next(iter(matching.values()))
