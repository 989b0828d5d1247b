"""`engine: python`: when a function is asked, what it is given, and how it can fail."""

import json
import sys
import textwrap
import zipfile

import pytest

import hayrick
from hayrick.core.prompts import Prompt
from hayrick.reporting import tables
from hayrick.scoring.records import PARTIAL_PROMPT
from support.lab import served
from support.servers import completion
from support.tasks import words

COUNTING = """
    import pathlib
    def answer(request):
        with (pathlib.Path(__file__).parent / "calls.txt").open("a") as file:
            file.write("x")
        {}
"""


def save(lab, name, code):
    (lab.root / name).parent.mkdir(parents=True, exist_ok=True)
    (lab.root / name).write_text(textwrap.dedent(code))


def function(target="system.py:answer", **settings):
    return {"engine": "python", "model": target, **settings}


def calls(lab):
    """How many there were since the last look."""
    path = lab.root / "calls.txt"
    count = len(path.read_text()) if path.exists() else 0
    path.unlink(missing_ok=True)
    return count


def run(lab, *settings, **named):
    return lab.run(*settings, until="score", **named)


@pytest.fixture
def task(custom_task):
    return custom_task([Prompt.user([f"Text {n}.", " Why?"]).with_question(" Why") for n in "01"])


def test_each_new_run_asks_afresh_and_an_interrupted_one_resumes(lab, task):
    save(lab, "system.py", COUNTING.format("return 'reply'"))
    (first,) = run(lab, task, function())
    assert (first.score, calls(lab), hayrick.plan(workspace=lab.root)["requests"]) == (1, 2, 2)
    lab.run(until="infer")
    assert (calls(lab), hayrick.plan(workspace=lab.root)["requests"]) == (2, 0)
    (second,) = run(lab)
    assert calls(lab) == 0 and second.score_id != first.score_id
    run(lab, task, function(), repeats=3)
    assert calls(lab) == 6


def test_a_function_is_not_expected_to_count_a_long_prompts_tokens(lab, custom_task):
    save(lab, "system.py", "def answer(request): return 'reply'")
    (score,) = run(lab, custom_task([Prompt.user(["word " * 3000])]), function())
    assert (score.score, score.notes) == (1, {})


def test_with_a_revision_only_it_or_the_imported_code_asks_again(lab, task):
    save(lab, "system.py", COUNTING.format("from lib import helper; return helper.text()"))
    save(lab, "lib/helper.py", "def text():\n    from .deep import TEXT\n    return TEXT")
    save(lab, "lib/deep.py", "TEXT = 'reply'")
    (first,) = run(lab, task, function(revision="1"))
    save(lab, "lib/unrelated.py", "pass")
    assert (calls(lab), run(lab), calls(lab)) == (2, [first], 0)
    save(lab, "lib/deep.py", "TEXT = 'wrong'")
    assert (first.score, run(lab)[0].score, calls(lab)) == (1, 0, 2)
    run(lab, task, function(revision="2"))
    assert calls(lab) == 2 and "lib" not in sys.modules


def test_where_an_import_is_computed_all_the_workspaces_code_counts(lab, task):
    save(lab, "system.py", COUNTING.format("return __import__('plug' + 'in').TEXT"))
    save(lab, "plugin.py", "TEXT = 'reply'")
    save(lab, "env/pyvenv.cfg", "")
    save(lab, "env/library.py", "")
    (score,) = run(lab, task, function(revision="1"))
    identity = hayrick.audit(score.score_id, workspace=lab.root)["model_identity"]
    assert (score.score, list(identity["code"])) == (1, ["plugin.py", "system.py"])


def test_functions_of_every_kind_and_place_answer(lab, task, tmp_path, monkeypatch, capsys):
    kinds = """
        import asyncio, sqlite3, hayrick
        index = sqlite3.connect(":memory:")  # It refuses any other thread.
        def plain(request):
            print("chatter")
            return index.execute("select 'reply'").fetchone()[0]
        both = asyncio.Barrier(2)
        async def waiting(request):
            await both.wait()
            return hayrick.Completion("reply", prompt_tokens=9, completion_tokens=1)
        class Bot:
            async def __call__(self, request): return "reply"
            def ask(self, request): return "reply"
        bot = Bot()
    """
    save(lab, "queue.py", kinds)
    for folder, text in (("a", "reply"), ("b", "wrong")):
        save(lab, f"{folder}/main.py", "import utils\nanswer = lambda request: utils.TEXT")
        save(lab, f"{folder}/utils.py", f"TEXT = '{text}'")
    save(lab, "../site-packages/shipped/__init__.py", "")
    save(lab, "../site-packages/shipped/rag.py", "answer = lambda request: 'reply'")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    targets = ["queue.py:plain", "queue.py:bot", "queue.py:bot.ask", "shipped.rag:answer"]
    models = {each: function(each) for each in [*targets, "a/main.py:answer", "b/main.py:answer"]}
    models["async"] = function("queue.py:waiting", concurrency=2, timeout=60)
    scores = run(lab, task, models=models)
    assert [score.score for score in scores] == [1, 1, 1, 1, 1, 0, 1]
    assert scores[-1].usage["prompt_tokens"] == 18
    printed = capsys.readouterr()
    assert "chatter" in printed.err and not printed.out


