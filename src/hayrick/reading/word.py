"""The text of a Word file, as it reads with all tracked changes accepted.

The XML is walked here because the libraries lose text without a sign: python-docx leaves out
tracked insertions, and mammoth the values of simple fields.
"""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hayrick.core.errors import HayrickError, first_line
from hayrick.reading import limits
from hayrick.reading.numbering import WordNumbering, attribute

_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, SyntaxError, ValueError)
# Deleted text, properties, ruby readings, and the second copy of each text box.
_LEFT_OUT = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt", "Fallback"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_RAISED = "\0"  # XML cannot hold it, so it can mark the start of a superscript.


def read_word(path: Path, name: str) -> str:
    """The body, then the footnotes and endnotes. Page headers and comments are left out."""
    try:
        with limits.open_office_file(path, name) as container:
            body = ElementTree.fromstring(container.read(_main_part(container)))
            numbers = WordNumbering(_part(container, "numbering"), _part(container, "styles"))
            parts = (body, _part(container, "footnotes"), _part(container, "endnotes"))
            text = "".join(_text(part, numbers) for part in parts if part is not None)
    except RecursionError:
        raise HayrickError(
            f"{name} is nested over the limit of {limits.MAX_NESTING} levels. Save it as PDF."
        ) from None
    except _DAMAGE as error:
        raise HayrickError(
            f"{name} is damaged or is not a Word file ({first_line(error)}). "
            "Open it in Word and save it as .docx."
        ) from None
    # A raised digit would otherwise turn 30 into 301.
    return re.sub(rf"(?<=\d){_RAISED}(?=\d)", "^", text).replace(_RAISED, "")


def _part(container: zipfile.ZipFile, name: str) -> Element | None:
    path = f"word/{name}.xml"
    return ElementTree.fromstring(container.read(path)) if path in container.namelist() else None


def _main_part(container: zipfile.ZipFile) -> str:
    """Word for the web names it document2.xml."""
    links = ElementTree.fromstring(container.read("_rels/.rels"))
    targets = {link.attrib["Type"].rpartition("/")[2]: link.attrib["Target"] for link in links}
    part = targets["officeDocument"].lstrip("/")
    if not part.startswith("word/"):
        raise zipfile.BadZipFile(f"it holds {part}")
    return part


def _text(element: Element, numbers: WordNumbering, depth: int = 0) -> str:
    if depth > limits.MAX_NESTING:
        raise RecursionError
    tag = element.tag.rpartition("}")[2]
    if tag in _LEFT_OUT or _is_hidden(element) or element.find("{*}trPr/{*}del") is not None:
        return ""
    if tag == "t":
        return element.text or ""
    # Deleting a paragraph's mark joins it to the next.
    ends = tag == "p" and element.find("{*}pPr/{*}rPr/{*}del") is None
    label = numbers.label(element) if ends else ""
    inside = "".join(_text(child, numbers, depth + 1) for child in element)
    match tag:
        case "p" if ends:
            return f"{label} {inside}\n\n" if label else f"{inside}\n\n"
        case "r" if attribute(element, "rPr/vertAlign") == "superscript":
            return _RAISED + inside
        case "tc":
            return " ".join(inside.split()) + " | "
        case "tr":
            return inside.removesuffix(" | ").lstrip() + "\n"
        case "tbl" | "txbxContent":
            return f"\n\n{inside}\n\n"
    return _CHARACTERS.get(tag, inside)


def _is_hidden(element: Element) -> bool:
    mark = element.find("{*}rPr/{*}vanish")
    return mark is not None and not {"0", "false", "off"} & set(mark.attrib.values())
