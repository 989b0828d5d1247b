"""`hayrick questions`: which drafts are kept, and what is sent, stored and written."""

import calendar
import itertools
import re
import shlex
import shutil
import time
import zipfile
from pathlib import Path

import pytest

import hayrick
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.cli import main
from hayrick.cli.parser import make_parser
from hayrick.config.settings import DataSettings
from hayrick.drafting import others
from hayrick.drafting.drafts import Reason
from hayrick.reading import each_question
from hayrick.reporting import tables
from hayrick.scoring.records import OWN_QUESTIONS
from support.drafter import lines, passages_in
from support.haystacks import prose
from support.lab import served
from support.own import contracts, reader
from support.servers import completion, error

MODEL = "openai:test-model"
LONG_TEXTS, (_, *ROWS) = contracts()
NUMBERS = {document.title(): answer for _, answer, document in ROWS}
ASKED, FACT = "What is the account number of {} Ltd?", "The account number of {} Ltd is {}."
TEXTS = {
    firm.lower(): f"Lease with {firm} Ltd\n\n{FACT.format(firm, number)}"
    for firm, number in NUMBERS.items()
}


def sound(firm):
    return lines(ASKED.format(firm), NUMBERS[firm], FACT.format(firm, NUMBERS[firm]))


def script(drafts=None, answer=lambda call: None):
    """Gives the listed drafts on their firms' leases, sound ones elsewhere, and reads well."""

    def reply(call):
        if passages_in(call.prompt):
            firm = re.search(r"Lease with (\w+)", call.prompt)[1]
            return (drafts or {}).get(firm) or sound(firm)
        readable = "What is the " in call.prompt.rpartition("Question: ")[2]
        return answer(call) or (reader()(call) if readable else "NONE")

    return reply


def save(folder, texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)


@pytest.fixture
def draft(lab, scripted_server, monkeypatch):
    """Drafts questions on twelve leases of one passage each."""
    monkeypatch.chdir(lab.root)
    save(lab.root / "leases", TEXTS)

    def run(output="questions.csv", count=12, **settings):
        return hayrick.questions("leases", output=output, model=MODEL, count=count, **settings)

    run.server = scripted_server(script())
    lab.configure("starter", served(run.server, retries=0))
    return run


def fates(result, firm, kind="single fact"):
    own = (it for it in result["drafts"] if it["document"] == f"{firm.lower()}.txt")
    return [it["dropped"] for it in own if it["kind"] == kind]


def written(path):
    return list(each_question(path, path.name))


def test_each_flawed_draft_is_dropped_for_its_own_reason(lab, draft):
    fact = {firm: FACT.format(firm, number) for firm, number in NUMBERS.items()}
    (lab.root / "leases/gorse.txt").write_text(f"{TEXTS['gorse']} Its office is in Paris.")
    amended = f"{TEXTS['maple']} {'It runs for a year. ' * 8}{FACT.format('Hazel', 9999)}"
    (lab.root / "leases/maple.txt").write_text(amended)
    leaking = f"Is the account number of Birch Ltd {NUMBERS['Birch']} or 1234?"
    flawed = {
        "Alder": (Reason.INVENTED, lines(ASKED.format("Alder"), 77, FACT.format("Alder", 77))),
        "Birch": (Reason.LEAKED, lines(leaking, NUMBERS["Birch"], fact["Birch"])),
        "Cedar": (Reason.UNREADABLE, "Sure! What would you like to know?"),
        "Damson": (Reason.UNSUPPORTED, lines(ASKED.format("Damson"), 77, fact["Damson"])),
        "Elder": (
            Reason.UNNAMED,
            lines("What is the account number?", NUMBERS["Elder"], fact["Elder"]),
        ),
        "Fir": (
            Reason.UNANSWERED,
            lines("What is the PIN of Fir Ltd?", NUMBERS["Fir"], fact["Fir"]),
        ),
        "Gorse": (Reason.KNOWN, lines("Name France's capital.", "Paris", "Its office is in Paris")),
        "Hazel": (Reason.CONTRADICTED, sound("Hazel")),
        "Ivy": (Reason.UNNAMED, lines("What does the author say?", NUMBERS["Ivy"], fact["Ivy"])),
        "Juniper": (Reason.CUT_OFF, completion(sound("Juniper"), finish="length")),
    }
    draft.server.script = script(
        {firm: reply for firm, (_, reply) in flawed.items()},
        lambda call: "France" in call.prompt and "Paris",
    )
    result = draft()
    assert {firm: {*fates(result, firm)} for firm in flawed} == {
        firm: {reason} for firm, (reason, _) in flawed.items()
    }
    # The draft that was to be reworded is not, so it counts as a single fact.
    assert fates(result, "Larch") == [None, Reason.DUPLICATE]
    kept = written(lab.root / "questions.csv")
    assert {(it.document, it.answers, it.evidence) for it in kept} == {
        (f"{firm.lower()}.txt", (NUMBERS[firm],), fact[firm]) for firm in ("Larch", "Maple")
    }
    assert {it.written_by_model for it in kept} == {"test-model"}
    assert result["kept"] + sum(result["dropped"].values()) == len(result["drafts"]) == 24


