"""The archive: every reply and score, with the sources that they need, in a folder that DVC tracks.

The score stage writes it from the store, and resolve reads it back. `data/archive.json` lists its
files; the store remembers each listing that it has imported, by the hash that `dvc.lock` gives it.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hayrick.core.errors import HayrickError
from hayrick.core.files import fresh_folder, link, read_json, write_bytes, write_json
from hayrick.provenance.history import all_entries
from hayrick.storage.replies import seal_copies
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.versioning.left_out import leave_out_downloads

LISTING = "data/archive.json"


@dataclass(frozen=True)
class Listing:
    files: list[str]
    format: Literal[1] = 1


def write_archive(workspace: Workspace) -> None:
    store = workspace.store
    seal_copies(store)
    entries = all_entries([store])
    paths = {
        *(store.score(entry.summary.score_id) for entry in entries),
        *(store.details(entry.summary.score_id) for entry in entries if entry.summary.dataset_id),
        *(store.source(sha256) for entry in entries for sha256 in entry.files.values()),
        *store.replies.glob("*/*.jsonl"),
        *store.root.glob("receipts/*.json"),
        *store.root.glob("servers/*/*.json"),
        *store.root.glob("superseded/*.json"),
    }
    names = leave_out_downloads(workspace, [str(path.relative_to(store.root)) for path in paths])
    archive = fresh_folder(workspace.archive.root)
    for name in names:
        link(store.root / name, archive / name)
    listing = workspace.root / LISTING
    write_json(listing, Listing(names))
    write_bytes(_marker(store, _md5(listing)), b"")


def absorb_archive(workspace: Workspace) -> None:
    """Make sure that the store holds all of the archive that `dvc.lock` names."""
    store, listing = workspace.store, workspace.root / LISTING
    locked = _listing_md5_in(workspace.root / "dvc.lock")
    if locked is None or _marker(store, locked).exists():
        return
    pulled = listing.exists() and _md5(listing) == locked
    names = read_json(listing, Listing).files if pulled else []
    missing = [name for name in names if not (store.root / name).exists()]
    if not pulled or not all(_is_file_inside(workspace.archive.root, name) for name in missing):
        raise HayrickError(
            "dvc.lock names an archive of earlier replies and scores that is not here, and running "
            "without it would lose them. Run 'dvc pull' (or 'dvc checkout') first. To start afresh "
            "instead, delete dvc.lock."
        )
    for name in missing:
        link(workspace.archive.root / name, store.root / name)
    write_bytes(_marker(store, locked), b"")


def _is_file_inside(folder: Path, name: str) -> bool:
    path = Path(name)
    return not path.is_absolute() and ".." not in path.parts and (folder / path).is_file()


def _marker(store: Store, md5: str) -> Path:
    return store.root / "absorbed" / md5


def _md5(path: Path) -> str:
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()


def _listing_md5_in(lock: Path) -> str | None:
    if not lock.exists():
        return None
    try:
        stages = (YAML(typ="safe").load(lock) or {}).get("stages", {})
        outputs = [out for stage in stages.values() for out in stage.get("outs", [])]
        return next((str(out["md5"]) for out in outputs if out["path"] == LISTING), None)
    except (YAMLError, AttributeError, KeyError):
        raise HayrickError(
            "dvc.lock cannot be read. Restore it with 'git checkout dvc.lock'."
        ) from None
