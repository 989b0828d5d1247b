"""Put the user's files into the store, where they become a dataset's recorded sources."""

import functools
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hayrick.benchmarks import task_of
from hayrick.benchmarks.own.hub import hub_table
from hayrick.benchmarks.own.registry import question_settings
from hayrick.config.settings import DataSettings, QuestionSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.files import write_bytes
from hayrick.core.fingerprint import code_fingerprint
from hayrick.core.samples import Spec
from hayrick.core.sources import DOCUMENTS, ORIGINALS, QUESTIONS
from hayrick.core.text import well_formed
from hayrick.reading import document_finder, document_paths, limits, read_document
from hayrick.reading.documents import document_encoding
from hayrick.reading.encoding import report_encodings
from hayrick.reading.folders import holds_questions
from hayrick.reading.tables import table_encoding
from hayrick.storage.store import Store


class OwnFiles:
    """Reads each folder and table once, however many datasets use it."""

    def __init__(self, store: Store, locate: Callable[[str], Path], data: DataSettings) -> None:
        self._store, self._place_of, self._data = store, locate, data
        self.folder = functools.cache(self._read_folder)
        self._tables: dict[str, dict[str, str]] = {}

    def with_own_files(self, spec: Spec) -> Spec:
        own = {name: self._keep(path) for name, path in task_of(spec).own_files.items()}
        if declared := question_settings(spec.task, self._data):
            if (key := declared.model_dump_json()) not in self._tables:
                self._tables[key] = self._table(declared)
            own |= self._tables[key]
        if spec.documents:
            own |= self.folder(spec.documents, (declared or self._data).encoding)
        return replace(spec, own=own)

    def _locate(self, written: str) -> Path:
        """Windows has backslashes, and macOS stores an accent apart from its letter."""
        plain = written.replace("\\", "/")
        spellings = (written, *(unicodedata.normalize(form, plain) for form in ("NFC", "NFD")))
        return next(filter(Path.exists, map(self._place_of, spellings)), self._place_of(plain))

    def _keep(self, path: Path) -> str:
        if not path.is_file():
            raise HayrickError(f"There is no file {path}. Correct the path.")
        limits.check_size(path, path.name, limits.MAX_FILE_BYTES)
        sha256 = self._store.file_digest(path)
        self._store.copy_source(path, sha256)
        return sha256

    def _table(self, declared: QuestionSettings) -> dict[str, str]:
        if declared.file is None:
            name, sha256 = hub_table(declared, self._locate(str(declared.dataset)), self._store)
            return {QUESTIONS + name: sha256}
        path = self._locate(declared.file)
        sha256 = self._keep(path)
        if not declared.encoding:
            report_encodings({declared.file: table_encoding(path, path.name)})
        return {QUESTIONS + well_formed(path.name): sha256}

    def _read_folder(self, written: str, encoding: str | None) -> dict[str, str]:
        tables = [self._locate(each.file) for each in self._data.questions.values() if each.file]
        paths = document_paths(self._locate(written), tables)
        files, find, left_out = dict[str, str](), document_finder(paths), list[str]()
        detected: dict[str, str | None] = {}
        for name, path in console.progress(f"Reading {written}", paths.items(), unit="file"):
            original, shown = self._keep(path), f"{written.rstrip('/')}/{name}"
            text, detected[shown] = self._text_of(original, shown, encoding)
            if holds_questions(path, name, self._store.source(text), find):
                left_out.append(name)
                continue
            files[DOCUMENTS + name] = text
            if text != original:
                files[ORIGINALS + name] = original
        if not files:
            raise HayrickError(f"{written} holds only tables of questions. Add the documents.")
        if left_out:
            console.warn(
                f"left out of {written}, because they hold questions with their answers: "
                f"{some_of(left_out, 5)}."
            )
        if not encoding:
            report_encodings(detected)
        return files

    def _text_of(self, original: str, name: str, encoding: str | None) -> tuple[str, str]:
        """The SHA-256 of a stored document's text, and its detected encoding. It is read once."""
        key = [code_fingerprint(), original, Path(name).suffix, encoding]
        memo = self._store.cached("texts", key)
        sha256, _, detected = (memo.read_text() if memo.exists() else "").partition(" ")
        if not (sha256 and self._store.has_source(sha256)):
            path = self._store.source(original)
            sha256 = self._store.add_source_bytes(read_document(path, name, encoding).encode())
            detected = document_encoding(path, name) or ""
            write_bytes(memo, f"{sha256} {detected}".encode())
        return sha256, detected
