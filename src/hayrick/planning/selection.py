"""Apply the command line's selection to the document in `params.yaml`."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tokens import CommentToken

from hayrick.config.models import VARIABLE, LocalSettings, ModelSettings
from hayrick.config.params import parse_document
from hayrick.config.settings import SettingError
from hayrick.core import console
from hayrick.core.errors import ArgumentError, HayrickError
from hayrick.core.files import user_path
from hayrick.core.sources import OWN, mirror_folder
from hayrick.engines import ENGINES
from hayrick.engines.base import provider_of
from hayrick.planning.settings import Settings

# Connection settings, which a new model inherits from an earlier one with the same engine.
_CONNECTION = ("base_url", "api_key_env", "concurrency", "timeout", "retries", "command")


@dataclass(frozen=True)
class Selection:
    """Settings given on the command line. Each replaces that setting; the rest stay."""

    tasks: Sequence[str] | str | None = None
    lengths: Sequence[int | str] | int | str | None = None
    samples: int | None = None
    repeats: int | None = None
    mirror: str | Path | None = None
    models: Sequence[str] | str | None = None
    base_url: str | None = None
    tokenizer: str | None = None
    concurrency: int | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    documents: str | Path | None = None
    questions_per_haystack: int | None = None
    trial: str | None = None
    questions: str | Path | None = None


def select(document: CommentedMap, selection: Selection, root: Path) -> Settings:
    """Apply a selection to the document of the workspace at `root`, and check the result."""
    mirror_folder(selection.mirror or "")  # Before a URL is made into a path.
    changes: dict[str, Any] = {
        "tasks": _inline(selection.tasks),
        "lengths": _inline(selection.lengths),
        "samples": selection.samples,
        "repeats": selection.repeats,
        "questions_per_haystack": selection.questions_per_haystack,
        "mirror": selection.mirror and _workspace_path(root, str(selection.mirror)),
        "documents": selection.documents and _workspace_path(root, str(selection.documents)),
    }
    if selection.questions:
        file = _workspace_path(root, str(selection.questions))
        task = _declare_questions(_section(document, "data"), file, changes["documents"], root)
        if not selection.tasks:  # Then the folder is meant for the questions alone.
            changes["documents"] = None
        changes["tasks"] = _inline(list(dict.fromkeys([task, *(changes["tasks"] or ())])))
    for name, value in changes.items():
        if value is not None:
            _set(_section(document, "data"), name, value)
            _warn_if_overridden(document["data"], name)
    if selection.models:
        _replace_models(document, _inline(selection.models), root, moving=bool(selection.base_url))
    _apply_model_flags(_section(document, "models"), selection, root)
    if selection.judge:
        earlier = [document["judge"]] if isinstance(document.get("judge"), dict) else []
        _set(
            document,
            "judge",
            _model_entry(selection.judge, earlier, root, moving=bool(selection.judge_base_url)),
        )
        if document.get("judges"):
            console.warn("--judge does not apply to the tasks that 'judges' in params.yaml names.")
    if selection.judge_base_url:
        if not isinstance(document.get("judge"), dict):
            raise HayrickError("--judge-base-url needs a judge. Add --judge openai:NAME.")
        _move(document["judge"], selection.judge_base_url)
    try:
        return parse_document(document, Settings)
    except SettingError as error:
        argument = _argument_for(error.path, document)
        if getattr(selection, argument, None) is None:
            raise
        raise ArgumentError(argument, error.reason) from None


def _argument_for(path: Sequence[str], document: CommentedMap) -> str:
    """The field of `Selection` that can have written a setting, or else an empty string."""
    match path:
        case ["data", name, *_] if name != "questions":
            return name
        case ["judge", "base_url", *_]:
            return "judge_base_url"
        case ["judge"] | ["judge", "engine" | "model"] if _is_new(document["judge"]):
            return "judge"
        case ["models", label] | ["models", label, "engine" | "model"]:
            return "models" if _is_new(document["models"].get(label)) else ""
        case ["models", _, name, *_]:
            return name
    return ""


def _is_new(entry: object) -> bool:
    """Whether a model's entry was made here. One that was read from the file has a line number."""
    return isinstance(entry, CommentedMap) and entry.lc.line is None


