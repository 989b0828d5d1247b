"""Hashes of content. No time, path or library version may enter an id."""

import hashlib
import json
from pathlib import Path
from typing import Any

SHORT_ID = 12


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(canonical.encode()).hexdigest()


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short(identifier: str) -> str:
    return identifier[:SHORT_ID]
