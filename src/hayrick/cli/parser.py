"""The commands and their flags. docs/commands.md describes each of them."""

import argparse
import difflib
from collections.abc import Callable
from typing import Any, NoReturn

from hayrick.core.version import VERSION
from hayrick.engines import ENGINES

Add = Callable[..., None]  # Adds an argument to a command.

_ABOUT = """\
Measure how well language models use long context, and trace every score to its
sources. To start, run 'hayrick init' and 'hayrick run' in an empty folder."""
_CLOSING = """\
'hayrick COMMAND --help' shows a command's flags. The exit status is 0 on
success, 1 if a result is incomplete or fails a check, and 2 for bad input."""

_MIRROR = "--mirror", "DIR", "read benchmark data from this folder instead of downloading it"
_TOKENIZER = "--tokenizer", "NAME", "count tokens with this Hub repository, folder or encoding"
_PRIVATE = "--include-documents", "", "include your own documents, questions and replies to them"
_SCORE_IDS = "score_ids", "SCORE_ID", "the scores to write (default: those 'hayrick scores' lists)"
_SCORES = "a model, a run's name, a git revision, a bundle or a score's id"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See '{self.prog} --help'.\n")

    def parse_known_args(self, *arguments: Any, **named: Any) -> Any:
        """Refuse an unknown flag here, where its command is known, and suggest the nearest."""
        flags, unknown = super().parse_known_args(*arguments, **named)
        if unknown:
            near = difflib.get_close_matches(unknown[0], self._option_string_actions, 1, 0.75)
            hint = f" (did you mean {near[0]}?)" if near else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return flags, unknown


def _adder(add_argument: Callable[..., object]) -> Add:
    """A short form of `add_argument`. An empty `metavar` makes a switch."""

    def add(names: str, metavar: str, help: str, *, append_to: str = "", **more: Any) -> None:
        more |= {"metavar": metavar} if metavar else {"action": "store_true"}
        more |= {"action": "append", "dest": append_to} if append_to else {}
        add_argument(*names.split(), help=f"{help}; repeatable" if append_to else help, **more)

    return add


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hayrick",
        usage="hayrick COMMAND [FLAGS]",
        epilog=_CLOSING,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hayrick {VERSION}")
    commands = parser.add_subparsers(
        prog="hayrick", dest="command", required=True, metavar="COMMAND", help=argparse.SUPPRESS
    )
    overview = [_ABOUT]  # argparse itself cannot list commands under headings.

    def command(
        name: str, summary: str, details: str, *, json: bool = False, selection: bool = False
    ) -> Add:
        overview.append(f"  {name:<16}{summary}")
        description = f"{summary[0].upper()}{summary[1:]}. {details}"
        added = commands.add_parser(name, description=description, allow_abbrev=False)
        if json:
            added.add_argument("--json", action="store_true", dest="as_json", help="print JSON")
        if selection:
            about = "Each flag replaces one setting of params.yaml. The other settings still apply."
            _add_selection(_adder(added.add_argument_group("what to run", about).add_argument))
        return _adder(added.add_argument)

    for heading, add_commands in {
        "run an evaluation": _running,
        "read the results": _reading,
        "check and share scores": _checking,
        "work with other tools": _exchanging,
        "look after a workspace": _maintaining,
    }.items():
        overview.append(f"\n{heading}:")
        add_commands(command)
    parser.description = "\n".join(overview)
    return parser


def _running(command: Callable[..., Add]) -> None:
    details = "A workspace is a folder with the settings and results, tracked by git and DVC."
    add = command("init", "make a workspace", details)
    add("directory", "DIR", "where to make it (default: this folder)", nargs="?", default=".")
    add("--upgrade", "", "update the pipeline's files to this release, keeping your edits")

    details = "A suite is a group of tasks. The list gives each one's lengths, size and licence."
    add = command("tasks", "list the benchmark suites and their tasks", details, json=True)
    add("--suites", "", "list only the suites")

    details = "It counts requests, tokens and dollars, and leaves params.yaml alone."
    summary = "show what a run would cost, without sending anything"
    add = command("plan", summary, details, json=True, selection=True)
    add("--download", "", "download the data that it needs even if that is over 2 GB")

    details = """The flags are saved in params.yaml, so the next run needs none. Stored replies are
        reused, and an interrupted run goes on where it stopped."""
    add = command("run", "evaluate the models and print their scores", details, selection=True)
    add("--once", "", "apply the flags to this run only, and leave params.yaml alone")
    add("--name", "NAME", "name this run, to select it later or use it as a baseline")

    details = """It tries the selected lengths (or else 4k to 128k) from the shortest up, sends only
        the samples that it needs, and leaves params.yaml alone."""
    summary = "find the greatest length at which a model still scores well"
    add = command("find-length", summary, details, json=True, selection=True)
    add("--threshold", "T", "the lowest passing score (default: 0.85)", type=float, default=0.85)

    details = "Each draft is checked against the documents, and those that fail are dropped."
    add = command("questions", "have a model draft questions on your documents", details, json=True)
    add("documents", "DIR", "the folder of documents")
    add("--output -o", "FILE", "the .xlsx, .csv or .jsonl file to write", required=True)
    add("--model", "ENGINE:NAME", "the model that drafts and checks the questions", required=True)
    add("--count", "N", "how many questions to keep (default: 50)", type=int, default=50)
    add("--plan", "", "show the most that this can cost, and send nothing")
    _add_connection(add)


