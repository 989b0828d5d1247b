"""What Great Expectations leaves behind, the user's own expectations, and the Data Docs."""

import json
import shutil
from dataclasses import replace

import great_expectations as gx
import pytest
from playwright.sync_api import expect

import hayrick
from hayrick.core.hashing import file_digest
from hayrick.core.prompts import Prompt
from hayrick.core.samples import AnswerKey, Candidate, Sample
from hayrick.data import data_docs
from hayrick.data.facts import COLUMNS
from hayrick.data.haystacks import read_haystack, write_haystack
from hayrick.provenance.history import find_record
from hayrick.provenance.validations import write_data_docs_of
from support.browser import Visit, chromium
from support.kit import CHECKOUT
from support.lab import served

ODD_ID = "<img src=http://127.0.0.1:1/x onerror=alert(1)> $x {title} {{ 7*7 }}"
SHORT = {
    "type": "expect_column_values_to_be_between",
    "kwargs": {"column": "words", "max_value": 3},
    "description": "prompts are <short>",
}


@pytest.fixture
def server(scripted_server):
    return scripted_server(lambda call: "key")


@pytest.fixture
def run(lab, custom_task, server):
    """Run a task of three samples, of which the last is longer, with these expectations."""
    texts = {"s0": "the key", "s1": "a key", ODD_ID: "the key is here too"}
    task = custom_task(
        [Sample(name, Prompt.user([text]), AnswerKey(["key"])) for name, text in texts.items()],
        candidates=lambda _: [Candidate(name, row) for row, name in enumerate(texts)],
    )

    def run(*expectations, **data):
        if expectations:
            (lab.root / "mine.json").write_text(json.dumps({"expectations": expectations}))
            data["expectations"] = "mine.json"
        return lab.run(task, served(server), until="score", **data)[0]

    return run


def test_the_suite_and_each_result_are_kept_named_and_verified(run, lab, server, tmp_path):
    score, store = run(), lab.workspace.store
    again = run(SHORT | {"severity": "warning"})
    assert (again.score_id, len(server.calls)) == (score.score_id, 3)

    validation = hayrick.audit(score.score_id, workspace=lab.root)["validation"]
    results = sorted(validation["results"], key=lambda each: each["status"])
    assert [(each["status"], each["tally"]) for each in results] == [
        ("passed", "6 of 6 expectations met"),
        ("passed with warnings", "6 of 7 expectations met"),
    ]
    names = [each[kind] for each in results for kind in ("suite", "result")]
    assert [file_digest(lab.workspace.archive.root / name) for name in names[:2]] == [
        validation["suite"],
        validation["result"],
    ]
    shown = lab.hayrick("audit", score.score_id, "--verify").stdout
    assert [name for name in names if name not in shown] == []
    suite = gx.ExpectationSuite(**json.loads((store.root / names[2]).read_text()))
    assert suite.expectations[-1].max_value == 3

    for name in names[:2]:
        content = (store.root / name).read_bytes()
        (store.root / name).write_bytes(content + b" ")
        found = hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verification"]
        assert found["broken_link"] == "validation"
        (store.root / name).write_bytes(content)


def test_a_report_needs_no_great_expectations_unless_its_tables_are_lost(
    run, lab, monkeypatch, tmp_path
):
    first, store = run(), lab.workspace.store
    run(SHORT | {"severity": "info"})
    records = [find_record([store], first.score_id)]
    with monkeypatch.context() as patch:
        patch.setattr(data_docs, "_render", None)
        page = write_data_docs_of(lab.workspace, records, tmp_path / "a")[first.score_id]
    assert "6 of 7 expectations met" in (tmp_path / "a" / page).read_text()
    shutil.rmtree(store.cache)
    write_data_docs_of(lab.workspace, records, tmp_path / "b")
    assert (tmp_path / "b" / page).read_bytes() == (tmp_path / "a" / page).read_bytes()


def test_a_store_that_lacks_the_result_gets_it_from_the_stage_s_output(run, lab):
    score, store = run(), lab.workspace.store
    shutil.rmtree(store.root / "validations")
    lab.stage("score")
    assert hayrick.audit(score.score_id, verify=True, workspace=lab.root)["verified"]


