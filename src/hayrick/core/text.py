"""Count, fill and decode text."""

import functools
import json
import re
import string
from collections.abc import Iterable, Mapping, Sequence

_FIELD = re.compile(r"\{(\w+)\}")
_DIGITS_AND_PUNCTUATION = (string.digits + string.punctuation + "\n").encode()
_ASCII = bytes(range(128))
_LONG = 50_000  # Characters.
_LAST_SPACE = 0x3000


def count_words(text: str) -> int:
    """Runs of non-whitespace. `str.split` decides: polars and pyarrow know fewer spaces."""
    if len(text) < _LONG:
        return len(text.split())
    import numpy as np

    # Making a string of each word is what costs, so count the places where one starts.
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    in_word = np.frombuffer(_in_word_by_code(), bool).take(codes, mode="clip")
    return int(in_word[0] + np.count_nonzero(in_word[1:] > in_word[:-1]))


@functools.cache
def _in_word_by_code() -> bytes:
    """The last entry stands for all later characters, none of which is a space."""
    return bytes(not chr(code).isspace() for code in range(_LAST_SPACE + 2))


def estimate_tokens(text: str, words: int | None = None) -> int:
    """Guess a token count without a tokenizer.

    A word, a digit, a line break and a punctuation mark each count one, and so does a character
    outside ASCII, at three bytes. That is close for English prose and errs high on numbers.
    """
    encoded = text.encode()
    marks = len(encoded) - len(encoded.translate(None, _DIGITS_AND_PUNCTUATION))
    foreign_bytes = len(encoded.translate(None, _ASCII))
    return (count_words(text) if words is None else words) + marks + foreign_bytes // 3


def fill(template: str, fields: Mapping[str, str | Sequence[str]]) -> list[str]:
    """Fill `{name}` fields in one pass, so that braces in the data stay as they are.

    The result is a list of segments. A field given as a list keeps its own segments.
    """
    segments: list[str] = []
    for index, part in enumerate(_FIELD.split(template)):
        value = fields.get(part, f"{{{part}}}") if index % 2 else part
        segments += [value] if isinstance(value, str) else value
    return [segment for segment in segments if segment]


def fill_format(
    template: str, named: Mapping[str, str | Sequence[str]], unnamed: Iterable[Sequence[str]] = ()
) -> list[str]:
    """Like `fill`, for a template written for `str.format`. Raises ValueError if it does not suit.

    A field such as `{answer[0]}` takes the value named `answer` as it is.
    """
    segments, values = [], iter(unnamed)
    for literal, field in _parse_format(template):
        segments.append(literal)
        if field is not None:
            value = named.get(field.partition("[")[0]) if field else next(values, None)
            if value is None:
                raise ValueError(f"there is no field '{field}'")
            segments += [value] if isinstance(value, str) else value
    return [segment for segment in segments if segment]


@functools.cache
def _parse_format(template: str) -> list[tuple[str, str | None]]:
    return [(literal, field) for literal, field, _, _ in string.Formatter().parse(template)]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def decode_saved(content: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, as JSON and YAML allow. Raises UnicodeDecodeError."""
    return content.decode(json.detect_encoding(content))
