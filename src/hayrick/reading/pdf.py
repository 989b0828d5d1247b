"""The text of a PDF: its paragraphs, its tables, and each running header once."""

import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line, some_of
from hayrick.reading import limits
from hayrick.reading.notation import PAGE_NUMBER, RAISED, write_marks
from hayrick.reading.pdf_lines import Line, Span, has_cells, page_lines, space_between

# A scanner or a filing system may stamp a page with a line of real text.
_STAMP_CHARACTERS = 100
# A cover or a signature page may be a picture. More than this share of pages is a scan.
_TOLERATED_PICTURES = 0.1
_TOLERATED_UNMAPPED = 0.05
_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uefff\ufffd]")
_BROKEN_WORD = re.compile(r"\b(\w*)[\x02\ufffe](\w*)")  # PDFium's hyphen at the end of a line.
_FINISHED = re.compile('[.!?:\u3002\uff01\uff1f]["\u201d\u2019)\u300d]*(?:\ufdd0.\ufdd1)*$')
_BULLET = re.compile("[•▪●◦➢\uf0b7]")
_MARGIN = 0.1  # The share of a page's height, at its top and its bottom, that is for headers.
_LINES_IN_A_HEADER = 4
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass(frozen=True)
class _Line:
    text: str
    baseline: float
    width: float
    size: float
    is_row: bool  # Of a table.


@dataclass(frozen=True)
class _Page:
    number: int
    lines: list[_Line]
    edges: list[_Line]  # The lines that lie where a header or a footer would.
    middle: float


def read_pdf(path: Path, name: str) -> str:
    import pypdfium2 as pdfium

    try:
        with closing(pdfium.PdfDocument(path)) as document:
            document.init_forms()
            text = _joined(_read_pages(document, name))
            text = _mend_words(write_marks(text).translate(_LIGATURES))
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


def _read_pages(document: Any, name: str) -> list[_Page]:
    if (pages := len(document)) > limits.MAX_PAGES:
        raise HayrickError(
            f"{name} has {pages:,} pages, over the limit of {limits.MAX_PAGES:,}. Split it."
        )
    found, pictures = [], []
    for number in range(1, pages + 1):
        with closing(document[number - 1]) as page:
            lines = list(_lines(page_lines(page)))
            if sum(len(line.text) for line in lines) < _STAMP_CHARACTERS and _is_picture(page):
                pictures.append(str(number))
            _, bottom, _, top = page.get_bbox()
            found.append(_Page(number, lines, list(_edges(lines, bottom, top)), (bottom + top) / 2))
    _report_pictures(pictures, pages, name)
    return found


def _lines(lines: Sequence[Line]) -> Iterator[_Line]:
    columns: list[tuple[float, float]] = []
    for in_table, group in itertools.groupby(lines, has_cells):
        rows = list(group)
        if in_table := in_table and _is_table(rows):
            own = _columns(rows)
            # A table goes on below a heading that lies across it.
            goes_on = len(own) < len(columns) and all(
                sum(a < right and left < b for a, b in columns) == 1 for left, right in own
            )
            columns = columns if goes_on else own
        for row in rows:
            cells = _under(columns, row) if in_table else [span.text for span in row]
            text = (" | " if in_table else " ").join(cells).strip()
            baseline = min(span.baseline - span.drop for span in row)
            yield _Line(text, baseline, row[-1].right - row[0].left, row[-1].size, in_table)


def _is_table(rows: Sequence[Line]) -> bool:
    """Whether rows are a table. The gaps in justified prose are narrow or even, and unaligned."""
    gaps = [(b.left - a.right) / a.size for row in rows for a, b in itertools.pairwise(row)]
    if len(rows) == 1 and len(gaps) > 1 and max(gaps) - min(gaps) < 0.02:
        return False
    columns = _columns(rows)
    several = sum(len(row) == len(columns) for row in rows) > 1
    return max(gaps) > 2 or (several and all(a[1] < b[0] for a, b in itertools.pairwise(columns)))


def _columns(rows: Sequence[Line]) -> list[tuple[float, float]]:
    """The left and right of each column, as the fullest rows have them."""
    most = max(map(len, rows))
    columns = zip(*(row for row in rows if len(row) == most), strict=True)
    return [(min(s.left for s in cells), max(s.right for s in cells)) for cells in columns]


def _under(columns: Sequence[tuple[float, float]], row: Line) -> list[str]:
    """Assign a row's texts to columns, with blanks for empty cells, unless two texts collide."""

    def nearest(span: Span) -> int:
        overlaps = [min(right, span.right) - max(left, span.left) for left, right in columns]
        return overlaps.index(max(overlaps))

    placed = {nearest(span): span.text for span in row}
    if len(placed) < len(row):
        return [span.text for span in row]
    return [placed.get(at, "") for at in range(len(columns))]


def _edges(lines: Sequence[_Line], bottom: float, top: float) -> Iterator[_Line]:
    """The outermost lines, if they are in the margin or a gap sets them off from the rest."""
    margin = _MARGIN * (top - bottom)
    downwards = sorted(lines, key=lambda line: -line.baseline)
    for inwards in (downwards, downwards[::-1]):
        pairs = list(itertools.pairwise(inwards[: _LINES_IN_A_HEADER + 1]))
        ends = (
            count
            for count, (outer, inner) in enumerate(pairs, 1)
            if not bottom + margin < outer.baseline < top - margin
            or (count < 3 and abs(outer.baseline - inner.baseline) > 2.2 * outer.size)
        )
        yield from inwards[: max(ends, default=0)]


