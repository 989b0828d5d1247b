"""Hayrick's own tasks. They are generated at any length and need no download."""

from hayrick.benchmarks.haystack import tasks
from hayrick.core.task import Suite

STARTER = Suite(
    name="starter",
    summary="Two generated tasks, sized for a small model on two cores",
    tasks=(tasks.NEEDLE, tasks.KEY_VALUE),
)
SUITE = Suite(
    name="haystack",
    summary="Five generated tasks, in generated prose or in your own documents",
    tasks=(tasks.NEEDLE, tasks.KEY_VALUE, tasks.MULTI_HOP, tasks.AGGREGATION, tasks.CONVERSATION),
)
