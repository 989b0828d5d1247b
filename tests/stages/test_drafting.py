"""`hayrick questions`: its cost, the files that it reads and writes, and what it reports."""

import re
import shlex
import time
import zipfile
from pathlib import Path

import pytest

import hayrick
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.cli import main
from hayrick.cli.parser import make_parser
from hayrick.config.settings import DataSettings
from hayrick.reporting import tables
from hayrick.scoring.records import OWN_QUESTIONS
from support.haystacks import prose
from support.lab import served
from support.leases import LONG_TEXTS, MODEL, NUMBERS, TEXTS, save, script, written
from support.own import reader
from support.servers import completion, error


def test_it_is_planned_budgeted_and_resumed(lab, draft):
    model = served(draft.server, prices={"input": 100, "output": 100})
    lab.configure("starter", model, budget=0.3)
    most, params = draft(plan=True)["at_most"], (lab.root / "params.yaml").read_text()
    assert not draft.server.calls
    with pytest.raises(hayrick.IncompleteError, match=r"the budget of \$0.3"):
        draft()
    assert 0 < sum(1 for _ in draft.server.calls) < 12
    assert hayrick.status()["state"] == "failed" and hayrick.status()["spend"] > 0
    assert (lab.root / "params.yaml").read_text() == params

    lab.configure("starter", model)
    result = draft()
    assert result["kept"] == 12 and 0 < result["cost"] < most["cost"]
    prompts = [call.prompt for call in draft.server.calls]
    assert len(set(prompts)) == len(prompts) <= most["requests"]
    assert draft("again.xlsx")["cost"] == 0 and len(draft.server.calls) == len(prompts)


def test_the_cost_follows_the_count_and_not_the_folder(lab, draft):
    for number in range(200):
        (lab.root / f"leases/more-{number}.txt").write_text(
            f"Lease with Alder\n\n{prose(number, 8)}"
        )
    draft.server.script = lambda call: "No idea."
    with pytest.raises(hayrick.IncompleteError, match="No draft passed"):
        draft(count=3)
    assert len(draft.server.calls) == 12
    assert not (lab.root / "questions.csv").exists()


def test_only_a_file_that_it_wrote_is_replaced(lab, draft):
    path = lab.root / "leases/questions.xlsx"  # Among the documents, but never taken for one.
    assert draft(path, 2)["kept"] == len(written(path)) == 2
    assert draft(path, 3)["kept"] == len(written(path)) == 3
    before = path.stat()
    draft(path, 3)
    assert path.stat().st_ino == before.st_ino

    def edit(call):
        path.write_bytes(b"mine")

    draft.server.script = script(answer=edit)
    for _ in ("edited while it drafts", "edited before"):
        sent = len(draft.server.calls)
        with pytest.raises(hayrick.HayrickError, match="has been edited"):
            draft(path, 12)
    assert path.read_bytes() == b"mine" and len(draft.server.calls) == sent


def test_a_run_that_falls_short_loses_no_question_of_the_file(lab, draft, capsys):
    draft(count=6)
    path, command = lab.root / "questions.csv", ["questions", "leases", "-o", "questions.csv"]
    before = path.read_bytes()
    command += ["--model", "openai:other", "--base-url", draft.server.url, "--count", "6"]
    for reply, message in (
        (error(400, "bad request"), "questions.csv was not written"),
        ("No idea.", "questions.csv has others, so it is left as it is"),
    ):
        draft.server.script = script(dict.fromkeys(NUMBERS.keys() - {"Alder", "Birch"}, reply))
        assert main(command) == 1 and path.read_bytes() == before
        printed = capsys.readouterr()
        assert message in printed.err and "Then run" not in printed.out

    draft.server.script = script()
    assert draft(count=13)["written"] and len(written(path)) == 12  # Too few, but none is lost.


def test_a_table_of_questions_is_no_document_though_no_setting_names_it(lab, draft, capsys):
    folder = lab.root / "leases"
    for name in ("old.xlsx", "old.jsonl", "old.csv", "questions.csv"):
        draft(name, 2)
    for suffix in ("xlsx", "jsonl", "csv"):
        (lab.root / f"old.{suffix}").rename(folder / f"copy.{suffix}")
    (folder / "mine.csv").write_text("Question;Answer;File\nA?;;gone.pdf\nB?;7;Alder\n")
    (folder / "faq.csv").write_text("question,answer,source\nWho pays?,The tenant,Legal\n")
    declared = {"q": {"file": "questions.csv", "documents": "leases"}}
    settings = DataSettings(questions=declared)
    files = OwnFiles(lab.workspace.store, lab.workspace.locate, settings).folder("leases", None)
    assert {Path(name).stem for name in files} == {*TEXTS, "faq"}
    assert "copy.csv, copy.jsonl, copy.xlsx, mine.csv." in capsys.readouterr().err


