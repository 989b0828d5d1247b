"""∞Bench: twelve tasks of more than 100,000 tokens, with the prompts that GPT-4 was given."""

from hayrick.benchmarks.infinitebench.tasks import TASKS
from hayrick.core.task import Suite

SUITE = Suite(
    name="infinitebench",
    summary="Retrieval, books, dialogue, code and arithmetic beyond 100,000 tokens",
    tasks=TASKS,
    mean="ours",
)
