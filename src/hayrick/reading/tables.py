"""The wanted columns of a table, whatever its format."""

import contextlib
import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.reading import limits
from hayrick.reading.columns import Column
from hayrick.reading.delimited import delimited_records
from hayrick.reading.documents import suffix_of
from hayrick.reading.encoding import clean, decode, file_encoding
from hayrick.reading.excel import WORKBOOKS, excel_records
from hayrick.reading.grids import Record, Unreadable, no_rows
from hayrick.reading.json_rows import json_records
from hayrick.reading.parquet import parquet_records

Cell = str | list["Cell"] | dict[str, "Cell"]  # A blank one is "".

_TEXT_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), delimited_records),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), json_records),
}


@dataclass(frozen=True)
class Row:
    number: int  # As a spreadsheet shows it. In JSON Lines it is the line.
    # By column: one cell, several if the column is spread, or none if the table lacks it.
    cells: dict[str, list[Cell]]


def read_table(
    path: Path,
    name: str,
    columns: Sequence[Column],
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[Row]:
    """The rows that have anything in the wanted columns, one at a time."""
    limits.check_size(path, name, limits.MAX_FILE_BYTES)
    count = 0
    for record in _records(path, name, columns, sheet, encoding):
        where = f"{name}, row {record.number}"
        cells = {
            column.name: [
                _cell(record.cells[place], where) if place < len(record.cells) else ""
                for place in record.places.get(column.name, [])
            ]
            for column in columns
        }
        if any(map(any, cells.values())):
            count += 1
            limits.check_rows(count, name)
            yield Row(record.number, cells)
    if not count:
        raise no_rows(name)


def table_encoding(path: Path, name: str) -> str | None:
    """The encoding that is detected in a table. Excel and Parquet files have none."""
    return file_encoding(path) if suffix_of(name) in _TEXT_READERS else None


@contextlib.contextmanager
def at_row(name: str, number: int) -> Iterator[None]:
    """Name the file and the row in any refusal."""
    try:
        yield
    except HayrickError as error:
        raise type(error)(f"{name}, row {number}: {error}") from None


def _records(
    path: Path, name: str, columns: Sequence[Column], sheet: str | None, encoding: str | None
) -> Iterable[Record]:
    suffix = suffix_of(name)
    if suffix in WORKBOOKS:
        return excel_records(path, name, columns, sheet)
    if suffix not in (*_TEXT_READERS, ".parquet"):
        raise HayrickError(
            f"{name} is not in a format that can be read. "
            "Save it as Excel (.xlsx), CSV, TSV, JSON Lines, JSON or Parquet."
        )
    if sheet is not None:
        raise HayrickError(f"{name} is not a workbook, so it has no sheets. Remove 'sheet'.")
    if suffix == ".parquet":
        return parquet_records(path, name, columns)
    return _TEXT_READERS[suffix](path, name, columns, encoding)


def _cell(value: Any, where: str, depth: int = 0) -> Cell:
    if depth > limits.MAX_NESTING:
        raise limits.too_deep(where)
    match value:
        case str():
            return clean(value)
        case None:
            return ""
        case Unreadable():
            raise HayrickError(f"{where}: {value.reason}")
        case list():
            return [_cell(item, where, depth + 1) for item in value]
        case dict():
            return {key: _cell(item, where, depth + 1) for key, item in value.items()}
        case bytes():
            return clean(decode(value, where))
        case bool():
            return str(value).lower()
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)
