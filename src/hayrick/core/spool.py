"""Read a stream's items again in any order, with only one of them in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable
from typing import Generic, Self, TypeVar

T = TypeVar("T")


class RowSpool(Generic[T]):
    """Keeps the items in an unnamed temporary file."""

    def __init__(self, rows: Iterable[T]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)
        self._offsets = []
        for row in rows:
            self._offsets.append(self._file.tell())
            pickle.dump(row, self._file)

    def row(self, number: int) -> T:
        self._file.seek(self._offsets[number])
        row: T = pickle.load(self._file)
        return row

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()
