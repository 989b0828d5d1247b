"""Find a question's answer or quote in a document, and the passage around it."""

import re
from collections.abc import Callable, Iterable, Sequence

from hayrick.benchmarks.haystack.boundaries import CUT_MARK, SPACED, boundary_near, word_end_before
from hayrick.core.errors import HayrickError
from hayrick.reading import Question

Span = tuple[int, int]

# These answers occur in every document, so finding one does not locate the evidence.
_YES_OR_NO = {"yes", "no", "true", "false"}
# To ignore case in so wide a range would change nothing, and makes a pattern slow to compile.
_SPACED_LETTER = re.compile(rf"(?=[^\W_])(?-i:{SPACED.pattern})")
# A whole number, with or without commas between its thousands; or else one character.
_PIECE = re.compile(r"(?<![\d.,])([1-9]\d{0,2}(?:(?:,\d{3})+|(?:\d{3})+))(?!,?\d)|(.)")
_SINGLE, _DOUBLE, _DASHES = "'\u2018\u2019", '"\u201c\u201d', "-\u2010\u2011\u2013\u2014\u2212"
_ALIKE = {mark: f"[{marks}]" for marks in (_SINGLE, _DOUBLE, _DASHES) for mark in marks}


def phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Any of the phrases as whole words, whatever the case, spacing or kind of dash and quote.

    A full stop at the end of a phrase is not looked for, and 1,250 is the same as 1250.
    """
    return re.compile("|".join(map(_phrase, phrases)) or "(?!)", re.IGNORECASE)


def _phrase(written: str) -> str:
    phrase = written.strip().removesuffix(".") or written
    words = [_PIECE.sub(_piece, word) for word in phrase.split()]
    before = f"(?<!{_SPACED_LETTER.pattern})" if _SPACED_LETTER.match(phrase[0]) else ""
    after = f"(?!{_SPACED_LETTER.pattern})" if _SPACED_LETTER.match(phrase[-1]) else ""
    # "5" must not match inside "1.5", "-5" or "5,000".
    before += r"(?<!\d[.,])(?<!(?<![^\s(])[-\u2212])" if phrase[0].isdigit() else ""
    after += r"(?![.,]\d)" if phrase[-1].isdigit() else ""
    return before + r"\s+".join(words) + after


def _piece(found: re.Match[str]) -> str:
    if number := found[1]:
        return re.sub(r"\B(?=(?:\d{3})+$)", ",?", number.replace(",", ""))
    return _ALIKE.get(found[2]) or re.escape(found[2])


def is_yes_or_no(answer: str) -> bool:
    return answer.lower().rstrip(".") in _YES_OR_NO


def searchable_answers(question: Question) -> list[str]:
    return [answer for answer in question.answers if not is_yes_or_no(answer)]


def answer_pattern(question: Question) -> re.Pattern[str]:
    return phrase_pattern(searchable_answers(question))


def quote_pattern(quotes: Iterable[str]) -> re.Pattern[str]:
    """People put a quote in quotation marks, which the document lacks."""
    return phrase_pattern(quote.strip(f"{_DOUBLE} \n.…") or quote for quote in quotes)


def find_quotes(question: Question, text: str) -> list[Span]:
    """Where each piece of the question's evidence is."""
    spans = []
    for quote in question.quotes:
        if not (found := quote_pattern([quote]).search(text)):
            raise HayrickError(
                f"the evidence '{quote[:60]}' is not in its document. "
                "Copy one passage from it word for word, or leave the cell blank."
            )
        spans.append(found.span())
    return spans


def find_answers(question: Question, text: str) -> list[Span]:
    """One span from the first mention to the last, since any could be the one that is meant."""
    spans = [found.span() for found in answer_pattern(question).finditer(text)]
    return [(spans[0][0], spans[-1][1])] if spans else []


def passage_around(
    text: str, spans: Sequence[Span], margin: int, fits: Callable[[str], bool]
) -> str | None:
    """The spans with up to about `margin` characters on each side, or None if they do not fit.

    The start of the text is put before them, since that identifies the document.
    """
    while margin > 20:
        parts, reached = [(0, word_end_before(text, margin))], 0
        for start, end in sorted(spans):
            first = min(boundary_near(text, max(start - margin, 0) / len(text)), start)
            last = boundary_near(text, min(end + margin, len(text)) / len(text))
            reached = max(reached, last, end)
            parts.append((first if first > parts[-1][1] else parts.pop()[0], reached))
        if fits(passage := CUT_MARK.join(text[start:end].strip() for start, end in parts)):
            return passage
        margin //= 2
    return None