@pytest.mark.parametrize(
    ("reason", "replies"),
    [
        (Reason.FAILED, [error(500, "overloaded")]),
        (
            Reason.CUT_OFF,
            [
                completion("Let me think", finish="length"),
                completion("", finish="content_filter"),
                completion(" "),
            ],
        ),
    ],
)
def test_a_check_without_a_whole_reply_decides_nothing(lab, draft, capsys, reason, replies):
    steps = ["Reply with the answer alone.", "I will give you parts"]
    spoiled = dict(zip(NUMBERS, itertools.product(steps, replies), strict=False))

    def spoil(call):
        step, reply = spoiled.get(re.search(r"(\w+) Ltd\?$", call.prompt)[1], ("", None))
        return call.prompt.startswith(step) and reply

    draft.server.script = script(answer=spoil)
    status = main(["questions", "leases", "-o", "q.csv", "--model", MODEL, "--count", "12"])
    printed = capsys.readouterr().out
    assert status == (reason is Reason.FAILED)
    assert f" {2 * len(spoiled)}  dropped: {reason}" in printed  # Each lease has two drafts.
    assert f"q.csv has {12 - len(spoiled)} questions, of the 12 asked for" in printed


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


@pytest.mark.parametrize(
    ("stated", "reply", "fate"),
    [
        ("9,400", "9400", Reason.CONTRADICTED),
        ("twelve", "12", Reason.CONTRADICTED),
        ("Kim", "Kim", Reason.CONTRADICTED),  # A stop word in Turkish.
        ("9,400", "77", None),  # The model's guess.
    ],
)
def test_another_documents_answer_counts_however_it_is_spelt(lab, draft, stated, reply, fate):
    amended = f"{TEXTS['maple']} {'It runs for a year. ' * 8}{FACT.format('Hazel', stated)}"
    (lab.root / "leases/maple.txt").write_text(amended)

    def answer(call):
        text, _, asked = call.prompt.rpartition("Question: ")
        return "Hazel" in asked and FACT.format("Hazel", stated) in text and reply

    draft.server.script = script(answer=answer)
    assert fates(draft(), "Hazel")[0] == fate


def test_a_passage_on_another_subject_and_document_contradicts_nothing(lab, draft):
    """The weak model here answers with the first number that it is shown."""
    facts = {"Hazel": ("yearly rent", "7310"), "Ivy": ("door code", "4821")}
    texts = {name.lower(): f"{name}\n\nThe {it} is {value}." for name, (it, value) in facts.items()}
    save(lab.root / "few", texts | {"notice": "Notice\n\nIvy has the code 66, and a yearly fair."})

    def reply(call):
        for it, value in facts.values():
            if it in "".join(passages_in(call.prompt)):
                asked = f"In [title], what is the tenant's {it}?"
                return lines(asked, value, f"The {it} is {value}.")
        found = re.search(r"(?s)<text>(?!.*<text>).*?(\d+)", call.prompt)
        return found[1] if found else "NONE"

    draft.server.script = reply
    result = hayrick.questions("few", output="q.csv", model=MODEL, count=3)
    assert (fates(result, "Hazel")[0], fates(result, "Ivy")[0]) == (None, Reason.CONTRADICTED)


