"""The results of plan, find-length, questions, gate and gc, as tables for the terminal."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hayrick.core import console
from hayrick.core.console import dollars
from hayrick.core.hashing import short
from hayrick.core.lengths import show_length

if TYPE_CHECKING:
    from hayrick.api.find_length import LengthSearch
    from hayrick.api.gc import Freeable
    from hayrick.api.questions import Drafted
    from hayrick.inference.estimates import RunEstimate, Totals
    from hayrick.provenance.gate import Verdict


def estimate(run: RunEstimate) -> str:
    def cells(name: str, line: Totals) -> list[str]:
        return [
            *(name, f"{line.requests:,}", f"{line.stored:,}"),
            *(f"{'about ' * line.estimated}{line.input_tokens:,}", f"{line.computed_tokens:,}"),
            f"{line.output_tokens:,}",
            *(dollars(line.cost), dollars(line.cost_if_cached)),
        ]

    header = ["model", "requests", "stored", "tokens sent", "computed", "output at most"]
    header += ["cost uncached", "with cache"]
    rows = [cells(line.model, line) for line in run.models]
    rows += [cells("total", run)] if len(rows) > 1 else []
    blocks = [console.table(header, rows, right=header[1:])]
    if run.cost is None:
        blocks.append("For an unknown price, add 'prices' to the model in params.yaml.")
    elif run.budget is not None and (run.cost_if_cached or 0) > run.budget:
        blocks.append(f"A run stops at the budget of {dollars(run.budget)}. Run again to continue.")
    return "\n\n".join([*blocks, *run.advice])


def searches(found: list[LengthSearch]) -> str:
    header = ("model", "task", "length", "score", "95% interval", "samples", "id", "decision")
    decisive = [(s, look) for s in found for look in s.looks if look.decision != "open"]
    rows = [
        [
            *(search.model, search.task, show_length(look.length), f"{look.mean:.3f}"),
            *(f"{look.ci_low:.3f} to {look.ci_high:.3f}", str(look.samples), short(look.score_id)),
            look.decision + ("" if look.settled else ", by the mean alone"),
        ]
        for search, look in decisive
    ]
    notes = [
        f"{s.model}, {s.task} at {show_length(look.length)}, {count} of {look.samples}: {note}."
        for s, look in decisive
        for note, count in look.notes.items()
    ]
    table = console.table(header, rows, right=("length", "score", "samples"))
    blocks = (table, "\n".join(notes), "\n".join(map(_finding, found)))
    return console.printable("\n\n".join(filter(None, blocks)))


def _finding(search: LengthSearch) -> str:
    holds, fails = search.effective_length, search.failed_at
    if holds is None:
        found = f"under {show_length(fails)}, the shortest length tried."
    elif fails:
        found = f"{show_length(holds)}; it fails at {show_length(fails)}."
    else:
        why = search.stopped or "To try greater lengths, name them with --length."
        found = f"at least {show_length(holds)}. {why}"
    doubt = (
        ""
        if search.settled
        else " Some confidence intervals include the threshold, so this is uncertain."
    )
    return (
        f"{search.model} on {search.task}: at a score of {search.threshold:g}, "
        f"the effective length is {found}{doubt}"
    )


def drafted(found: Drafted, flags: Mapping[str, object]) -> str:
    """`flags` are those of the command that a run on the questions needs too."""
    kinds = Counter(draft.kind for draft in found.drafts if not draft.dropped)
    rows = [[f"{count:,}", f"kept: {kind}"] for kind, count in sorted(kinds.items())]
    rows += [[f"{count:,}", f"dropped: {reason}"] for reason, count in found.dropped.items()]
    blocks = [console.table(("drafts", "result"), rows, right=["drafts"])]
    if found.cost:
        blocks.append(f"The new requests cost {dollars(found.cost)}.")
    if found.written:
        fewer = f", of the {found.wanted:,} asked for" if found.kept < found.wanted else ""
        command = ["hayrick", "run", "--questions", found.output]
        for name, value in flags.items():
            command += [f"--{name.replace('_', '-')}", str(value)] if value else []
        blocks += [
            f"{found.output} has {console.count(found.kept, 'question')}{fewer}. A model wrote "
            "them, so read them, and correct or delete any that are poor. Then run:",
            shlex.join(command),
            "That saves these settings. To set them yourself, merge them into the 'data' section "
            "of params.yaml:",
            found.params.rstrip(),
        ]
    return console.printable("\n\n".join(blocks))


def verdict(found: Verdict) -> str:
    from hayrick.reporting.verdicts import HEADER, NUMBERS, cells

    return console.table(HEADER, map(cells, found.checks), right=NUMBERS)


def garbage(kinds: list[Freeable]) -> str:
    rows = [[each.kind, f"{each.files:,}", f"{each.bytes / 1e6:,.1f} MB"] for each in kinds]
    return console.table(("can be removed", "files", "size"), rows, right=("files", "size"))
