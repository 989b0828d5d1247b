"""OpenAI's MRCR: repeat one of several look-alike replies from a long conversation."""

from hayrick.benchmarks.mrcr.conversations import NEEDLES
from hayrick.benchmarks.mrcr.tasks import mrcr_task
from hayrick.core.task import Suite

SUITE = Suite(
    name="mrcr",
    summary="Multi-round co-reference resolution, by needle count and length bin",
    tasks=tuple(map(mrcr_task, NEEDLES)),
    mean="none",
)
