"""Read earlier archives into the store, so that no reply in them is bought again or lost.

A merge or a rebase keeps only one side's `dvc.lock`, so the archive of every commit is read.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hayrick.core.errors import HayrickError
from hayrick.core.files import link, parse_json
from hayrick.provenance.history import CURRENT, Current
from hayrick.storage.workspace import Workspace
from hayrick.versioning.archive import FOLDER, LISTING, UNARCHIVED, Listing, md5_of
from hayrick.versioning.objects import DvcObjects

# The commits that this checkout builds on, also in the middle of a merge or a rebase.
_HEADS = ("--ignore-missing", "HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD")
_STORE_NAME = re.compile(r"\w+(/\w+)+(\.jsonl?)?")
_NOT_PULLED = (
    "dvc.lock names an archive of earlier replies and scores that has not been pulled. A run "
    "without it would pay for those replies again. Run 'dvc pull' first. To go on without it, "
    "delete dvc.lock."
)


@dataclass(frozen=True)
class _Archive:
    """The hashes that a `dvc.lock` gives."""

    listing: str
    folder: str


def absorb_archives(workspace: Workspace) -> list[str]:
    """Read in every archive, and return this branch's commits whose scores are unavailable.

    Raises if the archive that `dvc.lock` names has not been pulled.
    """
    store, claims, lock = workspace.store, workspace.claims, workspace.root / "dvc.lock"
    claims.announce()
    if deleted := [name for name in claims.files() if not (store.root / name).exists()]:
        claims.forget_archives()
        claims.drop_files(deleted)
    _absorb_unarchived(workspace)
    with contextlib.closing(DvcObjects(workspace)) as objects:
        locked = _archive_in(lock.read_bytes()) if lock.exists() else None
        if locked and not (
            _absorb(workspace, locked, objects, remote=False) or _is_checked_out(workspace, locked)
        ):
            raise HayrickError(_NOT_PULLED)
        # A merge can pair one side's listing with the other's folder. The history has both whole.
        failed = list(_absorb_history(workspace, objects))
        if locked and not _absorb(workspace, locked, objects, remote=False):
            raise HayrickError(_NOT_PULLED)
    # `dvc push` sends only the last commit's archive, which holds the scores of those before.
    missing = [commit for commit in failed if not _has_scores_of(workspace, commit)]
    claims.add_commits(set(failed) - set(missing))
    return missing


def _absorb_unarchived(workspace: Workspace) -> None:
    for folder in workspace.data.glob(f"*/{UNARCHIVED}"):
        for path in folder.glob("*/*/*.json*"):
            name = str(path.relative_to(folder))
            if not (workspace.store.root / name).exists():
                link(path, workspace.store.root / name)
            workspace.claims.add_files([name])


def _absorb_history(workspace: Workspace, objects: DvcObjects) -> Iterator[str]:
    """Read in each commit's archive, and yield the ancestors for which that fails.

    The newest goes first, since an archive lists the commits whose archives it includes.
    """

    def commits(*starts: str) -> list[str]:
        log = workspace.git("rev-list", "--full-history", "--date-order", *starts, "--", "dvc.lock")
        return (log or "").split()

    claims, ancestors = workspace.claims, set(commits(*_HEADS))
    for commit in commits(*_HEADS, "--all"):
        if claims.has_commit(commit):
            continue
        archive, is_ancestor = None, commit in ancestors
        with contextlib.suppress(HayrickError):  # It was committed with its merge marks.
            archive = _archive_in(workspace.git("show", f"{commit}:./dvc.lock") or "")
        # Another branch counts only once the user has pulled it.
        if archive is None or _absorb(workspace, archive, objects, remote=is_ancestor):
            claims.add_commits([commit])
        elif is_ancestor:
            yield commit


def _absorb(workspace: Workspace, archive: _Archive, objects: DvcObjects, *, remote: bool) -> bool:
    """Read one archive into the store, and return whether all of it was available.

    Its files come from `data/`, from DVC's cache or, with `remote`, from DVC's remote.
    """
    store, claims, here = workspace.store, workspace.claims, workspace.root / LISTING
    if claims.has_archive(archive.listing):
        return True
    checked_out = _is_checked_out(workspace, archive)
    try:
        content = here.read_bytes() if checked_out else objects.read(archive.listing, remote=remote)
        listing = parse_json(content, Listing)
        if not all(map(_STORE_NAME.fullmatch, listing.files)):
            return False
        for name in (name for name in listing.files if not (store.root / name).exists()):
            if checked_out and (path := Path(workspace.root, FOLDER, name)).is_file():
                link(path, store.root / name)
            else:
                objects.copy(archive.folder, name, store.root / name, remote=remote)
    except (FileNotFoundError, ValidationError):
        return False
    claims.add_files(listing.files)
    claims.add_commits(filter(str.isalnum, listing.commits))
    claims.add_archive(archive.listing)
    return True


def _is_checked_out(workspace: Workspace, archive: _Archive) -> bool:
    listing = workspace.root / LISTING
    return listing.exists() and md5_of(listing.read_bytes()) == archive.listing


def _has_scores_of(workspace: Workspace, commit: str) -> bool:
    try:
        named = parse_json(workspace.git("show", f"{commit}:./{CURRENT}") or "", Current).scores
    except ValidationError:
        return True
    return all(workspace.store.score(each).exists() for ids in named.values() for each in ids)


def _archive_in(lock: bytes | str) -> _Archive | None:
    try:
        stages = (YAML(typ="safe").load(lock) or {}).get("stages", {})
        outputs = {out["path"]: out for stage in stages.values() for out in stage.get("outs", [])}
        if LISTING not in outputs:
            return None
        return _Archive(str(outputs[LISTING]["md5"]), str(outputs[FOLDER]["md5"]))
    except (YAMLError, AttributeError, KeyError, TypeError):
        raise HayrickError(
            "dvc.lock cannot be read. Restore it with 'git checkout HEAD -- dvc.lock'. That also "
            "settles a merge conflict in it, and the next run adds the other branch's results."
        ) from None
