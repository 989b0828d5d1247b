"""How plain text writes what Word, PDF and HTML show by position or by a special font.

Formatting comes in pieces, and how a piece is written depends on its neighbours. So readers first
`mark` the pieces, and `write_marks` then turns the marks of a whole text into notation.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hayrick.reading import limits

# Each pair opens and closes a piece. Unicode sets these characters aside for a program's own use.
RAISED, LOWERED, STRUCK = "\ufdd0\ufdd1", "\ufdd2\ufdd3", "\ufdd4\ufdd5"
_ANY_MARK = "\ufdd0-\ufdd5"
_INNERMOST = re.compile(f"([\ufdd0\ufdd2\ufdd4])([^{_ANY_MARK}]*)[\ufdd1\ufdd3\ufdd5]")
_ADJACENT = re.compile("\ufdd1( *)\ufdd0|\ufdd3( *)\ufdd2|\ufdd5( *)\ufdd4")
_SINGLE_TERM = re.compile(r"[-+\u2212\u2013]?\w+(?:[.,]\d+)*[-+\u2212]?|[^\w\s]")
# What means the same on the line: the end of an ordinal, "TM", "[3]" or a sign such as "*".
_PLAIN_WHEN_RAISED = re.compile(r"st|nd|rd|th|er|re|ère|ème|[ºª]|TM|\[.*\]|[^\w+\u2212-]+")
# "Page 3", "3 of 9" or "- 3 -", or a number that stands apart at either end of a line.
PAGE_NUMBER = re.compile(
    r"(?im)\b(?:page|p\.|seite|página|pagina) ?(\d{1,5})(?: ?(?:of|von|de|sur|di|/) ?\d+)?\b"
    r"|(?:^|(?<=[\t|·•–—])|(?<= -)) ?(?:- ?)?(\d{1,5})(?: ?-| ?(?:of|/) ?\d+)? ?(?=$|[\t|·•])"
)

# The characters 0x20 to 0x7E and 0xA0 to 0xFE of the Symbol font. Parts of brackets are blank.
_SYMBOL = dict(
    zip(
        [*range(0x20, 0x7F), *range(0xA0, 0xFF)],
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"  # noqa: RUF001
        "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"  # noqa: RUF001
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"  # noqa: RUF001
        "◊⟨®©™∑           ⟩∫⌠ ⌡         ",
        strict=True,
    )
)
# Of the fonts of pictures, the ticks, boxes, arrows, faces and bullets.
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": dict(
        zip(
            b" (*JKLlnopqruv\x9f\xa1\xa7\xa8\xab\xd8\xdf\xe0\xe1\xe2"
            b"\xe7\xe8\xe9\xea\xf0\xfb\xfc\xfd\xfe",
            " ☎✉☺😐☹●■☐☐☐☐◆❖•○▪☐★➢←→↑↓←→↑↓⇨✗✓☒☑",
            strict=True,
        )
    ),
    "wingdings2": dict(zip(b" OPQRST\x97\xa3", " ✗✓☒☑☒☒•☐", strict=True)),
}


def mark(text: str, pair: str) -> str:
    return pair[0] + text + pair[1] if text.strip() else text


def write_marks(text: str) -> str:
    """Raised text as in 10^-6 and x^(a+b), lowered as in H2O and x_i, and ~~struck~~ text."""
    text = _ADJACENT.sub(r"\1\2\3", text)
    for _ in range(limits.MAX_NESTING):
        text, count = _INNERMOST.subn(_written, text)
        if not count:
            break
    return re.sub(f"[{_ANY_MARK}]", "", text)


def _written(found: re.Match[str]) -> str:
    opening, core = found[1], found[2].strip()
    before = found.string[max(found.start() - 1, 0) : found.start()]
    joins_next = found.string[found.end() : found.end() + 1].isalnum() and found[2].endswith(core)
    in_formula = core.isdigit() and (before.isalpha() or before in (")", "]"))
    in_formula &= not found.string[found.end() : found.end() + 1].isdigit()
    is_plain = _PLAIN_WHEN_RAISED.fullmatch(core) if opening in RAISED else in_formula
    if opening in STRUCK:
        written = re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", core)
    elif is_plain or not core or "\n" in core:  # Several lines are small print, not an index.
        written = core
    else:
        sign = "^" if opening in RAISED else "_"
        single = _SINGLE_TERM.fullmatch(core)
        written = sign + core + " " * joins_next if single else f"{sign}({core})"
    return found[2].replace(core, written, 1)


def in_font(text: str, font: str) -> str:
    """The characters that a font shows. Symbol and Wingdings put their own in place of letters."""
    shown = _FONTS.get(font.lower().replace(" ", "").removesuffix("mt").removesuffix("-regular"))
    if shown is None:
        return text
    return re.sub(
        "[ -\xff\uf020-\uf0ff]", lambda found: shown.get(ord(found[0]) & 0xFF, "\ufffd"), text
    )


@dataclass(frozen=True)
class TableCell:
    text: str
    columns: int = 1
    rows: int = 1


def table_lines(rows: Iterable[list[TableCell]]) -> str:
    """A line for each row, with bars between its cells.

    A merged cell is repeated in each place that it covers, so that every value stays under its own
    header. One that fills its row is a heading, and is written once.
    """
    lines, size = [], 0
    above: dict[int, tuple[str, int]] = {}  # By column, a text and the last row that it covers.
    for number, row in enumerate(rows):
        placed = {column: cell for column, cell in above.items() if cell[1] >= number}
        heading, column = len(row) == 1 and not placed, 0
        for cell in row:
            while column in placed:
                column += 1
            covered = range(column, column + min(max(cell.columns, 1), limits.MAX_MERGED_COLUMNS))
            placed |= dict.fromkeys(covered, (_on_one_line(cell.text), number + cell.rows - 1))
        texts = [placed.get(at, ("",))[0] for at in range(max(placed, default=-1) + 1)]
        if (size := size + sum(map(len, texts)) + len(texts)) > limits.MAX_TEXT_BYTES:
            raise OverflowError
        if any(texts):
            lines.append(" | ".join(texts[:1] if heading else texts).strip() + "\n")
        above = placed
    return "".join(lines)


def _on_one_line(text: str) -> str:
    """A table inside a cell must not add bars to the row."""
    text = re.sub(r"(?m)^(.* \| .*)\n(?=.)", r"\1; ", text.strip())
    return " ".join(text.replace(" | ", ", ").split())
