"""Decompress one large Snappy block a piece at a time.

Libraries decompress a block only whole. So it is cut between two of its elements, each a literal
or a copy of earlier output, and Arrow gets each piece as a block of its own. The format is
described in format_description.txt in Snappy's repository.
"""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PIECE_BYTES = 1 << 22
_WINDOW = 1 << 16  # Snappy's compressors copy from no further back.
_LITERAL_OF_FOUR_BYTE_LENGTH = bytes([63 << 2])


def _element(tag: int) -> tuple[int, int]:
    """An element's bytes in and out, by its first byte. Out is 0 if the next bytes give it."""
    kind, rest = tag & 3, tag >> 2
    if kind == 0:
        return (rest + 2, rest + 1) if rest < 60 else (rest - 58, 0)
    return (2, (rest & 7) + 4) if kind == 1 else (3 if kind == 2 else 5, rest + 1)


_ELEMENTS = [_element(tag) for tag in range(256)]


def read_varint(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def decompress(path: Path, start: int, end: int) -> Iterator[bytes]:
    """The contents of the block between these offsets of a file."""
    import pyarrow as pa

    history = b""
    with path.open("rb") as file:
        changed = os.fstat(file.fileno()).st_ctime_ns
        for offset, length, output in _pieces(path, changed, start, end):
            # The output so far goes first, as a literal, so that copies can reach into it.
            header = _varint(total := len(history) + output)
            if history:
                header += _LITERAL_OF_FOUR_BYTE_LENGTH + (len(history) - 1).to_bytes(4, "little")
            file.seek(offset)
            text = pa.decompress(header + history + file.read(length), total, "snappy", True)
            yield text[len(history) :]
            history = text[-_WINDOW:]


@functools.lru_cache(maxsize=256)  # This takes most of the time, and each length reads the file.
def _pieces(path: Path, _changed: int, start: int, end: int) -> list[tuple[int, int, int]]:
    """The offset and length of each piece, and the length of its output."""
    pieces, elements = [], _ELEMENTS
    with path.open("rb") as file:
        file.seek(start)
        read_varint(file)
        offset = file.tell()
        while offset < end:
            file.seek(offset)
            limit, at, output = min(PIECE_BYTES, end - offset), 0, 0
            data = file.read(limit + 4)
            while at < limit:
                step, size = elements[data[at]]
                if not size:
                    size = int.from_bytes(data[at + 1 : at + step], "little") + 1
                    step += size
                at += step
                output += size
            if offset + at > end:
                raise ValueError("a compressed page runs past its end")
            pieces.append((offset, at, output))
            offset += at
    return pieces
