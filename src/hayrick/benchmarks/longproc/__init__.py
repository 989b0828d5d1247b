"""LongProc: the model carries out a long procedure step by step, and a rule checks the result."""

from hayrick.benchmarks.longproc import (
    countdown,
    html_to_tsv,
    path_traversal,
    pseudo_to_code,
    tom_tracking,
    travel_planning,
)
from hayrick.core.task import Suite

SUITE = Suite(
    name="longproc",
    summary="Procedures whose output takes about 0.5k, 2k or 8k tokens",
    tasks=(
        html_to_tsv.TASK,
        pseudo_to_code.TASK,
        path_traversal.TASK,
        tom_tracking.TASK,
        countdown.TASK,
        travel_planning.TASK,
    ),
)
