"""An equation on one line, such as (a+b)/2 or √(x^2+1), from Word's markup or from MathML."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from hayrick.reading.notation import LOWERED, RAISED, mark
from hayrick.reading.numbering import attribute

_ONE_TERM = re.compile(r"[\d.,]+|[^\W\d]|\([^()]*\)")
_APART = "\ufdd6"  # Where a space may be needed, so that 1 1/2 does not read as 11/2.


def _term(text: str) -> str:
    text = text.strip()
    return text if _ONE_TERM.fullmatch(text) else f"({text})"


def _fraction(above: str, below: str) -> str:
    return f"{_APART}{_term(above)}/{_term(below)}{_APART}"


def _scripts(base: str, low: str = "", high: str = "") -> str:
    return base + mark(low, LOWERED) + mark(high, RAISED)


def _root(base: str, degree: str = "") -> str:
    return f"root({degree}, {base})" if degree.strip() else f"√{_term(base)}{_APART}"


def _spaced(equation: str) -> str:
    """Finish an equation, with a space wherever two of its parts would run together."""
    return re.sub(rf"(?<=[\w)\ufdd1\ufdd3]){_APART}+(?=[\w(√])", " ", equation).replace(_APART, "")


def word_math(element: Element, tag: str, parts: Sequence[tuple[str, str]]) -> str:
    """An element of Office Math, given the tag and the text of each of its children."""

    def setting(name: str, default: str) -> str:
        value = attribute(element, f"{tag}Pr/{name}")
        return default if value is None else value

    part, texts = dict(parts), [text for name, text in parts if not name.endswith("Pr")]
    base, low, high = (part.get(name, "") for name in ("e", "sub", "sup"))
    match tag:
        case "f" if setting("type", "bar") == "noBar":
            return "; ".join(texts)
        case "f":
            return _fraction(part.get("num", ""), part.get("den", ""))
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(base, low, high)
        case "sPre":
            return _scripts("", low, high) + base
        case "limLow":
            return _scripts(base, low=part.get("lim", ""))
        case "limUpp":
            return _scripts(base, high=part.get("lim", ""))
        case "nary":
            return f"{_scripts(setting('chr', '∫'), low, high)} {base}"
        case "rad":
            return _root(base, part.get("deg", ""))
        case "d":
            inside = setting("sepChr", "|").join(texts)
            return setting("begChr", "(") + inside + setting("endChr", ")")
        case "func":
            return f"{part.get('fName', '')}{'' if base.startswith('(') else ' '}{base}"
        case "acc":
            return _term(base) + setting("chr", "\u0302")
        case "bar":
            return _term(base) + ("\u0305" if setting("pos", "bot") == "top" else "\u0332")
        case "phant" if setting("show", "1") in ("0", "off", "false"):
            return ""
        case "mr":
            return ", ".join(texts)
        case "m" | "eqArr":
            return "; ".join(texts)
        case "oMathPara":
            return "\n".join(texts)
        case "oMath":
            return _spaced("".join(texts))
    return "".join(texts)


def mathml(tag: str, parts: Sequence[str]) -> str | None:
    """A MathML element, given its children's texts. None if they only follow one another."""
    match tag, parts:
        case "mfrac", [above, below]:
            return _fraction(above, below)
        case "msup" | "mover", [base, high]:
            return _scripts(base, high=high)
        case (("msub" | "munder"), [base, low]):
            return _scripts(base, low)
        case (("msubsup" | "munderover"), [base, low, high]):
            return _scripts(base, low, high)
        case "mroot", [base, degree]:
            return _root(base, degree)
        case "msqrt", _:
            return _root("".join(parts))
        case "mfenced", _:
            return f"({', '.join(parts)})"
        case "mtr", _:
            return ", ".join(parts)
        case "mtable", _:
            return "; ".join(parts)
        case (("mrow" | "mstyle" | "semantics" | "mtd"), [_, *_]):
            return "".join(parts)  # Without the white space between them.
        case "math", [_, *_]:
            return _spaced("".join(parts))
    return None
