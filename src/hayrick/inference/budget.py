"""A hard limit on what one run spends."""

import threading
from dataclasses import dataclass

from hayrick.core.files import read_json, write_json
from hayrick.planning.plans import round_file
from hayrick.storage.workspace import Workspace


class Budget:
    """Each request sets its greatest possible cost aside before it is sent."""

    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self.limit, self.spent = limit, spent
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    def reserve(self, amount: float, *, wait: bool = True) -> bool:
        """False if there is no room, even after the requests in flight have settled."""
        with self._changed:
            while (
                self.limit is not None
                and amount
                and self.spent + sum(self._reserved) + amount > self.limit
            ):
                if not wait or self.spent + amount > self.limit:
                    return False
                self._changed.wait()
            self._reserved.append(amount)
            return True

    def settle(self, reserved: float | None, cost: float) -> None:
        with self._changed:
            if reserved is not None:
                self._reserved.remove(reserved)
            self.spent += cost
            self._changed.notify_all()

    @property
    def exhausted(self) -> str:
        return f"the budget of ${self.limit:g} for one run is reached; run again, or raise 'budget'"


@dataclass(frozen=True)
class _Spending:
    run: str
    dollars: float


def note_spending(workspace: Workspace, budget: Budget) -> None:
    """Note what the infer stage spent, which the same run's judge stage cannot spend again."""
    write_json(workspace.private / "spent.json", _Spending(_run_id(workspace), budget.spent))


def spent_in_this_run(workspace: Workspace) -> float:
    ledger = workspace.private / "spent.json"
    noted = read_json(ledger, _Spending) if ledger.exists() else None
    return noted.dollars if noted and noted.run == _run_id(workspace) else 0.0


def _run_id(workspace: Workspace) -> str:
    """Resolve rewrites this file in every run, so its change time tells runs apart."""
    return str(round_file(workspace, "infer").stat().st_ctime_ns)
