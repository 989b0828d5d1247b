"""Read an outside ranking of models from a table, and match it to this run's models."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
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
_NUMBER = re.compile(r"#?([+-]?\d*[.,]?\d+(?:e[+-]?\d\d?)?) ?(%?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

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


def _numbers(path: Path, rows: Sequence[Row]) -> Iterator[float]:
    """A point or comma is the decimal mark, unless the column's other numbers leave a doubt."""
    found = [_NUMBER.fullmatch(text.lower().replace("\N{MINUS SIGN}", "-")) for _, _, text in rows]
    bare = [each[1] for each in found if each and not each[2]]
    most = max((float(n.replace(",", ".")) for n in bare if not _GROUPED.fullmatch(n)), default=0)
    for (row, _, text), number in zip(rows, found, strict=True):
        # Beside 980, 1,400 is not 1.4. Beside 85, 90% is not 0.9.
        if not number or (most >= 100 and _GROUPED.fullmatch(text)) or (most > 1 and number[2]):
            raise HayrickError(
                f"{path}, row {row}: cannot read '{text[:40]}' as a number like the others. Write "
                "it like 1400.5, with no separator of thousands or percent sign, or leave it empty."
            )
        yield float(number[1].replace(",", ".")) / (100 if number[2] else 1)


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
