"""Check the settings, expand suites, and fingerprint all that DVC cannot see."""

from hayrick.core import console
from hayrick.core.errors import some_of
from hayrick.inference.remote_caches import delete_left_over_caches
from hayrick.planning.plans import write_plans
from hayrick.planning.resolve import plans_to_run
from hayrick.planning.settings import load_settings
from hayrick.stages.download import restore_left_out
from hayrick.stages.runner import main
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.archive import write_round


def run(workspace: Workspace) -> None:
    delete_left_over_caches(workspace.store)
    settings = load_settings(workspace.params)
    if missing := absorb_archives(workspace):
        console.warn(
            f"the results of commit {some_of([commit[:10] for commit in missing], 3)} are neither "
            "here nor on DVC's remote. Once their author runs 'dvc push', the next run adds them."
        )
    plans = plans_to_run(settings, workspace)
    restore_left_out(workspace, plans.sources)
    write_plans(workspace, plans)
    write_round(workspace)


if __name__ == "__main__":
    main(run)
