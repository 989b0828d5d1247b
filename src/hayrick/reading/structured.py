"""The rows of JSON Lines, JSON and Parquet files, whose cells may be lists and objects."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.reading import limits
from hayrick.reading.columns import Column, locate_columns
from hayrick.reading.encoding import text_lines
from hayrick.reading.grids import Record

_NOT_JSON = ("#", "//", "```")  # Comments, and the fence around text copied from a chat.
_NOT_SPACE = re.compile(r"\S")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"the key '{key}' has two values")
    return found


# Numbers stay as they are written: 1.10 is not the answer 1.1. pandas writes NaN for a blank.
DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
    strict=False,
)


def json_records(path: Path, name: str, columns: Sequence[Column]) -> Iterator[Record]:
    known: dict[tuple[str, ...], dict[str, list[int]]] = {}
    for number, row in _json_rows(path, name):
        where = f"{name}, row {number}"
        if not isinstance(row, dict):
            raise HayrickError(f'{where}: it should be an object, like {{"question": "..."}}.')
        if (keys := tuple(row)) not in known:
            known[keys] = locate_columns(keys, columns, where)
        yield Record(number, list(row.values()), known[keys])


def _json_rows(path: Path, name: str) -> Iterator[tuple[int, Any]]:
    """A row's number is its line, or its place in a file that is one list."""
    values = _json_values(path, name)
    opening = list(itertools.islice(values, 2))
    whole = opening[0][1] if len(opening) == 1 else None
    if isinstance(whole, dict):  # Such as {"version": 1, "data": [...]}.
        tables = [value for value in whole.values() if _is_table(value)]
        whole = tables[0] if len(tables) == 1 else None
    yield from enumerate(whole, 1) if isinstance(whole, list) else itertools.chain(opening, values)


def _is_table(value: Any) -> bool:
    """A list of answers, each with its text and place, is narrower than a table."""
    return isinstance(value, list) and any(isinstance(r, dict) and len(r) > 2 for r in value)


def _json_values(path: Path, name: str) -> Iterator[tuple[int, Any]]:
    lines = ("\n" if line.startswith(_NOT_JSON) else line for line in text_lines(path, name))
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, DECODER.decode(line)
        except (ValueError, RecursionError):
            # A value may spread over lines. If not, this finds the same fault and names it.
            yield from _spread_values("".join([line, *lines]), number, name)


def _spread_values(text: str, line: int, name: str) -> Iterator[tuple[int, Any]]:
    counted = end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = DECODER.raw_decode(text, counted)
        except RecursionError:
            raise too_deep(f"{name}, line {line}") from None
        except ValueError as error:
            line += text.count("\n", counted, min(getattr(error, "pos", 0), len(text.rstrip())))
            raise HayrickError(
                f"{name}, line {line}: it is not valid JSON ({getattr(error, 'msg', error)}). "
                "Write one object on each line, or one list of objects."
            ) from None
        yield line, value


def too_deep(where: str) -> HayrickError:
    return HayrickError(
        f"{where}: it is nested over the limit of {limits.MAX_NESTING} levels. Flatten it."
    )


def parquet_records(path: Path, name: str, columns: Sequence[Column]) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            limits.check_rows(file.metadata.num_rows, name)
            header = file.schema_arrow.names
            places = locate_columns(header, columns, name)
            wanted = [header[place] for own in places.values() for place in own]
            places = {key: [wanted.index(header[p]) for p in own] for key, own in places.items()}
            batches = file.iter_batches(batch_size=64, columns=wanted, use_threads=False)
            rows = (zip(*(_values(batch[key]) for key in wanted), strict=True) for batch in batches)
            for number, cells in enumerate(itertools.chain.from_iterable(rows), 1):
                yield Record(number, cells, places)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise HayrickError(
            f"{name} is damaged or is not a Parquet file ({first_line(error)}). Write it again."
        ) from None


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if not pa.types.is_floating(column.type):
        return list(column.to_pylist())
    # Arrow writes the shortest digits, so a 32-bit 0.1 does not become 0.10000000149.
    return [None if text == "nan" else text for text in column.cast(pa.string()).to_pylist()]
