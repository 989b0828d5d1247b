"""Read source files against the schema that a task expects. A bad file gives one message."""

import codecs
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import describe_invalid, parse_json
from hayrick.core.sources import SourceFile
from hayrick.core.task import Inputs
from hayrick.sources.parquet_text import is_large_text, read_large_text

T = TypeVar("T")


def damaged(file: SourceFile, problem: str) -> HayrickError:
    return HayrickError(
        f"The source file {file.name} is damaged, cut short or not in the expected form "
        f"({problem}). Replace it in the mirror, or delete it there and run 'hayrick fetch'."
    )


def parse(content: bytes | str, kind: type[T], file: SourceFile, where: str = "") -> T:
    if isinstance(content, bytes):
        content = content.removeprefix(codecs.BOM_UTF8)
    try:
        return parse_json(content, kind)
    except ValidationError as error:
        raise damaged(file, f"{where}{describe_invalid(error)}") from None


def whole_json(inputs: Inputs, file: SourceFile, kind: type[T]) -> T:
    return parse(inputs.path(file).read_bytes(), kind, file)


def json_lines(
    inputs: Inputs, file: SourceFile, kind: type[T], rows: Sequence[int] | None = None
) -> Iterator[T]:
    """Every row, or the given rows in the given order, holding one in memory at a time."""
    # Binary mode splits on "\n" alone: texts can hold U+2028.
    with inputs.path(file).open("rb") as stream:
        places, offset = [], 0
        for number, line in enumerate(stream, start=1):
            if not line.isspace():
                places.append((number, offset))
            offset += len(line)
        for number, offset in places if rows is None else (places[row] for row in rows):
            stream.seek(offset)
            yield parse(stream.readline(), kind, file, f"line {number}: ")


def json_array(inputs: Inputs, file: SourceFile, kind: type[T]) -> Iterator[T]:
    """The items of a file that is one JSON array, holding a few in memory at a time."""
    import ijson

    adapter = TypeAdapter(kind)
    with inputs.path(file).open("rb") as stream:
        if stream.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            stream.seek(0)
        number = 0
        try:
            # The parser reads a string again for each buffer that it spans.
            for item in ijson.items(stream, "item", buf_size=1 << 22):
                yield adapter.validate_python(item)
                number += 1
        except ValidationError as error:
            raise damaged(file, f"row {number}: {describe_invalid(error)}") from None
        except (ijson.JSONError, ValueError) as error:
            raise damaged(file, first_line(error)) from None


def parquet_rows(
    inputs: Inputs, file: SourceFile, columns: list[str], at_once: int = 4
) -> Iterator[dict[str, Any]]:
    """Each row with the given columns. `a.b` takes only the field b of the column a."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(inputs.path(file), buffer_size=1 << 20, pre_buffer=False) as table:
            wanted = {name.partition(".")[0] for name in columns}
            if missing := wanted - set(table.schema_arrow.names):
                raise damaged(file, f"no column '{min(missing)}'")
            large = [name for name in columns if is_large_text(table, name)]
            streams = [read_large_text(inputs.path(file), table, name) for name in large]
            small = [name for name in columns if name not in large]
            batches = table.iter_batches(batch_size=at_once, columns=small, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, (row, *texts) in enumerate(zip(rows, *streams, strict=True)):
                row.update(zip(large, texts, strict=True))
                if None in row.values():
                    raise damaged(file, f"row {number} has an empty cell")
                yield row
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise damaged(file, first_line(error)) from None
