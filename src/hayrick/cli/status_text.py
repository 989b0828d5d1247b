"""A run's status, for the terminal."""

import datetime

from hayrick.api.status import RunStatus
from hayrick.core import console
from hayrick.core.lengths import show_length
from hayrick.storage.runs import EvaluationProgress

_RESUME = "Every reply is kept. Run the same command again to continue."
_STATES = {
    "running": "A run has been going for {lasted}{stage}.",
    "finished": "No run is going. The last one finished {ago} ago{stage}.",
    "failed": "No run is going. The last one failed {ago} ago{stage}.",
    "interrupted": "No run is going. The last one was interrupted {ago} ago{stage}. " + _RESUME,
    "killed": "No run is going. The last one was killed, {ago} ago or later{stage}. " + _RESUME,
    "unknown": "A run on {host} last reported {ago} ago{stage}. Check on that machine.",
}
_PARTIAL = (
    "A partial score is not a result. Requests go out in order of their prefixes and lengths,\n"
    "and short replies come back first, so the samples so far are not a random choice."
)


def status(run: RunStatus) -> str:
    if not (run.started and run.updated):
        return (
            "No run is going, and this checkout has no record of an earlier one. 'hayrick run' "
            "starts one."
        )
    now = datetime.datetime.now(datetime.UTC)
    opening = _STATES[run.state].format(
        lasted=console.duration((now - run.started).total_seconds()),
        ago=console.duration((now - run.updated).total_seconds()),
        stage=f", at the stage '{run.stage}'" if run.stage else "",
        host=run.host,
    )
    blocks = [opening, run.message or ""]
    if run.evaluations:
        blocks += [_totals(run), _table(run.evaluations)]
    if any(row.partial_score is not None for row in run.evaluations):
        blocks.append(_PARTIAL)
    return console.printable("\n\n".join(filter(None, blocks)))


def _totals(run: RunStatus) -> str:
    counts = f"{run.done:,} of {run.requests:,} done, {run.failed:,} failed"
    budget = "" if run.budget is None else f" of a budget of {console.dollars(run.budget)}"
    left = "" if run.seconds_left is None else f"about {console.duration(run.seconds_left)}"
    return console.sections(
        [
            ("Requests", counts),
            ("Retries", f"{run.retries:,}" if run.retries else ""),
            ("Failures", "\n".join(f"{n:,}: {reason}" for reason, n in run.problems.items())),
            ("Spend", console.dollars(run.spend) + budget),
            ("Time left", left and f"{left} in this stage"),
        ]
    )


def _table(rows: list[EvaluationProgress]) -> str:
    def partial(row: EvaluationProgress) -> str:
        if row.partial_score is None:
            return row.note or ""
        return f"{row.partial_score:.3f} on {row.scored:,} of {row.samples:,} samples"

    header = ["model", "task", "length", "stage", "done", "failed", "partial score"]
    cells = [
        [
            *(row.model, row.task, show_length(row.length), row.stage),
            *(f"{row.done:,} of {row.requests:,}", f"{row.failed:,}", partial(row)),
        ]
        for row in rows
    ]
    shown = len(header) - (not any(row[-1] for row in cells))
    return console.table(
        header[:shown], (row[:shown] for row in cells), right=("length", "done", "failed")
    )
