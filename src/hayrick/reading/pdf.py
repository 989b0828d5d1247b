"""The text of a PDF, with its wrapped lines joined into paragraphs."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line, some_of
from hayrick.reading import limits

# A scanner or a filing system may stamp a page with a line of real text.
_STAMP_CHARACTERS = 100
# A cover or a signature page may be a picture. More than this share of pages is a scan.
_TOLERATED_PICTURES = 0.1
_TOLERATED_UNMAPPED = 0.05
_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uefff\ufffd]")
_BROKEN_WORD = re.compile(r"\b(\w*)[\x02\ufffe](\w*)")  # PDFium's hyphen at the end of a line.
_FINISHED = re.compile('[.!?:\u3002\uff01\uff1f]["\u201d\u2019)\u300d]*$')
_BULLET = re.compile("[\u2022\u25aa\u25cf\u25e6\uf0b7]")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uff60]{2}")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass(frozen=True)
class _Line:
    text: str
    baseline: float
    width: float
    height: float


def read_pdf(path: Path, name: str) -> str:
    import pypdfium2 as pdfium

    try:
        with closing(pdfium.PdfDocument(path)) as document:
            text = _mend_words(_read_pages(document, name).translate(_LIGATURES))
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise HayrickError(f"{name} is encrypted. Save a copy without a password.") from None
        raise HayrickError(
            f"{name} is damaged or is not a PDF ({first_line(error)}). Export or copy it again."
        ) from None
    if not text.strip() or len(_UNMAPPED.findall(text)) > _TOLERATED_UNMAPPED * len(text):
        raise HayrickError(
            f"{name} has no text that can be copied: it is blank or drawn, or its fonts do not say "
            "which letters they show. Run it through OCR, or leave it out."
        )
    return text


def _read_pages(document: Any, name: str) -> str:
    if (pages := len(document)) > limits.MAX_PAGES:
        raise HayrickError(
            f"{name} has {pages:,} pages, over the limit of {limits.MAX_PAGES:,}. Split it."
        )
    parts: list[str] = []
    pictures: list[str] = []
    for number in range(1, pages + 1):
        with closing(document[number - 1]) as page:
            lines = list(_lines(page.get_textpage()))
            if sum(len(line.text) for line in lines) < _STAMP_CHARACTERS and _is_picture(page):
                pictures.append(str(number))
        if lines := _without_page_number(lines, number):
            if parts:
                runs_on = not _FINISHED.search(parts[-1]) and not lines[0].text[0].isupper()
                parts.append(_space(parts[-1], lines[0].text) if runs_on else "\n\n")
            parts += _paragraphs(lines)
    _report_pictures(pictures, pages, name)
    return "".join(parts)


def _lines(text_page: Any) -> Iterator[_Line]:
    from pypdfium2.raw import FPDFText_GetCharIndexFromTextIndex

    def box(offset: int) -> Any:
        index = FPDFText_GetCharIndexFromTextIndex(text_page, offset)
        return text_page.get_charbox(min(max(index, 0), text_page.count_chars() - 1), loose=True)

    start = 0
    # A word that is broken over two lines ends the first, so that each has a place of its own.
    for found in re.finditer(
        "([^\r\n\x02\ufffe]*[\x02\ufffe]?)[\r\n]*", text_page.get_text_range()
    ):
        if text := found[1].strip():
            left, bottom, _, top = box(start)
            right = box(start + _units(found[1].rstrip()) - 1)[2]
            yield _Line(text, bottom, abs(right - left), top - bottom)
        start += _units(found[0])


def _units(text: str) -> int:
    """PDFium counts in UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _without_page_number(lines: Sequence[_Line], number: int) -> list[_Line]:
    own = re.compile(rf"(?:page |- ?)?{number}(?: ?-| ?(?:of|/) ?\d+)?", re.IGNORECASE)
    edges = (0, len(lines) - 1)
    return [line for at, line in enumerate(lines) if not (at in edges and own.fullmatch(line.text))]


def _paragraphs(lines: Sequence[_Line]) -> Iterator[str]:
    """A page's lines, and between each two either a paragraph break or what joins them."""
    pairs = list(itertools.pairwise(lines))
    steps = [above.baseline - below.baseline for above, below in pairs]
    wrapped = [s for s, (a, _) in zip(steps, pairs, strict=True) if not _FINISHED.search(a.text)]
    widest = max(line.width for line in lines)
    usual_step = statistics.median_low(wrapped) if wrapped else 1.2 * lines[0].height
    yield lines[0].text
    for step, (above, below) in zip(steps, pairs, strict=True):
        ends_short = above.width < 0.8 * widest and _FINISHED.search(above.text)
        apart = step > 1.3 * usual_step or step > 2.6 * above.height
        breaks = (apart or ends_short or _BULLET.match(below.text)) and above.text[-1].isprintable()
        yield "\n\n" if breaks else _space(above.text, below.text)
        yield below.text


def _space(before: str, after: str) -> str:
    joined = re.search("[\x02\ufffe]$|\\w-$", before) or _UNSPACED.match(before[-1] + after[0])
    return "" if joined else " "


def _mend_words(text: str) -> str:
    """A hyphen at the end of a line stays, as in "third-party", unless the word occurs whole."""
    words = set(re.findall(r"\w+", text.lower()))
    return _BROKEN_WORD.sub(
        lambda found: ("" if (found[1] + found[2]).lower() in words else "-").join(found.groups()),
        text,
    )


def _is_picture(page: Any) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    area = 0.0
    for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]):
        if image.level:  # Inside a form its bounds are not the page's, so its pixels must tell.
            width, height = image.get_px_size()
        else:
            left, bottom, right, top = image.get_bounds()
            width, height = right - left, top - bottom
        area += width * height
    return bool(area > 0.4 * page.get_width() * page.get_height())


def _report_pictures(pictures: Sequence[str], pages: int, name: str) -> None:
    advice = "Run it through OCR (such as ocrmypdf), or leave it out."
    which = f"page {some_of(pictures)} of {pages}"
    if pictures and len(pictures) == pages:
        raise HayrickError(f"{name} is scanned: its pages are pictures with no text. {advice}")
    if len(pictures) > _TOLERATED_PICTURES * pages:
        raise HayrickError(f"{name} is partly scanned: there is no text on {which}. {advice}")
    if pictures:
        console.warn(f"{name} has a picture and no text on {which}. If that is a scan, use OCR.")
