"""Ask the judge for the verdicts that are not stored, through a Prefect flow."""

from hayrick.inference.budget import Budget, spent_in_this_run
from hayrick.inference.pending import get_verdicts
from hayrick.planning.plans import RunPlan, read_plan
from hayrick.scoring.watching import watched
from hayrick.stages.runner import main, send_in_flow
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.archive import attach_unarchived


def run(workspace: Workspace) -> None:
    absorb_archives(workspace)  # DVC can run this stage without resolve.
    budget = Budget(read_plan(workspace, RunPlan).budget, spent_in_this_run(workspace))
    get_verdicts(workspace, budget, watched(send_in_flow))
    attach_unarchived(workspace, "verdicts")


if __name__ == "__main__":
    main(run)
