"""From bytes to clean text: Unicode in any form, a declared encoding, or Windows-1252.

Other code pages are refused. No detector tells them apart in a file with a few accented words, and
a wrong guess would change an answer without a sign.
"""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.text import sniff_encoding, well_formed

_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_SAMPLE = 100_000
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]|\x1b[^[]")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
_LINE_END = re.compile("\r\r\n|\r\n?|[\x0b\x85\u2028]")
_FIXED_SPACE = re.compile("[\xa0\u2007\u2009\u202f]")

_LETTER = "A-Za-zÀ-ÖØ-öø-ÿ"
# What the bytes of other encodings look like in Windows-1252, and Western words never do.
_GARBLED = re.compile(
    "[\ufffd\u0192\u02c6\u02dc\u2039]"  # Unassigned, or hardly ever typed.
    "|[À-ÖØ-öø-ÿ]{4}"  # Another alphabet.
    "|(?<![^\x00-\x40])[À-ÖØ-öø-ÿ]{2,3}(?![^\x00-\x40])"  # A short word of another alphabet.
    "|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Z][ŠŽŸ][a-z]"  # A capital inside a word.
    f"|[{_LETTER}][¡-¦¨ª¬¯±³\xb8¹¼-¿\u2021\u2030\u201a][{_LETTER}]"  # A symbol inside a word.
    "|[¡-¿\u2018-\u203a][¡-¬¯-¿À-ÿ]{3}"  # Characters of two bytes each.
    "|[ÂÃ][\xa0-¿]|â€"  # UTF-8, in a file that is not all UTF-8.
)
# Encodings whose bytes can pass for Western words.
_RIVALS = ("cp1250", "cp1254", "cp1257", "cp932", "cp949", "gb18030", "mac-roman")
_CLEAR_LEAD = 1.3  # How many times likelier than Windows-1252 a rival must be.
# Letters that are rare in the West, and are common ones in Central Europe or Turkey.
_DOUBTFUL_WORD = re.compile(r"\w{0,30}[ØÕÝÞÐÈøõýþðì]\w{0,30}")


def decode(content: bytes, name: str, declared: str | None = None) -> str:
    """The text of a file. Valid Unicode outranks a declaration, which editors leave stale."""
    if content.startswith(_MARKS):
        text = _attempt(content, sniff_encoding(content[:4]))
    elif (text := _attempt(content, "utf-8")) is None:
        if b"\0" in content:
            readings = (_attempt(content, encoding) for encoding in _WIDE)
            text = max(filter(None, readings), key=_plainness, default=None)
        else:
            text = (declared and _attempt(content, declared)) or _western(content, name)
    if text is None:
        raise HayrickError(f"{name} is damaged or is not a text file. Save it again as UTF-8.")
    return text


def text_lines(path: Path, name: str) -> Iterator[str]:
    """A file's lines. UTF-8, in which all large files come, is never held in memory whole."""
    if _is_utf8(path):
        stream: io.TextIOBase = path.open(encoding="utf-8")
    else:
        stream = io.StringIO(decode(path.read_bytes(), name), newline=None)
    with stream:
        # Joining files leaves a byte-order mark at the start of each.
        yield from (line.lstrip("\ufeff").rstrip("\x1a\0") for line in stream)


def clean(text: str) -> str:
    """One spelling for texts that look the same, with a blank line between paragraphs."""
    text = _LINE_END.sub("\n", text).replace("\f", "\n\n").replace("\u2029", "\n\n")
    text = _FIXED_SPACE.sub(" ", _INVISIBLE.sub("", _TERMINAL_COLOUR.sub("", text)))
    if not text.isascii():
        text = unicodedata.normalize("NFC", well_formed(text))
    return re.sub("\n\n\n+", "\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()


def _attempt(content: bytes, encoding: str) -> str | None:
    try:
        text = content.decode(encoding).rstrip("\0")
    except (UnicodeError, LookupError):
        return None
    return text if _looks_like_text(text) else None


def _looks_like_text(text: str) -> bool:
    return len(_CONTROL.findall(text, 0, _SAMPLE)) <= min(len(text), _SAMPLE) // 100


def _plainness(text: str) -> tuple[int, int]:
    """In the wrong byte order a text loses its line breaks, its spaces and all other ASCII."""
    return text.count("\n") + text.count(" "), len(text.encode("ascii", "ignore"))


def _is_utf8(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8") as stream:
            return all(map(_looks_like_text, iter(lambda: stream.read(_SAMPLE), "")))
    except UnicodeDecodeError:
        return False


def _western(content: bytes, name: str) -> str | None:
    text = content.decode("cp1252", "replace")
    if not _looks_like_text(text):
        return None
    found = _GARBLED.search(text)
    if not found and _another_encoding_is_likelier(content):
        found = re.search("[^\x00-\x7f]", text)
    if found:
        line = len(_LINE_END.sub("\n", text[: found.end()]).split("\n"))
        excerpt = " ".join(text[max(found.start() - 12, 0) : found.end() + 12].split())
        raise HayrickError(
            f"{name}, line {line}: the encoding cannot be told. It is not Unicode, and as "
            f"Windows-1252 it would read '{excerpt}'. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        )
    if doubtful := _DOUBTFUL_WORD.search(text):
        console.warn(
            f"{name} is read as Windows-1252. If '{doubtful[0]}' is misspelt, save it as UTF-8."
        )
    return text


def _another_encoding_is_likelier(content: bytes) -> bool:
    import chardet

    # Lines of plain ASCII say nothing, and would drown the rest.
    sample = b"\n".join(line for line in content.splitlines() if not line.isascii())[:_SAMPLE]
    western = sample.decode("cp1252")
    guesses = chardet.detect_all(sample, True, include_encodings=["cp1252", *_RIVALS])
    likeliest = {True: 0.0, False: 0.0}
    for guess in guesses:
        agrees = sample.decode(guess["encoding"] or "cp1252", "replace") == western
        likeliest[agrees] = max(likeliest[agrees], guess["confidence"])
    return likeliest[False] > _CLEAR_LEAD * likeliest[True]
