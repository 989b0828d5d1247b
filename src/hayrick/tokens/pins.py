"""Pin the weights and tokenizers that settings name: a Hub commit, or the hash of local files."""

from __future__ import annotations

import fnmatch
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import atomic, read_json, user_path, write_json
from hayrick.core.hashing import digest
from hayrick.core.tokenizers import TIKTOKEN_SUFFIX, TokenizerFiles
from hayrick.sources import hub
from hayrick.sources.fetch import fetch_all
from hayrick.sources.hub import OTHER_VOCABULARIES, TOKENIZER_FILES
from hayrick.storage.store import Store
from hayrick.tokens.encodings import ENCODINGS
from hayrick.tokens.own_code import OwnCode, read_own_code
from hayrick.tokens.windows import is_prescaled, read_config, window_of

LOCK_FILE = "hayrick.lock"
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin", "*.gguf")
CONFIG_FILES = ("config.json", "generation_config.json", "*.index.json")
_MIRRORED = "pinned.json"


@dataclass(frozen=True)
class Pinned:
    """What Hayrick needs to know of a repository or folder without loading it."""

    commit: str | None
    tokenizer: dict[str, str]  # SHA-256 by file name.
    window: int | None
    config: dict[str, Any] | None = None  # What decides the window. Older pins lack it.
    base: str | None = None  # The model that an adapter adapts, as NAME or NAME@REVISION.
    code: OwnCode | None = None  # Looked up only once the user trusts it.

    def tokenizer_files(self, name: str, template: str | None = None) -> TokenizerFiles:
        if not self.tokenizer:
            raise HayrickError(
                f"{name} has no tokenizer files. Set 'tokenizer' to a Hub repository or folder "
                "that has a tokenizer.json."
            )
        return TokenizerFiles(self.tokenizer, template)


@dataclass(frozen=True)
class HubLock:
    """The commit that each Hub name first resolved to, so that a model cannot change unnoticed."""

    repositories: dict[str, Pinned] = field(default_factory=dict)
    format: Literal[1] = 1


