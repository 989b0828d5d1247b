"""Split a text into tokens that are equal however a word, number or date is spelled."""

import functools
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import regex

from hayrick.scorers import numbers
from hayrick.scorers.wrapping import without_markup

_MONTHS = "january february march april may june july august september october november december"
MONTHS = _MONTHS.split()
_UNITS = """
    % $ € £ ¥ ₹ k m g kg mg km cm mm ml l h am pm kb mb gb tb kw mw kwh hz mph
    second seconds minute minutes hour hours day days week weeks month months year years
    tag tage tagen monat monate jahr jahre jour jours mois an ans día días mes meses año años
    年 月 日 天 个 人 元 円 岁 歳 년 월 일 원
"""
UNITS = frozenset(_UNITS.split())
# Scripts that leave no space between words, or between a word and its particle.
_UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tibetan}]"
)
_LETTERS = rf"(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}])+"
_TOKEN = regex.compile(
    rf"(?P<sign>(?<![^\s(\[:=\"'\u2022\p{{Han}}\p{{Hiragana}}])-)?"
    rf"(?:(?P<currency>\p{{Sc}}) ?)?(?P<numeral>{numbers.NUMERAL})"
    rf"|(?P<word>{_LETTERS}(?:\+\+|[+#](?!\w))?|[\p{{Sc}}%])"
    rf"|(?P<character>(?=\w){_UNSPACED}\p{{M}}*)"
    r"|[,.?:()/\n\u2022-]",
    regex.V0,
)
_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|(?:{'|'.join(m[:3] for m in MONTHS)}|sept)\b\.?)"
_DAY, _YEAR = r"(?P<day>[0-3]?[0-9])(?:st|nd|rd|th)?", r"(?P<year>[12][0-9]{3})"
_DATE = regex.compile(
    rf"(?i)(?<![\w.-])(?:{_YEAR}-(?P<month>0[1-9]|1[0-2])-{_DAY}"
    rf"|(?:{_DAY}(?: of)? {_MONTH}|{_MONTH} {_DAY})(?:,? {_YEAR})?|{_MONTH},? {_YEAR})(?!\w)"
)
_ACCENT = regex.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_BEFORE_NFKC = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\p{Cf}\p{Cs}\u0640\ufe0f\u2122]", ""),
        ("(?<=[0-9])(?=[\u207b\u2070\u00b9\u00b2\u00b3\u2074-\u2079])", "^"),
        ("(?<=[.,])[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+", ""),  # A note's mark.
        ("(?=[\u00bc-\u00be\u2150-\u215e])", " "),
        (r"\uff0c(?!\d{3}(?!\d))", ", "),
    )
]
_SCALES = {"k": "thousand", "m": "million", "b": "billion"}
_AFTER_NFKC = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?![0-9])\d", lambda digit: str(unicodedata.decimal(digit[0], 0))),
        ("[\u2018\u2019\u02bc]", "'"),
        ("\u2014", " - "),
        (r"[\p{Pd}\u2212]", "-"),
        ("\u2044", "/"),
        ("\u066b", "."),
        ("\u066c", ","),
        ("[;|\u3001\u060c\u061b]", ", "),
        ("[!\u3002\u0964]", ". "),
        (r"\.,", ","),
        (r"\[", "("),
        (r"\]", ")"),
        (r"\s*\n\s*", "\n"),
        (r"[^\S\n]+", " "),
        ("&", " and "),
        (r"(?<![\w>])<(?==? ?\d)|\u2264|(?<=\b\w ?)<(?==? ?\w\b)", " under "),
        (r"(?<![\w>])>(?==? ?\d)|\u2265|(?<=\b\w ?)>(?==? ?\w\b)", " over "),
        (r"(?<=\w)(?:\+| \+ )(?=\w)", " plus "),
        (r"\b([ABCO]{1,3})-(?=$|[ .,)\n])", r"\1minus"),  # A grade, or a blood group.
        (r"(?i)(?<=\p{Sc} ?[\d.,]*\d) ?(k|mn?|bn?)\b", lambda s: f" {_SCALES[s[1][0].lower()]}"),
        (r"(?i)\b(minute|hour|day|week|month|year)s\b", r"\1"),  # As in "a 30-day notice".
        (
            r"(?i)(?<=\d[ -]?)(?:(k)ilo|(c)enti|(m)illi|)(?:(m)et(?:er|re)|(g)ram)s?\b",
            r"\1\2\3\4\5",
        ),
        (r"(?<![\d:])0(?=\d:\d\d)", ""),
        (r"(?i)\be-(?=mail)", "e"),
        (r"(?i)\b(?:minus|negative) (?=\d)", "-"),
        (r"(?i)\bper ?cent\b|\u066a", "%"),
        (r"(?i)\b(?:dollars?|usd)\b|\bus\$", "$"),
        (r"(?i)\b(?:euros?|eur)\b", "€"),
        (r"(?i)\bgbp\b", "£"),
        (r"(?i)\bcan(?:not|'t)\b", "can not"),
        (r"(?i)n't\b", " not"),
        (r"\b(?:[A-Za-z]\.){1,5}[A-Za-z]\b", lambda initials: initials[0].replace(".", "")),
        (r"\b([OoD])'(?=\p{L}{3})(?!est\b)", r"\1"),
    )
]
_AMBIGUOUS = {"once", "elf", "cent", "cents", "sept", "seize", "null", "dos", "mil", "quince"}
_AMBIGUOUS |= {"un", "une", "una", "ein", "eine"}
_PRONOUN_ONE = regex.compile(
    r"\b(?:no|the|which|this|that|any|each|every) one\b|\bone (?:of|another|can|could|might)\b"
)