def test_the_data_docs_show_a_planted_bad_row_offline(run, lab, server):
    run(SHORT | {"severity": "warning"})
    (haystack,) = (lab.root / "data/haystacks").rglob("*.parquet")
    first, second, third = read_haystack(haystack)
    haystack.unlink()
    write_haystack(haystack, [first, replace(second, key=AnswerKey([])), third])
    with pytest.raises(hayrick.HayrickError, match="each has a reference: not met by samples s1"):
        lab.stage("validate")
    with pytest.raises(hayrick.HayrickError, match="has not passed validation"):
        lab.stage("infer")

    with chromium() as browser:
        visit = Visit(browser, lab.root / "data/validation/docs/index.html")
        page = visit.page
        page.goto(visit.address)
        expect(page.locator("body")).to_contain_text("1 of 1 failed")
        page.get_by_role("link", name="test/task").click()
        expect(page.locator("body")).to_contain_text("Failed: 4 of 7 expectations met")
        unmet = page.locator("#results-body > tbody > tr", has=page.locator(".fa-times"))
        expect(unmet).to_have_count(3)
        expect(unmet.first).to_contain_text("Each has a reference")
        expect(unmet.first).to_contain_text("s1")
        expect(unmet.last).to_contain_text("Prompts are <short> (your own, warning)")
        expect(unmet.last).to_contain_text(ODD_ID)
        expect(page.locator("#results-body")).to_contain_text("Must have exactly 3 rows")
        assert (visit.problems, page.locator("img, script").count()) == ([], 0)


def test_an_unmet_expectation_of_the_user_s_stops_the_run_until_it_is_changed(run, server):
    with pytest.raises(hayrick.HayrickError, match=r"prompts are <short>: not met by samples <img"):
        run(SHORT)
    assert server.calls == []
    assert run(SHORT | {"kwargs": {"column": "words", "max_value": 5}}).score == 1


def test_a_failure_outside_the_pipeline_leaves_data_docs_too(lab):
    (lab.root / "mine.yaml").write_text(json.dumps({"expectations": [SHORT]}))
    settings = {"tasks": "haystack/needle", "lengths": 512, "samples": 2, "workspace": lab.root}
    with pytest.raises(hayrick.HayrickError, match="not met by samples") as raised:
        hayrick.evaluate(lambda request: "", expectations="mine.yaml", **settings)
    index = lab.root / ".hayrick/data-docs/index.html"
    assert str(raised.value).endswith(str(index))
    assert "1 of 1 failed" in index.read_text()


def test_a_suite_as_great_expectations_saves_it_applies_to_the_task_that_names_it(run, lab):
    mean = gx.expectations.ExpectColumnMeanToBeBetween(column="words", max_value=2, notes="Mine")
    saved = gx.ExpectationSuite(name="mine", expectations=[mean]).to_json_dict()
    (lab.root / "gx.json").write_text(json.dumps(saved, indent="\t"), "utf-8-sig", newline="\r\n")
    assert run(overrides={"haystack/needle": {"expectations": "gx.json"}}).complete
    with pytest.raises(hayrick.HayrickError, match=r"mean_to_be_between of 'words': found 3\.0"):
        run(overrides={"test/task": {"expectations": "gx.json"}})


def between(**kwargs):
    return json.dumps({"expectations": [SHORT, {"type": SHORT["type"], "kwargs": kwargs}]})


BAD_FILES = {
    "which is not a file": None,
    "bad.json, line 2: Expecting value": '{"expectations":\n[,]}',
    "it should be a mapping": "[]",
    "expectations: it cannot be empty": '{"expectations": []}',
    "expectations.0.kwargs: this setting is required": '{"expectations": [{"type": "x"}]}',
    "finite numbers": between(column="words", max_value=float("nan")),
    "Did you mean 'expect_column_values_to_be_unique'": json.dumps(
        {"expectations": [{"type": "expect_column_value_to_be_unique", "kwargs": {}}]}
    ),
    "expectation 2 .*no column 'prompt'": between(column="prompt", max_value=1),
    "expectation 2 .*most: extra fields": between(column="words", most=1),
    "expectation 2 .*cannot both be None": between(column="words"),
    "No value found": between(column="words", max_value={"$PARAMETER": "most"}),
    "expectation 2 .*same type": between(column="source_id", max_value=1),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_one_message(message, run, lab, server):
    if BAD_FILES[message]:
        (lab.root / "bad.json").write_text(BAD_FILES[message])
    with pytest.raises(hayrick.HayrickError, match=message) as raised:
        run(expectations="bad.json")
    assert ("bad.json" in str(raised.value), "\n" in str(raised.value)) == (True, False)
    assert server.calls == []


def test_the_manual_lists_every_column_and_its_example_runs(lab, server):
    manual = (CHECKOUT / "docs/validation.md").read_text()
    assert [name for name in COLUMNS if f"`{name}`" not in manual] == []
    example = manual.partition("```yaml\n# expectations.yaml\n")[2].partition("```")[0]
    (lab.root / "expectations.yaml").write_text(example)
    settings = {"lengths": 1024, "samples": 10, "expectations": "expectations.yaml"}
    lab.run("haystack/needle", served(server), until="validate", **settings)
    assert "10 of 10 expectations" in (lab.root / "data/validation/docs/index.html").read_text()