class Pins:
    """Looks names up once, in the mirror or else on the Hub, and afterwards in the lock."""

    def __init__(
        self,
        store: Store,
        lock: Path | None = None,
        mirror: Path | None = None,
        *,
        locate: Callable[[str], Path] = user_path,
        filling: bool = False,
    ) -> None:
        self.store, self.mirror, self.locate, self._filling = store, mirror, locate, filling
        self._lock = read_json(lock, HubLock) if lock and lock.exists() else HubLock()

    def save(self, path: Path) -> None:
        if self._lock.repositories and not (
            path.exists() and read_json(path, HubLock) == self._lock
        ):
            write_json(path, self._lock)

    def pin(self, name: str, revision: str | None = None) -> Pinned:
        """Pin the folder of this name, or else the Hub repository, and store its tokenizer."""
        if (folder := self.locate(name)).is_dir():
            return self._read(folder, None)
        if not is_hub_name(name, folder):
            raise HayrickError(f"There is no folder {name}. Correct the path.")
        return self._pin_published(name, revision)

    def pin_model(self, name: str, revision: str | None = None) -> Pinned:
        """Pin weights that we load, whose window must be right."""
        return self._with_config(name, revision, self.pin(name, revision))

    def with_code(self, name: str, revision: str | None, pinned: Pinned) -> Pinned:
        """The pin with the code that its configuration names, which its tokenizer will run."""
        code = pinned.code
        if code is None or not all(map(self.store.has_source, code.tokenizer.values())):

            def find(repository: str, file: str) -> Path | None:
                commit = self.pin(repository).commit if repository else pinned.commit
                if commit:
                    return hub.download_optional(repository or name, commit, file)
                return path if (path := self.locate(repository or name) / file).is_file() else None

            code = read_own_code(name, find, self.store)
            if pinned.commit:
                self._lock.repositories[f"{name}@{revision or 'main'}"] = replace(pinned, code=code)
        return replace(pinned, code=code, tokenizer=pinned.tokenizer | code.tokenizer)

    def _with_config(self, name: str, revision: str | None, pinned: Pinned) -> Pinned:
        """Recompute the window of a pin from an older release, which may have overstated it."""
        if pinned.config is not None or pinned.commit is None:
            return pinned
        entry = f"{name}@{revision or 'main'}"
        mirrored = self._from_mirror(entry, pinned)
        config = mirrored.config if mirrored else None
        try:
            config = config or read_config(hub.download_config(name, pinned.commit))
        except HayrickError:
            kind = pinned.tokenizer.get("config.json")
            if kind and is_prescaled(json.loads(self.store.source(kind).read_bytes())):
                raise
            return pinned  # Its window can stand, so stored replies can be scored with no network.
        pinned = replace(pinned, window=window_of(config), config=config)
        self._lock.repositories[entry] = pinned
        return pinned

    def _pin_published(self, name: str, revision: str | None) -> Pinned:
        if name in ENCODINGS:
            # A clone on another machine has no mirror, but it has what was read from it.
            stored = self.store.has_source(ENCODINGS[name].sha256 or "")
            mirror = None if stored and not (self.mirror and self.mirror.exists()) else self.mirror
            (file,) = fetch_all([ENCODINGS[name]], mirror, self.store)
            return Pinned(None, {f"{name}{TIKTOKEN_SUFFIX}": file.sha256}, None)
        entry = f"{name}@{revision or 'main'}"
        known = self._lock.repositories.get(entry)
        if known and all(map(self.store.has_source, known.tokenizer.values())):
            return known
        pinned = self._from_mirror(entry, known)
        if pinned is None:
            pinned = self._from_hub(name, known.commit if known else revision)
        self._lock.repositories[entry] = pinned
        return pinned

    def put_in_mirror(self, name: str, revision: str | None, mirror: Path) -> str:
        """Copy a Hub repository's tokenizer and its pin into a mirror, and name the folder."""
        entry = f"{name}@{revision or 'main'}"
        pinned = self._with_config(name, revision, self._pin_published(name, revision))
        folder = _in_mirror(mirror, entry)
        for file, sha256 in pinned.tokenizer.items():
            with atomic(folder / file) as temporary:
                shutil.copyfile(self.store.source(sha256), temporary)
        write_json(folder / _MIRRORED, pinned)
        if pinned.base and is_hub_name(pinned.base, self.locate(pinned.base)):
            self.put_in_mirror(*split_revision(pinned.base, self.locate(pinned.base)), mirror)
        return folder.relative_to(mirror).as_posix()

    def _from_mirror(self, entry: str, locked: Pinned | None) -> Pinned | None:
        folder = self.mirror and _in_mirror(self.mirror, entry)
        if folder is None or not (folder / _MIRRORED).is_file():
            return None
        pinned = read_json(folder / _MIRRORED, Pinned)
        if locked and locked.commit != pinned.commit:
            return None
        if self._read(folder, None).tokenizer != pinned.tokenizer:
            raise HayrickError(
                f"{folder} does not hold the files that were fetched. Delete it, and on a "
                f"connected machine run 'hayrick fetch --mirror {self.mirror}' again."
            )
        return pinned

    def _from_hub(self, name: str, revision: str | None) -> Pinned:
        advice = ""
        if self.mirror and not self._filling:
            advice = (
                f" The mirror lacks the tokenizer of {name}: on a connected machine, run "
                f"'hayrick fetch --mirror {self.mirror} --tokenizer {name}'."
            )
            # A mirror that holds tokenizers is meant for a node with no network.
            if any(self.mirror.glob(f"tokenizers/*/{_MIRRORED}")):
                raise HayrickError(advice.strip())
        console.say(f"Looking up {name} on the Hugging Face Hub")
        try:
            snapshot = hub.download_tokenizer(name, revision)
        except HayrickError as error:
            raise HayrickError(f"{error}{advice}") from None
        return self._read(snapshot, snapshot.name)

    def _read(self, folder: Path, commit: str | None) -> Pinned:
        files = tokenizer_paths(folder)
        hashes = {path.name: self.store.file_digest(path) for path in files}
        for path in files:
            self.store.copy_source(path, hashes[path.name])
        if hashes and (kind := _model_kind(folder / "config.json")):
            hashes["config.json"] = self.store.add_source_bytes(kind)
        config = read_config(folder / "config.json")
        return Pinned(commit, hashes, window_of(config), config, adapter_base(folder))


