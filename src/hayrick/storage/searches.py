"""Where `find-length` keeps what it found, in the workspace, for git."""

from typing import Any

from hayrick.core.files import write_json
from hayrick.core.hashing import digest, short
from hayrick.storage.workspace import Workspace

FOLDER = "data/status/searches"


def keep_search(workspace: Workspace, search: dict[str, Any]) -> None:
    path = workspace.root / FOLDER / f"{short(digest(search))}.json"
    write_json(path, {**search, "format": 1})
