import csv
import datetime
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from hayrick import HayrickError
from hayrick.reading import Column, Question, each_question, limits, read_table
from hayrick.reading.encoding import clean
from support.office import with_replaced, xlsx

HEADER = ["question", "answer", "document"]
ROWS = [
    ["Who signed, and; where?", "Zoë|Ms Müller", "café.txt"],
    ['Which "agent"\nis it?', "007", "a.txt"],
    ["Which region?", "NA", "a.txt"],
    ["How many?", "1e5", "a.txt"],
]
EXPECTED = [Question(0, None, text, tuple(answer.split("|")), doc) for text, answer, doc in ROWS]
OBJECTS = [{"question": q, "answers": answer.split("|"), "document": d} for q, answer, d in ROWS]
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def delimited(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


def saved(content):
    Path("blob").write_bytes(content.encode() if isinstance(content, str) else content)
    return Path("blob")


def read(content, name="q.csv", **options):
    return list(each_question(saved(content), name, **options))


PLAIN = delimited([HEADER, *ROWS])
WAYS = {
    "plain.csv": PLAIN,
    **{
        f"{each}.csv": PLAIN.encode(each) for each in ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"]
    },
    "mac.csv": PLAIN.replace("\r\n", "\r"),
    "semicolons.csv": delimited([HEADER, *ROWS], delimiter=";"),
    "tabs.txt": delimited([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "sep.csv": "sep=;\n" + delimited([HEADER, *ROWS], delimiter=";", quoting=csv.QUOTE_ALL),
    "synonyms.csv": delimited([[" QUESTION: ", "Expected_Answer", "FileName"], *ROWS]),
    "title.csv": '"Our" questions; a, b\n\n' + PLAIN + ",,\n\n",
    "margins.csv": delimited(["", *row, "", ""] for row in [HEADER, [], *ROWS]),
    "joined.csv": delimited([HEADER, *ROWS[:2]]) + "\ufeff" + delimited([HEADER, *ROWS[2:]]),
    "fenced.csv": f"```csv\n{PLAIN}```\n",
    "plain.jsonl": LINES,
    "wide.jsonl": f"# ours\n\n{LINES}".replace("\n", "\r\n").encode("utf-16"),
    "spread.jsonl": "\n".join(json.dumps(row, indent=1) for row in OBJECTS),
    "array.json": json.dumps(OBJECTS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": OBJECTS}),
    "plain.parquet": parquet(pa.Table.from_pylist(OBJECTS)),
    "plain.xlsx": xlsx(Notes=[["Read me"]], Ours=[["Title"], [], HEADER, [], *ROWS]),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_gives_the_same_questions(name):
    assert [replace(question, row=0) for question in read(WAYS[name], name)] == EXPECTED


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("title.csv", [4, 5, 6, 7]),
        ("sep.csv", [2, 3, 4, 5]),
        ("wide.jsonl", [3, 4, 5, 6]),
        ("array.json", [1, 2, 3, 4]),
        ("plain.xlsx", [5, 6, 7, 8]),
    ],
)
def test_rows_have_the_numbers_that_the_user_sees(name, rows):
    assert [question.row for question in read(WAYS[name], name)] == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text("x0é ,;|\t\"'\n"), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-16", "utf-32-be"]),
)
def test_any_cells_survive_a_csv_file(rows, delimiter, encoding):
    rows = [["first", "row"], *rows]
    path = saved(delimited([["a", "b"], *rows], delimiter=delimiter).encode(encoding))
    found = [row.cells["a"] + row.cells["b"] for row in read_table(path, "t.csv", COLUMNS)]
    assert found == [cells for row in rows if any(cells := list(map(clean, row)))]


COLUMNS = [Column("a"), Column("b")]


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("a | b", ("a", "b")),
        ('["a|b", "c"]', ("a|b", "c")),
        ("['a', \"it's\"]", ("a", "it's")),
        ('{"text": ["a", "a", "b"], "answer_start": [1, 1, 2]}', ("a", "b")),
        ("Smith, John", ("Smith, John",)),
        ("[redacted]", ("[redacted]",)),
    ],
)
def test_several_answers_in_one_cell(cell, answers):
    assert read(delimited([HEADER, ["Q?", cell, "d"]]))[0].answers == answers


def test_answers_in_numbered_columns():
    assert read("question,Answer 2,Answer 1,answer3,document\nQ?,b,a,,d")[0].answers == ("a", "b")


def test_a_semicolon_separates_nothing_and_is_pointed_out(capsys):
    assert read("question,answer,document\nQ?,a; b,d")[0].answers == ("a; b",)
    assert "row 2: 'a; b' is read as one answer" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["# Terms", "// Terms", "```", "a, ]"])
