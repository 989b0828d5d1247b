"""Read numbers that are written with separators, in words, or in Chinese characters."""

import re
from collections.abc import Sequence
from decimal import Decimal

NUMERAL = (
    r"\d{1,2}(?::\d\d)+(?!\d)|\d+\^-?\d+"  # A time or a power is one number.
    r"|[1-9]\d{0,2}(?P<mark>[,.'])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?(?!\.?\d)"
    r"|(?<!\d )[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?(?! ?\d)"
    r"|[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?(?!\d)"  # Lakhs and crores.
    r"|\d+(?:\.\d+)+|(?<![^\s(])\.\d+"
    r"|(?<!\d,)(?:\d{1,3},\d+|\d+,\d\d?)(?!,?\d)|\d+"
)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,.' ])(?:\d\d\d?\2)*\d{3})(?:(?!\2)[.,](\d+))?")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn "
    "fünfzehn sechzehn siebzehn achtzehn neunzehn",
    "zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize",
    "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince "
    "dieciséis diecisiete dieciocho diecinueve veinte veintiuno veintidós veintitrés veinticuatro "
    "veinticinco veintiséis veintisiete veintiocho veintinueve",
    "ноль один два три четыре пять шесть семь восемь девять десять одиннадцать двенадцать "
    "тринадцать четырнадцать пятнадцать шестнадцать семнадцать восемнадцать девятнадцать",
)
_TENS = (
    "twenty thirty forty fifty sixty seventy eighty ninety",
    "zwanzig dreissig vierzig fünfzig sechzig siebzig achtzig neunzig",
    "vingt trente quarante cinquante soixante septante huitante nonante",
    "veinte treinta cuarenta cincuenta sesenta setenta ochenta noventa",
    "двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто",
)
_HUNDREDS = (
    "doscientos trescientos cuatrocientos quinientos seiscientos setecientos ochocientos "
    "novecientos",
    "двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот",
)
_OTHERS = {
    1: "ein eine une una",
    20: "vingts",
    100: "hundred hundert cent cents cien ciento сто",
    10**3: "thousand tausend mille mil тысяча тысячи тысяч",
    10**5: "lakh",
    10**6: "million millions millionen millón millones миллион миллиона миллионов",
    10**7: "crore",
    10**9: "billion milliarde milliarden milliard milliards",
    10**12: "trillion",
}
_VALUES = {
    word: first + step * place
    for rows, first, step in ((_SMALL, 0, 1), (_TENS, 20, 10), (_HUNDREDS, 200, 100))
    for row in rows
    for place, word in enumerate(row.split())
} | {word: value for value, words in _OTHERS.items() for word in words.split()}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
ORDINALS = {word: place for place, word in enumerate(_ORDINALS.split(), 1)}
_GERMAN_PART = re.compile(
    "|".join(sorted(f"{_SMALL[1]} {_TENS[1]} ein hundert tausend und".split(), key=len)[::-1])
)

HAN_DIGITS = {each: place for place, each in enumerate("〇一二三四五六七八九")} | {"零": 0, "两": 2}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4}
_HAN_SCALES |= dict.fromkeys("亿億", 10**8)
_DIGIT, _SCALE = "".join(HAN_DIGITS), "".join(_HAN_SCALES)
_HAN_NUMBER = re.compile(
    rf"(?:(?:[{_DIGIT}]{{1,2}}|(?<![\d.,])\d{{1,4}}(?:,\d{{3}})?(?:\.\d{{1,4}})?)?"
    rf"[{_SCALE}]){{1,12}}(?:[{_DIGIT}]{{1,2}}|\d{{1,4}}(?!\d))?|[{_DIGIT}]{{3,}}"
)


def numeral_readings(written: str) -> list[str]:
    """The plain spellings of a numeral, the likeliest first: "1.250" is 1.25, or else 1250.

    Leading zeros are kept, since they are part of a code.
    """
    readings = []
    if re.fullmatch(r"\d*[.,]\d+", written) and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", written):
        readings.append(_decimal(*re.split("[.,]", written)))
    if grouped := _GROUPED.fullmatch(written):
        readings.append(_decimal(grouped[1].replace(grouped[2], ""), grouped[3] or ""))
    return readings or [written]


def _decimal(whole: str, fraction: str) -> str:
    # Clause 4.10 is not clause 4.1.
    fraction = fraction if fraction == "10" else fraction.rstrip("0")
    return f"{whole or 0}.{fraction}".removesuffix(".")


def read_words(words: Sequence[str]) -> tuple[str, int] | None:
    """The number that the words start with, and how many of them spell it.

    The first may be a numeral before a scale, as in "1.2 million".
    """
    total, group, room, used = Decimal(0), Decimal(0), 1000, 0
    for place, word in enumerate(words):
        if place == 0 and re.fullmatch(r"\d{1,9}(\.\d{1,9})?", word):
            if not any(_VALUES.get(scale, 0) >= 1000 for scale in words[1:2]):
                return None
            group, room = Decimal(word), 0
            continue
        joins = word in ("-", "y", "et") or (word == "and" and room >= 100)
        if joins and used == place > 0:
            continue
        values = _values_of(word)
        for value in values:
            if value >= 1000 and (group or not total) and not 0 < total <= value:
                total, group, room = total + (group or Decimal(1)) * value, Decimal(0), 1000
            elif value == 100 and group < 100:
                group, room = (group or Decimal(1)) * 100, 100
            elif word.startswith("vingt") and group % 100 == 4:
                group, room = group + 76, 20
            elif value < room:
                group, room = group + value, _room_after(value, word)
            elif not total and group in range(11, 21) and 10 <= value < 100:  # A year.
                group, room = group * 100 + value, _room_after(value, word)
            else:
                values = []
                break
        if not values:
            break
        used = place + 1
    return (f"{(total + group).normalize():f}", used) if used else None


def _room_after(value: int, word: str) -> int:
    """The bound below which a further word adds to this one, as "one" does to "twenty"."""
    if word == "soixante":
        return 20
    return 0 if not value or value % 10 else 10 if value % 100 else 100


def _values_of(word: str) -> list[int]:
    if word in _VALUES:
        return [_VALUES[word]]
    parts = _GERMAN_PART.findall(word)  # German writes one word, with the units before the tens.
    if "".join(parts) != word:
        return []
    ordered = re.sub(r"(\w+) und (\w+)", r"\2 \1", " ".join(parts)).split()
    return [_VALUES[part] for part in ordered if part != "und"]


def with_han_numbers_as_digits(text: str) -> str:
    """A single character stays, since it is as often part of a word or a name."""
    return _HAN_NUMBER.sub(lambda n: n[0] if len(n[0]) == 1 else f" {_han_value(n[0])} ", text)


def _han_value(written: str) -> str:
    digits = "".join(str(HAN_DIGITS.get(each, each)) for each in written).replace(",", "")
    *scaled, last = re.split(f"([{_SCALE}])", digits)
    if not scaled:
        return last
    total = group = Decimal(0)
    for count, mark in zip(scaled[::2], scaled[1::2], strict=True):
        if (scale := _HAN_SCALES[mark]) < 10**4:
            group += Decimal(count or 1) * scale
        else:
            total, group = total + (group + Decimal(count or 0) or 1) * scale, Decimal(0)
    return f"{(total + group + Decimal(last or 0)).normalize():f}"
