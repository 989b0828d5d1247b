"""Travel's worked solution: a depth-first search, traced line by line in LongProc's wording."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hayrick.benchmarks.longproc.wording import Render, indent


@dataclass(frozen=True)
class Duration:
    type: Literal["duration"]
    city: str
    num_days: int


@dataclass(frozen=True)
class Fixed:
    type: Literal["fixed"]
    city: str
    start_day: int
    end_day: int


@dataclass(frozen=True)
class Trip:
    disambig_question_text: str
    num_cities: int
    constraints: list[Duration | Fixed]
    connected_cities: list[tuple[str, str]]  # One-way flights.


@dataclass(frozen=True)
class _Stay:
    city: str
    first: int
    last: int  # The day of the flight out, which is also the next stay's first.

    @property
    def days(self) -> int:
        return self.last - self.first + 1


def worked_solution(render: Render, trip: Trip) -> str | None:
    """The search's trace and its plan, or None if no plan meets the constraints."""
    durations = [each for each in trip.constraints if isinstance(each, Duration)]
    fixed = {
        each.city: _Stay(each.city, each.start_day, each.end_day)
        for each in trip.constraints
        if isinstance(each, Fixed)
    }
    free = [each for each in durations if each.city not in fixed]
    search = _Search(render, trip, sorted(fixed.values(), key=lambda stay: stay.first), free)
    if (plan := search.extend([])) is None:
        return None
    lines = [
        render("intro"),
        *(_requirement(render, each, fixed.get(each.city)) for each in durations),
        "",
        *_listing(render, "fixed", [(stay.city, stay.first, stay.last) for stay in search.fixed]),
        *_listing(render, "free", [(each.city, each.num_days) for each in free]),
        *search.trace,
    ]
    return render("solution", "\n".join(lines), "\n".join(_plan_lines(render, plan)))


@dataclass(frozen=True)
class _Search:
    render: Render
    trip: Trip
    fixed: Sequence[_Stay]  # By first day.
    free: Sequence[Duration]
    trace: list[str] = field(default_factory=list)

    def log(self, depth: int, entry: str, *values: object) -> None:
        self.trace.append(self.render(entry, indent(depth), *values))

    def extend(self, plan: list[_Stay]) -> list[_Stay] | None:
        """The first complete plan that begins with this one."""
        depth, today = 2 * len(plan), plan[-1].last if plan else 1
        self.log(depth, "state", today, _bracketed(plan))
        if len(plan) == self.trip.num_cities:
            self.log(depth, "complete", len(plan))
            return plan
        for stay in self.options(plan, today, depth):
            if self.try_stay(plan, stay, depth + 1) and (whole := self.extend([*plan, stay])):
                return whole
        self.log(depth + 1, "dead_end", today)
        return None

    def options(self, plan: Sequence[_Stay], today: int, depth: int) -> list[_Stay]:
        self.log(depth, "check_fixed", today)
        if due := next((stay for stay in self.fixed if stay.first == today), None):
            self.log(depth, "is_fixed", today, due.city)
            return [due]
        visited = {stay.city for stay in plan}
        stays = [
            _Stay(each.city, today, today + each.num_days - 1)
            for each in self.free
            if each.city not in visited
        ]
        self.log(depth, "not_fixed", _bracketed(stays))
        return stays

    def try_stay(self, plan: Sequence[_Stay], stay: _Stay, depth: int) -> bool:
        self.log(depth, "try", stay.city, stay.first, stay.days, stay.first, stay.last)
        origin = plan[-1].city if plan else self.render("origin")
        self.log(depth, "check_flight", origin, stay.city)
        flies = not plan or (origin, stay.city) in self.trip.connected_cities
        self.log(depth, "has_flight" if flies else "no_flight")
        if not flies or not self.ends_in_time(stay, depth):
            return False
        self.log(depth, "feasible")
        return True

    def ends_in_time(self, stay: _Stay, depth: int) -> bool:
        following = next((each for each in self.fixed if each.first > stay.first), None)
        if following is None:
            self.log(depth, "check_next_none", stay.first)
            self.log(depth, "next_none")
            return True
        self.log(depth, "check_next", stay.first, following.city, following.first, following.last)
        fits = stay.last <= following.first
        facts = (stay.city, stay.last, following.city, following.first, stay.last, following.first)
        self.log(depth, "fits" if fits else "clash", *facts)
        return fits


def _requirement(render: Render, duration: Duration, fixed: _Stay | None) -> str:
    if fixed is None:
        return render("city_free", duration.city, duration.num_days)
    return render("city_fixed", duration.city, duration.num_days, fixed.first, fixed.last)


def _listing(render: Render, kind: str, items: Sequence[Sequence[object]]) -> list[str]:
    if not items:
        return [render(f"{kind}_none"), ""]
    return [render(f"{kind}_heading"), *(render(f"{kind}_item", *item) for item in items), ""]


def _plan_lines(render: Render, plan: Sequence[_Stay]) -> Iterator[str]:
    for before, stay in zip([None, *plan], plan, strict=False):
        if before is None:
            yield render("plan_first", stay.first, stay.last, stay.city, stay.city, stay.days)
        else:
            yield render("plan_fly", before.last, before.city, stay.city)
            yield render("plan_visit", stay.first, stay.last, stay.city, stay.days)


def _bracketed(stays: Iterable[_Stay]) -> str:
    return f"[{', '.join(stay.city for stay in stays)}]"
