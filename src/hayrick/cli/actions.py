"""What each command calls and prints. Imports wait until a command needs them."""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from hayrick.cli import text
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError
from hayrick.core.files import plain, to_json
from hayrick.storage.workspace import Workspace

if TYPE_CHECKING:
    from hayrick.planning.selection import Selection

T = TypeVar("T")


def _print(text: str) -> None:
    """A reader that stops early, as `head` does, must not hide a failure that follows."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        console.discard(sys.stdout)


def _print_lines(rows: Iterable[Any]) -> None:
    for row in rows:
        print(json.dumps(row))


def _show(value: T, options: Namespace, as_text: Callable[[T], str]) -> None:

    _print(json.dumps(plain(value), indent=1) if options.json else as_text(value))


def _selection(options: Namespace) -> Selection:
    from hayrick.planning.selection import Selection

    return Selection(*(getattr(options, field.name) for field in dataclasses.fields(Selection)))


def init(options: Namespace) -> None:
    from hayrick.api.init import init

    root = init(options.directory, upgrade=options.upgrade)
    console.say(f"The workspace {root} is ready. Run 'hayrick run' in it.")


def run(options: Namespace) -> None:
    from hayrick.api.run import run_selection
    from hayrick.provenance.history import current_scores
    from hayrick.reporting.tables import as_text

    workspace = Workspace.find()
    try:
        run_selection(workspace, _selection(options))
    except IncompleteError:
        _print(as_text(current_scores(workspace)))
        raise
    _print(as_text(current_scores(workspace)))
    console.say(f"To explore them, open {workspace.data / 'report/index.html'}")


def plan(options: Namespace) -> None:
    from hayrick.api.plan import estimate_run

    _show(estimate_run(Workspace.find(), _selection(options)), options, text.estimate)


def find_length(options: Namespace) -> None:
    from hayrick.api.find_length import LengthSearch, search_lengths

    found: list[LengthSearch] = []
    try:
        found.extend(search_lengths(Workspace.find(), _selection(options), options.threshold))
    except HayrickError:
        if found:
            console.say(text.searches(found))
        raise
    _show(found, options, text.searches)


def _print_scores(options: Namespace, if_none: str, **which: Any) -> None:
    from hayrick.api.scores import summaries
    from hayrick.reporting.tables import as_text

    found = summaries(Workspace.find(), **which)
    if options.json:
        sys.stdout.buffer.write(to_json(found, indent=1) + b"\n")
    elif found:
        print(as_text(found, notes=not which["all"]))
    else:
        console.say(if_none)


def scores(options: Namespace) -> None:
    if options.all and options.rev:
        raise HayrickError("Give either --all or --rev.")
    if_none = "There are no scores yet. Run 'hayrick run', or in a fresh clone 'dvc pull'."
    suites = options.suites or not options.json
    _print_scores(options, if_none, all=options.all, rev=options.rev, suites=suites)


def audit(options: Namespace) -> None:
    from hayrick.api.audit import audit_as_dict, audit_scores
    from hayrick.cli.audit_text import audit, breakage

    reverse = options.source or options.dataset
    if bool(reverse) == bool(options.score_id or options.bundle) or (reverse and options.verify):
        raise HayrickError("Give a score's id or --bundle, or else --source or --dataset alone.")
    if options.mirror and not options.bundle:
        raise HayrickError("--mirror goes with --bundle. A workspace has its own sources.")
    if reverse:
        which = {"source": options.source, "dataset": options.dataset}
        _print_scores(options, "No stored score used it.", all=True, **which)
        return
    ids = [options.score_id] if options.score_id else []
    found = audit_scores(ids, options.verify, options.bundle, options.mirror)
    if options.json:
        chains = list(map(audit_as_dict, found))
        _print(json.dumps(chains[0] if ids else chains, indent=1))
    else:
        _print("\n\n".join(map(audit, found)))
    for each in found:
        if problem := breakage(each):
            raise IncompleteError(f"The score {each.score_id[:12]} is {problem}.")


def compare(options: Namespace) -> None:
    from hayrick.api.compare import compare_scores
    from hayrick.cli.audit_text import comparison

    _show(compare_scores(Workspace.find(), options.first, options.second), options, comparison)


def gate(options: Namespace) -> None:
    from hayrick.api.gate import run_gate

    given = {name: getattr(options, name) for name in ("baseline", "threshold", "alpha")}
    _show(verdict := run_gate(Workspace.find(), given), options, text.verdict)
    if verdict.failure:
        raise IncompleteError(verdict.failure)


def report(options: Namespace) -> None:
    from hayrick.api.report import report

    page = report(ranking=options.ranking, export=options.export, formats=options.formats)
    if options.export:
        console.say(f"The tables and figures are in the folder {options.export}.")
    print(console.printable(str(page)))


def bundle(options: Namespace) -> None:
    from hayrick.api.bundle import bundle

    written = bundle(options.output, options.score_ids, leave_out=options.leave_out)
    check = f"hayrick audit --verify --bundle {shlex.quote(options.output)}"
    console.say(f"Bundled {console.count(len(written), 'score')}. To check them: {check}")


def results(options: Namespace) -> None:
    from hayrick.api.bundle import results

    about = {name: getattr(options, name) for name in ("organization", "relationship", "developer")}
    for path in results(options.output, options.score_ids, **about):
        print(path)


def schedule(options: Namespace) -> None:
    from hayrick.api.schedule import serve_command

    command, root = serve_command(options.cron, None)
    os.chdir(root)
    os.execv(command[0], command)  # The scheduler takes our place, so that signals reach it.


def gc(options: Namespace) -> None:
    from hayrick.api.gc import collect_garbage

    found = collect_garbage(Workspace.find(), remove=False)
    if found or options.json:
        _show(found, options, text.garbage)
    if not found:
        console.say("There is nothing to free.")
    elif options.yes or (sys.stdin.isatty() and _agrees("Remove these? [y/N]")):
        freed = sum(each.bytes for each in collect_garbage(Workspace.find(), remove=True))
        console.say(f"Freed {freed / 1e6:,.1f} MB.")
    else:
        console.say("Nothing was removed. 'hayrick gc --yes' removes these.")


def _agrees(question: str) -> bool:
    console.say(question)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def tasks(options: Namespace) -> None:
    from hayrick.api.tasks import describe_tasks

    _show(describe_tasks(), options, text.tasks)


def fetch(options: Namespace) -> None:
    from hayrick.api.fetch import fetch

    if names := fetch(options.mirror, options.tasks, options.tokenizers, lengths=options.lengths):
        console.say(
            f"The mirror {options.mirror} has the {console.count(len(names), 'file')} needed."
        )
    else:
        console.say("These tasks need no download. Name others with --task.")


def export(options: Namespace) -> None:
    from hayrick.api.export import export

    names = ("length", "samples", "seed", "tokenizer", "mirror")
    given = {name: getattr(options, name) for name in names}
    _print_lines(export(options.task, options=_read_options(options.option or ()), **given))


def _read_options(written: Iterable[str]) -> dict[str, Any]:
    """Options as the command line gives them. A value is JSON where it can be, else text."""
    options = {}
    for each in written:
        key, equals, value = each.partition("=")
        if not equals:
            raise HayrickError(f"--option {each}: write it as KEY=VALUE, such as hops=6.")
        try:
            options[key] = json.loads(value)
        except ValueError:
            options[key] = value
    return options


def grade(options: Namespace) -> None:
    from hayrick.api.grade import grade_located
    from hayrick.reading.json_rows import read_rows

    if options.file == "-":
        _print_lines(grade_located(read_rows(sys.stdin.buffer, "standard input"), options.mirror))
        return
    if not Path(options.file).exists() or Path(options.file).is_dir():
        raise HayrickError(f"There is no file {options.file}. Check the path.")
    with Path(options.file).open("rb") as file:
        _print_lines(grade_located(read_rows(file, options.file), options.mirror))
