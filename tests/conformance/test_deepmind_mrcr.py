"""DeepMind's MRCR, against the prompts and scores recorded from its own script."""

import pytest

import hayrick
from support import kit


def test_every_prompt_matches(mirror):
    recorded = kit.recorded("deepmind_mrcr/prompts.jsonl")
    assert kit.exported_like(recorded, mirror) == recorded


def test_every_score_matches():
    recorded = kit.recorded("deepmind_mrcr/scores.jsonl")
    scores = [row["score"] for row in hayrick.grade(recorded)]
    assert recorded
    assert scores == pytest.approx([row["score"] for row in recorded], abs=1e-12)
