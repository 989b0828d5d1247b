"""Read the rows that `hayrick grade` is given."""

import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterator
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.text import sniff_encoding

MAX_LINE_CHARACTERS = 256_000_000  # Room for an exported prompt of the greatest length.


def read_rows(stream: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The rows of JSON Lines in any Unicode encoding, or of JSON spread over several lines.

    Either may be compressed with gzip.
    """
    if not stream.peek(2).startswith(b"\x1f\x8b"):
        yield from _plain_rows(stream, name)
        return
    try:
        yield from _plain_rows(gzip.GzipFile(fileobj=stream), name)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HayrickError(
            f"{name} is a damaged gzip file ({first_line(error)}). Copy it again."
        ) from None


def _plain_rows(stream: Any, name: str) -> Iterator[tuple[str, Any]]:
    text = io.TextIOWrapper(stream, encoding=sniff_encoding(stream.peek(4)[:4]))
    number, first = 0, True
    try:
        for number in itertools.count(1):
            line = text.readline(MAX_LINE_CHARACTERS + 1)
            if len(line) > MAX_LINE_CHARACTERS:
                raise HayrickError(f"{name}, line {number}: it is over the limit of 256 MB.")
            if not line and first:
                raise HayrickError(f"{name} is empty. Check the command that wrote it.")
            if not line:
                return
            # Joining files leaves a byte-order mark at the start of each.
            if not (line := line.strip("\ufeff\x1a").strip()):
                continue
            if first and (line.startswith("[") or line == "{"):
                yield from _spread_rows(f"{line}\n{text.read(MAX_LINE_CHARACTERS)}", name)
                return
            first = False
            yield f"{name}, line {number}", json.loads(line)
    except UnicodeDecodeError:
        raise HayrickError(f"{name} is not Unicode text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        line_number = number + getattr(error, "lineno", 1) - 1
        reason = getattr(error, "msg", "nested too deeply, or a number is too long")
        raise HayrickError(
            f"{name}, line {line_number}: it is not JSON ({reason}). Write one object on each line."
        ) from None


def _spread_rows(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decoder, offset, values = json.JSONDecoder(), 0, []
    while offset < len(text):
        if text[offset].isspace():
            offset += 1
            continue
        value, offset = decoder.raw_decode(text, offset)
        values += value if isinstance(value, list) else [value]
    return ((f"{name}, row {number}", row) for number, row in enumerate(values, 1))
