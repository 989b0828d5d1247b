"""Read an outside ranking of models from a table, and match it to this run's models."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.reading import Column, read_table
from hayrick.reading.encoding import report_encodings
from hayrick.reading.tables import table_encoding

_SIGNS = {"rank": -1, "score": 1}  # The heading says which way is better.
_COLUMNS = [Column("model"), *(Column(name, required=False) for name in _SIGNS)]
_MISSING = ("", "-", "–", "—", "n/a", "na", "#n/a", "nan", "null", "none")
# The forms of a number by its decimal mark. The other mark then separates thousands.
_NUMBERS = {
    ".": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+|(?=\.\d))(\.\d*)?(e[+-]?\d{1,2})?"),
    ",": re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+|(?=,\d))(,\d*)?(e[+-]?\d{1,2})?"),
}
_IGNORED = re.compile("^#|[ '\N{RIGHT SINGLE QUOTATION MARK}%]")

Row = tuple[int, str, str]  # Its number, the model and its value as written.


@dataclass(frozen=True)
class Ranking:
    path: Path
    values: dict[str, float]  # By the model's name as written. Higher is better.


def read_ranking(path: Path) -> Ranking:
    heading, rows = _read(path)
    rows = [row for row in rows if row[1] and row[2].casefold() not in _MISSING]
    values: dict[str, float] = {}
    for (row, model, _), value in zip(rows, _numbers(path, rows), strict=True):
        if values.setdefault(model, _SIGNS[heading] * value) != _SIGNS[heading] * value:
            raise HayrickError(f"{path}, row {row}: '{model}' has a second {heading}. Keep one.")
    return Ranking(path, values)


def _read(path: Path) -> tuple[str, list[Row]]:
    if not path.is_file():
        raise HayrickError(f"There is no file {path}. Check the path.")
    report_encodings({str(path): table_encoding(path, path.name)})
    try:
        table = list(read_table(path, str(path), _COLUMNS))
    except HayrickError as error:  # Drop the advice on `columns`, which only questions have.
        raise HayrickError(re.sub(", or name [a-z ]+ under 'columns'", "", str(error))) from None
    heading = next((name for name in _SIGNS if any(row.cells[name] for row in table)), None)
    if heading is None:
        raise HayrickError(
            f"{path} does not say which way is better. Name the column of numbers 'rank' if 1 is "
            "best, or 'score' if higher is better."
        )
    return heading, [
        (row.number, _text(row.cells["model"]), _text(row.cells[heading])) for row in table
    ]


def _text(cells: Sequence[object]) -> str:
    return unicodedata.normalize("NFKC", "".join(map(str, cells))).strip()


def _numbers(path: Path, rows: Sequence[Row]) -> list[float]:
    """Read the column with each decimal mark. Only the order matters, so that must be the same."""

    def refusal(place: int, problem: str) -> HayrickError:
        row, _, text = rows[place]
        return HayrickError(
            f"{path}, row {row}: cannot read '{text[:40]}' as a number{problem}. Write every "
            "number like 1400.5, or leave the cell empty."
        )

    readings = [[_number(text, mark) for _, _, text in rows] for mark in _NUMBERS]
    whole = [[v for v in reading if v is not None] for reading in readings if None not in reading]
    if not whole:
        raise refusal(max(reading.index(None) for reading in readings), " like those above it")
    first, last = whole[0], whole[-1]
    places = range(len(rows))
    if sorted(places, key=first.__getitem__) != sorted(places, key=last.__getitem__):
        doubtful = next(place for place in places if first[place] != last[place])
        raise refusal(doubtful, ", since its mark may be a decimal point or separate thousands")
    percentages = [place for place in places if "%" in rows[place][2]]
    if percentages and any(first[place] > 1 for place in places if place not in percentages):
        raise refusal(percentages[0], ", since other numbers above 1 have no percent sign")
    return first


def _number(text: str, mark: str) -> float | None:
    digits = _IGNORED.sub("", text.lower().replace("\N{MINUS SIGN}", "-"))
    if not _NUMBERS[mark].fullmatch(digits):
        return None
    value = float(digits.replace("," if mark == "." else ".", "").replace(mark, "."))
    return value / 100 if "%" in text else value


def match_ranking(ranking: Ranking, names: Mapping[str, str]) -> dict[str, float]:
    """Each model's value, found by its label or else by its full name, in any case."""
    found = {}
    for label, name in names.items():
        for wanted in (label, name):
            same = {v for model, v in ranking.values.items() if _folded(model) == _folded(wanted)}
            if len(same) > 1:
                raise HayrickError(f"{ranking.path} gives '{wanted}' two values. Keep one.")
            if same:
                found[label] = same.pop()
                break
    absent = some_of([label for label in names if label not in found])
    if len(found) < 3:
        advice = (
            f"It lacks {absent}; name them as in params.yaml." if absent else "Run more models."
        )
        raise HayrickError(
            f"A correlation needs three models, and {ranking.path} has {len(found)} of this "
            f"run's {len(names)}. {advice}"
        )
    if absent:
        console.warn(f"{ranking.path} does not rank {absent}.")
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
