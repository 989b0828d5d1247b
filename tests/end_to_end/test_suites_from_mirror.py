"""One `dvc repro` takes a task of each suite from the kit's mirror to a score that verifies."""

import ast
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

import hayrick
from hayrick.core.samples import AnswerKey
from hayrick.data.haystacks import read_haystack
from hayrick.planning.plans import read_evaluations
from support import kit
from support.judges import approval
from support.lab import Lab, served
from support.servers import ScriptedServer


@dataclass(frozen=True)
class Case:
    task: str
    settings: dict  # Its entry under `data.overrides`, which must select one dataset.
    reply: Callable[[AnswerKey], str]  # What the model answers to a sample.
    expected: dict = field(default_factory=lambda: {"score": 1.0})  # Fields of its score.


CASES = [
    Case(
        "graphwalks/bfs",
        {"lengths": "4k"},
        lambda key: f"{key.extra['answer_marker']} [{', '.join(key.references)}]",
    ),
    Case(
        "graphwalks/parents",
        {"lengths": "4k", "samples": 3},
        lambda key: f"{key.extra['answer_marker']} [{', '.join(key.references)}]\n",
        {"score": 0.0, "lost_to_form": 3},
    ),
    Case("deepmind_mrcr/2needle", {"lengths": "8k"}, lambda key: f"Here: {key.references[0]}"),
    Case("aa_lcr/v1_1", {"samples": 3}, lambda key: "It is in the first document."),
    Case("aa_lcr/v1_0", {"samples": 3}, lambda key: "It is in the first document."),
    Case("corpusqa/qa", {"lengths": "128k", "samples": 3}, lambda key: key.references[0]),
    Case(
        "oolong/synth",
        {"lengths": "1k"},
        lambda key: f"Answer: {first_answer(key.references[0])}",
    ),
    Case("oolong/real", {"lengths": "55k"}, lambda key: f"\\boxed{{{key.references[0]}}}"),
    Case("longbench/multifieldqa_zh", {}, lambda key: key.references[0]),
    Case("longbench/trec_e", {}, lambda key: f" {key.references[0]}\nQuestion: Who?"),
    Case("babilong/qa1", {"lengths": "0k"}, lambda key: f"In the {key.references[0]}."),
]


def first_answer(written):
    """Of one of OOLONG's lists, such as `['spam', 'ham']` or `[datetime.date(2023, 3, 5)]`."""
    if "datetime" in written:
        return "-".join(re.findall(r"\d+", written))
    return ast.literal_eval(written)[0]


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, prefect_url):
    """The workspace after the run, and its scores by task."""
    scratch, cases = tmp_path_factory.mktemp("suites"), {case.task: case for case in CASES}

    @functools.cache
    def replies():
        """By prompt. The model looks the answers up in the datasets that the run has built."""
        return {
            sample.prompt.text: cases[run.spec.task].reply(sample.key)
            for run in read_evaluations(lab.workspace)
            for sample in read_haystack(lab.workspace.output("haystacks", run.spec, ".parquet"))
        }

    with (
        pytest.MonkeyPatch.context() as patch,
        ScriptedServer(lambda call: replies()[call.prompt]) as model,
        ScriptedServer(approval) as judge,
    ):
        patch.setenv("HAYRICK_STORE", "")
        patch.setenv("PREFECT_API_URL", prefect_url)
        for name in ("PREFECT_HOME", "DVC_SITE_CACHE_DIR", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(scratch / name))
        lab = Lab(scratch / "workspace")
        lab.configure(
            list(cases),
            served(model),
            judge=served(judge),
            mirror=kit.require() / "mirror",
            overrides={case.task: case.settings for case in CASES},
        )
        lab.spare_bundling()
        lab.dvc("repro")
        return lab, {score["task"]: score for score in lab.scores()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.task)
def test_it_is_scored_and_verifies(case, evaluated):
    lab, scores = evaluated
    score = scores[case.task]
    assert score["complete"]
    assert {name: score[name] for name in case.expected} == pytest.approx(case.expected)
    checked = hayrick.audit(score["score_id"], verify=True, workspace=lab.root)
    assert checked["verification"]["status"] == "verified"


def test_the_table_of_scores_counts_right_replies_in_the_wrong_form(evaluated):
    lines = (evaluated[0].root / "data/report/scores.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("|") and "graphwalks/parents" in line)
    assert "3 right but misformatted" in line
