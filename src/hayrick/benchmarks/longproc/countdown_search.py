"""Countdown's worked solution: a depth-first search, traced line by line in LongProc's wording."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from hayrick.benchmarks.longproc.wording import Render, indent

TOO_BIG = 2000  # No intermediate result may reach it.


def worked_solution(render: Render, numbers: Sequence[int], target: int) -> str | None:
    """The search's trace and its equations, or None if the target cannot be reached."""
    search = _Search(render, target)
    search.log("start", list(numbers), target, _pairs(numbers))
    equations = search.expand(numbers, depth=0)
    if equations is None:
        return None
    ending = render("traceback", solution=equations).lstrip()
    return f"{render('heading')}{''.join(search.trace)}\n\n{ending}"


def calculate(first: int, operator: str, second: int) -> Fraction | None:
    """The exact result, or None for a division by zero."""
    if operator == "/":
        return Fraction(first, second) if second else None
    return Fraction({"+": first + second, "-": first - second, "*": first * second}[operator])


@dataclass(frozen=True)
class _Search:
    """Each step adds to the trace, and gives the equations that reach the target, if any do."""

    render: Render
    target: int
    trace: list[str] = field(default_factory=list)

    def log(self, entry: str, *values: object) -> None:
        self.trace.append(self.render(entry, *values))

    def expand(self, numbers: Sequence[int], depth: int) -> list[str] | None:
        for pair, others in _picks(numbers):
            if others:
                self.log("pick", indent(depth + 1), *pair, others)
            for operator in "+-*/":
                move = (max(pair), operator, min(pair))
                if found := self.try_move(*move, others, depth + (2 if others else 1)):
                    return found
        return None

    def try_move(
        self, larger: int, operator: str, smaller: int, others: list[int], depth: int
    ) -> list[str] | None:
        exact, margin = calculate(larger, operator, smaller), indent(depth)
        if exact is None:
            self.log("try_zero", margin, self.render("zero_equation", larger, smaller))
            return None
        result, whole = int(exact), exact.denominator == 1
        shown = str(result) if whole else f"{float(exact):.1f}"
        equation = f"{larger} {operator} {smaller} = {shown}"
        if not whole or result >= TOO_BIG:
            self.log("try_too_big" if whole else "try_decimal", margin, equation, shown)
            return None
        if not others:
            reached = result == self.target
            self.log("try_found" if reached else "try_miss", margin, equation, shown, self.target)
            return [equation] if reached else None
        numbers = [result, *others]
        self.log("try_keep", margin, equation, shown)
        if len(numbers) == 2:
            self.log("state_two", numbers, self.target)
        else:
            self.log("state_many", numbers, self.target, _pairs(numbers))
        rest = self.expand(numbers, depth)
        return [equation, *rest] if rest else None


def _pairs(numbers: Sequence[int]) -> list[tuple[int, int]]:
    return list(itertools.combinations(numbers, 2))


def _picks(numbers: Sequence[int]) -> Iterator[tuple[tuple[int, int], list[int]]]:
    """Each pair, with the numbers that it leaves."""
    for first, second in itertools.combinations(range(len(numbers)), 2):
        others = [number for place, number in enumerate(numbers) if place not in (first, second)]
        yield (numbers[first], numbers[second]), others