def _reading(command: Callable[..., Add]) -> None:
    details = "Use it from a second terminal. It does not disturb the run."
    command("status", "show a run's progress, spend and scores so far", details, json=True)

    details = "By default these are the last run's, with any from hayrick.evaluate or an import."
    add = command("scores", "print scores with their 95% intervals", details, json=True)
    add("--latest", "", "print the latest score of every model, task and length")
    add("--name", "NAME", "print the scores of this named run", append_to="name")
    add("--all", "", "print every score ever made")
    add("--rev", "REVISION", "print the scores at a git commit, branch or tag")
    add("--suites", "", "with --json, include the suites' means")

    details = "The report is data/report/index.html. Every run writes it too."
    add = command("report", "write the HTML report, and export its tables and figures", details)
    add("--name", "NAME", "show only this named run", append_to="name")
    add("--ranking", "FILE", "correlate with this CSV of 'model' and either 'rank' or 'score'")
    add("--export", "DIR", "also write each table and figure into this folder")
    add("--format", "F", "export only md, csv, tex, svg or png", append_to="formats")
    add(*_PRIVATE)

    details = "It lists the settings and samples that differ, and gives a paired test of the gap."
    add = command("compare", "explain the gap between two scores or runs", details, json=True)
    add("first", "FIRST", f"the baseline: {_SCORES}")
    add("second", "SECOND", "what to compare with it, named in any of the same ways")


def _checking(command: Callable[..., Add]) -> None:
    details = "It prints the score's source files, samples, model and scorer, and calls no model."
    add = command("audit", "show where a score came from, and verify it", details, json=True)
    add("score_id", "SCORE_ID", "a score's id, or the start of it", nargs="?")
    add("--verify", "", "recompute the score from its sources, and exit with 1 if a step differs")
    add("--bundle", "FILE", "audit the scores in this bundle (all of them, unless you give an id)")
    add("--mirror", "DIR", "take source files that a bundle or a push left out from this folder")
    add("--source", "FILE", "list the scores that used a file, given its path, name or SHA-256")
    add("--dataset", "ID", "list the scores that used a dataset")

    details = "It exits with 1 if a drop is beyond both the threshold and what chance explains."
    add = command("gate", "fail if scores have dropped below a baseline", details, json=True)
    add("--baseline", "NAME", f"{_SCORES} (default: gate.baseline in params.yaml)")
    add("--name", "NAME", "what to test, named in any of the same ways (default: the last run)")
    add("--summary", "FILE", "write the verdict to this file, in Markdown")
    add("--threshold", "T", "the drop to tolerate (default: gate.threshold, or 0.02)", type=float)
    add("--alpha", "A", "the significance level (default: gate.alpha, or 0.05)", type=float)

    details = "Anyone can read it without Hayrick, or check it with 'audit --verify --bundle'."
    add = command("bundle", "pack scores with their sources and replies into a ZIP file", details)
    add(*_SCORE_IDS, nargs="*")
    add("--output -o", "FILE", "the ZIP file to write", required=True)
    add("--name", "NAME", "write the scores of this named run", append_to="name", default=[])
    source = "omit the source file of this name, 'all' source files, or the 'prompts'"
    add("--leave-out", "SOURCE", source, append_to="leave_out", default=[])
    add(*_PRIVATE)

    details = "It writes a JSON file for each complete score of a task."
    add = command("results", "write scores in the Every Eval Ever schema", details)
    add(*_SCORE_IDS, nargs="*")
    add("--output -o", "DIR", "the folder to write into", required=True)
    add("--developer", "NAME", "who made the models not named DEVELOPER/MODEL", default="unknown")
    add("--organization", "NAME", "who ran the evaluation", default="unknown")
    kinds = "first_party, third_party, collaborative or other (the default)"
    add("--relationship", "KIND", f"how you relate to the developer: {kinds}", default="other")


