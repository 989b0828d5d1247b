"""List a folder's documents, and match the names in a questions file to them."""

import contextlib
import functools
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of, suggest
from hayrick.core.text import well_formed
from hayrick.reading import limits
from hayrick.reading.documents import FORMATS, SUFFIXES, is_document, suffix_of
from hayrick.reading.excel import WORKBOOKS
from hayrick.reading.questions import COLUMNS
from hayrick.reading.tables import read_table
from hayrick.storage.workspace import is_workspace

_LITTER = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "icon\r", "__pycache__",
    "node_modules", "site-packages",
}  # fmt: skip
# A workspace's own files hold earlier replies and answers, and change with every run.
_OF_A_WORKSPACE = {"data", "dvc.lock", "dvc.yaml", "hayrick.lock", "params.yaml", "prefect.yaml"}
_SUFFIXES = {*SUFFIXES, ".doc"}
_TABLES = {".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".json", *WORKBOOKS}
_HEAD_BYTES, _HEAD_ROWS = 2**16, 20  # How much of a table is looked at, to tell what it holds.


def document_paths(folder: Path, tables: Collection[Path] = ()) -> dict[str, Path]:
    """Each document's name with its path, whose accents may be spelt another way on disk.

    `tables` are files of questions. They hold the answers, so they are never documents.
    """
    if not folder.is_dir():
        raise HayrickError(f"{folder} is not a folder. Correct the path of the documents.")
    if folder.name == "data" and is_workspace(folder.parent):
        raise HayrickError(
            f"{folder} is where Hayrick writes its results. Move the documents to another folder."
        )
    found: dict[str, Path] = {}
    unsupported, barred = [], {table.resolve() for table in tables}
    for path in _files(folder, {folder.resolve()}, limits.MAX_NESTING):
        name = unicodedata.normalize("NFC", well_formed(path.relative_to(folder).as_posix()))
        if barred and path.resolve() in barred:
            continue
        if not is_document(path, name):
            unsupported.append(name)
        elif not path.is_file():
            raise HayrickError(f"{path} is a broken link or not a plain file. Remove it.")
        elif suffix_of(name) not in SUFFIXES and not path.stat().st_size:
            continue  # Such as __init__.py.
        elif found.setdefault(name, path) != path:
            raise HayrickError(f"{folder} has two files that are both named {name}. Rename one.")
        if len(found) + len(unsupported) > limits.MAX_DOCUMENTS:
            raise HayrickError(
                f"{folder} holds over the limit of {limits.MAX_DOCUMENTS:,} files. "
                "Name a smaller folder."
            )
    if not found:
        only = f", only {some_of(unsupported, 5)}" if unsupported else ""
        raise HayrickError(f"{folder} holds no document{only}. Add files in {FORMATS}.")
    if unsupported:
        console.warn(
            f"these files are left out of {folder}, because they are not {FORMATS}: "
            f"{some_of(unsupported, 5)}."
        )
    return dict(sorted(found.items()))


def _files(folder: Path, visited: set[Path], levels_left: int) -> Iterator[Path]:
    if levels_left < 0:
        raise HayrickError(
            f"{folder} is nested over the limit of {limits.MAX_NESTING} folders. Move its files "
            "into fewer levels of folders."
        )
    try:
        # Links come last, so that a folder is known by its own name.
        entries = sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path.name))
    except OSError as error:
        raise HayrickError(
            f"Cannot read {folder}: {error.strerror}. Check its permissions."
        ) from None
    skipped = _LITTER | _OF_A_WORKSPACE if is_workspace(folder) else _LITTER
    for path in entries:
        if path.name.startswith((".", "~$")) or path.name.lower() in skipped:
            continue
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) not in visited and real not in folder.resolve().parents:
            visited.add(real)
            yield from _files(path, visited, levels_left - 1)


def holds_questions(path: Path, name: str, text: Path, find: Callable[[str], str]) -> bool:
    """Whether a file is a table of questions that were drafted, or that name a folder's documents.

    `text` holds the file's text, and `find` is the folder's `document_finder`.
    """
    if suffix_of(name) not in _TABLES:
        return False
    with text.open("rb") as file:
        head = file.read(_HEAD_BYTES).lower()
    if not re.search(rb"answer|ground.?truth", head):  # Most tables then need no second reading.
        return False
    if b"question" in head and re.search(rb"written by model\b", head):
        return True
    with contextlib.suppress(HayrickError):
        for row in itertools.islice(read_table(path, name, COLUMNS), _HEAD_ROWS):
            with contextlib.suppress(HayrickError):
                if find(str(row.cells["document"][0])) != name:
                    return True
    return False


def document_finder(names: Iterable[str]) -> Callable[[str], str]:
    """A function that finds a document by its name, if need be ignoring case, suffix and folder."""
    by_stem, by_bare_name = defaultdict(list), defaultdict(list)
    for name in names:
        by_stem[stem := _stem(_parts(name))[-1]].append(name)
        if stem == _parts(name)[-1] and suffix_of(stem)[1:].isalpha():  # "guide" for guide.rst.
            by_bare_name[stem.rpartition(".")[0]].append(name)

    @functools.cache
    def find(written: str) -> str:
        for spelling in (written, unquote(written)):
            parts = _parts(spelling)
            namesakes = by_stem.get(_stem(parts)[-1]) or by_bare_name.get(parts[-1], [])
            if (exact := unicodedata.normalize("NFC", spelling)) in namesakes:
                return exact
            if matches := _closest(parts, namesakes):
                if len(matches) == 1:
                    return matches[0]
                raise HayrickError(
                    f"'{written[:200]}' could be {some_of(matches, 5)}. Write its full name."
                )
        known = (name for group in by_stem.values() for name in group)
        raise HayrickError(
            f"the folder has no document '{written[:200]}'. {suggest(written[:200], known)}"
        )

    return find


def _parts(name: str) -> list[str]:
    plain = unicodedata.normalize("NFC", name).casefold().strip().strip('"').replace("\\", "/")
    return [" ".join(part.split()) for part in plain.split("/") if part not in ("", ".")] or [""]


def _stem(parts: list[str]) -> list[str]:
    """Remove the suffix only if it is a document's, so that "v1.2" does not become "v1"."""
    suffix = suffix_of(parts[-1])
    return [*parts[:-1], parts[-1].removesuffix(suffix)] if suffix in _SUFFIXES else parts


def _closest(written: list[str], namesakes: list[str]) -> list[str]:
    """The names whose folders best match the written path.

    Leading folders may be missing or added, but "2023/lease" never matches "2024/lease".
    """
    ranked = defaultdict(list)
    for name in namesakes:
        parts = _parts(name)
        shared = min(len(parts), len(written))
        if parts[-shared:-1] == written[-shared:-1]:
            ranked[shared, parts[-1] == written[-1], parts == written].append(name)
    return ranked[max(ranked)] if ranked else []
