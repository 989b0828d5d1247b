"""From bytes to clean text."""

import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.text import well_formed
from hayrick.reading import limits

_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
_LINE_END = re.compile("\r\r\n|\r\n?|[\x0b\x85\u2028]")
_FIXED_SPACE = re.compile("[\xa0\u2007\u2009\u202f]")
_OPENING_BYTES = 16 * limits.MEGABYTE  # What the encoding of a streamed file is told from.


def detect(content: bytes) -> str | None:
    """The name of the likeliest encoding, or None for a file that is not text."""
    import chardet

    found = chardet.detect(
        # The space stops chardet from taking a first word such as "BMW" for a bitmap's signature.
        b" " + content if content[:2].isalpha() and b"\0" not in content else content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(content) + 1,
        compat_names=False,
    )["encoding"]
    return "utf-8" if found in ("ascii", "utf-8-sig") else found


def _encoding_of(content: bytes, given: str | None) -> str:
    """The encoding to read in. The setting is ignored for Unicode files, so a folder may mix."""
    found = detect(content) or given or "utf-8"
    return found if found.startswith("utf") else given or found


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    used = _encoding_of(content, encoding)
    try:
        return content.decode(used).removeprefix("\ufeff")
    except UnicodeError:
        raise _not_text(name, used) from None


def text_lines(
    stream: Any, name: str, encoding: str | None, limit: int, report: bool = False
) -> Iterator[str]:
    """The lines of a binary stream, read one at a time. `report` says if it is not UTF-8."""
    buffered = io.BufferedReader(stream, _OPENING_BYTES)
    used = _encoding_of(buffered.peek(), encoding)
    if report:
        report_encodings({name: used})
    with io.TextIOWrapper(buffered, used) as text:
        try:
            for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                if len(line) > limit:
                    raise HayrickError(
                        f"{name}, line {number}: it is over the limit of "
                        f"{limit / limits.MEGABYTE:,.0f} MB."
                    )
                # Joining files leaves a byte-order mark at the start of each.
                yield line.lstrip("\ufeff").rstrip("\x1a\0")
        except UnicodeError:
            raise _not_text(name, used) from None


def file_lines(path: Path, name: str, encoding: str | None) -> Iterator[str]:
    with path.open("rb") as file:
        yield from text_lines(file, name, encoding, limits.MAX_FILE_BYTES)


def file_encoding(path: Path, size: int = _OPENING_BYTES) -> str | None:
    """The encoding that is detected in a file's first `size` bytes."""
    with path.open("rb") as file:
        return detect(file.read(size))


def report_encodings(detected: dict[str, str | None]) -> None:
    """Say which files are not UTF-8, given the detected encoding of each by its name."""
    for encoding in sorted({each for each in detected.values() if each and each != "utf-8"}):
        names = [name for name in detected if detected[name] == encoding]
        console.warn(
            f"these files are not UTF-8, and were read as {encoding}: {some_of(names)}. If that is "
            "wrong, save them as UTF-8, or set 'encoding' for documents and questions."
        )


def _not_text(name: str, encoding: str) -> HayrickError:
    return HayrickError(
        f"{name} is damaged or is not a text file in {encoding}. Save it again as UTF-8."
    )


def clean(text: str) -> str:
    """Normalise text, so that texts that look the same are equal. Blank lines part paragraphs."""
    text = _LINE_END.sub("\n", text).replace("\f", "\n\n").replace("\u2029", "\n\n")
    text = _FIXED_SPACE.sub(" ", _INVISIBLE.sub("", _TERMINAL_COLOUR.sub("", text)))
    if not text.isascii():
        text = unicodedata.normalize("NFC", well_formed(text))
    return re.sub("\n\n\n+", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()
