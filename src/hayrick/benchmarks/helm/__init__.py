"""HELM Long Context: the leaderboard's five tasks, with HELM's prompts and scorers."""

from hayrick.benchmarks.helm import books, mrcr, ruler_qa
from hayrick.core.task import Suite

SUITE = Suite(
    name="helm",
    summary="The HELM Long Context leaderboard",
    tasks=(ruler_qa.SQUAD, ruler_qa.HOTPOTQA, books.MULTIPLE_CHOICE, books.SUMMARY, mrcr.MRCR),
)
