"""Summaries of scores: made up, to test the rules that combine them, or altered in a store."""

import json

from hayrick.core.replies import OUTCOMES
from hayrick.provenance.verify import verify
from hayrick.scoring.records import Summary


def summary(task, length, score):
    return Summary(
        score_id=f"{task}@{length}",
        dataset_id="dataset",
        recipe_id="recipe",
        model="m",
        task=task,
        length=length,
        score=score,
        ci_low=score,
        ci_high=score,
        samples=100,
        outcomes=dict.fromkeys(OUTCOMES, 0) | {"ok": 100},
        complete=True,
        official=True,
        deviations=[],
    )


def tamper(lab, score, change):
    """Change a stored summary, and give the problem that verifying it then finds."""
    path = lab.workspace.store.score(score.score_id)
    record = json.loads(path.read_bytes())
    change(record["summary"])
    path.unlink()
    path.write_text(json.dumps(record))
    return verify([lab.workspace.store], score.score_id).problem
