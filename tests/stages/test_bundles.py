"""Scores outside their workspace: bundles, and the Every Eval Ever schema."""

import json
import os
import sys
import zipfile
from pathlib import Path

import jsonschema
import pytest

import hayrick
from support.lab import command, served
from support.servers import error

TASK, SOURCE = "helm/infinitebench_sum", "infinitebench/longbook_sum_eng.jsonl"


@pytest.fixture
def scores(lab, mirror, scripted_server):
    models = {
        "shared": served(scripted_server(lambda call: "A woman")),
        "private": served(scripted_server(lambda call: "confidential")),
    }
    return lab.run(TASK, models=models, lengths="8k", mirror=mirror)


def contents(path):
    with zipfile.ZipFile(path) as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def test_a_bundle_verifies_with_no_workspace_and_holds_only_its_scores(scores, lab, tmp_path):
    lab.hayrick("bundle", scores[0].score_id[:8], "--output", tmp_path / "paper.zip")
    assert command("hayrick", "audit", "--verify", "--bundle", "paper.zip").stdout.endswith(
        " verified\n"
    )
    files = contents(tmp_path / "paper.zip")
    assert not any(b'"confidential"' in content for content in files.values())

    with zipfile.ZipFile(tmp_path / "forged.zip", "w") as forged:
        for name, content in files.items():
            forged.writestr(
                name, content.replace(b"A woman", b"A man") if "replies" in name else content
            )
    assert (
        "link 'reply'"
        in command("hayrick", "audit", "--verify", "--bundle", "forged.zip", status=1).stderr
    )
    (tmp_path / "cut.zip").write_bytes((tmp_path / "paper.zip").read_bytes()[:5000])
    assert (
        "not a whole Hayrick bundle"
        in command("hayrick", "audit", "--bundle", "cut.zip", status=2).stderr
    )


@pytest.mark.parametrize("leave_out", ["all", SOURCE])
def test_source_data_can_be_left_out_and_supplied_by_the_reader(
    leave_out, scores, lab, mirror, tmp_path
):
    path, score_id = tmp_path / "paper.zip", scores[0].score_id
    hayrick.bundle(path, leave_out=leave_out, workspace=lab.root)
    assert not any(b"THE GIFT OF THE MAGI" in content for content in contents(path).values())

    def found(**options):
        return hayrick.audit(score_id, verify=True, bundle=path, **options)["verification"]

    assert found()["status"] == "intact, but not rebuilt: its source data was left out"
    assert found(mirror=mirror)["status"] == "verified"
    (tmp_path / "other" / SOURCE).parent.mkdir(parents=True)
    (tmp_path / "other" / SOURCE).write_text("{}")
    assert found(mirror=tmp_path / "other")["broken_link"] == "source"


def test_a_mistyped_source_is_not_silently_included(scores, lab, tmp_path):
    with pytest.raises(hayrick.HayrickError, match=f"Did you mean '{SOURCE}'"):
        hayrick.bundle(
            tmp_path / "paper.zip", leave_out="longbook_sum_eng.jsonl", workspace=lab.root
        )


@pytest.fixture
def every_eval_ever():
    """Its package cannot share our environment, so `make test` unpacks it beside ours."""
    folder = Path(sys.prefix, "every-eval-ever")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "'make test' installs every-eval-ever"
        )
    return folder


VALIDATE = """
import json, pathlib, sys
sys.path.append(sys.argv[1])
from every_eval_ever.validation_core import validate_file
for name in sys.argv[2:]:
    where = {"repo_path": name, "available_files": {name}}
    report = validate_file(pathlib.Path(name), **where, run_semantic_checks=True)
    print(json.dumps([report.valid, report.errors, report.warnings]))
"""


def test_results_pass_every_eval_evers_own_validator(
    every_eval_ever, lab, mirror, scripted_server, tmp_path
):
    server, failing = (
        scripted_server(lambda call: "A woman"),
        scripted_server(lambda call: error(400, "no")),
    )
    models = {
        "a": served(server, model="org/model:8b", system="Our secret instructions."),
        "b": served(server),
        "incomplete": served(failing),
    }
    scores = lab.run([TASK, "haystack/needle"], models=models, lengths="8k", mirror=mirror)
    written = [
        Path(line)
        for line in lab.hayrick(
            "results", "--output", tmp_path, "--developer", "acme"
        ).stdout.splitlines()
    ]
    results = [json.loads(path.read_text()) for path in written]
    schema = json.loads((every_eval_ever / "every_eval_ever/schemas/eval.schema.json").read_text())
    for result in results:
        jsonschema.validate(result, schema)
        assert result["schema_version"] == schema["version"]
        assert "127.0.0.1" not in json.dumps(result)
        assert "secret instructions" not in json.dumps(result)
    assert [r["evaluation_results"][0]["score_details"]["score"] for r in results] == [
        s.score for s in scores[:4]
    ]
    reports = command(
        "python", "-c", VALIDATE, every_eval_ever, *(p.relative_to(tmp_path) for p in written)
    ).stdout
    assert reports.splitlines() == ["[true, [], []]"] * 4
