"""A function for each command, called with the command's flags as keyword arguments.

The API is imported only when a command needs it, so that `scores`, `audit` and `--help` start
without loading the benchmarks, numpy, polars or pyarrow.
"""

import contextlib
import functools
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import hayrick
from hayrick.cli import text
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError
from hayrick.core.files import plain, to_json
from hayrick.storage.workspace import Workspace

T = TypeVar("T")


def _print(text: str) -> None:
    """Print, ignoring a closed pipe such as `head`'s, so that a later failure is still reported."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        console.discard(sys.stdout)


def _print_lines(rows: Iterable[Any]) -> None:
    for row in rows:
        print(json.dumps(row))


def _show(value: T, as_json: bool, as_text: Callable[[T], str]) -> None:
    _print(json.dumps(plain(value), indent=1) if as_json else as_text(value))


def init(directory: str, upgrade: bool) -> None:
    root = hayrick.init(directory, upgrade=upgrade)
    console.say(f"The workspace {root} is ready. Run 'hayrick run' in it.")


def run(once: bool, name: str | None, **selection: Any) -> None:
    from hayrick.api.run import run_selection
    from hayrick.planning.selection import Selection
    from hayrick.provenance.history import current_scores
    from hayrick.reporting.tables import with_findings

    workspace = Workspace.find()
    try:
        run_selection(workspace, Selection(**selection), once=once, name=name)
    except IncompleteError:
        _print(with_findings(workspace, current_scores(workspace)))
        raise
    _print(with_findings(workspace, current_scores(workspace)))
    console.say(f"To explore the scores, open {workspace.data / 'report/index.html'}")


def plan(as_json: bool, download: bool, **selection: Any) -> None:
    from hayrick.api.plan import estimate_run
    from hayrick.planning.selection import Selection

    estimate = estimate_run(Workspace.find(), Selection(**selection), download=download)
    _show(estimate, as_json, text.estimate)


def find_length(as_json: bool, threshold: float, **selection: Any) -> None:
    from hayrick.api.find_length import LengthSearch, search_lengths
    from hayrick.planning.selection import Selection

    found: list[LengthSearch] = []
    try:
        found.extend(search_lengths(Workspace.find(), Selection(**selection), threshold))
    except HayrickError:
        if found:
            console.say(text.searches(found))
        raise
    _show(found, as_json, text.searches)


def questions(as_json: bool, output: str, model: str, count: int, plan: bool, **flags: Any) -> None:
    from hayrick.api.questions import describe_ceiling, draft_questions
    from hayrick.planning.selection import Selection

    selection = Selection(questions=output, models=model, **flags)
    as_text = functools.partial(text.drafted, flags={"model": model, **flags})
    drafted = draft_questions(
        Workspace.find(), selection, count, plan=plan, show=lambda it: _show(it, as_json, as_text)
    )
    if plan:
        _show(drafted.at_most, as_json, describe_ceiling)


def status(as_json: bool) -> None:
    from hayrick.api.status import run_status
    from hayrick.cli import status_text

    _show(run_status(Workspace.find()), as_json, status_text.status)


def dashboard() -> None:
    from hayrick.api.schedule import SERVE

    os.chdir(Workspace.find().root)
    os.execv(SERVE[0], SERVE)


def _print_scores(as_json: bool, if_none: str, **which: Any) -> None:
    from hayrick.api.scores import as_rows, summaries
    from hayrick.reporting.tables import as_text, with_findings

    found = summaries(workspace := Workspace.find(), **which)
    if as_json:
        sys.stdout.buffer.write(to_json(as_rows(found), indent=1) + b"\n")
    elif found and (which["all"] or which["rev"]):  # A revision's samples may not be here.
        print(as_text(found, notes=not which["all"]))
    elif found:
        print(with_findings(workspace, found))
    else:
        console.say(if_none)


def scores(as_json: bool, all: bool, rev: str | None, suites: bool, **which: Any) -> None:
    if all and rev:
        raise HayrickError("Give either --all or --rev.")
    if_none = "There are no scores yet. Run 'hayrick run', or in a fresh clone 'dvc pull'."
    _print_scores(as_json, if_none, all=all, rev=rev, suites=suites or not as_json, **which)


def audit(
    as_json: bool, score_id: str | None, verify: bool, bundle: str | None, **flags: str | None
) -> None:
    from hayrick.api.audit import audit_as_dict, audit_scores
    from hayrick.cli.audit_text import audit, breakage

    mirror, by_input = flags.pop("mirror"), flags["source"] or flags["dataset"]
    if bool(by_input) == bool(score_id or bundle) or (by_input and verify):
        raise HayrickError(
            "Give a score's id or --bundle to audit scores. To list the scores that used a file "
            "or a dataset, give --source or --dataset alone."
        )
    if by_input:
        _print_scores(as_json, "No stored score used that file or dataset.", all=True, **flags)
        return
    found = audit_scores([score_id] if score_id else [], verify, bundle, mirror)
    if as_json:
        chains = list(map(audit_as_dict, found))
        _print(json.dumps(chains[0] if score_id else chains, indent=1))
    else:
        _print("\n\n".join(map(audit, found)))
    for each in found:
        if problem := breakage(each):
            raise IncompleteError(f"The score {each.score_id[:12]} is {problem}.")


def compare(as_json: bool, first: str, second: str) -> None:
    from hayrick.api.compare import compare_named
    from hayrick.cli.audit_text import comparison

    _show(compare_named(Workspace.find(), first, second), as_json, comparison)


def gate(as_json: bool, **flags: Any) -> None:
    from hayrick.api.gate import run_gate

    _show(verdict := run_gate(Workspace.find(), **flags), as_json, text.verdict)
    if verdict.failure:
        raise IncompleteError(verdict.failure)


def report(export: str | None, **flags: Any) -> None:
    page = hayrick.report(export=export, **flags)
    if export:
        console.say(f"The tables and figures are in the folder {export}.")
    print(console.printable(str(page)))


def bundle(output: str, **flags: Any) -> None:
    written = hayrick.bundle(output, **flags)
    check = f"hayrick audit --verify --bundle {shlex.quote(output)}"
    console.say(f"Bundled {console.count(len(written), 'score')}. To check them: {check}")


def results(**flags: Any) -> None:
    for path in hayrick.results(**flags):
        print(path)


def schedule(cron: str | None) -> None:
    from hayrick.api.schedule import serve_command

    command, root = serve_command(cron, None)
    os.chdir(root)
    os.execv(command[0], command)  # The scheduler replaces this process, so that signals reach it.


def gc(as_json: bool, yes: bool) -> None:
    from hayrick.api.gc import collect_garbage

    found = collect_garbage(Workspace.find(), remove=False)
    if found or as_json:
        _show(found, as_json, text.garbage)
    if not found:
        console.say("There is nothing to free.")
    elif yes or (sys.stdin.isatty() and _confirm("Remove these? [y/N]")):
        freed = sum(each.bytes for each in collect_garbage(Workspace.find(), remove=True))
        console.say(f"Freed {freed / 1e6:,.1f} MB.")
    else:
        console.say("Nothing was removed. 'hayrick gc --yes' removes these.")


def _confirm(question: str) -> bool:
    console.say(question)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def tasks(as_json: bool, suites: bool) -> None:
    from hayrick.api.tasks import describe_suites, describe_tasks
    from hayrick.cli import tasks_text

    if suites:
        _show(describe_suites(), as_json, tasks_text.suites)
    else:
        _show(describe_tasks(), as_json, lambda each: tasks_text.tasks(each, describe_suites()))


def fetch(mirror: str, **flags: Any) -> None:
    if names := hayrick.fetch(mirror, **flags):
        console.say(f"The mirror {mirror} has the {console.count(len(names), 'file')} needed.")
    else:
        console.say("These tasks need no download. Name others with --task.")


def export(options: list[str], **flags: Any) -> None:
    _print_lines(hayrick.export(options=dict(map(_parse_option, options)), **flags))


def _parse_option(written: str) -> tuple[str, Any]:
    """The value is read as JSON where it can be, else as text."""
    key, equals, value = written.partition("=")
    if not equals:
        raise HayrickError(f"--option {written}: write it as KEY=VALUE, such as hops=6.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


def grade(file: str, mirror: str | None, keep_reasoning: bool) -> None:
    from hayrick.api.grade import grade_located
    from hayrick.reading.json_rows import read_rows

    piped = file == "-"
    if not piped and (not Path(file).exists() or Path(file).is_dir()):
        raise HayrickError(f"There is no file {file}. Check the path.")
    with contextlib.nullcontext(sys.stdin.buffer) if piped else Path(file).open("rb") as stream:
        rows = read_rows(stream, "standard input" if piped else file)
        graded = grade_located(rows, mirror, keep_reasoning=keep_reasoning)
    _print_lines(graded)
    if lost := sum("lost_to_form" in row for row in graded):
        console.say(
            f"{lost:,} of {len(graded):,} replies are right but misformatted, so they score 0. "
            "Their rows have the field 'lost_to_form'."
        )


def import_replies(
    file: str,
    name: str,
    format: str | None,
    task: str | None,
    mirror: str | None,
    options: list[str],
    **given: Any,
) -> None:
    from hayrick.api.import_replies import findings, import_logs, require_complete
    from hayrick.core.sources import mirror_folder
    from hayrick.data.standalone import DatasetFlags
    from hayrick.reporting.tables import as_text

    folder = mirror_folder(mirror) if mirror else None
    flags = DatasetFlags(mirror=folder, options=dict(map(_parse_option, options)), **given)
    found = import_logs(Workspace.find(), Path(file), name, format, task, flags)
    _print(f"{findings(found)}\n\n{as_text([score.record.summary for score in found])}")
    require_complete(found)
