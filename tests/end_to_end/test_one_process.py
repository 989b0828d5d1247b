"""`hayrick run` gives DVC's stages to one child process, with Prefect's server in a thread."""

import os
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

import hayrick
from support.lab import Lab, command, served, wait_until

# Each process loads it once, and notes its stage.
TASK = """
import os
import hayrick

if "DVC_STAGE" in os.environ:
    with open("../loaded.txt", "a") as file:
        print(os.environ["DVC_STAGE"], file=file)

@hayrick.define_task("shop/price", lengths=[256], samples=2)
def price(draw):
    question = f"What does item {draw.random.randrange(10**6)} cost?"
    return hayrick.Problem(question=question, answers=["ANSWER"], evidence=["It costs 7."])
"""
GROW_THEN_DIE = """
if os.environ.get("DVC_STAGE") == "resolve":
    kept = b"x" * 2**30
elif "DVC_STAGE" in os.environ:  # Only a new process loads this file again.
    os.kill(os.getpid(), 9)
"""


def write_task(lab, answer):
    (lab.root / "tasks").mkdir(exist_ok=True)
    (lab.root / "tasks/shop.py").write_text(TASK.replace("ANSWER", answer))


def new_processes(lab):
    """The stages that have begun in a new process since the last call."""
    stages = (path := lab.root.parent / "loaded.txt").read_text().split()
    path.unlink()
    return stages


def history(lab, table):
    with closing(sqlite3.connect(database_of(lab))) as database:
        return database.execute(f"SELECT state_type FROM {table} ORDER BY created").fetchall()


def database_of(lab):
    return lab.root / f".hayrick/prefect-{os.getuid()}/prefect.db"


def test_a_notebook_runs_twice_and_dvc_agrees(lab, scripted_server):
    server = scripted_server(lambda _call: "7")
    lab.configure("shop/price", served(server))
    lab.spare_bundling()
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def state():
        variables = {k: v for k, v in os.environ.items() if k != "_RJEM_MALLOC_CONF"}  # Polars'.
        return variables, Path.cwd(), [*map(signal.getsignal, signals)], psutil.Process().children()

    before = state()
    write_task(lab, "7")
    assert hayrick.run(workspace=lab.root)["score"].to_list() == [1]
    assert state() == before
    assert new_processes(lab) == ["resolve", "score"]
    assert (history(lab, "flow_run"), history(lab, "task_run")) == ([("COMPLETED",)],) * 2

    write_task(lab, "8")
    with ThreadPoolExecutor() as pool:  # Only the main thread may handle signals.
        assert pool.submit(hayrick.run, workspace=lab.root).result()["score"].to_list() == [0]
    assert new_processes(lab) == ["resolve", "score"]
    assert len(server.calls) == 2

    # A process for each stage writes the same outputs.
    lock = YAML().load(lab.root / "dvc.lock")
    lab.dvc("repro", "--force")
    assert YAML().load(lab.root / "dvc.lock") == lock


def test_an_edited_pipeline_is_run_as_it_is_written(lab, scripted_server, prefect):
    """With one more stage, a changed command and a frozen stage, while a second DVC is refused."""
    asked, answer = threading.Event(), threading.Event()
    server = scripted_server(lambda _call: asked.set() or (answer.wait(300) and "7"))
    lab.configure("shop/price", served(server))
    write_task(lab, "7")
    pipeline = YAML().load(path := lab.root / "dvc.yaml")
    stages = pipeline["stages"]
    stages["sample"]["cmd"] = [stages["sample"]["cmd"], "echo $DVC_STAGE >> ../mine.txt"]
    stages["report"]["cmd"] += " && echo changed >> ../mine.txt"
    stages["extra"] = {"cmd": "echo extra >> ../mine.txt", "deps": ["data/report"]}
    stages["frozen"] = {"cmd": "echo frozen >> ../mine.txt", "frozen": True}
    YAML().dump(pipeline, path)
    lab.spare_bundling()

    run = lab.start("hayrick", "run")
    try:
        wait_until(lambda: asked.is_set() or run.poll() is not None)
        assert "is busy" in lab.dvc("repro", "--single-item", "infer", status=255).stderr
    finally:
        answer.set()
        output = run.communicate()[0]
    assert run.returncode == 0, output
    assert (lab.root.parent / "mine.txt").read_text().split() == ["sample", "changed", "extra"]
    assert new_processes(lab)[:3] == ["resolve", "build", "score"]


def test_ctrl_c_and_the_history_of_flows(lab, fault_server):
    server = fault_server("--latency", 1)
    lab.run("haystack/needle", served(server), lengths=256, samples=100, until="validate")
    database_of(lab).parent.mkdir()
    database_of(lab).write_text("This is not a database. " * 100)
    stage = lab.start("python", "-m", "hayrick.stages.infer")
    wait_until(lambda: server.stats["completed"] or stage.poll() is not None)
    os.killpg(stage.pid, signal.SIGINT)
    output = stage.communicate()[0]
    assert (stage.returncode, "Traceback" in output) == (130, False), output
    assert len(lab.replies()) == server.requests < 100
    (old,) = database_of(lab).parent.glob("prefect-*.db")
    assert str(old) in output

    # As after an upgrade of Prefect, its own migrations now look at the database.
    with closing(sqlite3.connect(database_of(lab))) as database:
        database.execute("PRAGMA user_version = 1")
    server.restart()
    assert "warning" not in command("python", "-m", "hayrick.stages.infer", cwd=lab.root).stderr
    assert history(lab, "flow_run") == [("CRASHED",), ("COMPLETED",)]


def test_a_large_process_is_replaced_and_a_killed_one_is_reported(lab, scripted_server):
    lab.configure("shop/price", served(scripted_server()))
    write_task(lab, "7")
    with (lab.root / "tasks/shop.py").open("a") as file:
        file.write(GROW_THEN_DIE)
    with pytest.raises(hayrick.HayrickError, match=r"'filter'.*exited with -9"):
        hayrick.run(workspace=lab.root)


MANY_TASKS = """
from hayrick.core.runtime import AFTER_LAST_STAGE, start_lightly
start_lightly()
from prefect import flow, task
from hayrick.flows.server import connected

with AFTER_LAST_STAGE, connected():
    flow(lambda: task(lambda number: number).map(range(60)).wait())()
"""


def test_a_burst_of_tasks_at_the_end_is_in_the_history(tmp_path):
    lab = Lab(tmp_path / "a %20 folder?")
    command("python", "-c", MANY_TASKS, cwd=lab.root)
    assert history(lab, "task_run") == [("COMPLETED",)] * 60