@dataclass(frozen=True)
class Token:
    text: str
    kind: Literal["word", "character", "number", "mark"]
    also: str | None = None  # A second reading.
    capital: bool = False
    joined: bool = False  # Whether it forms one code with the token before, as in "B12".

    def equals(self, other: "Token") -> bool:
        """Accents may be left out, but not changed."""
        ours, theirs = self.text, other.text
        if ours in (theirs, other.also, _unaccented(theirs)):
            return True
        return theirs in (self.also, _unaccented(ours))


@functools.lru_cache(maxsize=4096)
def _unaccented(word: str) -> str:
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))


def tokenize(text: str) -> list[Token]:
    text = without_markup(text)
    for pattern, replacement in _BEFORE_NFKC:
        text = pattern.sub(replacement, text)
    text = unicodedata.normalize("NFKC", text)
    for pattern, rewritten in _AFTER_NFKC:
        text = pattern.sub(rewritten, text)
    text = _DATE.sub(_year_month_day, numbers.with_han_numbers_as_digits(text))
    return _currency_last(list(_read_number_words(list(_split(text)))))


def words_of(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.kind != "mark"]


def _year_month_day(date: "regex.Match[str]") -> str:
    """In this order a year alone, and either part with the month, can still be found."""
    month = date["month"].lower()
    if date["month"] == "may" and not date["year"]:
        return str(date[0])
    name = MONTHS[int(month) - 1 if month.isdigit() else [m[:3] for m in MONTHS].index(month[:3])]
    return f"{date['year'] or ''} {name} {(date['day'] or '').lstrip('0')} "


def _split(text: str) -> Iterator[Token]:
    end, after_number = -1, False
    for found in _TOKEN.finditer(text):
        touches = found.start() == end
        if found["numeral"]:
            sign = found["sign"] or ""
            first, *other = (sign + each for each in numbers.numeral_readings(found["numeral"]))
            if found["currency"]:
                yield Token(found["currency"], "word", also="before")
                first = first.removesuffix("0") if first.endswith(".10") else first  # No clause.
            joined = touches and not found["currency"]
            yield Token(first, "number", next(iter(other), None), joined=joined)
        elif word := found["word"]:
            folded = word.casefold().replace("i\u0307", "i")
            joined = touches and not (after_number and folded in UNITS) and word[0].isalpha()
            yield Token(folded, "word", capital=word[0].isupper(), joined=joined)
        else:
            yield Token(found[0], "character" if found["character"] else "mark")
        after_number = bool(found["numeral"])
        end = found.end() if after_number or (found["word"] or "").isalpha() else -1


def _read_number_words(tokens: Sequence[Token]) -> Iterator[Token]:
    texts, place = [token.text for token in tokens], 0
    alone = len(words_of(tokens)) == 1
    while place < len(tokens):
        token, used = tokens[place], 1
        following = texts[place + 1] if place + 1 < len(tokens) else "."
        if number := numbers.read_words(texts[place : place + 24]):
            value, used = number
            around = " ".join(texts[max(place - 1, 0) : place + 2])
            doubtful = token.text in _AMBIGUOUS or _PRONOUN_ONE.search(around)
            if used > 1 or alone or following in UNITS or not doubtful:
                token = replace(token, text=value, kind="number", also=token.text * (used == 1))
            if texts[place + used : place + used + 3] == ["(", value, ")"]:  # "thirty (30) days"
                used += 3
        elif token.kind == "number" and following in ("st", "nd", "rd", "th"):
            token, used = Token(f"{token.text}th", "word"), 2
        elif token.text in numbers.ORDINALS:
            token = replace(token, also=f"{numbers.ORDINALS[token.text]}th")
        elif digit := numbers.HAN_DIGITS.get(token.text, 10 * (token.text == "十")):
            counts = following in UNITS or following in ".,"
            token = replace(token, also=str(digit)) if counts or digit > 1 else token
        yield token
        place += used


def _currency_last(tokens: list[Token]) -> list[Token]:
    """So that "$5 million" is "5 million dollars"."""
    for place, token in enumerate(tokens):
        if token.also == "before":
            tokens[place : place + 2] = tokens[place + 1], replace(token, also=None)
    return tokens