def test_the_question_comes_apart_and_its_boundary_is_in_this_engines_key_alone(
    lab, custom_task, scripted_server
):
    save(lab, "system.py", "import json\nanswer = lambda request: json.dumps(vars(request))")
    prompt, server = Prompt.user(["One. Two. Why?"]), scripted_server()
    models, seen = {"own": function(revision="1"), "served": served(server)}, []
    for marked in (prompt, prompt.with_question(" Why"), prompt.with_question(" Two")):
        hayrick.gc(workspace=lab.root)
        own, other = run(lab, custom_task([marked]), models=models, seed=len(seen))
        given = json.loads(hayrick.samples(own.score_id, workspace=lab.root)["response"][0])
        seen.append((given["context"], given["question"]))
        assert hayrick.audit(own.score_id, verify=True, workspace=lab.root)["verified"]
        assert own.dataset_id == other.dataset_id
    assert seen == [(None, None), ("One. Two.", " Why?"), ("One.", " Two. Why?")]
    assert (given["messages"], given["prompt"], given["max_tokens"]) == (prompt.chat(), None, 32)
    assert len(lab.replies()) == 3 + 1


def test_a_failure_costs_only_its_sample_and_its_traceback_is_shown_once(lab, custom_task, capsys):
    code = """
        import sys, hayrick
        async def leave(): sys.exit(3)
        def answer(request):
            return {
                "raise": lambda: 1 / 0,
                "exit": sys.exit,
                "leave": leave,
                "none": lambda: None,
                "count": lambda: hayrick.Completion("reply", prompt_tokens="many"),
                "empty": str,
                "good": lambda: hayrick.Completion("reply", log_probabilities=[[-1.0]]),
            }[request.text.split()[0]]()
    """
    save(lab, "system.py", code)
    prompts = ["raise 1", "good 1", "raise 2", "exit", "leave", "none", "count", "empty", "good 2"]
    (score,) = run(lab, custom_task(prompts), function())
    samples = lab.samples(score)
    assert [sample.score for sample in samples] == [None, 1, *[None] * 5, 0, 1]
    details = [sample.detail for sample in samples]
    assert "ZeroDivisionError at system.py, line 6: division by zero" in details[0]
    assert "SystemExit" in details[3] and "SystemExit" in details[4]
    assert "returned None" in details[5] and "prompt_tokens" in details[6]
    printed = capsys.readouterr().err
    assert printed.count("ZeroDivisionError") == 1 and "engines/python" not in printed


@pytest.mark.parametrize(
    ("target", "code", "message"),
    [
        ("system.py", "", "FILE.py:NAME"),
        ("absent.py:answer", "", "There is no file"),
        ("no.such.module:answer", "", "neither in the workspace nor installed"),
        ("system.py:anser", "def answer(request): ...", "Did you mean 'answer'"),
        ("system.py:answer", "\ndef answer(", "system.py, line 2"),
    ],
)
def test_a_bad_target_is_refused_before_any_work(lab, task, target, code, message):
    save(lab, "system.py", code)
    with pytest.raises(hayrick.HayrickError, match=message):
        lab.run(task, function(target), until="resolve")


def test_the_code_is_a_source_that_is_archived_and_checked_but_never_run(lab, task, tmp_path):
    key = "sk-" + "Ab1" * 12
    save(lab, "system.py", COUNTING.format(f"return 'reply'  # {key}"))
    (score,) = run(lab, task, function())
    save(lab, "system.py", "raise SystemExit('it was run')")
    run(lab, task, function("json:dumps"))
    hayrick.gc(workspace=lab.root, remove=True)
    audit = hayrick.audit(score.score_id, verify=True, workspace=lab.root)
    sha256 = audit["model_identity"]["code"]["system.py"]
    archived = lab.workspace.archive.source(sha256).read_text()
    assert audit["verified"] and "def answer" in archived and key[:12] not in archived
    for private in (False, True):
        bundle = tmp_path / "scores.zip"
        hayrick.bundle(bundle, score.score_id, include_documents=private, workspace=lab.root)
        assert (f"sources/{sha256}" in zipfile.ZipFile(bundle).namelist()) == private
        assert hayrick.audit(score.score_id, verify=True, bundle=bundle)["verified"]
    lab.workspace.store.source(sha256).write_text("edited")
    broken = hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verification"]
    assert broken["problem"] == "model/system.py is missing or was altered"


def test_a_partial_prompt_is_scored_only_if_declared_and_is_marked_in_every_table(
    lab, custom_task, scripted_server
):
    code = "import hayrick\nanswer = lambda request: hayrick.Completion('reply', prompt_tokens=50)"
    save(lab, "system.py", code)
    cutting = served(
        scripted_server(lambda *_: completion("reply", usage={"prompt_tokens": 50})),
        whole_prompt=False,
    )
    models = {"whole": function(), "rag": function(whole_prompt=False), "service": cutting}
    whole, rag, service = lab.run(custom_task([words(3000, n) for n in "ab"]), models=models)
    assert "set 'whole_prompt: false'" in tables.incompleteness([whole])
    assert (rag.score, rag.notes, rag.deviations, service.complete) == (
        1,
        {},
        [PARTIAL_PROMPT],
        True,
    )
    assert hayrick.audit(rag.score_id, verify=True, workspace=lab.root)["verified"]
    assert "partial prompt" in tables.as_text([rag], notes=False)
    data = lab.root / "data"
    assert PARTIAL_PROMPT in (data / "report/scores.csv").read_text()
    for name in ("report/scores.md", "metrics.json"):
        assert (data / name).read_text().count("partial prompt") >= 2, name
    pages = (each for each in (data / "report/data").glob("*.js") if each.name != "index.js")
    assert max(page.read_text().count("partial prompt") for page in pages) >= 2
