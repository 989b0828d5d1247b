"""A document's text, whatever its format."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.reading import limits
from hayrick.reading.encoding import clean, decode, file_encoding
from hayrick.reading.excel import WORKBOOKS, read_workbook
from hayrick.reading.pdf import read_pdf
from hayrick.reading.web_page import web_page_text
from hayrick.reading.word import read_word

_BINARY_READERS: dict[str, Callable[[Path, str], str]] = {
    ".pdf": read_pdf,
    ".docx": read_word,
    **dict.fromkeys(WORKBOOKS, read_workbook),
}
_WEB_PAGES = (".html", ".htm", ".xhtml")
SUFFIXES = {".txt", ".text", ".md", ".markdown", *_WEB_PAGES, *_BINARY_READERS}
FORMATS = "text, code, HTML, PDF, Word (.docx) or Excel (.xlsx)"
# These may be made of text, but that text is not what their reader sees.
_ENCODED = {".doc", ".eml", ".eps", ".mht", ".mhtml", ".png", ".ps", ".rtf", ".svg", ".xls"}
_SIGNATURES = (b"{\\rtf", b"%PDF-")
_OPENING_BYTES = 8192
_KEY_FILE = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----|PuTTY-User-Key-File")
_KEY_ALONE = re.compile(rb"\W*(?:BEGIN [A-Z ]*)?(?:%b)" % _KEY_FILE.pattern)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_document(path: Path, name: str) -> bool:
    """A file with a known suffix, or any other that holds text, unless it is a private key."""
    if suffix_of(name) in _ENCODED or not path.is_file():
        return suffix_of(name) in SUFFIXES
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    if suffix_of(name) in SUFFIXES:
        return not _KEY_ALONE.match(opening)  # A manual may show what a key looks like.
    barred = opening.startswith(_SIGNATURES) or _KEY_FILE.search(opening) or name.endswith(".env")
    return not barred and file_encoding(path, _OPENING_BYTES) is not None


def document_encoding(path: Path, name: str) -> str | None:
    """The encoding that is detected in a document. PDF, Word and Excel files have none."""
    is_binary = suffix_of(name) in _BINARY_READERS
    return None if is_binary else file_encoding(path, limits.MAX_TEXT_BYTES)


def read_document(path: Path, name: str, encoding: str | None = None) -> str:
    """Clean text with a blank line between paragraphs. An empty file gives "" and a warning."""
    suffix = suffix_of(name)
    if suffix == ".doc":
        raise HayrickError(f"{name} is in the format of Word 97-2003. Save it as .docx.")
    if not is_document(path, name):
        raise HayrickError(f"{name} is not in a format that can be read. Save it as {FORMATS}.")
    try:
        if suffix in _BINARY_READERS:
            limits.check_size(path, name, limits.MAX_FILE_BYTES)
            text = _BINARY_READERS[suffix](path, name)
        else:
            text = _read_text(path, name, encoding)
            text = web_page_text(text) if suffix in _WEB_PAGES else text
    except OverflowError:
        raise HayrickError(
            f"{name} has a table whose merged cells expand to over the limit of "
            f"{limits.MAX_TEXT_BYTES / limits.MEGABYTE:,.0f} MB. Unmerge them."
        ) from None
    if not (text := clean(text)):
        console.warn(f"{name} holds no text.")
    return text


def _read_text(path: Path, name: str, encoding: str | None) -> str:
    limits.check_size(path, name, limits.MAX_TEXT_BYTES)
    content = path.read_bytes()
    if content.startswith(_SIGNATURES):
        raise HayrickError(
            f"{name} is RTF or PDF, although its suffix says otherwise. Save it as plain text."
        )
    return decode(content, name, encoding)