def is_adapter(folder: Path) -> bool:
    return (folder / hub.ADAPTER_CONFIG).is_file() and all(
        path.name.startswith("adapter_") for path in _matching(folder, *WEIGHT_FILES)
    )


def adapter_base(folder: Path) -> str | None:
    """The model that a folder's adapter adapts: empty if it does not say, None if no adapter."""
    if not is_adapter(folder):
        return None
    try:
        config = json.loads((folder / hub.ADAPTER_CONFIG).read_bytes())
        name, revision = config.get("base_model_name_or_path") or "", config.get("revision")
    except (ValueError, AttributeError) as error:
        raise HayrickError(
            f"{folder / hub.ADAPTER_CONFIG} is damaged ({first_line(error)}). Restore it."
        ) from None
    return f"{name}@{revision}" if name and revision else str(name)


def tokenizer_paths(folder: Path) -> list[Path]:
    others = () if (folder / "tokenizer.json").exists() else OTHER_VOCABULARIES
    return [folder / name for name in (*TOKENIZER_FILES, *others) if (folder / name).is_file()]


def _in_mirror(mirror: Path, entry: str) -> Path:
    return mirror / "tokenizers" / entry.removesuffix("@main").replace("/", "--")


def split_revision(written: str, folder: Path) -> tuple[str, str | None]:
    """The parts of NAME@REVISION. A folder's name is taken whole."""
    name, _, revision = written.partition("@")
    return (name, revision or None) if is_hub_name(written, folder) else (written, None)


def is_hub_name(name: str, folder: Path) -> bool:
    return not (folder.is_dir() or name.startswith((".", "/", "~")) or name.count("/") > 1)


def _model_kind(config: Path) -> bytes | None:
    """The part of a model's configuration by which transformers chooses its tokenizer's class.

    The rest is left out, so that the sizes of one family share a tokenizer.
    """
    try:
        settings = json.loads(config.read_bytes())
        kept = {
            k: settings[k]
            for k in ("model_type", "model_name", "tokenizer_class")
            if settings.get(k)
        }
    except (OSError, ValueError, AttributeError):
        return None
    return json.dumps(kept).encode() if kept else None


def hash_weights(folder: Path, store: Store) -> str:
    """One hash over all the files in a checkpoint that can change a reply."""
    if not _matching(folder, *WEIGHT_FILES):
        raise HayrickError(
            f"{folder} holds no model weights. Name a folder that 'save_pretrained' wrote."
        )
    files = [*_matching(folder, *WEIGHT_FILES, *CONFIG_FILES, "*.py"), *tokenizer_paths(folder)]
    return _hash_files(folder, files, store)


def hash_adapter(folder: Path, store: Store) -> str:
    """One hash over a LoRA adapter's files, without the training state saved beside them."""
    if not (folder / hub.ADAPTER_CONFIG).is_file():
        raise HayrickError(f"There is no {folder / hub.ADAPTER_CONFIG}. Name an adapter's folder.")
    return _hash_files(folder, _matching(folder, "adapter_*", "*.safetensors"), store)


def _matching(folder: Path, *patterns: str) -> list[Path]:
    files = (path for path in folder.iterdir() if path.is_file())
    return [p for p in files if any(fnmatch.fnmatch(p.name, pattern) for pattern in patterns)]


def _hash_files(folder: Path, files: list[Path], store: Store) -> str:
    hashing = console.progress(f"Hashing {folder.name}", files, unit="file")
    return digest({path.name: store.file_digest(path) for path in hashing})
