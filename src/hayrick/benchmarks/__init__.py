"""The registry of benchmarks. A new family is one module and one entry in `SUITES`."""

from collections.abc import Iterable

from hayrick.benchmarks import (
    aa_lcr,
    babilong,
    corpusqa,
    deepmind_mrcr,
    graphwalks,
    haystack,
    helm,
    helmet,
    infinitebench,
    longbench,
    longbench_v2,
    longproc,
    mrcr,
    oolong,
    ruler,
)
from hayrick.benchmarks.haystack import next_text
from hayrick.benchmarks.haystack.questions import declared_task
from hayrick.core.errors import HayrickError, suggest
from hayrick.core.samples import Spec
from hayrick.core.sources import CODE, OWN
from hayrick.core.suite import Suite
from hayrick.core.task import Task

SUITES: dict[str, Suite] = {
    suite.name: suite
    for suite in (
        haystack.STARTER,
        haystack.SUITE,
        next_text.SUITE,
        helm.SUITE,
        ruler.SUITE,
        longbench_v2.SUITE,
        infinitebench.SUITE,
        mrcr.SUITE,
        helmet.SUITE,
        *helmet.CATEGORIES,
        longproc.SUITE,
        graphwalks.SUITE,
        graphwalks.POOLED,
        deepmind_mrcr.SUITE,
        aa_lcr.SUITE,
        corpusqa.SUITE,
        oolong.SUITE,
        *longbench.SUITES,
        *babilong.SUITES,
    )
}
TASKS: dict[str, Task] = {task.name: task for suite in SUITES.values() for task in suite.tasks}
OWN_TASKS: dict[str, Task] = {}  # The current workspace's tasks; `own.registry` fills it.


def all_tasks() -> dict[str, Task]:
    return TASKS | OWN_TASKS


def expand(names: Iterable[str]) -> list[Task]:
    """The tasks that suite and task names stand for, each once, in the order given."""
    found: dict[str, Task] = {}
    for name in names:
        tasks = SUITES[name].tasks if name in SUITES else (get_task(name, SUITES),)
        found.update({task.name: task for task in tasks})
    return list(found.values())


def get_task(name: str, also_known: Iterable[str] = ()) -> Task:
    known = all_tasks()
    if name not in known:
        hint = suggest(name, [*also_known, *known])
        if name.startswith(OWN) and not any(each.startswith(OWN) for each in known):
            hint = "Declare it under 'data.questions' in a workspace's params.yaml."
        raise HayrickError(f"There is no task '{name}'. {hint} 'hayrick tasks' lists them all.")
    return known[name]


def find_task(spec: Spec) -> Task | None:
    """The task that built a dataset, if its code is unchanged. Stored code is never run."""
    if spec.questions:
        return declared_task(spec.task, spec.questions)
    task = TASKS.get(spec.task) or OWN_TASKS.get(spec.task)
    recorded = {name: sha256 for name, sha256 in spec.own.items() if name.startswith(CODE)}
    return task if task and task.code == recorded else None


def task_of(spec: Spec) -> Task:
    if task := find_task(spec):
        return task
    raise HayrickError(f"The code of {spec.task} was changed or removed during the run. Run again.")