def test_status_follows_a_drafting_run(draft, capsys):
    seen = []

    def look(call):
        while call.prompt.startswith("Reply with") and not seen:
            now = hayrick.status()
            if [row["task"] for row in now["evaluations"]] == ["no document"]:
                seen.append(now)
            time.sleep(0.01)

    draft.server.script = script(answer=look)
    draft(count=1)
    assert [(it["state"], it["command"], it["requests"], it["done"]) for it in seen] == [
        ("running", "questions", 1, 0)
    ]
    draft("planned.csv", plan=True)
    assert main(["status"]) == 0
    assert re.search("(?s)last one finished .* stage 'drafting'.* done", capsys.readouterr().out)


def test_a_workspaces_own_files_and_earlier_drafts_are_no_documents(lab, draft):
    draft("first.csv")
    (lab.root / "first.csv").write_text((lab.root / "first.csv").read_text() + "\n")
    (lab.root / "data").mkdir(exist_ok=True)
    (lab.root / "data/scores.md").write_text(TEXTS["alder"] + " A reply.")
    result = hayrick.questions(".", output="second.csv", model=MODEL, count=12)
    assert result["kept"] == 12
    assert {it["document"] for it in result["drafts"]} == {f"leases/{name}.txt" for name in TEXTS}
    with pytest.raises(hayrick.HayrickError, match="where Hayrick writes its results"):
        hayrick.questions("data", output="third.csv", model=MODEL)


def test_the_advised_command_names_the_same_model(draft, capsys):
    model = ["--model", "openai:other", "--base-url", draft.server.url]
    assert main(["questions", "leases", "-o", "my q.csv", "--count", "1", *model]) == 0
    (advised,) = re.findall("(?m)^hayrick run .*", capsys.readouterr().out)
    flags = make_parser().parse_args(shlex.split(advised)[1:])
    assert (flags.questions, flags.documents) == ("my q.csv", "leases")
    assert (flags.models, flags.base_url) == (["openai:other"], draft.server.url)


def test_a_model_that_never_finishes_is_told_to_get_a_budget_for_thinking(draft):
    draft.server.script = lambda call: completion("<think>Let me see", finish="length")
    with pytest.raises(hayrick.IncompleteError, match="'thinking_tokens'"):
        draft(count=1)


def test_a_mistyped_flag_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit):
        main(["questions", "leases", "-o", "q.csv", "--model", MODEL, "--cuont", "3"])
    assert "(did you mean --count?). See 'hayrick questions --help'" in capsys.readouterr().err


def test_a_model_that_is_scored_on_its_own_questions_is_marked(lab, draft):
    draft(count=4)
    save(lab.root / "leases", LONG_TEXTS)
    models = {
        "renamed": served(draft.server, model="acme/Test-Model-2026-01-05"),
        "other": served(draft.server, model="other"),
    }

    def as_asked(call):
        return completion(reader()(call)) | {"model": call.body["model"]}

    draft.server.script = as_asked
    declared = {"q": {"file": "questions.csv", "documents": "leases", "control": False}}
    own, other = lab.run("own/q", models=models, questions=declared, lengths=512, samples=4)
    assert own.notes[OWN_QUESTIONS] == 4 and OWN_QUESTIONS not in other.notes
    assert other.notes["the question was written by the model test-model"] == 4
    assert ["own questions" in tables.cells(it)[-1] for it in (own, other)] == [True, False]
    assert OWN_QUESTIONS in (lab.root / "data/report/scores.md").read_text()
    assert hayrick.audit(own.score_id, verify=True)["verified"]


def test_drafts_reach_no_archive_or_bundle(lab, draft):
    draft(count=4)
    lab.run("haystack/needle", served(draft.server), lengths=256, samples=2)
    hayrick.bundle("public.zip")
    with zipfile.ZipFile(lab.root / "public.zip") as bundle:
        shared = [bundle.read(name) for name in bundle.namelist()]
    shared += [path.read_bytes() for path in (lab.root / "data").rglob("*") if path.is_file()]
    assert list((lab.root / "data/archive/replies").iterdir())
    assert not any(b"account number of" in content for content in shared)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": "q.docx"}, "End its name in one of .xlsx, .csv, .jsonl"),
        ({"output": "params.yaml/q.csv"}, "inside a file"),
        ({"count": 0}, "--count should be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(draft, settings, message):
    with pytest.raises(hayrick.HayrickError, match=message):
        draft(**settings)
    assert not draft.server.calls
