"""Which drafted questions are kept, and why the others are dropped."""

import calendar
import itertools
import re
import shutil

import pytest

import hayrick
from hayrick.cli import main
from hayrick.drafting import others
from hayrick.drafting.drafts import Reason
from support.drafter import lines, passages_in
from support.haystacks import prose
from support.lab import served
from support.leases import (
    ASKED,
    FACT,
    LONG_TEXTS,
    MODEL,
    NUMBERS,
    TEXTS,
    fates,
    save,
    script,
    sound,
    written,
)
from support.servers import completion, error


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
