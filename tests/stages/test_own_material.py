"""The user's documents and questions, through the stages."""

import json
import re
import shutil

import pytest

import hayrick
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import file_digest
from support import office
from support.lab import served
from support.own import as_csv, contracts, reader, save_contracts

DECLARED = {"file": "questions.csv", "documents": "contracts", "depths": [0, 1]}


@pytest.fixture
def model(scripted_server):
    return scripted_server(reader())


@pytest.fixture
def run(lab, model, word_tokenizer):
    save_contracts(lab.root)

    def run(tasks="own/leases", judge=None, **declared):
        questions = {"leases": DECLARED | declared}
        settings = served(model, tokenizer=word_tokenizer)
        return lab.run(tasks, settings, judge=judge, lengths=600, questions=questions)

    return run


def verification(lab, score):
    return hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verification"]["status"]


def test_questions_are_asked_at_each_depth_and_without_documents(lab, run, tmp_path):
    score, control = run()
    assert (score.task, score.score, score.samples) == ("own/leases", 1, 24)
    assert (control.task, control.score, control.samples) == ("own/leases/no_context", 0, 12)
    assert {sample.depth for sample in lab.samples(score)} == {0, 1}
    assert [each.task for each in run(control=False)] == ["own/leases"]
    shown = lab.hayrick("audit", score.score_id).stdout
    assert f"own/documents/fir.txt: {file_digest(lab.root / 'contracts/fir.txt')}" in shown

    # A score outlives the files, the settings and the workspace.
    shutil.rmtree(lab.root / "contracts")
    lab.configure("starter", {"engine": "openai", "model": "other"})
    assert verification(lab, score) == verification(lab, control) == "verified"
    hayrick.bundle(tmp_path / "b.zip", score.score_id, include_documents=True, workspace=lab.root)
    assert hayrick.audit(score.score_id, verify=True, bundle=tmp_path / "b.zip")["verified"]


def test_questions_on_a_single_document_get_an_interval(lab, run):
    texts, rows = contracts()
    facts = "\n\n".join(text.rpartition("\n\n")[2] for text in texts.values())
    (lab.root / "contracts/all.txt").write_text(facts)
    (lab.root / "questions.csv").write_text(
        as_csv([rows[0], *((q, a, "all") for q, a, _ in rows[1:])])
    )
    score, _ = run()
    assert (score.score, len({sample.document for sample in lab.samples(score)})) == (1, 12)
    assert score.ci_low > 0.7


def test_compare_shows_which_edit_moved_a_score(lab, run, model):
    before, _ = run()
    sent, rows = len(model.calls), contracts()[1]
    rows[1] = (rows[1][0], "nonsense", rows[1][2])
    (lab.root / "questions.csv").write_text(as_csv(rows))
    corrected, _ = run()
    found = hayrick.compare(before.score_id, corrected.score_id, workspace=lab.root)
    assert [each["name"] for each in found["differences"]] == ["own/questions/questions.csv"]
    assert found["split"]["answer_key_changed"] == pytest.approx(-2 / 24)
    assert len(model.calls) == sent

    path = lab.root / "contracts/birch.txt"
    path.write_text(path.read_text().replace("account number", "reference"))
    edited, _ = run()
    found = hayrick.compare(corrected.score_id, edited.score_id, workspace=lab.root)
    assert [each["name"] for each in found["differences"]] == ["own/documents/birch.txt"]
    assert found["split"]["prompt_changed"] == pytest.approx(found["change"]) == -2 / 24
    assert len(model.calls) - sent == len(found["samples"]["prompt_changed"]) < 24


def test_files_saved_another_way_send_nothing_new(lab, run, model):
    clean, _ = run()
    sent, (texts, rows) = len(model.calls), contracts()
    (lab.root / "contracts/fir.txt").write_bytes(
        texts["fir"].replace("\n", "\r\n").encode("utf-16")
    )
    resaved, _ = run()
    assert resaved.score_id == clean.score_id
    sheet = [("Our questions",), (), ("Question ", "ANSWER", "Document"), *rows[1:]]
    (lab.root / "q.xlsx").write_bytes(office.xlsx(Sheet1=sheet))
    (lab.root / "q.csv").write_bytes(as_csv(sheet, delimiter=";").encode("utf-8-sig"))
    for name in ("q.xlsx", "q.csv"):
        assert run(file=name)[0].dataset_id == clean.dataset_id
    assert len(model.calls) == sent


@pytest.mark.parametrize("place", ["data", "table"])
def test_files_in_a_code_page_are_named_until_their_encoding_is_set(
    place, lab, run, model, word_tokenizer, monkeypatch, capsys
):
    fact = "The tenant is Kučera in Plzeň, 12,000 Kč."
    (lab.root / "contracts/fir.txt").write_bytes(fact.encode("cp1250"))
    table = as_csv([("question", "answer", "document"), ("What is the tenant?", "Kučera", "fir")])
    (lab.root / "questions.csv").write_bytes(table.encode("cp1250"))
    for _ in range(2):  # The second time, the text is in the store's cache.
        run()
        said = capsys.readouterr().err
        assert re.search(r"not UTF-8, and were read as cp\d+: contracts/fir\.txt\.", said)
        assert re.search(r"not UTF-8, and were read as cp\d+: questions\.csv\.", said)

    setting = {"encoding": "windows-1250"}
    questions = {"leases": DECLARED | (setting if place == "table" else {})}
    data = {"questions": questions} | (setting if place == "data" else {})
    score, _ = lab.run("own/leases", served(model, tokenizer=word_tokenizer), lengths=600, **data)
    monkeypatch.chdir(lab.root)
    (row,) = hayrick.export("own/leases", length=600, samples=1)
    assert (fact in row["messages"][0]["content"], row["references"]) == (True, ["Kučera"])
    assert "not UTF-8" not in capsys.readouterr().err
    lab.configure("starter", {"engine": "openai", "model": "other"})
    assert (score.score, verification(lab, score)) == (1, "verified")