@pytest.mark.parametrize("around", ["{}", "# ours\n[\n  // the first\n{},\n]"])
def test_a_line_inside_a_json_string_is_never_a_comment(line, around):
    row = f'{{"question": "Q?", "answer": "a", "document": "Lease\n{line}\nRent"}}'
    assert read(around.format(row), "q.json")[0].document == f"Lease\n{line}\nRent"


@given(st.lists(st.text('x#/`,]}"\\\n'), min_size=1, max_size=3))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], derandomize=True)
def test_any_text_survives_json_with_raw_line_breaks(texts):
    def quoted(text):
        return text.replace("\\", "\\\\").replace('"', '\\"')

    path = saved("".join(f'# a "note\n{{"a": "{quoted(text)}",\n"b": 1}}\n' for text in texts))
    found = [row.cells["a"][0] for row in read_table(path, "t.jsonl", COLUMNS)]
    assert found == list(map(clean, texts))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question,answer,document\nWho?,Kučera,d"),
        ("q.jsonl", '{"question": "Who?", "answer": "Kučera", "document": "d"}'),
    ],
)
def test_a_table_is_read_in_the_given_encoding(name, content):
    assert read(content.encode("cp1250"), name, encoding="cp1250")[0].answers == ("Kučera",)


def test_a_raised_digit_in_a_cell_stays_raised():
    cell = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"), " euros")
    assert read(with_answer(cell), "q.xlsx")[0].answers == ("10^6 euros",)


def test_typed_values_keep_their_spelling():
    line = '{"id": 7, "question": "Q?", "answers": [1.10, true, {"text": "x"}], "context": "d"}'
    assert read(line, "q.jsonl") == [Question(1, "7", "Q?", ("1.10", "true", "x"), "d")]
    numbers = pa.array([0.1, 3], pa.float32())
    table = pa.table({"question": ["Q?", "R?"], "answer": numbers, "doc": [b"d", b"d"]})
    assert [q.answers for q in read(parquet(table), "q.parquet")] == [("0.1",), ("3",)]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer,document,choices\nQ?,blue,d,red|Blue",
        "question,answer,document,options\nQ?,(b),d,A) red|B) Blue",
        "question,answer,document,A,B,C\nQ?,B,d,red,Blue,",
        "question,correct answer,document,Option 1,Option 2\nQ?,B) Blue,d,red,Blue",
    ],
)
def test_the_answer_is_one_of_the_choices(content):
    (question,) = read(content)
    assert (question.choices, question.answers) == (("red", "Blue"), ("Blue",))


def test_the_users_own_headers_outrank_the_usual_ones():
    columns = {"question": "Frage", "answer": "Antwort", "evidence": "context"}
    (question,) = read("Frage;Antwort;answer;file;context\nQ?;a;no;d;quote", columns=columns)
    assert question == Question(2, None, "Q?", ("a",), "d", evidence="quote")
    with pytest.raises(HayrickError, match="Did you mean 'question'"):
        read(PLAIN, columns={"qestion": "Frage"})


def with_answer(value, number_format="General"):
    def edit(sheet):
        sheet["B2"].number_format = number_format

    return xlsx(edit, Sheet=[HEADER, ["Q?", value, "d"]])


MOMENT = datetime.datetime(2024, 3, 5, 14, 7)


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (42, "General", "42"),
        (1200, "General", "1200"),
        (0.1 + 0.2, "General", "0.3"),
        (0, "General", "0"),
        (7, "000", "007"),
        (0.125, "0%", "13%"),
        (0.075, "0.00%", "7.50%"),
        (1250.5, '"$"#,##0.00', "$1,250.50"),
        (-1250, "#,##0_);[Red](#,##0)", "(1,250)"),
        (-3, "0.0\\ [$€-407]", "-3.0 €"),
        (5, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "$5.00"),
        (True, "General", "TRUE"),
        (MOMENT, "yyyy\\-mm\\-dd", "2024-03-05"),
        (MOMENT, "[$-809]d mmmm yyyy;@", "5 March 2024"),
        (MOMENT, "dd/mm/yy hh:mm", "05/03/24 14:07"),
        (MOMENT.time(), "h:mm AM/PM", "2:07 PM"),
    ],
)
def test_an_excel_cell_reads_as_it_is_shown(value, number_format, shown):
    assert read(with_answer(value, number_format), "q.xlsx")[0].answers == (shown,)


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        (MOMENT, "mm-dd-yy"),
        (MOMENT, "[$-407]d mmmm yyyy"),
        (100000, "0.00E+00"),
        (0.5, "# ?/?"),
        (12345678901234567, "General"),
        ("#N/A", "General"),
        ("=6*7", "General"),
    ],
)
def test_an_excel_cell_that_cannot_be_known_is_named(value, number_format):
    with pytest.raises(HayrickError, match=r"q\.xlsx, row 2: .*cell B2"):
        read(with_answer(value, number_format), "q.xlsx")


