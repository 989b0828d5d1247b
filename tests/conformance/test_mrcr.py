"""MRCR with 2 and 4 needles, against prompts recorded from HELM."""

import pytest

import hayrick
from support import kit


@pytest.mark.parametrize("length", [8192, 131072])
@pytest.mark.parametrize("needles", [2, 4])
def test_every_prompt_matches(needles, length, mirror):
    rows = hayrick.export("helm/mrcr", length=length, options={"needles": needles}, mirror=mirror)
    exported = [
        {
            **kit.prompt_facts(row),
            "words": sum(len(turn["content"].split()) for turn in row["messages"]),
            "needles": needles,
        }
        for row in rows
    ]
    recorded = kit.recorded("helm/prompts_mrcr_2_4_needles.jsonl")
    assert exported
    assert exported == [r for r in recorded if (r["needles"], r["length"]) == (needles, length)]


def test_openais_protocol_has_the_scores_recorded_from_helm():
    rows = [row for row in kit.recorded("helm/scores.jsonl") if row["task"] == "helm/mrcr"]
    graded = hayrick.grade({**row, "task": "mrcr/8needle"} for row in rows)
    assert rows
    assert [r["score"] for r in graded] == pytest.approx([r["score"] for r in rows], abs=1e-9)
