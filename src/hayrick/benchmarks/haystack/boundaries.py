"""Find where evidence can be inserted into real text without breaking a sentence."""

import itertools
import re
from collections.abc import Callable, Iterator

DOCUMENT_BREAK = "\n\n---\n\n"
CUT_MARK = " …\n\n"
UNSPACED = "\u0e00-\u0eff\u3000-\ud7af"  # Scripts with no spaces between words, such as Chinese.
SPACED = re.compile(f"[^{UNSPACED}]")

_CLOSERS = "\"'\u201d\u2019)\\]\u300d\u300f\uff09"
# Each pattern ends where the next part starts.
_DOCUMENT = re.compile(re.escape(DOCUMENT_BREAK))
_SENTENCE = re.compile(
    # A full stop after a capital or a short word may end "Mr." or "e.g.". To miss one does no harm.
    rf"(?:(?:(?<=[^\WA-Z]{{3}})(?<!Prof)(?<!Corp)|(?<=[{_CLOSERS}]))\.|[!?\u061f\u0964])"
    rf"[{_CLOSERS}]*\s+(?![\sa-z])"
    rf"|[\u3002\uff01\uff1f][{_CLOSERS}]*\s*"  # Chinese and Japanese need no space.
    r"|\n\n(?:---\n\n)?"
)
_LINE, _WORD = re.compile("\n"), re.compile(r"\s+")
_MIN_REACH, _MAX_REACH = 500, 2000  # How many characters from its depth a boundary may be.
_LONGEST_WORD, _OPENING = 40, 200  # In characters.


def boundary_near(text: str, depth: float, *, between_documents: bool = False) -> int:
    """The start of a sentence near a depth; failing that of a line, a word or a character."""
    place = round(depth * len(text))
    if place in (0, len(text)):
        return place
    reach = min(max(len(text) // 8, _MIN_REACH), _MAX_REACH)
    kinds = [(_DOCUMENT, len(text) // 30)] if between_documents else []
    for pattern, within in [*kinds, (_SENTENCE, reach), (_LINE, reach), (_WORD, reach)]:
        start = max(place - within, 0)
        # Search a little past the range, since the patterns look ahead.
        ends = (found.end() for found in pattern.finditer(text, start, place + within + 20))
        if near := [end for end in ends if end <= place + within]:
            return min(near, key=lambda end: abs(end - place))
    return place


def word_end_before(text: str, place: int) -> int:
    """Where to cut a text so that no word or number turns into another."""
    if place >= len(text) or not SPACED.match(text, place):
        return min(place, len(text))
    spaces = _WORD.finditer(text, max(place - _LONGEST_WORD, 0), place + 1)
    return max((found.start() for found in spaces), default=place)


def opening_of(text: str) -> str:
    """The start of a document, which says which one it is."""
    return text[: word_end_before(text, _OPENING)].strip()


def sentences_of(text: str) -> Iterator[str]:
    """The whole text, in sentences."""
    places = [0, *(found.end() for found in _SENTENCE.finditer(text)), len(text)]
    return (text[start:end] for start, end in itertools.pairwise(places) if start < end)


def sentence_runs(
    text: str, cost: Callable[[str], float], most: int, longest: int
) -> Iterator[str]:
    """The whole text, in runs of sentences that cost at `most` so much.

    A sentence that costs more than the `longest` is divided, as in Thai, which has no full stop.
    """

    def pieces(sentence: str) -> Iterator[str]:
        if len(sentence) == 1 or cost(sentence) <= longest:
            yield sentence
        else:
            for half in halves(sentence):
                yield from pieces(half)

    run, size = "", 0.0
    for piece in itertools.chain.from_iterable(map(pieces, sentences_of(text))):
        if size + cost(piece) > most and run.strip():
            yield run
            run, size = "", 0
        run, size = run + piece, size + cost(piece)
    yield run


def halves(text: str) -> tuple[str, str]:
    """Divide a sentence near its middle: after a line, failing that a word or a character."""
    middle = len(text) // 2
    for pattern in (_LINE, _WORD):
        if ends := [found.end() for found in pattern.finditer(text) if found.end() < len(text)]:
            middle = min(ends, key=lambda end: abs(2 * end - len(text)))
            break
    return text[:middle], text[middle:]
