"""Write the questions file, so that Hayrick and Excel both read each cell as it was meant."""

import csv
import io
import json
import re
import string
from collections.abc import Callable, Sequence
from pathlib import Path

from hayrick.core.errors import HayrickError
from hayrick.core.files import write_bytes
from hayrick.core.hashing import bytes_digest, digest, file_digest
from hayrick.drafting.drafts import Draft
from hayrick.reading import each_question
from hayrick.reading.documents import suffix_of
from hayrick.storage.store import Store

Rows = Sequence[Sequence[str]]

# Each column's header, and its width in a workbook.
_COLUMNS = {
    "question": 60,
    "answer": 20,
    "document": 24,
    "evidence": 60,
    "second evidence": 40,
    "kind": 14,
    "written by model": 24,
}
# Where Excel would start a formula in a CSV file. Some regions' Excel splits at semicolons too.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@])")
# What it would turn into a number, a date or a truth value, and write back differently.
_CONVERTED = re.compile(
    r"(?![1-9]\d{0,10}$)(?=.*\d)"
    r"(?:[\W\d]|[ap]m|e|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}){1,40}"
    r"|true|false",
    re.IGNORECASE,
)
# In a workbook, _x0041_ would be read as "A", and XML cannot hold the two other characters.
_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)|[\ufffe\uffff]")
_AS_TEXT = "\u2060"  # It is invisible, makes a cell text for Excel, and Hayrick's readers drop it.


def rows_of(drafts: Sequence[Draft], writer: str) -> Rows:
    def row(draft: Draft) -> list[str]:
        question, (answer,) = draft.question, draft.question.answers
        if re.search(r"[|;]|^[\[{]", answer):  # Else it would be taken for several answers.
            answer = json.dumps([answer], ensure_ascii=False)
        quotes = [question.evidence or "", question.second_evidence or ""]
        return [
            question.question,
            answer,
            question.document,
            *quotes,
            draft.assignment.kind,
            writer,
        ]

    return list(map(row, drafts))


def check_output(path: Path, store: Store) -> None:
    """Raise unless the file is new, or is byte for byte one that this command wrote."""
    if suffix_of(path.name) not in _FORMATS:
        raise HayrickError(f"Cannot write {path}. End its name in one of {', '.join(_FORMATS)}.")
    if path.is_dir() or any(folder.is_file() for folder in path.parents):
        raise HayrickError(f"Cannot write {path}, which is a folder or inside a file. Name a file.")
    if path.exists() and not _receipt(store, file_digest(path)).exists():
        raise HayrickError(
            f"{path} has been edited, or was not drafted here, so it is left as it is. Name "
            "another --output; no stored reply is bought again."
        )


def write_table(path: Path, rows: Rows, store: Store) -> None:
    """The file must have passed `check_output`."""
    # A workbook holds the time, and new bytes would give the scores on it new ids.
    if path.exists() and _receipt(store, file_digest(path)).read_text() == digest(rows):
        return
    content = _FORMATS[suffix_of(path.name)](rows)
    write_bytes(_receipt(store, bytes_digest(content)), digest(rows).encode())
    write_bytes(path, content)


def would_lose_questions(path: Path, drafts: Sequence[Draft]) -> bool:
    """Whether the file has a question that is not among these."""
    earlier = each_question(path, path.name) if path.exists() else ()
    return not {it.question for it in earlier} <= {it.question.question for it in drafts}


def _receipt(store: Store, sha256: str) -> Path:
    """It shows that a file with these bytes was drafted here, and holds the hash of its rows."""
    return store.root / "drafts/files" / sha256


def _csv(rows: Rows) -> bytes:
    def as_text(cell: str) -> str:
        marked = _FORMULA.sub(_AS_TEXT, cell)
        return _AS_TEXT + cell if marked == cell and _CONVERTED.fullmatch(cell) else marked

    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in (_COLUMNS, *rows))
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a code page.


def _json_lines(rows: Rows) -> bytes:
    lines = (json.dumps(dict(zip(_COLUMNS, row, strict=True)), ensure_ascii=False) for row in rows)
    return "".join(f"{line}\n" for line in lines).encode()


def _workbook(rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    sheet, content = (book := Workbook()).worksheets[0], io.BytesIO()
    sheet.title, sheet.freeze_panes = "Questions", "A2"
    for row in (_COLUMNS, *rows):
        sheet.append([_ESCAPED.sub(lambda it: f"_x{ord(it[0]):04X}_", text) for text in row])
    for letter, width in zip(string.ascii_uppercase, _COLUMNS.values(), strict=False):
        sheet.column_dimensions[letter].width = width
        sheet[f"{letter}1"].font = Font(bold=True)
        for cell in sheet[letter]:
            cell.data_type, cell.number_format = "s", "@"  # Text, even if it starts with "=".
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    book.save(content)
    return content.getvalue()


_FORMATS: dict[str, Callable[[Rows], bytes]] = {
    ".xlsx": _workbook,
    ".csv": _csv,
    ".jsonl": _json_lines,
}
