"""GraphWalks, against the mirror's recorded prompts and the scores of the card's grader."""

import json

import pytest

import hayrick
from hayrick.benchmarks.graphwalks.scorer import WORDING
from hayrick.core.sources import github_location
from support import kit


def test_every_prompt_matches(mirror):
    recorded = kit.recorded("graphwalks/prompts.jsonl")
    assert kit.exported_like(recorded, mirror) == recorded


def test_every_score_matches(mirror):
    recorded = kit.recorded("graphwalks/scores.jsonl")
    assert recorded
    for row, graded in zip(recorded, hayrick.grade(recorded, mirror=mirror), strict=True):
        assert {"f1": graded["score"], **graded["parts"]} == pytest.approx(row["metrics"]), row
        parsed = row["parsed"]
        assert graded["answer"] == (None if parsed is None else f"[{', '.join(parsed)}]"), row


def test_the_marker_is_pinned_where_the_kit_found_it(mirror):
    entry = json.loads((mirror / "wording/graphwalks.json").read_text())["answer_marker"]
    file = WORDING["answer_marker"]
    assert file.locations == (github_location(entry["repo"], entry["commit"], entry["path"]),)
    assert (file.literal_at, file.sha256) == ((entry["line"], entry["col"]), entry["sha256"])
