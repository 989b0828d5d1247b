"""Reading a model's drafts, and writing the questions file."""

import csv
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import load_workbook

from hayrick.benchmarks.haystack.own_documents import Documents
from hayrick.config import params
from hayrick.drafting.drafts import Draft, from_reply
from hayrick.drafting.passages import Assignment, assignments, passages_of, title_of
from hayrick.drafting.prompts import Written, read_draft
from hayrick.drafting.table import rows_of, write_table
from hayrick.planning.selection import Selection, select
from hayrick.reading import Question, each_question
from hayrick.reading.encoding import clean
from hayrick.storage.store import Store

QUOTE = 'The "Wren" cost 1,250.'
FIELDS = {"evidence": QUOTE, "question": "What did it cost?", "answer": "1,250"}


@pytest.mark.parametrize(
    "reply",
    [
        f"Evidence: {QUOTE}\nQuestion: What did it cost?\nAnswer: 1,250.",
        f"Sure!\n\n**Question:** What did it cost?\n**Answer**: **1,250**\n**Evidence:** {QUOTE}",
        f"1. Evidence: {QUOTE}\n2. QUESTION:\nWhat did it cost?\n3. Answer: 1,250\nHope it helps!",
        json.dumps(FIELDS),
        f"Here it is:\n```json\n{json.dumps([FIELDS | {'evidence': [QUOTE]}], indent=2)}\n```\nBye",
        json.dumps(FIELDS)[:-1] + ",",
        str(FIELDS),
        '{"question": "What did it cost?", "evidence": "' + QUOTE + '", "answer": 1,250}',
    ],
)
def test_a_draft_is_read_however_it_is_wrapped(reply):
    assert read_draft(reply) == Written("What did it cost?", "1,250", [QUOTE])


@given(st.lists(st.sampled_from(["Evidence:", "\nQuestion:", ',"answer":', *'\n "[]{}a*\\.', "1"])))
def test_no_reply_breaks_the_reading(pieces):
    text = "A title\n\na 1 a."
    assignment = Assignment("single fact", "a.txt", "", tuple(passages_of(text)))
    draft = from_reply(assignment, "".join(pieces), text)
    assert draft.dropped or draft.question.evidence in text


@given(st.text("ab .\n\u3002\u4e00", min_size=1, max_size=40), st.integers(1, 300))
def test_passages_cover_the_text(piece, times):
    text = piece * times
    assert "".join("".join(it.text for it in passages_of(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# Report\n \nMarch 2024\n\nDear all,\nIt rained.", "Report, March 2024"),
        ("Report\nIt rained.\nMarch\n", "Report"),
        ("Report\n" + "word " * 99, "Report"),
        ("word " * 99, " ".join(["word"] * 30)),
        ("#", ""),
    ],
)
def test_a_title_is_the_first_line_and_the_short_ones_under_it(text, title):
    assert title_of(text) == title


def test_passages_with_details_come_first_under_a_title_that_no_other_document_has():
    vague = [f"We will all do much better in the year{'s' * n} to come. " * 5 for n in range(9)]
    texts = {
        "a": "\n\n".join(["Budget", *vague, "We owe Ines Okoro 14 oars and 250 pounds.", *vague]),
        "b": "Lease\n\nIt is with Birch Ltd.",
        "c": "Lease\n\nIt is with Cedar Ltd.",
    }
    planned = assignments(Documents(list(texts), texts.get), 30)
    first = {each.document: each for each in reversed(planned)}
    assert "14 oars" in first["a"].passages[0].text
    assert [first[name].title for name in "ab"] == ["Budget", "Lease It is with Birch Ltd."]
    assert assignments(Documents(list(texts), texts.get), 4) == planned[:4]


AWKWARD = ["=1+1", "-5", "@x", "a;=1", "0417", "3/4", "a|b", "[1, 2]", "_x0041_", '"', "é,", "#N/A"]
CELLS = st.lists(st.sampled_from(AWKWARD) | st.characters(), min_size=1, max_size=4)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
@given(cells=st.lists(CELLS.map("".join).map(clean).filter(bool), min_size=1, max_size=4))
@example(cells=AWKWARD)
def test_the_file_reads_back_exactly_and_has_no_formula(tmp_path_factory, suffix, cells):
    questions = [
        Question(row, None, it, (" ".join(it.split()),), it, (), it, it, "m")
        for row, it in enumerate(cells, 1 if suffix == ".jsonl" else 2)
    ]
    drafts = [Draft(Assignment("single fact", "", "", ()), question) for question in questions]
    path = tmp_path_factory.mktemp("table") / f"q{suffix}"
    write_table(path, rows_of(drafts, "m"), Store(path.parent))
    assert list(each_question(path, path.name)) == questions
    if suffix == ".xlsx":
        assert {cell.data_type for row in load_workbook(path).active for cell in row} <= {
            "s",
            "inlineStr",
        }
    if suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            saved = [part for row in csv.reader(file) for cell in row for part in cell.split(";")]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in saved)
        assert not {"0417", "3/4"} & set(cells) & set(saved)


def test_the_flag_declares_a_file_once_and_keeps_its_settings(tmp_path):
    (tmp_path / "params.yaml").write_text(
        "data: {questions: {my_set: {file: old/my set.csv, scorer: f1}}}\n"
        "models: {m: {engine: openai, model: m}}"
    )
    document = params.read_document(tmp_path / "params.yaml")
    for file in ("my set.csv", "./my set.csv", "old/my set.csv"):
        data = select(document, Selection(questions=file, documents="docs"), tmp_path).data
    assert (data.tasks, data.documents) == (("own/my_set",), None)
    assert {name: (it.file, it.documents, it.scorer) for name, it in data.questions.items()} == {
        "my_set": ("old/my set.csv", "docs", "f1"),
        "my_set-2": ("my set.csv", "docs", "substring"),
    }
