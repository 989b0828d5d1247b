"""`hayrick tasks` as text: a table to choose a suite by, and then each suite's tasks."""

from collections.abc import Iterable, Sequence

from hayrick.api.tasks import SuiteInfo, TaskInfo
from hayrick.benchmarks import SUITES
from hayrick.core import console
from hayrick.core.lengths import show_length

SUITE_HEADER = ("suite", "measures", "lengths", "tokens", "download", "judge", "licence")
_UNITS = {"words": "words", "tokens": "tokens", "cut": "tokens at most"}
_ABOUT_SUITES = (
    "The tokens are roughly those of all the prompts in one model's full run. 'hayrick plan' "
    "prices a run of yours."
)


def suites(described: Iterable[SuiteInfo]) -> str:
    table = console.table(SUITE_HEADER, map(suite_cells, described), right=("tokens", "download"))
    return f"{table}\n\n{_ABOUT_SUITES}"


def suite_cells(suite: SuiteInfo) -> list[str]:
    judged = {0: "no", suite.tasks: "yes"}.get(suite.judged_tasks, f"{suite.judged_tasks} tasks")
    tokens = _rounded(suite.tokens, ("k", "M", "B")) if suite.tokens else "unknown"
    download = _download(suite)
    return [suite.name, suite.summary, suite.lengths, tokens, download, judged, suite.licence]


def _download(suite: SuiteInfo) -> str:
    if not suite.download_bytes:
        return "none" if suite.download_is == "exactly" else "unknown"
    size = _rounded(suite.download_bytes, (" kB", " MB", " GB"))
    return size if suite.download_is == "exactly" else f"{suite.download_is} {size}"


def _rounded(number: int, units: Sequence[str]) -> str:
    """To two significant figures, in the unit for thousands, millions or billions."""
    rounded = float(f"{number:.2g}")
    power = 3 if rounded >= 1e9 else 2 if rounded >= 1e6 else 1
    return f"{rounded / 1000**power:g}{units[power - 1]}"


def tasks(described: Sequence[TaskInfo], overview: Sequence[SuiteInfo]) -> str:
    blocks = [suites(overview)]
    for suite in overview:
        family = (each for each in SUITES.values() if each.name.partition("/")[0] == suite.name)
        headings = "".join(f"{each.name}: {each.summary}\n" for each in family)
        blocks.append(f"{headings}\n{_table(t for t in described if suite.name in t.suites)}")
    if own := [task for task in described if not task.suites]:
        blocks.append(f"Your own tasks\n\n{_table(own)}")
    return "\n\n".join(blocks)


def _table(described: Iterable[TaskInfo]) -> str:
    header = ("task", "length", "samples", "reply", "scorer", "download", "licence")
    return console.table(
        header, map(_task_cells, described), right=("samples", "reply", "download")
    )


def _task_cells(task: TaskInfo) -> list[str]:
    size, lengths = task.download_bytes, list(map(show_length, task.lengths))
    span = f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 3 else ", ".join(lengths)
    return [
        *(task.name, f"{span} {_UNITS.get(task.unit, '')}", str(task.samples or "all")),
        *(str(task.request["max_tokens"]), task.scorer),
        "unknown" if size is None else f"{max(size / 1e6, 1):,.0f} MB" if size else "none",
        task.licence,
    ]