def _declare_questions(data: CommentedMap, file: str, documents: str | None, root: Path) -> str:
    """The task of a questions file. If the file is declared already, its other settings stay."""
    if data.get("questions") is None:
        data["questions"] = CommentedMap()
    if not isinstance(declared := data["questions"], CommentedMap):
        return OWN  # It is refused when the settings are checked.

    def place(written: object) -> Path:
        return (root / user_path(str(written))).resolve()

    files = {name: it.get("file") for name, it in declared.items() if isinstance(it, dict)}
    name = next((name for name in files if files[name] and place(files[name]) == place(file)), None)
    if name is None:
        stem = re.sub(r"^\W+|[^\w.-]+", "_", Path(file).stem)[:50] or "questions"
        declared[name := _unused(stem, declared)] = CommentedMap(file=file, retrieval=True)
        declared[name].fa.set_flow_style()
    if documents:
        declared[name]["documents"] = documents
    return f"{OWN}{name}"


def _unused(stem: str, taken: Collection[str]) -> str:
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(name for name in (stem, *numbered) if name not in taken)


def _section(document: CommentedMap, name: str) -> CommentedMap:
    if document.get(name) is None:
        document[name] = CommentedMap()
    if not isinstance(document[name], CommentedMap):
        raise HayrickError(f"params.yaml: {name}: it should be a mapping of 'key: value' lines.")
    section: CommentedMap = document[name]
    return section


