"""The user's questions, each with its document and an id that does not depend on other rows."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hayrick.benchmarks.haystack.boundaries import SPACED
from hayrick.benchmarks.haystack.own_documents import Documents, own_documents
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import bytes_digest, digest, short
from hayrick.core.samples import Inputs, Questions
from hayrick.core.sources import QUESTIONS
from hayrick.reading import Question, document_finder, each_question
from hayrick.reading.documents import SUFFIXES, suffix_of
from hayrick.reading.tables import at_row


@dataclass(frozen=True)
class QuestionFile:
    name: str
    questions: list[Question]  # Each has an id, and its document is one of `documents.names`.
    documents: Documents
    repeats: dict[int, int]  # By row, the earlier row that it repeats.

    def errors_at(self, question: Question) -> contextlib.AbstractContextManager[None]:
        return at_row(self.name, question.row)

    def text_of(self, question: Question) -> str:
        return self.documents.text(question.document)


@contextlib.contextmanager
def open_questions(inputs: Inputs, declared: Questions) -> Iterator[QuestionFile]:
    (entry,) = (name for name in inputs.paths if name.startswith(QUESTIONS))
    name, folder = entry.removeprefix(QUESTIONS), own_documents(inputs)
    # Documents that are written in the table are kept in a temporary database, not in memory.
    with contextlib.closing(sqlite3.connect("")) as database:
        database.execute("create table texts (name text primary key, text text)")
        find = document_finder(folder.names) if folder else functools.partial(_store_text, database)
        questions, repeats = [], {}
        firsts: dict[str, Question] = {}
        form = (dict(declared.columns), declared.sheet, declared.encoding)
        for written in each_question(inputs.paths[entry], name, *form):
            with at_row(name, written.row):
                question = _with_id(replace(written, document=find(written.document)))
                first = firsts.setdefault(str(question.id), question)
                if set(first.answers) != set(question.answers):
                    raise HayrickError(
                        f"row {first.row} asks the same question with another answer. Merge the "
                        "rows, with '|' between the answers."
                    )
            questions.append(question)
            if first is not question:
                repeats[question.row] = first.row
        yield QuestionFile(name, questions, folder or _stored_documents(database), repeats)


def _with_id(question: Question) -> Question:
    """The answers are no part of the id, so that a corrected one is still the same question."""
    own = short(digest([question.question, question.document, question.choices]))
    return replace(question, id=question.id or own)


def _store_text(database: sqlite3.Connection, text: str) -> str:
    # A file name mistaken for the document's text would give a score with no evidence behind it.
    if len(text) < 260 and (
        suffix_of(text) in SUFFIXES or (SPACED.match(text) and len(text.split()) < 4)
    ):
        raise HayrickError(
            f"the document '{text}' looks like a name, but the task has no folder. "
            "Set 'documents' to the folder, or put the document's text in the cell."
        )
    name = bytes_digest(text.encode())[:16]
    database.execute("insert or ignore into texts values (?, ?)", (name, text))
    return name


def _stored_documents(database: sqlite3.Connection) -> Documents:
    def text(name: str) -> str:
        return str(database.execute("select text from texts where name = ?", (name,)).fetchone()[0])

    return Documents([name for (name,) in database.execute("select name from texts")], text)
