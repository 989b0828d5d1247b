"""What a page is made of. The site and the exports show the same values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from hayrick.reporting.published.figures import Source
from hayrick.scoring.records import MARKED_DEVIATIONS, OWN_QUESTIONS

# The caveats that a score can carry, each with its footnote symbol and meaning.
MARKS = {
    "unofficial": ("*", "not measured by a published benchmark's own protocol"),
    **{mark: (symbol, meaning) for meaning, (mark, symbol) in MARKED_DEVIATIONS.items()},
    "incomplete": ("†", "some samples have no score, so it is not ranked"),
    "other recipe": ("‡", "made from other data or scored in another way, so it is not ranked"),
    "superseded": ("!", "now known to be wrong, so it is not ranked"),
    "few documents": ("§", "it has so few documents or haystacks that the interval is rough"),
    "own questions": ("#", OWN_QUESTIONS),
}


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # The sort key. Without one, the cell sorts by its text.
    low: float | None = None
    high: float | None = None
    detail: str = ""  # Shown in small print.
    remark: str = ""  # A second line of small print.
    rank: tuple[int, int] | None = None
    marks: tuple[str, ...] = ()
    apart: str = ""  # How its data or scoring differs from that of the ranked scores.
    score: int | None = None  # The index of the score that it links to.


@dataclass(frozen=True)
class Column:
    title: str
    # A "score" is ranked. A "label" is text that sorts as a number, such as the length ">128k".
    # An "estimate" is a score that is not ranked, and a "change" is a difference with its interval.
    kind: Literal["text", "label", "number", "change", "estimate", "score"] = "number"
    ranged: bool = False  # Whether a label's detail is the range that it may lie in.


@dataclass(frozen=True)
class PublishedPanel:
    """Published figures, and those of a table's scores that they may stand beside."""

    columns: list[str]
    ours: list[list[Cell | None]]  # A row starts with the model's name.
    theirs: list[list[Cell | None]]
    verdicts: list[str]  # One for each of our models that is a published one.
    sources: list[Source]
    withheld: int  # How many of our scores are left out, as not of the benchmark's protocol.


@dataclass(frozen=True)
class Table:
    name: str  # Names its exported file.
    title: str
    columns: list[Column]
    rows: list[list[Cell | None]]  # None is a missing value, which is never shown as 0.
    notes: list[str] = field(default_factory=list)
    sorted_by: int | None = None  # The column, whose highest value comes first.
    published: PublishedPanel | None = None  # Only the site shows it.
    finding: str = ""  # A sentence on what the table shows, which stands above it.


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    spec: dict[str, Any]  # Vega-Lite.
    notes: list[str] = field(default_factory=list)
    hint: str = ""  # What a reader of the site can do with it. Exports leave this out.
    on_site: bool = True  # Otherwise it is only exported.


@dataclass(frozen=True)
class Page:
    subject: str  # Readers choose a view's page by these two.
    variant: str
    blocks: list[Table | Figure]


def number(value: float | None, form: str = ".3f") -> Cell | None:
    return None if value is None else Cell(show_number(value, form), value)


def p_value(value: float) -> Cell:
    return Cell("<0.001" if value < 0.001 else f"{value:.3f}", value)


def show_number(value: float, form: str = ".3f") -> str:
    """What rounds to zero has no sign."""
    text = format(value, form)
    return text if text.strip("+-0.") else text.lstrip("+-")


def signs(marks: Iterable[str]) -> str:
    return "".join(MARKS[mark][0] for mark in marks)


def explain_marks(marks: Iterable[str]) -> list[str]:
    used = set(marks)
    return [f"{sign} {mark}: {meaning}." for mark, (sign, meaning) in MARKS.items() if mark in used]


def show_rank(rank: tuple[int, int]) -> str:
    best, worst = rank
    return str(best) if best == worst else f"{best}–{worst}"


def show_dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "<0.0001"
    return format(amount, ".4f" if 0 < amount < 0.1 else ",.2f")
