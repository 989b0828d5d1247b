"""Send the requests that have no stored reply, through a Prefect flow."""

from hayrick.inference.budget import Budget, note_spending
from hayrick.inference.pending import get_replies
from hayrick.planning.plans import RunPlan, read_plan
from hayrick.scoring.watching import watched
from hayrick.stages.runner import main, send_in_flow
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.archive import attach_unarchived


def run(workspace: Workspace) -> None:
    absorb_archives(workspace)  # DVC can run this stage without resolve.
    budget = Budget(read_plan(workspace, RunPlan).budget)
    get_replies(workspace, budget, watched(send_in_flow))
    note_spending(workspace, budget)
    attach_unarchived(workspace, "replies")


if __name__ == "__main__":
    main(run)
