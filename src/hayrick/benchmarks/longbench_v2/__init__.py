"""LongBench v2: four-way questions about real documents, asked in four modes."""

from hayrick.benchmarks.longbench_v2.tasks import COT, DIRECT, NO_CONTEXT, RAG
from hayrick.core.task import Suite

SUITE = Suite(
    name="longbench_v2",
    summary="Multiple-choice questions about documents of 8k to 2M words",
    tasks=(DIRECT, COT, NO_CONTEXT, RAG),
    mean="none",
)
