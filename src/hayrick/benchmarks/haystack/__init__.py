"""Hayrick's own tasks. They are generated at any length and need no download."""

from hayrick.benchmarks.haystack.tasks import (
    AGGREGATION,
    CONVERSATION,
    KEY_VALUE,
    MULTI_HOP,
    NEEDLE,
)
from hayrick.core.task import Suite

STARTER = Suite(
    name="starter",
    summary="Two generated tasks, sized for a small model on two cores",
    tasks=(NEEDLE, KEY_VALUE),
)
SUITE = Suite(
    name="haystack",
    summary="Five generated tasks, in generated prose or in your own documents",
    tasks=(NEEDLE, KEY_VALUE, MULTI_HOP, AGGREGATION, CONVERSATION),
)
