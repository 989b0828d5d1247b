"""What the views share: which scores belong side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hayrick.benchmarks import SUITES
from hayrick.core.baselines import CONTROL
from hayrick.core.errors import some_of
from hayrick.core.lengths import Length
from hayrick.core.suite import Suite
from hayrick.reporting.blocks import signs
from hayrick.reporting.results import Result
from hayrick.reporting.standings import Standing, Standings, length_order

_OWN = "own"
_FITTED = (
    "The ranked models' prompts were made with the same settings but are not identical, since they "
    "are fitted to each model's tokenizer or prompt format."
)


@dataclass(frozen=True)
class Group:
    """A suite at one length."""

    suite: str
    mean: Standing | None
    members: list[Standing]
    absent: list[str]  # The members that the mean needs, but that no model has.

    @property
    def label(self) -> str:
        return self.members[0].label

    def name_of(self, member: Standing) -> str:
        return member.task.removeprefix(f"{self.suite.partition('/')[0]}/")


def groups(standings: Standings) -> list[Group]:
    """Each suite's lengths, the shortest first, and then those of the tasks that have no suite."""
    found = {suite.name: list(_of_suite(standings, suite)) for suite in SUITES.values()}
    keys = {
        name: {(member.task, member.length) for group in own for member in group.members}
        for name, own in found.items()
    }

    def is_repeated(name: str) -> bool:
        """Suites can share tasks. One with no mean adds nothing to another that shows them all."""
        holders = [other for other in keys if keys[name] <= keys[other]]
        best = max(holders, key=lambda other: (other in standings, len(keys[other])))
        return name not in standings and best != name

    names = [name for name in found if not is_repeated(name)]
    # The report opens on the first, so a suite that lies inside another goes later.
    ordered = sorted(names, key=lambda name: any(keys[name] < keys[other] for other in names))
    return [*(group for name in ordered for group in found[name]), *_of_own_tasks(standings)]


def control_of(standings: Standings, task: str) -> Standing | None:
    """The same questions, asked with no document."""
    return standings.get(task + CONTROL, {}).get(None)


def _of_own_tasks(standings: Standings) -> Iterator[Group]:
    """A control has no length, so it is shown beside its task at every length."""
    known = {*SUITES, *(task.name for suite in SUITES.values() for task in suite.tasks)}
    names = [name for name in standings if name not in known]
    controls = {control.task for name in names if (control := control_of(standings, name))}
    for _, tasks in _by_length(standings, [name for name in names if name not in controls]):
        members = [each for task in tasks for each in (task, control_of(standings, task.task))]
        yield Group(_OWN, None, [each for each in members if each], [])


def _of_suite(standings: Standings, suite: Suite) -> Iterator[Group]:
    names = [each.name for each in suite.categories] or [task.name for task in suite.tasks]
    for length, members in _by_length(standings, names):
        needed = [] if suite.mean == "none" else suite.members(length)
        absent = [name for name in needed if length not in standings.get(name, {})]
        yield Group(suite.name, standings.get(suite.name, {}).get(length), members, absent)


def _by_length(standings: Standings, names: list[str]) -> Iterator[tuple[Length, list[Standing]]]:
    present = [standings[name] for name in names if name in standings]
    lengths = dict.fromkeys(length for own in present for length in own)
    for length in sorted(lengths, key=length_order):
        yield length, [own[length] for own in present if length in own]


def subjects(standings: Standings) -> list[str]:
    """Suites first, then tasks."""
    suites = [name for name in SUITES if name in standings]
    return suites + [name for name in standings if name not in SUITES]


def at_lengths(standings: Standings, subject: str) -> list[Standing]:
    """The standings that have a length, the shortest first."""
    return [each for each in standings.get(subject, {}).values() if each.length is not None]


def apart_notes(standings: Sequence[Standing]) -> list[str]:
    """Why scores are not ranked with the rest, and whether the rest had the same prompts."""
    by_reason = defaultdict[str, dict[str, None]](dict)
    for model, cell in (item for each in standings for item in each.cells.items()):
        if cell.apart:
            by_reason[cell.apart][model] = None
    sign = signs(["other recipe"])
    notes = [f"{sign} {some_of(list(models), 5)}: {why}." for why, models in by_reason.items()]
    fitted = any(len({*map(_datasets, each.ranked.values())}) > 1 for each in standings)
    return [*notes, _FITTED] if fitted else notes


def _datasets(result: Result) -> object:
    return result.summary.dataset_id or tuple(map(_datasets, result.members))