def test_documents_that_follow_one_template(lab, draft, monkeypatch):
    """Each report opens with the month before, and December's corrects March's in other words."""
    months, subject = calendar.month_name[1:], "net revenue from northern service contracts"
    texts = {
        month.lower(): f"Monthly report\n{month} 2024\n\nIt rained more than in {months[n - 1]}. "
        f"The {subject} is {700 + n}.\n\n{prose(month, 12)}"
        for n, month in enumerate(months)
    }
    texts["december"] += "\n\nA correction: revenue in March was 555."
    save(lab.root / "reports", texts)

    def reply(call):
        if passages_in(call.prompt):
            month = re.findall(r"Monthly report, (\w+)", call.prompt)[-1]
            named = "the monthly report of 2024" if month == "June" else "[title]"
            revenue = 700 + months.index(month)
            return lines(f"In {named}, what is the {subject}?", revenue, f"{subject} is {revenue}")
        text, _, asked = call.prompt.rpartition("<text>")[2].rpartition("Question: ")
        month = re.search(r"(\w+) 2024", asked)[1]
        found = re.search(rf"(?s)(?:in {month} was|{month} 2024.*contracts is) (\d+)", text)
        return found[1] if found else "NONE"

    draft.server.script, indexed = reply, []
    passages_of = others.passages_of
    monkeypatch.setattr(others, "passages_of", lambda *it: indexed.append(it) or passages_of(*it))
    result = hayrick.questions("reports", output="q.csv", model=MODEL, count=11)
    assert set(fates(result, "March")) == {Reason.CONTRADICTED}
    assert set(fates(result, "June")) == {Reason.UNNAMED}
    kept = {it.document: it.question for it in written(lab.root / "q.csv")}
    assert kept.keys() == {f"{name}.txt" for name in texts.keys() - {"march", "june"}}
    assert kept["may.txt"] == f'In "Monthly report, May 2024", what is the {subject}?'
    assert len(indexed) == 12  # The folder is read once, for all the rounds.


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


def test_both_passages_are_needed_and_both_are_placed(lab, draft, word_tokenizer):
    first, second = (
        "Alder Ltd is run by Zoë Quill.",
        "Zoë Quill\u2019s boat is the \u201cWren\u201d.",
    )
    parts = ["Lease with Alder Ltd", prose(1, 90), first, prose(2, 90), second, prose(3, 90)]
    shutil.rmtree(folder := lab.root / "leases")
    save(folder, {"alder": "\n\n".join(parts), "birch": TEXTS["birch"]})
    asked = "Which boat has the head of Alder Ltd?"
    drafts = {"Alder": lines(asked, "Wren", "run by  ZOË Quill", 'Quill\'s boat is the "Wren"')}

    def knowing(*needed):
        return lambda call: all(each in call.prompt for each in (asked, *needed)) and "Wren"

    draft.server.script = script(drafts, knowing(second))
    assert set(fates(draft(count=3), "Alder", "two passages")) == {Reason.ONE_PASSAGE}

    draft.server.script = script(drafts, knowing(first, second))
    model = served(draft.server, trial="strict", tokenizer=word_tokenizer)
    lab.configure("starter", model)
    assert fates(draft(count=3), "Alder", "two passages")[:2] == [None, Reason.DUPLICATE]
    (joined,) = (it for it in written(lab.root / "questions.csv") if it.second_evidence)
    assert joined.quotes == [first, second]

    save(folder, {name: LONG_TEXTS[name] for name in TEXTS if name != "alder"})
    declared = {"q": {"file": "questions.csv", "documents": "leases", "control": False}}
    (score,) = lab.run("own/q", model, questions=declared, lengths=768, until="score")
    assert score.score == 1 and any("too long" in note for note in score.notes)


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


def test_text_without_spaces(lab, draft):
    for path in (lab.root / "leases").iterdir():
        path.unlink()
    for name, rent in (("青山", "三千元"), ("白河", "五千元")):
        text = f"{name}公司租赁合同\n\n本合同自签署之日起生效。每月租金为\n{rent}。押金另行约定。"
        (lab.root / f"leases/{name}.txt").write_text(text)

    def reply(call):
        if passages_in(call.prompt):
            asked = "青山公司的月租金是多少" if "青山" in call.prompt else "每月租金是多少"
            rent = re.search(".千元", call.prompt)[0]
            return f"Evidence\uff1a每月租金为{rent}\nQuestion\uff1a{asked}\nAnswer\uff1a{rent}。"
        return "三千元" if "三千元" in call.prompt else "NONE"

    draft.server.script = reply
    result = draft()
    assert set(fates(result, "白河")) == {Reason.UNNAMED}
    (kept,) = written(lab.root / "questions.csv")
    assert (kept.answers, kept.evidence) == (("三千元",), "每月租金为\n三千元。")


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
