"""A task's summary with a given score, for testing the rules that combine them."""

from hayrick.core.replies import OUTCOMES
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
