"""Check the settings, expand suites, and fingerprint all that DVC cannot see."""

from hayrick.core import console
from hayrick.core.errors import some_of
from hayrick.inference.remote_caches import delete_left_over_caches
from hayrick.planning.fitting import warn_of_fallbacks
from hayrick.planning.plans import write_plans
from hayrick.planning.resolve import make_plans, open_pins, require_scorers
from hayrick.planning.settings import load_settings
from hayrick.stages.download import restore_left_out
from hayrick.stages.runner import main
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import LOCK_FILE
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.archive import write_round


def run(workspace: Workspace) -> None:
    delete_left_over_caches(workspace.store)
    settings, pins = load_settings(workspace.params), open_pins(workspace)
    if missing := absorb_archives(workspace):
        console.warn(
            f"the results of commit {some_of([commit[:10] for commit in missing], 3)} are neither "
            "here nor on DVC's remote. Once their author runs 'dvc push', the next run adds them."
        )
    plans = make_plans(settings, workspace, pins, ask=True)
    warn_of_fallbacks(plans.data.specs, pins.mirror)
    pins.save(workspace.root / LOCK_FILE)
    require_scorers(plans.run)
    restore_left_out(workspace, plans.sources)
    write_plans(workspace, plans)
    write_round(workspace)


if __name__ == "__main__":
    main(run)
