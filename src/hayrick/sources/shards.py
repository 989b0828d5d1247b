"""Find out which lengths each file of a sharded Parquet dataset holds, without downloading it.

A dataset at one length is then made without the other files. A file whose lengths cannot be
found out counts as needed.
"""

import functools
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hayrick.core import console
from hayrick.core.files import read_json, write_json
from hayrick.core.sources import SourceFile
from hayrick.sources.retries import first_success
from hayrick.storage.store import Store

INDEX = "shards.json"  # In a mirror, where it also describes the files that were not fetched.
Index = dict[str, list[int]]  # The lengths in each file, by its first location.


class _RangeRefusedError(Exception):
    """The host answers a request for a part of the file with all of it."""


class _RemoteFile(io.RawIOBase):
    """A file on a host, of which each read is one range request."""

    def __init__(self, location: str) -> None:
        self._location, self._position = location, 0
        self._size = self._request(0, 1)[1]

    def _request(self, start: int, count: int) -> tuple[bytes, int]:
        from hayrick.sources.http import read_range

        if (answer := read_range(self._location, start, count)) is None:
            raise _RangeRefusedError
        return answer

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        count = left if size < 0 else min(size, left)
        content = self._request(self._position, count)[0] if count > 0 else b""
        self._position += len(content)
        return content


def _lengths_in(source: Path | str, column: str) -> list[int]:
    """The lengths in a local or remote Parquet file. Empty if they cannot be read."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        opened = source if isinstance(source, Path) else _RemoteFile(source)
        with pq.ParquetFile(opened, pre_buffer=False) as table:
            found: set[Any] = set(table.read([column], use_threads=False)[column].to_pylist())
    except (_RangeRefusedError, pa.ArrowException, OSError, KeyError):
        return []  # If the file is damaged, the task's own reader says so.
    return sorted(found) if all(isinstance(each, int) for each in found) else []


def _sharded(files: Iterable[SourceFile]) -> dict[SourceFile, str]:
    return {file: file.length_column for file in files if file.length_column}


def _noted(mirror: Path) -> Index:
    return read_json(mirror / INDEX, Index) if (mirror / INDEX).exists() else {}


def index_of(files: Iterable[SourceFile], mirror: Path | None, store: Store) -> Index:
    """The lengths that each sharded file holds, according to the mirror or else its host."""
    sharded = _sharded(files)
    if mirror is None:
        return _ask_host(sharded, store)
    noted = _noted(mirror) if sharded else {}
    return {
        file.locations[0]: noted.get(file.locations[0]) or _lengths_in(mirror / file.name, column)
        for file, column in sharded.items()
    }


def _ask_host(sharded: dict[SourceFile, str], store: Store) -> Index:
    """Ask the host which lengths each file holds. A revision never changes, so this is cached."""
    notes = {file: store.cached("shards", file.locations[0]) for file in sharded}
    if unknown := [file for file, note in notes.items() if not note.exists()]:
        console.say(
            f"Checking {console.count(len(unknown), 'file')} to see which lengths each holds"
        )
    for file in unknown:
        attempt = functools.partial(_lengths_in, column=sharded[file])
        _, lengths = first_success(file.name, dict.fromkeys(file.locations, ()), attempt)
        write_json(notes[file], lengths)
    return {file.locations[0]: read_json(note, list[int]) for file, note in notes.items()}


def fill_index(files: Iterable[SourceFile], mirror: Path, store: Store) -> Index:
    """Complete a mirror's index from the files' host."""
    noted = _noted(mirror)
    if unknown := [file for file in _sharded(files) if file.locations[0] not in noted]:
        noted |= index_of(unknown, None, store)
        write_json(mirror / INDEX, noted)
    return noted