def _exchanging(command: Callable[..., Add]) -> None:
    details = "Add a 'response' to each row, and 'grade' or 'import-replies' will score it."
    add = command("export", "print a task's prompts as JSON Lines", details)
    add("task", "TASK", "a task or suite")
    _add_dataset(add)

    details = "It prints each row's score, and needs no workspace."
    add = command("grade", "score replies to exported prompts, without storing them", details)
    add("file", "FILE", "rows of 'export' with a 'response' added, or - for standard input")
    add(*_MIRROR)
    add("--keep-reasoning", "", "score each response whole, with any reasoning in it")

    details = "The scores appear in the report beside those of your runs, marked as imported."
    add = command("import-replies", "score and store the replies in another tool's log", details)
    add("file", "FILE", "a log, or a folder of logs")
    add("--name", "MODEL", "the name to show the scores under", required=True)
    formats = "hayrick, lm-eval, inspect, helm, ruler, longbench-v2 or helmet"
    add("--format", "F", f"{formats} (default: detected)")
    add("--task", "NAME", "the task that the log is for, if the log does not say")
    _add_dataset(add)


def _maintaining(command: Callable[..., Add]) -> None:
    details = "Copy the folder to the offline machine, and pass it there as --mirror."
    add = command("fetch", "download benchmark data into a folder, for use offline", details)
    task = "a suite or task (default: those in params.yaml, or all outside a workspace)"
    tokenizer = "a Hub repository or tiktoken encoding (default: those of the models)"
    length = "a length (default: those in params.yaml, or else the benchmark's own)"
    add("--task", "NAME", task, append_to="tasks")
    add("--tokenizer", "NAME", tokenizer, append_to="tokenizers")
    add("--length", "L", length, append_to="lengths")
    add("--mirror", "DIR", "the folder to fill", required=True)

    details = "Each run commits its results and pushes them. Stop it with Ctrl-C."
    add = command("schedule", "run the evaluation on a cron schedule", details)
    add("--cron", "CRON", "a cron expression in UTC (default: schedule.cron in params.yaml)")

    details = "It shows this workspace's runs and their logs. Stop it with Ctrl-C."
    command("dashboard", "serve Prefect's dashboard", details)

    details = "It lists the files that can be rebuilt, and asks. Replies and scores always stay."
    add = command("gc", "free disk space", details, json=True)
    add("--yes", "", "remove the files without asking")


def _add_dataset(add: Add) -> None:
    add("--length", "L", "a length, such as 8192 or 8k (default: a log's, or the benchmark's own)")
    add("--samples", "N", "the number of samples at each length", type=int)
    add("--option", "KEY=VALUE", "set an option of the task", append_to="options", default=[])
    add("--seed", "S", "the seed for choosing and generating samples", type=int)
    add(*_TOKENIZER)
    add(*_MIRROR)


def _add_connection(add: Add) -> None:
    add("--base-url", "URL", "the model's server, such as http://localhost:8000/v1")
    add(*_TOKENIZER)
    add("--concurrency", "N", "the most requests to send at once", type=int)


def _add_selection(add: Add) -> None:
    add("--task", "NAME", "a suite or task, as 'hayrick tasks' lists them", append_to="tasks")
    add("--length", "L", "a context length, such as 8192 or 8k", append_to="lengths")
    add("--samples", "N", "the number of samples for each task and length", type=int)
    model = f"a model, such as openai:gpt-5.4-mini; ENGINE is one of {', '.join(ENGINES)}"
    add("--model", "ENGINE:NAME", model, append_to="models")
    _add_connection(add)
    add("--questions", "FILE", "evaluate on this file of your own questions")
    add("--documents", "DIR", "the documents for --questions, or filler for the haystack tasks")
    add("--judge", "ENGINE:NAME", "the model that marks replies, for tasks that need one")
    add("--judge-base-url", "URL", "the judge's server")
    add("--repeats", "N", "ask each prompt this many times", type=int)
    shared = "ask K questions about each long text, so that a prefix cache saves work"
    add("--questions-per-haystack", "K", shared, type=int)
    add("--trial", "LABEL", "a new label asks the models again instead of reusing stored replies")
    add(*_MIRROR)
