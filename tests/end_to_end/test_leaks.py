"""Plant a private sentence and an API key, run all that writes or shares, and search for them."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.forked import ForkedLab, forked_command
from support.lab import command, served
from support.leaks import files_with
from support.own import as_csv, contracts
from support.servers import ScriptedServer, completion, error

WORD, KEY_END = "zanzibarite", "quetzalcoatlus0451"
SENTENCE, KEY = f"The vault of the old mill holds {WORD} worth a fortune.", f"sk-te/st{KEY_END}"
# The scheduled flow and its stages, on the Prefect server that keeps the workspace's history.
SCHEDULED = """
import os
from hayrick.core.runtime import AFTER_LAST_STAGE, start_lightly
start_lightly()
from hayrick.flows.evaluate import evaluate
from hayrick.flows.server import connected

with AFTER_LAST_STAGE, connected() as server:
    os.environ.update(PREFECT_API_URL=server.url, PREFECT_API_AUTH_STRING=server.password)
    evaluate(return_state=True)
"""


def talkative(call):
    """Quotes the document in replies, reasoning and verdicts, and the key too in errors."""
    asked, key = call.prompt.rpartition("Question")[2], call.headers["Authorization"]
    quoted = SENTENCE if SENTENCE in call.prompt else "nothing"
    if "Verdict: correct" in call.prompt:
        return f"It says {quoted}\nVerdict: correct"
    if "Fir" in asked and call.body["model"] == "failing":
        return error(400, f"Cannot take '{quoted}' from {key}")
    if "Ivy" in asked and call.body["model"] == "failing":
        _, body, _ = error(400, f"Flagged for {key}", code="content_filter", input=quoted)
        return 400, json.dumps(body, indent=1).replace("/", "\\/").encode(), {}
    return completion(f"It says {quoted}", reasoning_content=f"I read {quoted}")


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """The folder in which every command has run. `out` has what they printed and exported."""
    top = tmp_path_factory.mktemp("leaks")
    with pytest.MonkeyPatch.context() as patch, ScriptedServer(talkative) as server:
        for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "HAYRICK_STORE"):
            patch.delenv(name, raising=False)
        for name in ("PREFECT_HOME", "DVC_SITE_CACHE_DIR", "XDG_CONFIG_HOME", "TMPDIR"):
            (top / name.lower()).mkdir()
            patch.setenv(name, str(top / name.lower()))
        patch.setenv("PLANTED_KEY", KEY)
        patch.setenv("PREFECT_LOGGING_LEVEL", "INFO")
        run_everything(top, server)
    assert {call.headers["Authorization"] for call in server.calls} == {f"Bearer {KEY}"}
    return top


def run_everything(top, server):
    lab, out, own = ForkedLab(top / "workspace"), top / "out", top / "own"
    out.mkdir()
    own.mkdir()
    texts, rows = contracts()
    for name, text in texts.items():
        (own / f"{name}.txt").write_text(f"{text} {SENTENCE}")
    table = [rows[0], *((question, SENTENCE, name) for question, _, name in rows[1:])]
    (top / "questions.csv").write_text(as_csv(table))
    questions = {"file": "../questions.csv", "documents": "../own", "scorer": "judge"}
    model = served(server, api_key_env="PLANTED_KEY")
    server.entry = {"id": "failing"}

    def configure(**models):
        declared = {"q": {**questions, "depths": [0.5], "control": False}}
        lab.configure("own/q", models=models, judge=model, questions=declared, lengths=1024)

    def do(*words, status=0, run=forked_command):
        done = run(*words, cwd=lab.root, status=status)
        with (out / "console.txt").open("a") as console:
            console.write(done.stdout + done.stderr)
        return done.stdout

    for setting in (("user.name", "Test"), ("user.email", "test@localhost")):
        lab.git("config", *setting)
    lab.dvc("remote", "add", "--default", "shared", top / "remote")
    configure(good=model)
    do("hayrick", "find-length", "--samples", "4", "--threshold", "0.5")
    configure(good=model, failing=model | {"model": "failing"})
    lab.spare_bundling()
    do("hayrick", "run", status=1, run=command)
    do("python", "-c", SCHEDULED, run=command)
    first, second = (row["score_id"] for row in json.loads(do("hayrick", "scores", "--json")))
    do("hayrick", "compare", first, second)
    do("hayrick", "audit", second, "--verify", "--json")
    do("hayrick", "results", "--output", out / "results")
    do("hayrick", "bundle", "--output", out / "scores.zip")
    do("hayrick", "audit", "--verify", "--bundle", out / "scores.zip")
    do("hayrick", "bundle", "--include-documents", "--output", top / "asked.zip")
    do("hayrick", "report", "--include-documents")
    assert files_with(WORD, lab.root / "data/report")
    do("hayrick", "report", "--export", out / "paper", "--format", "csv", "--format", "svg")

    # A mistake in the table is reported with its text, which the user sees and Prefect does not.
    wrong = [(*rows[0], "evidence"), (*table[1], f"No {WORD} here")]
    (top / "questions.csv").write_text(as_csv(wrong))
    assert WORD in command("python", "-c", SCHEDULED, cwd=lab.root).stderr
    lab.git("add", "--all")
    lab.git("commit", "--allow-empty", "-m", "Share")
    (out / "git.txt").write_text(lab.git("log", "--all", "--patch", "--text"))
    (history,) = lab.root.glob(".hayrick/prefect-*/prefect.db")
    with closing(sqlite3.connect(history)) as database:
        (out / "prefect.sql").write_text("\n".join(database.iterdump()))


def test_the_private_sentence_is_in_nothing_that_is_shared(everything):
    out, data = everything / "out", everything / "workspace/data"
    prefect = (everything / "prefect_home", *everything.glob("workspace/.hayrick/prefect-*"))
    shared = (out, data / "report", data / "validation", *prefect)
    assert files_with(WORD, *shared, everything / "tmpdir") == []
    # The search does reach into each kind of file, and each place has been written to.
    assert len(files_with(WORD, everything / "asked.zip", data / "scores/samples.parquet")) == 2
    for text in ("hayrick-scores", "hayrick-evaluate", "The pipeline failed"):
        assert out / "prefect.sql" in files_with(text, out)
    assert {out / "prefect.sql", out / "console.txt"} <= {*files_with("HTTP 400", out)}
    assert out / "git.txt" in files_with("status/searches", out)


def test_the_key_is_in_no_file(everything):
    assert files_with(KEY_END, everything) == []
