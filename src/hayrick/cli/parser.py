"""The commands and their flags."""

import argparse
from typing import NoReturn

from hayrick.core.version import VERSION
from hayrick.engines import ENGINES


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See '{self.prog} --help'.\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hayrick",
        description="Measure how well language models use long context, and prove each score.",
        epilog="Exit status: 0 complete, 1 incomplete or not verified, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hayrick {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, json: bool = False) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if json:
            added.add_argument("--json", action="store_true", help="print JSON")
        return added

    add = command("init", "make a workspace, with git and DVC set up").add_argument
    add("directory", nargs="?", default=".", metavar="DIR", help="default: the current folder")
    add("--upgrade", action="store_true", help="refresh the pipeline's files, keeping your edits")

    _add_selection(
        command("run", "write the selection into params.yaml, run, and print the scores")
    )
    _add_selection(
        command("plan", "show what a run would send and cost, without sending", json=True)
    )

    search = command("find-length", "find the greatest length at which a score holds", json=True)
    search.add_argument(
        "--threshold",
        type=float,
        default=0.85,
        metavar="T",
        help="the score to hold (default: 0.85)",
    )
    _add_selection(search)

    add = command("scores", "print the current scores", json=True).add_argument
    add("--all", action="store_true", help="every score ever made")
    add("--rev", metavar="REVISION", help="the scores of a git commit, branch or tag")
    add("--suites", action="store_true", help="add the suites' means to the JSON")

    add = command("audit", "show the chain from source bytes to a score", json=True).add_argument
    add("score_id", nargs="?", metavar="SCORE_ID", help="a score's id, or the start of it")
    add("--verify", action="store_true", help="recompute the chain; exit 1 at a broken link")
    add("--bundle", metavar="FILE", help="read from a bundle (default: all of its scores)")
    add("--mirror", metavar="DIR", help="supply the sources that a bundle left out")
    add("--source", metavar="FILE", help="list the scores that used a file, its name or its hash")
    add("--dataset", metavar="ID", help="list the scores that used a dataset")

    add = command("compare", "show what differs between two scores", json=True).add_argument
    add("first", metavar="SCORE_ID", help="the earlier score, or the baseline")
    add("second", metavar="SCORE_ID", help="the score to hold against it")

    add = command("gate", "exit 1 on a real drop against a baseline", json=True).add_argument
    add("--baseline", metavar="NAME", help="a model, a git revision or a score's id")
    add("--threshold", type=float, metavar="T", help="the drop to tolerate (default: 0.02)")
    add("--alpha", type=float, metavar="A", help="the rate of false alarms (default: 0.05)")

    add = command("report", "write data/report/index.html, and export from it").add_argument
    add(
        "--ranking", metavar="FILE", help="a CSV of 'model' and 'rank' or 'score' to correlate with"
    )
    add("--export", metavar="DIR", help="also write each table and figure into this folder")
    add(
        "--format",
        action="append",
        dest="formats",
        metavar="F",
        help="md, csv, tex, svg or png; repeatable (default: all)",
    )

    add = command("bundle", "write scores to one file that verifies anywhere").add_argument
    add("score_ids", nargs="*", metavar="SCORE_ID", help="default: the current scores")
    add("--output", "-o", required=True, metavar="FILE", help="the ZIP file to write")
    add(
        "--leave-out",
        action="append",
        default=[],
        metavar="SOURCE",
        help="a source file's name, or 'all'; repeatable",
    )

    add = command("results", "write scores in the Every Eval Ever schema").add_argument
    add("score_ids", nargs="*", metavar="SCORE_ID", help="default: the current scores")
    add("--output", "-o", required=True, metavar="DIR", help="the folder to write into")
    add(
        "--developer", default="unknown", metavar="NAME", help="of models not named DEVELOPER/MODEL"
    )
    add("--organization", default="unknown", metavar="NAME", help="who ran the evaluation")
    add(
        "--relationship",
        default="other",
        metavar="KIND",
        help="to the model: first_party, third_party, collaborative or other",
    )

    add = command("schedule", "evaluate on a cron schedule until interrupted").add_argument
    add("--cron", metavar="CRON", help="in UTC (default: schedule.cron in params.yaml)")

    add = command("gc", "show what can be rebuilt, and free it", json=True).add_argument
    add("--yes", action="store_true", help="remove it without asking")

    command("tasks", "list suites and tasks, with protocol, download size and licence", json=True)

    add = command("fetch", "download data, wording and tokenizers into a mirror").add_argument
    add(
        "--task",
        action="append",
        dest="tasks",
        metavar="NAME",
        help="a suite or task; repeatable (default: the workspace's)",
    )
    add(
        "--tokenizer",
        action="append",
        dest="tokenizers",
        metavar="NAME",
        help="a Hub repository or tiktoken encoding; repeatable (default: the models')",
    )
    add(
        "--length",
        action="append",
        dest="lengths",
        metavar="L",
        help="repeatable (default: the workspace's, else the benchmark's own)",
    )
    add("--mirror", required=True, metavar="DIR", help="the folder to fill")

    add = command("export", "print a task's requests as JSON Lines").add_argument
    add("task", metavar="TASK", help="a task or suite")
    add("--length", metavar="L", help="such as 8192 or 8k (default: the benchmark's own)")
    add("--samples", type=int, metavar="N", help="samples at each length")
    add("--option", action="append", metavar="KEY=VALUE", help="a task's option; repeatable")
    add("--seed", type=int, metavar="S", help="the seed of sampling and generation")
    add("--tokenizer", metavar="NAME", help="the Hub repository or folder that counts tokens")
    add("--mirror", metavar="DIR", help="read data from this folder instead of downloading")

    add = command("grade", "score replies that were made elsewhere").add_argument
    add(
        "file", metavar="FILE", help="rows of 'export' with a 'response' added; - is standard input"
    )
    add("--mirror", metavar="DIR", help="read data from this folder instead of downloading")
    return parser


def _add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "selection", "A flag replaces that setting; the rest stay."
    ).add_argument
    add("--task", action="append", dest="tasks", metavar="NAME", help="a suite or task; repeatable")
    add(
        "--length",
        action="append",
        dest="lengths",
        metavar="L",
        help="such as 8192 or 8k; repeatable",
    )
    add("--samples", type=int, metavar="N", help="samples for each task and length")
    add("--mirror", metavar="DIR", help="read data from this folder instead of downloading")
    add("--documents", metavar="DIR", help="fill the haystack tasks with your own documents")
    add(
        "--model",
        action="append",
        dest="models",
        metavar="ENGINE:NAME",
        help=f"the engine is one of {', '.join(ENGINES)}; repeatable",
    )
    add("--base-url", metavar="URL", help="the server of the openai models")
    add("--tokenizer", metavar="NAME", help="the Hub repository or folder that counts tokens")
    add("--concurrency", type=int, metavar="N", help="requests at once")
    add("--judge", metavar="ENGINE:NAME", help="the model that scores judged tasks")
    add("--judge-base-url", metavar="URL", help="the judge's server")
