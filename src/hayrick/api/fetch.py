"""`hayrick fetch`: fill a mirror on a connected machine."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from hayrick.benchmarks import TASKS, expand, task_of
from hayrick.benchmarks.own.registry import register_own_tasks
from hayrick.config.models import LocalSettings
from hayrick.config.settings import DataSettings, TaskSettings
from hayrick.core.errors import HayrickError
from hayrick.core.files import user_path
from hayrick.core.samples import LENGTH_TOKENIZER, Spec
from hayrick.core.sources import mirror_folder
from hayrick.core.text import as_list
from hayrick.planning.fitting import for_shards, possible_sources
from hayrick.planning.settings import Settings, load_settings
from hayrick.planning.specs import wanted_specs
from hayrick.sources import mirror as mirrors
from hayrick.sources import shards
from hayrick.sources.download import unpack_members
from hayrick.sources.sizes import announce
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.tokens.encodings import ENCODINGS
from hayrick.tokens.pins import LOCK_FILE, Pins, adapter_base, is_hub_name, split_revision


def fetch(
    mirror: str | Path,
    tasks: Sequence[str] | str | None = None,
    tokenizers: Sequence[str] | str | None = None,
    *,
    lengths: Sequence[int | str] | int | str | None = None,
) -> list[str]:
    """Download the tasks' data and wording into the folder `mirror`, and return their names.

    The default is the current workspace's tasks, and outside a workspace all tasks. `tokenizers`
    are Hub names or tiktoken encodings; the default is those of the workspace's models, whose
    weights are not fetched. Files that are there already are left alone, and a download that was
    interrupted is resumed. `lengths` matter for tasks that have separate files for each length.
    """
    names = as_list(tasks or ())
    if workspace := Workspace.current():
        settings, lock = load_settings(workspace.params), workspace.root / LOCK_FILE
        register_own_tasks(workspace, settings.data, names)
        data, named = settings.data, list(_tokenizers_of(settings, workspace))
    else:
        data, named, lock = DataSettings(tasks=tuple(TASKS)), [], None
    specs = _wanted(data, names or data.tasks, lengths)
    if tokenizers:
        named = [(_require_hub_name(name), None) for name in as_list(tokenizers)]
    for written in filter(None, {spec.options.get(LENGTH_TOKENIZER) for spec in specs}):
        if is_hub_name(written, user_path(written)):
            named.append(split_revision(written, user_path(written)))
    folder = mirror_folder(mirror)
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Store(folder / ".downloading")
    index = shards.fill_index(possible_sources(specs), folder, scratch)
    specs = [for_shards(spec, index) for spec in specs]
    files = [f for spec in specs for f in task_of(spec).sources(spec) if f.name not in spec.absent]
    files += [ENCODINGS[name] for name, _ in named if name in ENCODINGS]
    by_name = {file.name: file for file in files}
    pins = Pins(scratch, lock, folder, filling=True)
    repositories = [
        pins.put_in_mirror(name, revision, folder)
        for name, revision in dict.fromkeys(named)
        if name not in ENCODINGS
    ]
    lacking = [file for file in by_name.values() if not mirrors.fingerprint(folder, file, scratch)]
    announce(lacking, scratch)
    unpack_members(lacking, scratch)
    # Optional files come last: if one cannot be downloaded, the mirror is still usable.
    for file in sorted(by_name.values(), key=lambda file: file.optional):
        mirrors.fill(folder, file, scratch)
    shutil.rmtree(scratch.root, ignore_errors=True)
    return [*by_name, *repositories]


def _wanted(
    data: DataSettings, tasks: Sequence[str], lengths: Sequence[int | str] | int | str | None
) -> list[Spec]:
    """The datasets to fetch for. The workspace's lengths apply only to the tasks it selects."""
    given = TaskSettings.from_arguments({"lengths": lengths}).lengths
    selected = {task.name for task in expand(data.tasks)}
    specs = []
    for own, usual in ((True, data.lengths), (False, None)):
        names = [task.name for task in expand(tasks) if (task.name in selected) == own]
        chosen = data.model_copy(
            update={"tasks": names, "lengths": given or usual, "documents": None}
        )
        specs += [spec for spec, _ in wanted_specs(chosen)]
    return specs


def _require_hub_name(name: str) -> str:
    if not is_hub_name(name, user_path(name)):
        raise HayrickError(
            f"{name} is a folder, which needs no fetching: copy it as it is. --tokenizer takes a "
            f"Hub repository, {' or '.join(ENCODINGS)}."
        )
    return name


def _tokenizers_of(settings: Settings, workspace: Workspace) -> Iterator[tuple[str, str | None]]:
    """The name and revision of each tokenizer that is not in a local folder."""
    for model in [*settings.models.values(), *settings.all_judges]:
        own = []
        if isinstance(model, LocalSettings):
            others = filter(None, (model.adapter, adapter_base(workspace.locate(model.model))))
            own = [(model.model, model.revision)]
            own += [split_revision(name, workspace.locate(name)) for name in others]
        for name, revision in [*own, (model.tokenizer, None)]:
            if name and is_hub_name(name, workspace.locate(name)):
                yield name, revision
