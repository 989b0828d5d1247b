"""Run a workspace's infer stage in forks of this process, and kill each at another step.

A step is the moment before or after an HTTP call or a line of the reply log, or before a file is
replaced or removed. Takes the workspace, a JSON file of prompts and the server's port.

It runs once to the end. Then for each number that it reads, it runs again and is killed at that
step. It prints each exit status.
"""

import gc
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import httpx2

sys.path.insert(0, str(Path(__file__).parents[1]))

from hayrick import benchmarks
from hayrick.inference import batches
from hayrick.storage.replies import ReplyLog
from support import network
from support.lab import Lab
from support.tasks import make_task


def run(lab, kill_at):
    steps = itertools.count(1)

    def step():
        if next(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def between_steps(method):
        def wrapped(*arguments):
            step()
            result = method(*arguments)
            step()
            return result

        return wrapped

    def on_event(event, arguments):
        is_note = any(folder in str(arguments) for folder in ("/batches/", "/remote-caches/"))
        if event in ("os.rename", "os.remove") and is_note and Path(arguments[0]).exists():
            step()

    httpx2.HTTPTransport.handle_request = between_steps(httpx2.HTTPTransport.handle_request)
    ReplyLog.append = between_steps(ReplyLog.append)
    sys.addaudithook(
        lambda event, arguments: event.startswith("os.") and on_event(event, arguments)
    )
    lab.stage("infer")


def main(root, prompts):
    gc.disable()  # In a fork, a collection would copy every page.
    batches.FIRST_POLL = 0.01
    task, lab = make_task(json.loads(Path(prompts).read_text())), Lab(Path(root), init=False)
    benchmarks.TASKS[task.name] = task
    lab.stage("infer")  # So that each fork has its libraries loaded.
    print(0, flush=True)
    for line in sys.stdin:
        if not (child := os.fork()):
            run(lab, int(line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    with network.guarded() as guard:
        guard.allowed.add(("127.0.0.1", int(sys.argv[3])))
        main(*sys.argv[1:3])
