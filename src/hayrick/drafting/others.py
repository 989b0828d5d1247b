"""Hold drafts against the folder's other documents, through an index that is kept on disk."""

import functools
import itertools
import re
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hayrick.benchmarks.haystack.boundaries import opening_of
from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.drafting.drafts import Draft, Reason
from hayrick.drafting.passages import passages_of, title_of
from hayrick.drafting.words import content_words, names_in

RIVALS = 4  # How many passages of other documents each question is put to.

_RIVAL_PASSAGE = 600  # In characters.
_TEXT = "document|text|article|essay|speech|report|letter|contract|passage|excerpt"
# These point at what the drafter was shown, which the reader of a haystack cannot know.
_POINTS = re.compile(
    rf"\b(?:this|the (?:above|given|provided)) (?:{_TEXT})\b|\bthe (?:passage|excerpt)s?\b(?! of)",
    re.IGNORECASE,
)
_VAGUE = re.compile(rf"\bthe (?:author|writer|speaker|{_TEXT})\b", re.IGNORECASE)

# The indexed columns hold content words, which the ASCII tokenizer only has to split at spaces.
_TABLES = """
    create virtual table documents using fts5(name unindexed, opening, body, tokenize=ascii);
    create virtual table passages using fts5(name unindexed, text unindexed, words, tokenize=ascii);
"""


@dataclass(frozen=True)
class Rival:
    """A passage of another document that may answer a question too."""

    opening: str
    text: str


class OtherDocuments:
    """Reads the folder once, into an empty `database`, when a draft first needs it."""

    def __init__(self, documents: Documents, database: sqlite3.Connection) -> None:
        self._documents, self._database = documents, database

    def check_naming(self, draft: Draft) -> Reason | None:
        """A question names its document if no other one has all its identifying words."""
        asked, own = draft.question.question, draft.question.document
        in_opening, in_evidence = self._identifying_words(draft)
        if _POINTS.search(asked.replace(draft.assignment.title, "")):
            return Reason.UNNAMED
        if _VAGUE.search(asked) and not in_opening:
            return Reason.UNNAMED
        # April's report may open with a comparison with March, but its title is still its own.
        if self._quotes_own_title(draft):
            return None
        is_shared = self._count_others(own, opening=in_opening, body=in_evidence)
        return Reason.UNNAMED if is_shared else None

    def rivals(self, draft: Draft) -> list[Rival]:
        """The passages of other documents that match a question best, by BM25.

        Documents that follow one template all match well, and would hide one that speaks of this
        document, such as a correction. So half the places go to passages with its rarest name.

        If the question quotes its document's title, a passage must have that name or half of the
        subject's words. Any other is on something else, yet a weak model would answer from it.
        """
        own, subject = draft.question.document, self._subject(draft)
        identifying = set[str]().union(*self._identifying_words(draft))
        uses = {word: self._count_others(own, body=[word]) for word in identifying}
        fewest = min(filter(None, uses.values()), default=None)
        rarest = {word for word in uses if uses[word] == fewest}
        naming = self._best(own, rarest, subject - rarest)
        # A passage that repeats the evidence agrees with it.
        matching = self._best(own, subject, without=draft.question.evidence)
        chosen = dict.fromkeys([*itertools.islice(naming, RIVALS // 2), *matching])
        found = [
            Rival(opening_of(self._documents.text(name)), text)
            for name, text in itertools.islice(chosen, RIVALS)
        ]

        def may_answer(rival: Rival) -> bool:
            words = set(content_words(f"{rival.opening}\n{rival.text}"))
            return bool(rarest & words) or 2 * len(subject & words) >= len(subject)

        return list(filter(may_answer, found)) if self._quotes_own_title(draft) else found

    def _quotes_own_title(self, draft: Draft) -> bool:
        """Whether the question quotes a title that is part of no other document's."""
        own = draft.question.document
        is_quoted = f'"{title_of(self._documents.text(own))}"' in draft.question.question
        return is_quoted and sum(self._titles[own] in each for each in self._titles.values()) == 1

    def _subject(self, draft: Draft) -> set[str]:
        """The words to search for. Those that only name the document would find other titles."""
        asked = set(content_words(draft.question.question))
        quoted = set(content_words(" ".join(draft.question.quotes)))
        naming = self._identifying_words(draft)[0].union(content_words(draft.assignment.title))
        subject = asked - (naming - quoted) or asked
        return subject | quoted if draft.assignment.kind == "reworded" else subject

    def _identifying_words(self, draft: Draft) -> tuple[set[str], set[str]]:
        """The question's words from the title or opening, and its names from the evidence."""
        asked, text = draft.question.question, self._documents.text(draft.question.document)
        names, title = names_in(asked), set(content_words(title_of(text)))
        in_opening = names & set(content_words(opening_of(text))) | title & {*content_words(asked)}
        return in_opening, names & set(content_words(" ".join(draft.question.quotes))) - in_opening

    def _count_others(self, own: str, **words: Collection[str]) -> int:
        """How many other documents have all these words, which are given by column."""
        terms = [f'{column}:"{word}"' for column in words for word in sorted(words[column])]
        if not terms:
            return len(self._documents.names) - 1
        query = "select count(*) from documents(?) where name != ?"
        return int(self._index.execute(query, (" AND ".join(terms), own)).fetchone()[0])

    def _best(
        self, own: str, *groups: Collection[str], without: str | None = None
    ) -> Iterator[tuple[str, str]]:
        """The best passage of each of the best other documents, with a word of every group."""
        if not all(groups):
            return
        terms = (" OR ".join(f'"{word}"' for word in sorted(group)) for group in groups)
        query = "select name, text from passages(?) where name != ? order by rank"
        seen = set[str]()
        for name, text in self._index.execute(query, (f"({') AND ('.join(terms)})", own)):
            if name not in seen and not (without and without in text):
                seen.add(name)
                yield name, text
            if len(seen) == RIVALS:
                return

    @functools.cached_property
    def _titles(self) -> dict[str, str]:
        return {it: _plain(title_of(self._documents.text(it))) for it in self._documents.names}

    @functools.cached_property
    def _index(self) -> sqlite3.Connection:
        self._database.executescript(_TABLES)
        for name in self._documents.names:
            text, body = self._documents.text(name), set[str]()
            for passage in passages_of(text, _RIVAL_PASSAGE):
                body.update(words := content_words(passage.text))
                self._insert("passages", name, passage.text, " ".join(words))
            opening = content_words(opening_of(text))
            self._insert("documents", name, " ".join(opening), " ".join(body))
        return self._database

    def _insert(self, table: str, *row: str) -> None:
        self._database.execute(f"insert into {table} values ({', '.join('?' * len(row))})", row)


def _plain(text: str) -> str:
    """Its words between spaces, so that "Report 1" is not found in "Report 12"."""
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])
