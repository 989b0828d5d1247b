"""The text that a browser shows for an HTML file."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

from hayrick.core.errors import HayrickError, first_line
from hayrick.reading import limits
from hayrick.reading.encoding import decode
from hayrick.reading.numbering import spelt

_DECLARATION = re.compile(
    rb"""<(?:meta\b[^<>]*?charset|\?xml\b[^<>]*?encoding)\s*=\s*["']?\s*([\w-]+)""", re.IGNORECASE
)
# Browsers read these labels as the larger encoding that Windows writes under them.
_MEANT = {
    "iso-8859-1": "cp1252", "latin1": "cp1252", "iso-8859-9": "cp1254", "shift_jis": "cp932",
    "gb2312": "gb18030", "euc-kr": "cp949", "utf-16": "utf-8", "unicode": "utf-8",
}  # fmt: skip
_UNSEEN = {"script", "style", "template", "noscript", "title", "iframe", "xml", "rt", "rp", "del"}
_BLOCKS = {
    "address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6",
    "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "ul",
}  # fmt: skip
# Their end tags are never left out, so the end of a hidden one can be told.
_HIDEABLE = {"a", "article", "aside", "div", "form", "nav", "section", "span", "table", "ul"}
_NO_DISPLAY = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_LIST_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def read_web_page(path: Path, name: str) -> str:
    limits.check_size(path, name, limits.MAX_TEXT_BYTES)
    content = path.read_bytes()
    found = _DECLARATION.search(content, 0, 10_000)
    label = found[1].decode().lower() if found else ""
    page = _Page()
    try:
        page.feed(decode(content, name, _MEANT.get(label, label)))
        page.close()
    except AssertionError as error:  # The parser's way to refuse a marked section.
        raise HayrickError(
            f"{name} is not valid HTML ({first_line(error)}). Save it again from a browser."
        ) from None
    return "".join(page.parts)


@dataclass
class _List:
    style: str | None  # None for bullets.
    next: int


class _Page(HTMLParser):
    """A table's row becomes a line, with a bar between its cells."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen: list[str] = []  # The tag that hides what follows, once for each open one.
        self._tables = self._cells = 0
        self._preformatted = self._raised = False
        self._lists: list[_List] = []
        self._label = ""  # An item's number waits for its text, which may be in a paragraph.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._unseen:
            self._unseen += [tag] * (tag == self._unseen[0])
        elif tag in _UNSEEN or (tag in _HIDEABLE and _is_hidden(dict(attrs))):
            self._unseen.append(tag)
        elif tag == "br":
            self._break("\n")
        elif tag == "tr" and self._tables == 1:
            self._cells = 0
            self.parts.append("" if self._at_line_start() else "\n")
        elif tag in ("td", "th"):
            self._flow(" | " if self._cells else "")
            self._cells += 1
        else:
            self._separate(tag)
            self._tables += tag == "table"
            self._preformatted |= tag == "pre"
            self._raised |= tag == "sup"
            self._count(tag, dict(attrs))

    def handle_endtag(self, tag: str) -> None:
        if not self._unseen:
            self._tables = max(self._tables - (tag == "table"), 0)
            self._preformatted &= tag != "pre"
            self._raised &= tag != "sup"
            if tag in ("ol", "ul"):
                self._lists, self._label = self._lists[:-1], ""
            self._separate(tag)
        elif tag == self._unseen[0]:
            self._unseen.pop()

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._label and data.strip():
            self._flow(self._label)
            self._label = ""
        # A raised digit would otherwise turn 30 into 301.
        if self._raised and data[:1].isdigit() and self.parts and self.parts[-1][-1:].isdigit():
            self.parts.append("^")
        if self._preformatted:
            self.parts.append(data)
        else:
            self._flow(re.sub(r"[ \t\r\n\f]+", " ", data))

    def _count(self, tag: str, attributes: dict[str, str | None]) -> None:
        if tag in ("ol", "ul"):
            style = _LIST_STYLES.get(attributes.get("type") or "", "decimal")
            self._lists.append(
                _List(style if tag == "ol" else None, _whole(attributes, "start", 1))
            )
        elif tag == "li" and self._lists and (within := self._lists[-1]).style:
            number = _whole(attributes, "value", within.next)
            self._label += f"{spelt(number, within.style)}. "
            within.next = number + 1

    def _separate(self, tag: str) -> None:
        if tag in _BLOCKS or tag == "table":
            self._break("\n\n")

    def _break(self, gap: str) -> None:
        if self._tables:
            self._flow(" ")
        else:
            self.parts.append(gap)

    def _flow(self, text: str) -> None:
        if self._at_line_start() or self.parts[-1].endswith(" "):
            text = text.lstrip(" ")
        if text:
            self.parts.append(text)

    def _at_line_start(self) -> bool:
        return not self.parts or self.parts[-1][-1:] in "\n"


def _whole(attributes: dict[str, str | None], name: str, otherwise: int) -> int:
    written = attributes.get(name) or ""
    return int(written) if re.fullmatch(r"\s*-?\d{1,9}\s*", written) else otherwise


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    return "hidden" in attributes or bool(_NO_DISPLAY.search(attributes.get("style") or ""))
