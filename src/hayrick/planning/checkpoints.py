"""Expand a folder pattern into the checkpoints under it that are completely written."""

import glob
import json
import re
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path

from hayrick.config.models import LocalSettings, ModelSettings
from hayrick.core import console
from hayrick.core.files import user_path
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import tokenizer_paths

_SHARD = re.compile(r"(.*)-\d+-of-(\d+)(\.\w+)")
_LARGEST_HEADER = 100_000_000  # The limit of the safetensors format.


def expand_patterns(
    models: Mapping[str, ModelSettings], workspace: Workspace
) -> dict[str, ModelSettings]:
    """Each model with a `*` in its path becomes one for each checkpoint, named LABEL/FOLDER."""
    expanded: dict[str, ModelSettings] = {}
    for label, settings in models.items():
        if not isinstance(settings, LocalSettings) or "*" not in settings.model:
            expanded[label] = settings
            continue
        pattern = user_path(settings.model)
        fixed = next(index for index, part in enumerate(pattern.parts) if "*" in part)
        base = Path(*pattern.parts[:fixed])
        rest = glob.escape(str(Path(*pattern.parts[fixed:]))).replace("[*]", "*")
        matches = sorted(glob.glob(rest, root_dir=workspace.locate(str(base))), key=_natural)  # noqa: PTH207
        folders = {
            name: path for name in matches if (path := workspace.locate(str(base / name))).is_dir()
        }
        if not folders:
            console.warn(f"no folder matches {settings.model} yet.")
        for name, folder in folders.items():
            if reason := unfinished(folder, settings):
                console.say(f"Leaving {base / name} for later: {reason}")
            else:
                expanded[f"{label}/{name}"] = settings.model_copy(
                    update={"model": str(base / name)}
                )
    return expanded


def _natural(name: str) -> list[tuple[int, str]]:
    return [(int(part), "") if part.isdecimal() else (0, part) for part in re.split(r"(\d+)", name)]


def unfinished(folder: Path, settings: LocalSettings) -> str | None:
    """Why a checkpoint cannot be evaluated yet, or None if it can."""
    try:
        files = {path.name: path for path in folder.iterdir() if path.is_file()}
        weights = [
            p
            for name, p in files.items()
            if name.endswith(".safetensors") or re.fullmatch(r"pytorch_model.*\.bin", name)
        ]
        if not weights or "config.json" not in files:
            return "it has no weights or no config.json"
        if not settings.tokenizer and not tokenizer_paths(folder):
            return "it has no tokenizer (name one with 'tokenizer')"
        if missing := sorted(_promised(files) - files.keys()):
            return f"{missing[0]} is missing"
        if cut := [path.name for path in weights if not _is_whole(path)]:
            return f"{cut[0]} is cut short"
        if (
            time.time() - max(path.stat().st_mtime for path in files.values())
            < settings.settle_seconds
        ):
            return f"it changed within the last {settings.settle_seconds:g} seconds"
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return "one of its files cannot be read yet"
    return None


def _promised(files: Mapping[str, Path]) -> set[str]:
    """The files that the others show to belong. This also fails on any half-written JSON."""
    promised = set()
    for name, path in files.items():
        if name in ("config.json", "generation_config.json", "tokenizer_config.json"):
            json.loads(path.read_bytes())
        elif name.endswith(".index.json"):
            promised |= set(json.loads(path.read_bytes())["weight_map"].values())
        elif shard := _SHARD.fullmatch(name):  # The index is written last.
            promised.add(f"{shard[1]}{shard[3]}.index.json")
    return promised


def _is_whole(path: Path) -> bool:
    if path.suffix == ".bin":
        return zipfile.is_zipfile(path)  # A ZIP file's directory comes at its end.
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = file.read(min(size, _LARGEST_HEADER))
    if not size or len(header) < size:
        return False
    ends = (
        tensor["data_offsets"][1]
        for name, tensor in json.loads(header).items()
        if name != "__metadata__"
    )
    return bool(path.stat().st_size == 8 + size + max(ends, default=0))
