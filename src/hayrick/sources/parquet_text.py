"""Read a very large text column of a Parquet file one value at a time.

Writers put up to 1,024 values in a page, so all of MRCR's conversations are a single page of
hundreds of megabytes, which Arrow holds in memory two to three times over. Here the pages are
decompressed into a temporary file instead. The field numbers are those of parquet.thrift.
"""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from hayrick.sources import snappy
from hayrick.sources.snappy import read_varint

LARGE_BYTES = 1 << 26
_CODECS = ("UNCOMPRESSED", "SNAPPY", "GZIP", "ZSTD", "BROTLI")
_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE"}
_PLAIN = 0
_PAGE_BYTES, _DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 3, 5, 7, 8  # Fields of a page's header.


def is_large_text(table: Any, name: str) -> bool:
    """Whether this column of a `ParquetFile` is large, and stored in a way that is read here."""
    if name not in table.schema_arrow.names:
        return False
    chunks = _chunks(table, name)
    return (
        str(table.schema_arrow.field(name).type) in ("string", "large_string")
        and any(chunk.total_uncompressed_size > LARGE_BYTES for chunk in chunks)
        and all(c.compression in _CODECS and set(c.encodings) <= _ENCODINGS for c in chunks)
    )


def _chunks(table: Any, name: str) -> list[Any]:
    groups = map(table.metadata.row_group, range(table.metadata.num_row_groups))
    columns = (group.column(index) for group in groups for index in range(group.num_columns))
    return [column for column in columns if column.path_in_schema == name]


def read_large_text(path: Path, table: Any, name: str) -> Iterator[str | None]:
    nullable = table.schema_arrow.field(name).nullable
    for chunk in _chunks(table, name):
        with path.open("rb") as file, tempfile.TemporaryFile() as pages:
            for place in _places(file, chunk, nullable, pages):
                if place is not None:
                    pages.seek(place)
                yield None if place is None else pages.read(_read_length(pages)).decode()


def _places(file: BinaryIO, chunk: Any, nullable: bool, pages: BinaryIO) -> list[int | None]:
    """Decompress a chunk into `pages`, and find each row's value there. None is a null."""
    places: list[int | None] = []
    dictionary: list[int] = []
    position = chunk.dictionary_page_offset or chunk.data_page_offset
    while len(places) < chunk.num_values:
        file.seek(position)
        header = _read_struct(file)
        position = file.tell() + header[_PAGE_BYTES]
        if _DICTIONARY_PAGE in header:
            _append_page(file, position, chunk.compression, pages)
            dictionary = _plain_places(pages, header[_DICTIONARY_PAGE][1])
            continue
        if page := header.get(_DATA_PAGE_V2):  # Its levels are outside the compressed part.
            count, encoding, values_at = page[1], page[4], file.tell() + page[5] + page[6]
            present = _read_runs(file, 1, count) if nullable else [1] * count
            file.seek(values_at)
            codec = chunk.compression if page.get(7, True) else "UNCOMPRESSED"
            _append_page(file, position, codec, pages)
        else:
            count, encoding = header[_DATA_PAGE][1], header[_DATA_PAGE][2]
            _append_page(file, position, chunk.compression, pages)
            values_at = _read_length(pages) + pages.tell() if nullable else pages.tell()
            present = _read_runs(pages, 1, count) if nullable else [1] * count
            pages.seek(values_at)
        if encoding == _PLAIN or not any(present):
            values = _plain_places(pages, sum(present))
        else:
            values = [dictionary[i] for i in _read_runs(pages, pages.read(1)[0], sum(present))]
        remaining = iter(values)
        places += [next(remaining) if is_present else None for is_present in present]
    return places


def _append_page(file: BinaryIO, end: int, codec: str, pages: BinaryIO) -> None:
    """Decompress `file` up to `end` onto the end of `pages`, and seek to the start of that."""
    import pyarrow as pa

    start, first = file.tell(), pages.seek(0, 2)
    if end < start:
        raise ValueError("a page has a negative size")
    if codec == "SNAPPY" and end > start:
        pages.writelines(snappy.decompress(Path(file.name), start, end))
    elif end > start:
        with pa.OSFile(file.name) as whole:
            stream = whole.get_stream(start, end - start)
            if codec != "UNCOMPRESSED":
                stream = pa.CompressedInputStream(stream, codec.lower())
            shutil.copyfileobj(stream, pages)
    pages.seek(first)


def _read_length(stream: BinaryIO) -> int:
    return int.from_bytes(stream.read(4), "little")


def _plain_places(pages: BinaryIO, count: int) -> list[int]:
    """Where each of the next values starts. A value is its length and its bytes."""
    places, end = [pages.tell()], pages.seek(0, 2)
    for _ in range(count):
        pages.seek(places[-1])
        places.append(places[-1] + 4 + _read_length(pages))
        if places[-1] > end:
            raise ValueError("a value runs past the end of its page")
    return places[:-1]


def _read_runs(stream: BinaryIO, width: int, count: int) -> list[int]:
    """Numbers of `width` bits, in Parquet's hybrid of run lengths and bit packing."""
    numbers: list[int] = []
    while (left := count - len(numbers)) > 0:
        length, is_packed = divmod(read_varint(stream), 2)
        if is_packed:
            for _ in range(min(length, (left + 7) // 8)):
                group = int.from_bytes(stream.read(width), "little")
                numbers += [group >> width * index & (1 << width) - 1 for index in range(8)]
        else:
            value = int.from_bytes(stream.read((width + 7) // 8), "little")
            numbers += itertools.repeat(value, min(length, left))
    return numbers[:count]


def _read_struct(stream: BinaryIO) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, by field number. It skips strings."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := stream.read(1)[0]:
        step, kind = divmod(byte, 16)
        number = number + step if step else _read_signed(stream)
        if kind in (1, 2):
            fields[number] = kind == 1
        elif kind in (4, 5, 6):
            fields[number] = _read_signed(stream)
        elif kind == 8:
            stream.seek(read_varint(stream), 1)
        elif kind == 12:
            fields[number] = _read_struct(stream)
        else:
            raise ValueError("a page has an unreadable header")
    return fields


def _read_signed(stream: BinaryIO) -> int:
    value = read_varint(stream)
    return value >> 1 ^ -(value & 1)
