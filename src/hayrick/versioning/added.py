"""Put the scores of `evaluate` and of imports into the archive, so that `dvc push` sends them."""

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.locks import BusyError, exclusive
from hayrick.provenance.ledger import ADDED
from hayrick.provenance.listing import read_ledgers
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.archive import FOLDER, LISTING, write_archive
from hayrick.versioning.dvc import open_dvc, refuse_if_dvc_is_running


def archive_if_shared(workspace: Workspace) -> None:
    """Archive new scores now if DVC has a remote. Otherwise the next run or report does it."""
    settings = (path.read_bytes() for path in workspace.root.glob(".dvc/config*"))
    if not any(b"remote" in content for content in settings):
        return
    waiting = "Waiting for other scores to be archived"
    try:
        with exclusive(workspace.private / "archive.lock", waiting), workspace.sole_run():
            refuse_if_dvc_is_running(workspace)
            archive_added(workspace)
    except BusyError:
        console.say(
            "A run is in progress, so the new scores are not yet archived for 'dvc push'. When it "
            "has ended, run 'hayrick report'."
        )


def archive_added(workspace: Workspace) -> None:
    """Archive the new scores of `evaluate` and of imports. The caller must hold the run lock."""
    ids = [score.id for each in read_ledgers(workspace, ADDED).values() for score in each.scores]
    store, archive = workspace.store, workspace.archive
    if not any(store.score(each).exists() and not archive.score(each).exists() for each in ids):
        return
    try:
        absorb_archives(workspace)
        write_archive(workspace)
        _record_archive(workspace)
    except HayrickError as error:
        console.warn(f"the new scores are stored, but 'dvc push' will not send them yet. {error}")


def _record_archive(workspace: Workspace) -> None:
    """Record the new archive in dvc.lock.

    `dvc commit` would also record the stage's inputs, as if it had been run on them.
    """
    with open_dvc(workspace) as repo, repo.lock:
        stage = repo.stage.get_target("score")
        for output in stage.outs:
            if output.def_path in (FOLDER, LISTING):
                output.save()
                output.commit()
        stage.dump(update_pipeline=False)