def test_a_table_of_questions_among_the_documents_is_not_one_of_them(lab, run):
    before, _ = run()
    (lab.root / "questions.csv").rename(lab.root / "contracts/questions.csv")
    assert run(file="contracts/questions.csv")[0].score_id == before.score_id


def test_a_word_file_is_kept_beside_its_text(lab, run):
    path = lab.root / "contracts/fir.txt"
    paragraphs = map(office.paragraph, path.read_text().split("\n\n"))
    path.with_suffix(".docx").write_bytes(office.docx(*paragraphs))
    path.unlink()
    score, _ = run()
    sources = hayrick.audit(score.score_id, workspace=lab.root)["sources"]
    by_name = {file["name"]: file["sha256"] for file in sources}
    assert by_name["own/originals/fir.docx"] == file_digest(path.with_suffix(".docx"))
    assert (score.score, verification(lab, score)) == (1, "verified")


def test_two_folders_with_the_same_names_stay_apart(lab, model, word_tokenizer, run):
    shutil.copytree(lab.root / "contracts", lab.root / "redacted")
    for path in (lab.root / "redacted").iterdir():
        path.write_text(path.read_text().replace("account number", "[redacted]"))
    questions = {
        name: DECLARED | {"documents": name, "control": False} for name in ("contracts", "redacted")
    }
    settings = served(model, tokenizer=word_tokenizer)
    scores = lab.run(["own/contracts", "own/redacted"], settings, lengths=600, questions=questions)
    assert [(each.score, verification(lab, each)) for each in scores] == [
        (1, "verified"),
        (0, "verified"),
    ]


def test_the_judge_can_score_own_questions(lab, run, scripted_server):
    judge = scripted_server(
        lambda call: f"Verdict: {'incorrect' if 'cannot tell' in call.prompt else 'correct'}"
    )
    score, control = run(judge=served(judge), scorer="judge")
    assert (score.score, control.score, verification(lab, score)) == (1, 0, "verified")


def test_a_dataset_is_read_through_datasets_once(lab, run, tmp_path):
    (texts, rows), folder = contracts(), tmp_path / "dataset"
    folder.mkdir()
    as_squad = (
        {"question": question, "answers": {"text": [answer]}, "context": texts[name]}
        for question, answer, name in rows[1:]
    )
    (folder / "validation.jsonl").write_text("\n".join(map(json.dumps, as_squad)))
    declared = {"file": None, "documents": None, "dataset": str(folder)}
    with pytest.raises(HayrickError, match="has the splits validation"):
        run(**declared, split="test")
    score, _ = run(**declared)
    shutil.rmtree(folder)
    assert (score.score, run(**declared)[0].score_id) == (1, score.score_id)


def test_documents_are_the_filler_of_the_haystack_family(lab, run, model, word_tokenizer):
    model.script = lambda call: "123456"
    settings = served(model, tokenizer=word_tokenizer)
    scores = lab.run("haystack", settings, lengths=800, samples=2, documents="contracts")
    assert len(scores) == 5
    assert all("Clause" in call.prompt for call in model.calls)
    assert all("the filler is your own documents" in each.deviations for each in scores)
    assert verification(lab, scores[-1]) == "verified"


def test_export_grade_and_tasks_know_the_workspaces_questions(lab, run, monkeypatch):
    run()
    monkeypatch.chdir(lab.root)
    rows = list(hayrick.export("own/leases", length=1000, samples=3))
    graded = hayrick.grade(row | {"response": row["references"][0]} for row in rows)
    assert [row["score"] for row in graded] == [1] * 3
    assert {"own/leases", "own/leases/no_context"} < {task["name"] for task in hayrick.tasks()}


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"file": "absent.csv"}, r"There is no file .*absent\.csv"),
        ({"documents": "nowhere"}, "nowhere is not a folder"),
        ({"dataset": "some/set"}, "either a 'file' or a Hub 'dataset'"),
        ({"split": "test"}, "'split' can only be used with 'dataset'"),
        ({"depths": [50]}, "data.questions.leases.depths"),
        ({"scorer": "rouge"}, "data.questions.leases.scorer"),
        ({"columns": {"anser": "Reply"}}, "Did you mean 'answer"),
        ({"tasks": "own/lease"}, "Did you mean 'own/leases'"),
    ],
)
def test_bad_settings_are_named(declared, message, run, model):
    with pytest.raises(HayrickError, match=message):
        run(**declared)
    assert model.calls == []


def test_an_undeclared_task_says_where_to_declare_it():
    with pytest.raises(HayrickError, match=r"Declare it under 'data\.questions'"):
        list(hayrick.export("own/leases"))


def test_a_bad_document_is_refused_even_if_no_sample_would_draw_it(lab, run):
    (lab.root / "contracts/scan.pdf").write_bytes(office.pdf(office.SCAN))
    with pytest.raises(HayrickError, match=r"contracts/scan\.pdf .*scan"):
        run()


def test_a_path_is_found_however_its_accents_are_stored(lab, run):
    (lab.root / "contracts").rename(lab.root / "cafe\u0301")
    assert run(documents="café")[0].score == 1


def test_paths_may_have_backslashes(lab, run):
    clean, _ = run()
    written, _ = run(file=".\\questions.csv", documents=".\\contracts\\")
    assert written.dataset_id == clean.dataset_id
    (lab.root / "params.yaml").write_text('data: {documents: "my\\leases"}')
    with pytest.raises(HayrickError, match="write a path with /"):
        hayrick.plan(workspace=lab.root)
