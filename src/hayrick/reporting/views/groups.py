"""What the views share: which scores belong side by side, and a score as a row of a figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hayrick.benchmarks import SUITES
from hayrick.benchmarks.haystack.questions import CONTROL
from hayrick.core.lengths import Length
from hayrick.reporting.results import Result, length_label
from hayrick.reporting.standings import Standing, Standings, size_of

_OWN = "own"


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

    @property
    def keys(self) -> set[tuple[str, Length]]:
        return {(member.task, member.length) for member in self.members}

    def name_of(self, member: Standing) -> str:
        return member.task.removeprefix(f"{self.suite.partition('/')[0]}/")


def groups(standings: Standings) -> list[Group]:
    """Each suite's lengths, the shortest first, and then those of the tasks that have no suite."""
    found = list(_of_suites(standings))
    found = [group for group in found if not _is_repeated(group, found)]
    # The report opens on the first, so a suite inside another (starter in haystack) goes later.
    parts = {group.suite for group in found if any(group.keys < other.keys for other in found)}
    return [*sorted(found, key=lambda group: group.suite in parts), *_of_own_tasks(standings)]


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


def _of_suites(standings: Standings) -> Iterator[Group]:
    for suite in SUITES.values():
        names = [each.name for each in suite.categories] or [task.name for task in suite.tasks]
        for length, members in _by_length(standings, names):
            needed = [] if suite.mean == "none" else suite.members(length)
            absent = [name for name in needed if length not in standings.get(name, {})]
            yield Group(suite.name, standings.get(suite.name, {}).get(length), members, absent)


def _is_repeated(group: Group, others: Sequence[Group]) -> bool:
    """Suites can share tasks. One with no mean adds nothing to another that shows them all."""
    holders = [other for other in others if group.keys <= other.keys]
    best = max(holders, key=lambda other: (bool(other.mean), len(other.members)))
    return not group.mean and best is not group


def _by_length(standings: Standings, names: list[str]) -> Iterator[tuple[Length, list[Standing]]]:
    present = [standings[name] for name in names if name in standings]
    lengths = dict.fromkeys(length for own in present for length in own)
    for length in sorted(lengths, key=size_of):
        yield length, [own[length] for own in present if length in own]


def subjects(standings: Standings) -> list[str]:
    """Suites first, then tasks."""
    suites = [name for name in SUITES if name in standings]
    return suites + [name for name in standings if name not in SUITES]


def at_lengths(standings: Standings, subject: str) -> list[Standing]:
    """The standings that have a length, the shortest first."""
    return [each for each in standings.get(subject, {}).values() if each.length is not None]


def plotted(result: Result) -> dict[str, Any]:
    mean, low, high = (round(value, 4) for value in result.estimate)
    where = {"model": result.summary.model, "length": length_label(result.summary)}
    return where | {"score": mean, "low": low, "high": high}
