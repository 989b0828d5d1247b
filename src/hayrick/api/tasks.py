"""`hayrick tasks`: the suites and tasks, with protocol, download size and licence."""

from dataclasses import dataclass
from typing import Any

from hayrick.benchmarks import OWN_TASKS, SUITES, all_tasks
from hayrick.config.settings import DataSettings
from hayrick.core.files import as_dict
from hayrick.core.lengths import Length
from hayrick.core.task import Task, Unit
from hayrick.planning.specs import register_nearby, wanted_specs


@dataclass(frozen=True, kw_only=True)
class TaskInfo:
    name: str
    suites: list[str]
    version: int
    summary: str
    unit: Unit
    lengths: list[Length]
    samples: int | None
    seed: int
    options: dict[str, Any]
    departures: list[str]
    filter: str
    request: dict[str, Any]
    scorer: str
    download_bytes: int | None
    licence: str
    credit: str


def tasks() -> list[dict[str, Any]]:
    """Every task with its suites and its benchmark's own protocol, as JSON values."""
    return [as_dict(task) for task in describe_tasks()]


def describe_tasks() -> list[TaskInfo]:
    register_nearby()
    return [_describe(task) for task in all_tasks().values()]


def _describe(task: Task) -> TaskInfo:
    name, own = task.name, task.name in OWN_TASKS
    specs = [spec for spec, _ in wanted_specs(DataSettings(tasks=(name,)))]
    sources = dict.fromkeys(file for spec in specs for file in task.sources(spec))
    files = [file for file in sources if file.kind == "data"]
    sizes = [file.size for file in files if not file.member and (file.size or not file.optional)]
    sizes += {file.member.archive_size for file in files if file.member}
    licences = "; ".join(dict.fromkeys(file.licence for file in files))
    authors = "; ".join(dict.fromkeys(file.credit for file in files))
    return TaskInfo(
        name=name,
        suites=[suite.name for suite in SUITES.values() if task in suite.tasks],
        version=task.version,
        summary=task.summary,
        unit=task.unit,
        lengths=list(task.lengths),
        samples=task.samples,
        seed=task.seed,
        options=dict(task.options),
        departures=list(task.departures),
        filter=task.filter_rule,
        request=task.decoding(specs[-1]).settings(),
        scorer=task.scorer.name,
        download_bytes=None if None in sizes else sum(filter(None, sizes)),
        licence=licences or ("yours" if own else "Apache-2.0"),
        credit=authors or ("you" if own else "Hayrick"),
    )
