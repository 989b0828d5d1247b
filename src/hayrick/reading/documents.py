"""A document's text, whatever its format."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.reading import limits
from hayrick.reading.encoding import clean, decode
from hayrick.reading.pdf import read_pdf
from hayrick.reading.web_page import read_web_page
from hayrick.reading.word import read_word


def _read_plain(path: Path, name: str) -> str:
    limits.check_size(path, name, limits.MAX_TEXT_BYTES)
    content = path.read_bytes()
    if content.startswith((b"{\\rtf", b"%PDF-")):
        raise HayrickError(f"{name} is RTF or PDF under another name. Save it as plain text.")
    return decode(content, name)


READERS: dict[str, Callable[[Path, str], str]] = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown"), _read_plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_web_page),
    ".pdf": read_pdf,
    ".docx": read_word,
}
FORMATS = "text (.txt), Markdown (.md), HTML, PDF or Word (.docx)"


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def read_document(path: Path, name: str) -> str:
    """Clean text with a blank line between paragraphs. An empty file gives "" and a warning."""
    suffix = suffix_of(name)
    if suffix == ".doc":
        raise HayrickError(f"{name} is in the format of Word 97-2003. Save it as .docx.")
    if suffix not in READERS:
        raise HayrickError(f"{name} is not in a format that can be read. Save it as {FORMATS}.")
    limits.check_size(path, name, limits.MAX_FILE_BYTES)
    text = clean(READERS[suffix](path, name))
    if not text:
        console.warn(f"{name} holds no text.")
    return text
