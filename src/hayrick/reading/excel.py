"""The rows of an Excel sheet, with each cell as it is shown."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError, first_line, some_of
from hayrick.reading import limits
from hayrick.reading.cell_formats import show_moment, show_number
from hayrick.reading.columns import Column
from hayrick.reading.grids import Line, Record, Unreadable, best_header, no_rows, records_below

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_AS_TEXT = "Format the cell as Text, and type the value as it should be read."


@dataclass(frozen=True)
class _Book:
    values: Any
    formulas: Any
    # Programs that write formulas store 0 for them, and ask Excel to calculate on opening.
    uncalculated: bool


def excel_records(
    path: Path, name: str, columns: Sequence[Column], sheet: str | None
) -> list[Record]:
    from openpyxl import load_workbook

    try:
        with limits.open_office_file(path, name) as container:
            uncalculated = _asks_for_calculation(container)
        with path.open("rb") as first, path.open("rb") as second, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are of styles and extensions that it skips.
            book = _Book(
                load_workbook(first, read_only=True, data_only=True, keep_links=False),
                load_workbook(second, read_only=True, keep_links=False),
                uncalculated,
            )
            title, header = _choose_sheet(book, name, columns, sheet)
            return list(records_below(header, _lines(book, title), columns, name))
    except HayrickError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part raises.
        raise HayrickError(
            f"{name} is damaged or is not an Excel workbook ({first_line(error)}). "
            "Open it in Excel and save it as .xlsx."
        ) from None


def _asks_for_calculation(container: zipfile.ZipFile) -> bool:
    return bool(re.search(rb'fullCalcOnLoad="(?:1|true)"', container.read("xl/workbook.xml")))


def _choose_sheet(
    book: _Book, name: str, columns: Sequence[Column], wanted: str | None
) -> tuple[str, Line]:
    """The named sheet, or else the only visible one that has the columns."""
    sheets = book.values.worksheets
    if wanted is None:
        titles = [each.title for each in sheets if each.sheet_state == "visible"]
    else:
        titles = [each.title for each in sheets if _plain(each.title) == _plain(wanted)]
        if not titles:
            known = some_of([each.title for each in sheets])
            raise HayrickError(f"{name} has no sheet '{wanted}'. Choose from {known}.")
    headers = {t: found for t in titles if (found := best_header(_lines(book, t), columns))}
    if not headers:
        raise no_rows(name)
    if len(complete := [title for title in headers if not headers[title][0]]) > 1:
        raise HayrickError(
            f"{name} has several sheets with the columns ({some_of(complete)}). "
            "Name the one to read with 'sheet'."
        )
    title = min(headers, key=lambda each: headers[each][0])
    return title, headers[title][1]


def _plain(title: str) -> str:
    return title.strip().casefold()


def _lines(book: _Book, title: str) -> Iterator[Line]:
    values, formulas = book.values[title], book.formulas[title]
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs state them wrongly, and rows would be lost.
    merges = _merges(values)
    carried: dict[int, tuple[int, Any]] = {}  # By column: a merged cell's last row, and its text.
    for number, row in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        cells = [_shown(*pair, book.uncalculated) for pair in zip(*row, strict=True)]
        carried = {place: merged for place, merged in carried.items() if merged[0] >= number}
        for place, (_, text) in carried.items():
            cells += [None] * (place + 1 - len(cells))
            cells[place] = text
        for place, last in merges.get(number, []):
            if place < len(cells):
                carried[place] = last, cells[place]
        yield number, cells


def _merges(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, each merged cell's column and last row. A streamed sheet does not list them."""
    from openpyxl.utils import column_index_from_string

    merges: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as source:
        for letters, first, last in _MERGED.findall(source.read()):
            place = column_index_from_string(letters.decode()) - 1
            merges.setdefault(int(first), []).append((place, int(last)))
    return merges


def _shown(cell: Any, formula: Any, uncalculated: bool) -> str | Unreadable | None:
    from openpyxl.utils.escape import unescape

    value = cell.value
    no_result = value is None or (uncalculated and value == 0)
    if formula.data_type == "f" and cell.data_type == "n" and no_result:
        return Unreadable(
            f"the formula in cell {cell.coordinate} has never been calculated. "
            "Open the file in Excel and save it."
        )
    if cell.data_type == "e":
        return Unreadable(f"cell {cell.coordinate} shows the error {value}. Correct it.")
    if value is None or isinstance(value, str):
        return value and unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    text = None
    if isinstance(value, int | float):
        text = show_number(value, cell.number_format)
    elif isinstance(value, datetime.datetime | datetime.time):
        text = show_moment(value, cell.number_format)
    return text or Unreadable(
        f"cell {cell.coordinate} holds {str(value).removesuffix(' 00:00:00')}, and how it was "
        f"typed or is shown cannot be told from its format ({cell.number_format}). {_AS_TEXT}"
    )
