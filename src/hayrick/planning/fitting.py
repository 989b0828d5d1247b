"""Fit a wanted dataset to a model, its tokenizers and the source files that can be had."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hayrick.benchmarks import task_of
from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.samples import LENGTH_TOKENIZER, Spec
from hayrick.core.sources import SourceFile
from hayrick.core.task import Task
from hayrick.core.tokenizers import TokenizerFiles
from hayrick.engines.base import Model
from hayrick.planning.plans import Evaluation
from hayrick.scorers.likelihood import LIKELIHOOD
from hayrick.sources import mirror as mirrors
from hayrick.sources import shards
from hayrick.sources.download import download
from hayrick.sources.retries import DownloadError
from hayrick.storage.store import Store
from hayrick.tokens.counts import legacy_llama_tokenizer
from hayrick.tokens.pins import Pins, split_revision


def evaluations_of(
    wanted: Sequence[tuple[Spec, str | None]], models: Sequence[Model], mirror: Path | None
) -> list[Evaluation]:
    """Pair each model with each wanted dataset, fitted to that model, without duplicates."""
    runs: dict[tuple[str, str], Evaluation] = {}
    for model in models:
        for spec, scorer in wanted:
            if (scorer or task_of(spec).scorer.name) == LIKELIHOOD:
                _require_log_probabilities(model, task_of(spec))
            fitted = for_mirror(for_model(spec, model), mirror)
            runs[model.label, fitted.name] = Evaluation(model.label, fitted, scorer)
    return list(runs.values())


def _require_log_probabilities(model: Model, task: Task) -> None:
    whose = f"{task.name} is scored by {LIKELIHOOD}, but {model.label}"
    if not model.capabilities.log_probabilities:
        raise HayrickError(
            f"{whose} gives no log-probabilities. Run it with the transformers or vllm engine, or "
            "choose another scorer or task."
        )
    templated = model.settings.mode == "chat" and task.scorer.name != LIKELIHOOD
    if templated and model.reasoning.state == "open":
        raise HayrickError(
            f"{whose}'s chat template starts the reply with reasoning, so the likelihood of an "
            "answer cannot be measured there. Set 'mode: completion' on the model."
        )


def warn_of_fallbacks(specs: Sequence[Spec], mirror: Path | None) -> None:
    """Warn where a missing file or tokenizer makes the data differ from the benchmark's."""
    advice = mirrors.how_to_fetch(mirror) if mirror else "The next run tries the download again."
    for fallback in fallbacks(specs):
        console.warn(f"{fallback}, so the scores are unofficial. {advice}")
    if any(map(is_uncut, specs)):
        console.warn(
            "the model has no tokenizer, so prompts stay whole where the benchmark would cut them "
            "to fit. Set 'tokenizer' or pass --tokenizer; for an OpenAI model it is o200k_base."
        )


def fallbacks(specs: Sequence[Spec]) -> list[str]:
    """Describe what replaces each optional file that is missing, and why it is missing."""
    lacking: dict[tuple[str, str], dict[str, None]] = {}
    for spec in specs:
        cause = "{} could not be downloaded" if spec.download_failed else "the mirror lacks {}"
        for file in task_of(spec).sources(spec):
            if file.fallback and file.name in spec.absent:
                lacking.setdefault((file.fallback, cause), {})[file.name] = None
    return [
        f"{fallback}, since {cause.format(some_of(list(names), 1))}"
        for (fallback, cause), names in lacking.items()
    ]


def is_uncut(spec: Spec) -> bool:
    """Whether the protocol's truncation is skipped because the model has no tokenizer."""
    task = task_of(spec)
    if (encoding := task.cut_encoding(spec)) and encoding.name not in spec.absent:
        return False
    return spec.tokenizer is None and (task.unit == "cut" or task.cuts_once)


def for_model(spec: Spec, model: Model) -> Spec:
    task, mode = task_of(spec), model.settings.mode
    window = model.window
    chat_only = task.completes and mode == "chat" and not model.takes_completions
    spec = replace(for_tokenizer(spec, model.tokenizer, window), mode=mode, chat_only=chat_only)
    if task.cuts_once:
        return replace(spec, tight=window == spec.length)
    return replace(spec, prefill=model.takes_prefill) if task.fits_model else spec


def with_length_tokenizer(spec: Spec, pins: Pins, stand_in: str | None = None) -> Spec:
    """Pin the tokenizer that a task measures its documents in, if it has one."""
    if LENGTH_TOKENIZER not in spec.options:
        return spec
    written = stand_in or spec.options[LENGTH_TOKENIZER]
    name, revision = split_revision(written, pins.locate(written))
    try:
        files = pins.pin(name, revision).tokenizer_files(name)
    except HayrickError as error:
        raise HayrickError(
            f"{spec.task} measures its documents in the tokenizer {name}. {error} To use another "
            f"tokenizer, set the option '{LENGTH_TOKENIZER}'."
        ) from None
    if files.encoding:
        raise HayrickError(
            f"'{LENGTH_TOKENIZER}' cannot be {name}. Name a Hugging Face repository or folder."
        )
    files = legacy_llama_tokenizer(files, pins.store)
    return replace(spec, length_tokenizer=files, options=spec.options | {LENGTH_TOKENIZER: written})


def for_tokenizer(spec: Spec, tokenizer: TokenizerFiles | None, window: int | None = None) -> Spec:
    task = task_of(spec)
    if spec.length is None and task.length_for_window:
        spec = replace(spec, length=task.length_for_window(window))
    if task.fits_model or task.unit == "cut":
        spec = replace(spec, tokenizer=tokenizer)
    return _without_unused_cut(spec)


def _without_unused_cut(spec: Spec) -> Spec:
    """Drop a length that only sets the truncation, if there is no tokenizer to truncate with."""
    unused = task_of(spec).unit == "cut" and is_uncut(spec)
    return replace(spec, length=None, absent=()) if unused else spec


def for_mirror(spec: Spec, mirror: Path | None) -> Spec:
    """Record the optional files that a mirror lacks."""
    if mirror is None or not mirror.is_dir():
        return spec
    optional = (file for file in task_of(spec).sources(spec) if file.optional)
    absent = tuple(file.name for file in optional if mirrors.lacks(mirror, file))
    return _without_unused_cut(replace(spec, absent=absent))


def for_downloads(specs: Sequence[Spec], store: Store) -> list[Spec]:
    """Download the small files that tasks can do without, and record those that do not arrive."""
    needs = [[f for f in task_of(spec).sources(spec) if f.dispensable] for spec in specs]
    failed = set()
    for file in {file.name: file for files in needs for file in files}.values():
        try:
            download(file, store)
        except DownloadError as error:
            console.say(error.attempts)
            failed.add(file.name)
    absent = [tuple(file.name for file in files if file.name in failed) for files in needs]
    return [
        _without_unused_cut(replace(spec, absent=names, download_failed=bool(names)))
        for spec, names in zip(specs, absent, strict=True)
    ]


def possible_sources(specs: Iterable[Spec]) -> list[SourceFile]:
    """Every published file that the datasets may need, before any is left out."""
    return [file for spec in specs for file in task_of(spec).sources(spec)]


def for_shards(spec: Spec, index: shards.Index) -> Spec:
    """Leave out the files that are known to hold only rows of other lengths."""
    sharded = (file for file in task_of(spec).sources(spec) if file.length_column)
    held = {file.name: index.get(file.locations[0]) for file in sharded}
    unneeded = (name for name, lengths in held.items() if lengths and spec.length not in lengths)
    return replace(spec, absent=(*spec.absent, *unneeded))
