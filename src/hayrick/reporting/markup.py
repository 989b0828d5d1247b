"""Tables in Markdown, LaTeX and CSV. Text from a model or a user is escaped in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from hayrick.core.console import printable

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        # A bracket or a star at the start of a row would be read as part of the line break.
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "≥": r"$\geq$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "\n": " ",
    }
)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text)).replace("\n", " ")


def markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool]
) -> list[str]:
    lines = [[markdown_text(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---:" if right else "---" for right in numeric])
    return [f"| {' | '.join(line)} |" for line in lines]


def latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def latex_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Sequence[bool], caption: str
) -> str:
    head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (header, *rows))
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def csv_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_escape_formula, row) for row in (header, *rows))
    return output.getvalue()


def _escape_formula(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    starts_like_one = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
    return f"'{value}" if starts_like_one else value
