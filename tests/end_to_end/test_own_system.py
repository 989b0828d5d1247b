"""A function as the system under test, through the commands, DVC and Prefect."""

import os
import signal
import sys

from support.forked import ForkedLab
from support.lab import command, served, wait_until

SYSTEM = """
import pathlib, time
from hayrick.inference import sender

sender.GRACE_SECONDS = 0.2  # How long Ctrl-C waits for the call that is held.

def answer(request):
    print("chatter")
    calls = pathlib.Path("calls.txt")
    while pathlib.Path("hold").exists() and calls.exists():
        pathlib.Path("holding").touch()
        time.sleep(0.05)
    with calls.open("a") as file:
        file.write("x")
    return request.context
"""


def test_an_interrupted_run_resumes_under_dvc_and_the_next_asks_afresh(
    lab, scripted_server, prefect
):
    calls, hold = lab.root / "calls.txt", lab.root / "hold"
    (lab.root / "system.py").write_text(SYSTEM)
    hold.touch()
    lab.run("haystack/needle", served(scripted_server()), lengths=256, samples=3, until="validate")
    with lab.start("hayrick", "run", "--model", "python:system.py:answer") as running:
        wait_until(lambda: (lab.root / "holding").exists() or running.poll() is not None)
        os.killpg(running.pid, signal.SIGINT)  # As Ctrl-C does.
        said = running.communicate(timeout=120)[0]
    assert (running.returncode, calls.read_text()) == (130, "x"), said
    hold.unlink()
    lab.spare_bundling()
    lab.dvc("repro")
    assert calls.read_text() == "xxx"
    lab = ForkedLab(lab.root, init=False)
    assert "chatter" not in lab.hayrick("run").stdout
    assert calls.read_text() == "xxx" * 2
    (score,) = lab.scores()
    lab.hayrick("audit", score["score_id"], "--verify")
    assert calls.read_text() == "xxx" * 2


def test_ctrl_c_ends_a_stage_cleanly_while_a_request_is_still_inside_torch():
    script = """
from hayrick.stages.runner import prepare_process
prepare_process()
import threading, time, torch
def work(weights=torch.rand(50, 50)):
    while True:
        weights @ weights
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
raise KeyboardInterrupt
"""
    assert "terminate" not in command(sys.executable, "-c", script, status=130).stderr
