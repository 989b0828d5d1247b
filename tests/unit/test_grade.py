import gzip
import io
import json
import sys
from types import SimpleNamespace

import pytest

from hayrick.cli import main
from support.lab import command

ROWS = [
    {"task": "haystack/needle", "response": "123456 – café\u2028", "references": ["123456"]},
    {"task": "helm/ruler_squad", "response": "no idea", "references": "Paris", "extra": None},
    {"task": "helm/ruler_squad", "response": None, "references": ["Paris"]},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def grade(capsys, monkeypatch):
    """Run `hayrick grade` in this process."""

    def run(*words, stdin="", status=0):
        piped = io.BufferedReader(io.BytesIO(stdin.encode()))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
        assert main(["grade", *words]) == status
        stdout, stderr = capsys.readouterr()
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    return run


def scores(output):
    return [json.loads(line)["score"] for line in output.splitlines()]


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.rstrip("\n").encode("utf-16"),
        json.dumps(ROWS, indent=2).encode(),
        gzip.compress(f"# ours\n{LINES}".encode()),
        json.dumps({"rows": ROWS}, indent=2).replace("\n  ]", ",\n  // last\n  ]").encode(),
    ],
    ids=["clean", "windows", "powershell", "array", "gzip", "edited"],
)
def test_files_as_people_save_them(content, tmp_path, grade):
    (tmp_path / "replies.jsonl").write_bytes(content)
    assert scores(grade("replies.jsonl").stdout) == [1, 0, None]


def test_a_file_that_is_not_utf8_is_named_and_may_hold_nan(tmp_path, grade):
    content = LINES.replace("\u2028", "").replace('"extra": null', '"cost": NaN')
    (tmp_path / "replies.jsonl").write_bytes(content.encode("cp1252"))
    done = grade("replies.jsonl")
    assert scores(done.stdout) == [1, 0, None]
    assert "not UTF-8, and were read as cp1252: replies.jsonl." in done.stderr


def test_exported_rows_with_a_response_are_valid_input():
    rows = map(
        json.loads, command("hayrick", "export", "starter", "--length", "512").stdout.splitlines()
    )
    answered = "\n".join(json.dumps({**row, "response": row["references"][0]}) for row in rows)
    assert scores(command("hayrick", "grade", "-", stdin=answered).stdout) == [1] * 8


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"task": ', "it is not JSON"),
        ("3", "it should be an object"),
        ('{"task": "helm/mrcr", "references": ["a"]}', "'response' is missing"),
        ('{"task": "mrcrr", "response": "", "references": ["a"]}', "Did you mean"),
        ('{"task": "helm/mrcr", "response": "", "references": ["a"]}', "random_string_to_prepend"),
        ('{"task": "helm/ruler_squad", "response": "", "references": []}', "'references'"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_printed(line, message, grade):
    done = grade("-", stdin=LINES + line, status=2)
    assert done.stderr.startswith("error: standard input, line 4: ")
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_right_replies_that_lose_to_their_form_are_marked_and_counted(grade):
    row = {"task": "babilong/qa1", "references": ["garden"], "extra": {"question": "Where?"}}
    replies = ["Garden.", "Let me see. The garden.", "<think>Office?</think>Garden"]
    lines = "".join(json.dumps(row | {"response": reply}) + "\n" for reply in replies)
    done = grade("-", stdin=lines)
    assert scores(done.stdout) == [1, 0, 1]
    assert ["lost_to_form" in line for line in done.stdout.splitlines()] == [False, True, False]
    assert "1 of 3 replies are right but misformatted" in done.stderr
    whole = grade("-", "--keep-reasoning", stdin=lines)
    assert scores(whole.stdout) == [1, 0, 0]