def test_a_formula_gives_its_stored_result_but_not_a_placeholder():
    def stored(result):
        content = with_replaced(with_answer("=6*7"), b"<v />", b"<v></v>")
        return with_replaced(content, b"<v></v>", b"<v>%d</v>" % result)

    assert read(stored(42), "q.xlsx")[0].answers == ("42",)
    with pytest.raises(HayrickError, match="never been calculated"):
        read(stored(0), "q.xlsx")


def test_a_merged_cell_counts_for_each_of_its_rows_and_other_columns_are_ignored():
    rows = [[*HEADER, "notes"], ["Q?", "a", "d", "#REF!"], ["R?", "b"]]
    content = xlsx(lambda sheet: sheet.merge_cells("C2:C3"), Sheet=rows)
    assert [question.document for question in read(content, "q.xlsx")] == ["d", "d"]


def test_one_of_several_sheets_must_be_named():
    content = xlsx(Old=[HEADER, ROWS[0]], New=[HEADER, ROWS[1]])
    assert read(content, "q.xlsx", sheet="new")[0].answers == ("007",)
    with pytest.raises(HayrickError, match=r"several sheets with the columns \(Old, New\)"):
        read(content, "q.xlsx")
    with pytest.raises(HayrickError, match="no sheet 'Next'"):
        read(content, "q.xlsx", sheet="Next")


TOP = "question,answer,document"
ONE = '{"question": "Q?", "answer": "a", "document": "d"}'
REFUSALS = [
    ("q.csv", "", " has no rows"),
    ("q.csv", TOP, " has no rows"),
    ("q.csv", "Title\nquestion,reply,document\nQ?,a,d", "row 2: there is no column 'answer'"),
    ("q.csv", f"{TOP},Answer\nQ?,a,d,b", "row 1: more than one column could be the answers"),
    ("q.csv", f"{TOP},answer 1\nQ?,a,d,b", "more than one column"),
    ("q.csv", f"{TOP}\nQ?,1,250,d", "row 2: it has 4 cells"),
    ("q.csv", f"{TOP},\nQ?,1,250,d,", "row 2: it has 5 cells"),
    ("q.csv", f"{TOP}\nQ?,a", "row 2: the document is blank"),
    ("q.csv", f'{TOP}\nQ?,a,d\n"R?,a,d\nS?,a,d', "row 3: a quotation mark"),
    ("q.csv", f"{TOP}\nQ?,a||b,d", "row 2: the answers 'a||b' can be read in more than one way"),
    ("q.csv", f'{TOP}\nQ?,"[0, 1]",d', "more than one way"),
    ("q.csv", f"{TOP}\nQ?,['a' 'b'],d", "more than one way"),
    ("q.csv", f"{TOP},id\nQ?,a,d,1\nR?,a,d,1", "row 3: row 2 has the id '1' too"),
    ("q.csv", f"{TOP},choices\nQ?,1,d,red|blue", "none of the choices"),
    ("q.csv", f"{TOP},choices\nQ?,A,d,B|A", "the letter of one choice and the text of another"),
    ("q.csv", f"{TOP},A,B,C\nQ?,C,d,red,,blue", "a choice is blank"),
    ("q.jsonl", f"{ONE}\n{ONE[:-5]}\n", "line 2: it is not JSON"),
    ("q.jsonl", f"{ONE}\n[1]", "row 2: it should be an object"),
    ("q.jsonl", f'{ONE[:-1]}, "answer": "b"}}', "the key 'answer' has two values"),
    ("q.jsonl", ONE.replace('"a"', "NaN"), "row 1: the answer is blank"),
    ("q.jsonl", ONE.replace('"a"', '[["a", "b"]]'), "a text or a list of texts"),
    ("q.jsonl", ONE.replace('"a"', "[" * 200 + "]" * 200), "nested over the limit"),
    ("q.json", "[" * 100_000, "nested over the limit"),
    ("q.parquet", TOP, "is not a Parquet file"),
    ("q.xlsx", TOP, "is not an Excel workbook"),
    ("q.xls", TOP, "Save it as Excel (.xlsx)"),
]


@pytest.mark.parametrize(("name", "content", "cause"), REFUSALS, ids=[each[2] for each in REFUSALS])
def test_a_refusal_names_the_file_and_the_cause(name, content, cause):
    with pytest.raises(HayrickError, match=f"^{name}.*{re.escape(cause)}"):
        read(content, name)


def test_the_limit_on_rows(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(HayrickError, match="over the limit of 3 rows"):
        read(PLAIN)
