"""Datasets outside the pipeline, chosen by flags: for exporting, and for checking imports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hayrick.benchmarks import expand, task_of
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.benchmarks.own.registry import without_baselines
from hayrick.config.settings import DataSettings, Level, TaskSettings
from hayrick.core import console
from hayrick.core.files import user_path
from hayrick.core.samples import LENGTH_TOKENIZER, Spec
from hayrick.core.tokenizers import TokenizerFiles
from hayrick.planning import fitting
from hayrick.planning.specs import check_override, register_nearby, wanted_specs
from hayrick.sources import shards
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.tokens.counts import open_tokenizer
from hayrick.tokens.pins import Pins
from hayrick.tokens.tokenizer import ModelTokenizer


@dataclass(frozen=True, kw_only=True)
class DatasetFlags:
    """The arguments of `export`. Whatever is None is the benchmark's own."""

    length: int | str | None = None
    samples: int | None = None
    seed: int | None = None
    tokenizer: str | None = None
    mirror: Path | None = None
    options: Mapping[str, Any] | None = None

    def check(self) -> "_Numbers":
        """Refuse a bad length, count or seed, naming its argument."""
        given = {"length": self.length, "samples": self.samples, "seed": self.seed}
        return _Numbers.from_arguments(given)


class _Numbers(TaskSettings):
    length: Level | None = None


def data_settings(
    task: str, flags: DatasetFlags, command: str, workspace: Workspace | None
) -> DataSettings:
    """The settings that select a task or suite. A message about them starts with `command`."""
    declared = register_nearby([task], workspace)[1]
    expand([task])  # Report an unknown name as such, and not as a bad override.
    given = {
        "lengths": flags.length,
        "samples": flags.samples,
        "seed": flags.seed,
        "encoding": declared.encoding,
        "overrides": {task: flags.options or {}},
        "questions": declared.questions,
    }
    data = DataSettings.parse({"tasks": task, **given}, command)
    check_override(task, data.overrides[task], f"{command}: option")
    return without_baselines(data)


def fitted_specs(
    data: DataSettings, flags: DatasetFlags, store: Store, workspace: Workspace | None
) -> list[Spec]:
    """The selected datasets, fitted to the tokenizer and to the files that can be had."""
    wanted, tokenizer = [spec for spec, _ in wanted_specs(data)], flags.tokenizer
    pins = Pins(store, mirror=flags.mirror)
    files = pins.pin(tokenizer).tokenizer_files(tokenizer) if tokenizer else None
    named = LENGTH_TOKENIZER in (flags.options or {})
    stand_in = tokenizer if files and not files.encoding and not named else None
    if stand_in:
        _warn_of_stand_in(stand_in, wanted)
    declared = any(spec.own or spec.questions for spec in wanted)  # In the workspace, not by flags.
    gather = OwnFiles(store, workspace.locate if workspace and declared else user_path, data)
    wanted = [fitting.with_length_tokenizer(spec, pins, stand_in) for spec in wanted]
    wanted = list(map(gather.with_own_files, wanted))
    wanted = [
        _with_prompt_mode(fitting.for_tokenizer(spec, files), files, store) for spec in wanted
    ]
    specs = [fitting.for_mirror(spec, flags.mirror) for spec in wanted]
    specs = specs if flags.mirror else fitting.for_downloads(specs, store)
    index = shards.index_of(fitting.possible_sources(specs), flags.mirror, store)
    return [fitting.for_shards(spec, index) for spec in specs]


def _warn_of_stand_in(stand_in: str, specs: Sequence[Spec]) -> None:
    if own := next(filter(None, (spec.options.get(LENGTH_TOKENIZER) for spec in specs)), ""):
        console.warn(
            f"{stand_in} also stands in for the tokenizer that measures long documents, which "
            "makes the data unofficial. For the benchmark's own, add --option "
            f"{LENGTH_TOKENIZER}={own}."
        )


def _with_prompt_mode(spec: Spec, files: TokenizerFiles | None, store: Store) -> Spec:
    """Choose chat or plain completion from the tokenizer, since there is no model to ask.

    A tiktoken encoding implies a hosted chat API. No chat template implies a base model.
    """
    task = task_of(spec)
    if task.completes and files and files.encoding:
        return replace(spec, chat_only=True)
    if not task.suits_base_models:
        return spec
    tokenizer = open_tokenizer(files, store)
    base = isinstance(tokenizer, ModelTokenizer) and not tokenizer.has_chat_template
    return replace(spec, mode="completion") if base else spec
