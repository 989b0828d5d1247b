"""Replies that release 0.1.0 misread are read again, and bought again only where in doubt.

To remake fixtures/misread-1.tar.gz, run this file as a script with that release's `hayrick` and
`support`, and the archive's path as its argument.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import hayrick
from support.lab import Lab, served
from support.servers import ScriptedServer, completion, error


def said(text, finish, generated, **message):
    usage = {"prompt_tokens": 12, "completion_tokens": generated}
    return completion(text, finish=finish, usage=usage, **message)


RIGHT = said("It is 482913.", "stop", 5)
NO_THINKING = {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}
# What the server sent, the model's settings, the score then and now, and whether it is asked again.
CASES = {
    "right": (RIGHT, {}, 1, 1, False),
    "thinker": (said("<think>Hm.</think>482913", "stop", 9), {"thinking_tokens": 99}, 1, 1, False),
    "filtered": (error(400, "No.", code="content_filter"), {}, 0, 0, False),
    "thoughts": (said("[THINK]482913?[/THINK]No idea.", "stop", 9), {}, 1, 0, False),
    "channels": (said("analysis482913?assistantfinalNo idea.", "stop", 9), {}, 1, 0, False),
    "apart": (said(None, "stop", 5, reasoning_content="482913"), NO_THINKING, 0, 1, False),
    "early": (said("No idea", "length", 496), {}, None, 0, False),
    "no-room": (said("", "length", 0), {}, 0, None, False),
    "bad-key": (error(401, "May use only omni-moderation-latest"), {}, 0, 1, True),
    "empty": (said("", "stop", 0), {}, 0, 1, True),
    "erased": (said("It is 482913, as", "length", 599), {"thinking_tokens": 99}, 0, 1, False),
}
PROMPTS = ["Which code does the note in the drawer give?"]
TASK = {"reference": "482913", "max_tokens": 500, "stop": ("\n\n",)}


def models(server):
    return {name: served(server, model=name, revision="r", **c[1]) for name, c in CASES.items()}


def test_they_are_mended_and_their_scores_superseded(lab, custom_task, scripted_server):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/misread-1.tar.gz") as archive:
        archive.extractall(lab.workspace.store.root, filter="data")
    before = {row["model"]: row for row in lab.scores("--all")}
    assert {name: row["score"] for name, row in before.items()} == {
        name: case[2] for name, case in CASES.items()
    }
    in_doubt, server = {n for n, case in CASES.items() if case[4]}, scripted_server(lambda _: RIGHT)
    lab.configure(custom_task(PROMPTS, **TASK), models=models(server))
    planned = hayrick.plan(workspace=lab.root)["models"]
    assert {each["model"] for each in planned if each["requests"]} == in_doubt
    assert server.calls == server.probes == []

    assert {s.model: s.score for s in lab.run()} == {name: case[3] for name, case in CASES.items()}
    assert {call.body["model"] for call in server.calls} == in_doubt
    stored = sum(len(path.read_bytes()) for path in lab.workspace.store.replies.rglob("*.jsonl"))
    lab.run()  # A second reading changes nothing.
    assert sum(len(p.read_bytes()) for p in lab.workspace.store.replies.rglob("*.jsonl")) == stored
    history = {row["score_id"]: row for row in lab.scores("--all")}
    for name, row in before.items():
        kept, moved = history[row["score_id"]], CASES[name][2] != CASES[name][3]
        assert (name, kept["score"], bool(kept["superseded"])) == (name, row["score"], moved)
    assert all(hayrick.audit(each, verify=True, workspace=lab.root)["intact"] for each in history)


if __name__ == "__main__":
    from hayrick.benchmarks import TASKS
    from support.tasks import make_task

    script = ScriptedServer(lambda call: CASES[call.body["model"]][0])
    with tempfile.TemporaryDirectory() as scratch, script as running:
        made, TASKS["test/task"] = Lab(Path(scratch, "w")), make_task(PROMPTS, **TASK)
        made.run("test/task", models=models(running), until="score")
        with tarfile.open(sys.argv[1], "w:gz") as target:
            for path in sorted(made.workspace.store.root.glob("*/**/*.json*")):
                if (name := path.relative_to(made.workspace.store.root)).parts[0] != "cache":
                    with path.open("rb") as file:
                        (entry := tarfile.TarInfo(str(name))).size = path.stat().st_size
                        target.addfile(entry, file)