def _inline(values: Any) -> Any:
    if values is None:
        return None
    listed = [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    inline = CommentedSeq(int(v) if re.fullmatch("[0-9]{1,12}", str(v)) else v for v in listed)
    inline.fa.set_flow_style()
    return inline


def _workspace_path(root: Path, given: str) -> str:
    """Turn a path from a flag, relative to the current folder, into one for `params.yaml`."""
    return given if Path.cwd().resolve() == root else str(user_path(given).resolve())


def _local_or_hub(root: Path, name: str) -> str:
    return _workspace_path(root, name) if Path(name).is_dir() else name


def _settings_type(engine: object) -> type[ModelSettings]:
    """An engine's type of settings. An unknown engine is reported later, with its location."""
    return provider_of(str(engine)).settings_type if str(engine) in ENGINES else ModelSettings


def _is_listed(name: str, entry: dict[str, Any]) -> bool:
    """Whether the entry's server lists a model of this name.

    Some servers answer to any name, and would then get another model's score labelled with it.
    """
    try:
        provider = provider_of(entry["engine"])
        known = {k: v for k, v in entry.items() if k in provider.settings_type.model_fields}
        return provider.lists(parse_document(known, provider.settings_type), name)
    except (HayrickError, KeyError):
        return False


def _model_entry(written: str, earlier: Sequence[Any], root: Path, *, moving: bool) -> Any:
    """The entry in `models` for ENGINE:NAME. `moving` is true if `--base-url` was given."""
    engine, _, name = written.partition(":")
    if not name:
        raise HayrickError(
            f"The model '{written}' is not ENGINE:NAME. Write it like openai:gpt-5.4-mini or "
            "transformers:HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    name = _local_or_hub(root, name) if issubclass(_settings_type(engine), LocalSettings) else name
    file, _, function = name.rpartition(":")
    name = f"{_workspace_path(root, file)}:{function}" if file.endswith(".py") else name
    alike = [old for old in earlier if isinstance(old, dict) and old.get("engine") == engine]
    if same := [old for old in alike if old.get("model") == name]:
        return same[0]
    is_served = _settings_type(engine).model_fields.keys() & {"base_url", "command"}
    inherited = {k: old[k] for old in alike[:1] for k in _CONNECTION if is_served and k in old}
    if "base_url" in inherited and not moving and not _is_listed(name, alike[0]):
        console.say(
            f"The server of {alike[0].get('model')} does not list {name}, so the new model does "
            "not use that server. To name a server, pass --base-url."
        )
        inherited = {}
    entry = CommentedMap(engine=engine, model=name, **inherited)
    entry.fa.set_flow_style()
    return entry


def _replace_models(
    document: CommentedMap, written: Sequence[Any], root: Path, *, moving: bool
) -> None:
    models = _section(document, "models")
    earlier = list(models.values())
    entries = [
        _model_entry(name, earlier, root, moving=moving)
        for name in dict.fromkeys(map(str, written))
    ]
    orphaned: list[str] = []
    for label in [label for label, old in models.items() if all(old is not new for new in entries)]:
        orphaned += _comments_in([models.ca.items.pop(label, None), models.pop(label)])
    for entry in entries:
        if all(entry is not kept for kept in models.values()):
            stem = (Path(entry["model"]).name.lstrip(".") or "model")[:60]
            models[_unused(stem, models)] = entry
    if orphaned:
        _comment_after(models, list(models)[-1], orphaned)


def _set(section: CommentedMap, key: str, value: Any) -> None:
    """Set a key and keep its comments, which ruamel would drop when it replaces a block."""
    old: Any = section.get(key)
    is_block = isinstance(old, CommentedMap | CommentedSeq) and not old.fa.flow_style()
    if is_block and old is not value:
        _comment_after(section, key, list(_comments_in([section.ca.items.pop(key, None), old])))
        old.ca.comment = None
    section[key] = value


def _comments_in(node: Any) -> Iterator[str]:
    if isinstance(node, CommentToken):
        yield from filter(None, map(str.strip, node.value.splitlines()))
    if isinstance(node, CommentedMap | CommentedSeq):
        yield from _comments_in([node.ca.comment, list(node.ca.items.values()), node.ca.end])
    if isinstance(node, list | dict):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _comments_in(child)


def _comment_after(section: CommentedMap, key: Any, lines: Sequence[str]) -> None:
    slots = section.ca.items.setdefault(key, [None] * 4)
    text = "".join(f"\n  {line}" for line in dict.fromkeys([*_comments_in(slots[2]), *lines]))
    slots[2] = CommentToken(f"{text}\n", CommentMark(0)) if text else None


def _warn_if_overridden(data: CommentedMap, name: str) -> None:
    overrides = data.get("overrides")
    for target, override in overrides.items() if isinstance(overrides, dict) else ():
        if isinstance(override, dict) and override.get(name) is not None:
            console.warn(
                f"{target} keeps its own '{name}', which params.yaml sets under data.overrides."
            )


def _move(entry: dict[str, Any], base_url: str | None) -> None:
    """Set a model's `base_url`. If the host changes, drop its secrets so that none leaks."""
    before, after = (re.findall(r"://([^/:']+)", str(u)) for u in (entry.get("base_url"), base_url))
    if not set(after) <= set(before) and (removed := _remove_secrets(entry)):
        console.warn(
            f"{entry.get('model')} moves to another host, so it loses {' and '.join(removed)}."
        )
    entry["base_url"] = base_url


def _remove_secrets(entry: dict[str, Any]) -> list[str]:
    """Remove the settings that send a variable of the environment, and give their names."""
    removed = ["its 'api_key_env'"] if entry.pop("api_key_env", None) else []
    if isinstance(headers := entry.get("headers"), dict):
        secret = [name for name, value in headers.items() if VARIABLE.search(str(value).strip())]
        if secret:  # In a new mapping, since a YAML alias may share the old one with another model.
            entry["headers"] = {name: headers[name] for name in headers if name not in secret}
        removed += [f"the header {name}" for name in secret]
    return removed


def _apply_model_flags(models: CommentedMap, selection: Selection, root: Path) -> None:
    entries = [entry for entry in models.values() if isinstance(entry, dict)]
    served = [e for e in entries if "base_url" in _settings_type(e.get("engine")).model_fields]
    if selection.base_url and not served:
        raise HayrickError("--base-url needs a model on a server. Add --model openai:NAME.")
    for entry in served if selection.base_url else []:
        _move(entry, selection.base_url)
    for entry in entries:
        if selection.tokenizer:
            entry["tokenizer"] = _local_or_hub(root, selection.tokenizer)
        if selection.concurrency is not None:
            entry["concurrency"] = selection.concurrency
        if selection.trial is not None:
            entry["trial"] = selection.trial
