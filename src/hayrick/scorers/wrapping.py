"""Take a reply out of its JSON, LaTeX, HTML or Markdown."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_ANSWER_FIELD = re.compile("(?:final.?)?(?:answer|result|response)s?", re.IGNORECASE)
_ANSWER_TAG = re.compile(r"<answer>([^<]*)</answer>", re.IGNORECASE)
_NEXT_QUESTION = re.compile(r"(?<=\S)[ \t]*\n\s*(?:Question|Q):.*", re.DOTALL)
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_LINE_START = re.compile(r"^[ \t]*(?:[-*+\u2022][ \t]+|\d{1,2}[.)][ \t]+)(?=\S)", re.MULTILINE)
_MARKUP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"~~[^~\n]*~~", " "),  # What is struck out is withdrawn.
        (r"\]\(\w+://[^\s)]*\)", "]"),
        (r"(?i)<(?:br|/p|/li) ?/?>", "\n"),
        (r"(?i)<sup>(-?\d+)</sup>", r"^\1"),
        (r"(?i)</?(?:[bipu]|em|strong|code|span|mark|sub|[ou]l|li|answer)>", ""),
        (r"(?<![\\\w])\$\$?(?=\S)([^$\n]*[^$\s\\])\$\$?(?!\d)", r"\1"),
        (r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}", r" \1/\2"),
        (r"\^\{?\\circ\}?", "\u00b0"),
        (r"\^\{(-?\d+)\}", r"^\1"),
        (r"\{([,.])\}", r"\1"),
        (r"\\(?:boxed|fbox|text\w*|math\w+|left|right|displaystyle)\b|\\[()\[\]!]", ""),
        (r"\\[,;: ]|\\q?quad\b", " "),
        (r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16))),
        (r"\\(?=[^\w\s])|[*`]", ""),
        (r"[_{}]", " "),
    )
]


def stated_answer(reply: str) -> str:
    """The part that a reply marks as its answer, or else all of it."""
    reply = _NEXT_QUESTION.sub("", _FENCE.sub("", reply)).strip()  # A base model writes on.
    if tagged := _ANSWER_TAG.findall(reply):
        return ", ".join(tagged)
    if boxed := [line for line in reply.split("\n") if _BOX.search(line)]:
        return "\n".join(boxed)
    try:
        parsed = json.loads(reply, parse_float=str, parse_int=str)
        return ", ".join(_answers_in(parsed)) if isinstance(parsed, dict | list) else reply
    except (ValueError, RecursionError):
        return reply


def boxed_answer(text: str) -> str:
    """What is in its LaTeX boxes, or else all of it."""
    return ", ".join(dict.fromkeys(_BOX.findall(text))) or text


def _answers_in(parsed: Any) -> Iterator[str]:
    if isinstance(parsed, dict):
        named = [value for name, value in parsed.items() if _ANSWER_FIELD.fullmatch(name)]
        if len(parsed) > 1 and not named:  # These are facts of different kinds, not a list.
            yield ". ".join(", ".join(_answers_in(value)) for value in parsed.values())
            return
        parsed = named or list(parsed.values())
    if isinstance(parsed, list):
        for each in parsed:
            yield from _answers_in(each)
    else:
        yield str(parsed)


def without_markup(text: str) -> str:
    """The text as it would be displayed. Each item of a list starts with a bullet."""
    if len(_LINE_START.findall(text)) > 1:  # A lone "3. März" is no list.
        text = _LINE_START.sub("\u2022", text)
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