def _running_text(line: _Line, page: _Page) -> str:
    """A line's text in a form that is equal on every page if the line is a running header.

    A page number in it is replaced by its offset from the page's real number.
    """

    def offset(found: re.Match[str]) -> str:
        return f"\0{int(found[1] or found[2]) - page.number}\0"

    return PAGE_NUMBER.sub(offset, line.text, count=1)


def _split_pages(pages: Sequence[_Page]) -> Iterator[tuple[list[str], list[_Line], list[str]]]:
    """Each page's headers, body and footers. A header is given on the first of its pages only."""
    places: dict[str, dict[int, float]] = defaultdict(dict)  # By text and page, the baseline.
    for page in pages:
        for line in page.edges:
            places[_running_text(line, page)][page.number] = line.baseline
    for page in pages:
        running: dict[_Line, str] = {}
        for line in page.edges:
            seen = places[text := _running_text(line, page)]
            # Odd and even pages may have headers of their own.
            near = (page.number + step for step in (-2, -1, 1, 2))
            repeats = [n for n in near if abs(seen.get(n, -1e9) - line.baseline) < line.size / 2]
            if repeats and (len(seen) > 2 or len(pages) < 5):
                text = re.sub("\0.*\0", "", text).strip(" |·•–—-")
                running[line] = text if repeats[0] > page.number else ""
        body = [line for line in page.lines if line not in running]
        if not body:  # A page that is all header is a repeated page.
            running, body = {}, page.lines
        headers = [text for line, text in running.items() if line.baseline > page.middle]
        footers = [text for line, text in running.items() if line.baseline <= page.middle]
        yield headers, _without_page_number(body, page.number), footers[::-1]


def _without_page_number(lines: Sequence[_Line], number: int) -> list[_Line]:
    own = re.compile(rf"(?:page |- ?)?{number}(?: ?-| ?(?:of|/) ?\d+)?", re.IGNORECASE)
    edges = (0, len(lines) - 1)
    return [line for at, line in enumerate(lines) if not (at in edges and own.fullmatch(line.text))]


def _joined(pages: Sequence[_Page]) -> str:
    """Join the pages, moving headers, footers and footnotes out of any sentence that they split."""
    blocks: list[str] = []
    waiting: list[str] = []
    open_ended = False
    for headers, lines, footers in _split_pages(pages):
        notes = _first_footnote(lines)
        body = _paragraphs(lines[:notes])
        if body and open_ended and not (lines[0].is_row or lines[0].text[0].isupper()):
            blocks[-1] += space_between(blocks[-1], body[0]) + body.pop(0)
            if not body:  # The paragraph may run on again.
                headers, waiting, footers = [], [], [*waiting, *headers, *footers]
        blocks += [*waiting, *headers, *body]
        waiting = [*_paragraphs(lines[notes:]), *footers]
        last = lines[notes - 1] if notes else None
        open_ended = bool(last and not last.is_row and not _FINISHED.search(last.text))
    return "\n\n".join(filter(None, [*blocks, *waiting]))


def _first_footnote(lines: Sequence[_Line]) -> int:
    """Where a page's footnotes start: at the first line of closing small print with a mark."""
    usual = statistics.median_high(line.size for line in lines) if lines else 0
    first = len(lines)
    for at in range(len(lines) - 1, 0, -1):
        if lines[at].size > 0.95 * usual:
            break
        first = at if re.match(rf"[{RAISED[0]}*†]|\d+\.? ", lines[at].text) else first
    return first


def _paragraphs(lines: Sequence[_Line]) -> list[str]:
    """Wrapped lines are joined. The rows of a table make one paragraph, each on its line."""
    if not lines:
        return []
    pairs = list(itertools.pairwise(lines))
    steps = [above.baseline - below.baseline for above, below in pairs]
    wrapped = [
        s
        for s, (a, b) in zip(steps, pairs, strict=True)
        if not (_FINISHED.search(a.text) or a.is_row or b.is_row)
    ]
    widest = max(line.width for line in lines)
    usual_step = statistics.median_low(wrapped) if wrapped else 1.4 * lines[0].size
    paragraphs = [lines[0].text]
    for step, (above, below) in zip(steps, pairs, strict=True):
        ends_short = above.width < 0.8 * widest and _FINISHED.search(above.text)
        apart = step > 1.3 * usual_step or step > 3 * above.size
        starts = _BULLET.match(below.text) or (
            below.text[0] in RAISED and _FINISHED.search(above.text)
        )
        if above.is_row and below.is_row:
            paragraphs[-1] += f"\n{below.text}"
        elif (
            above.is_row
            or below.is_row
            or ((apart or ends_short or starts) and above.text[-1] not in "\x02\ufffe")
        ):
            paragraphs.append(below.text)
        else:
            paragraphs[-1] += space_between(above.text, below.text) + below.text
    return paragraphs


def _mend_words(text: str) -> str:
    """Rejoin a word split by a line-end hyphen, but only if it also occurs without the hyphen."""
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
        console.warn(
            f"{name} has a picture and no text on {which}. If that is a scan, run the file through "
            "OCR (such as ocrmypdf)."
        )
