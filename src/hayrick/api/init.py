"""`hayrick init`: make a workspace, or refresh the files that Hayrick gave it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import user_path, write_bytes
from hayrick.core.git import ask_git, commit
from hayrick.provenance.latest import latest_scores
from hayrick.provenance.listing import list_run
from hayrick.storage.workspace import Workspace, is_workspace
from hayrick.tokens.pins import LOCK_FILE
from hayrick.versioning.dvc import init_dvc
from hayrick.versioning.template import ISSUED, PLOT, TEMPLATE_FILES, template_file, write_template

_IGNORED = (
    "/.hayrick/",
    "/data/*",
    "!/data/metrics.json",
    "!/data/status/",
    "/dvc_plots/",
    "__pycache__/",
)
# A file that git must track, and the rule that lets it. A folder's rule precedes its files'.
_TRACKED = {
    ".gitignore": "!.gitignore",
    ".dvc/.gitignore": "!/.dvc",
    PLOT: "!/.dvc/plots/*",
    "data/metrics.json": "!/data/",
    "data/status/scores.json": "!/data/status/**",
    **{
        name: f"!/{name}"
        for name in (*TEMPLATE_FILES, ISSUED, LOCK_FILE, "dvc.lock", ".dvcignore", ".dvc/config")
    },
}


def init(directory: str | Path = ".", *, upgrade: bool = False) -> Path:
    """Make a workspace in `directory`, with git and DVC set up, and return its path.

    No existing file is overwritten. With `upgrade`, the pipeline's files that you have not edited
    are replaced by this release's; beside an edited one, the new version is written as NAME.new.
    """
    root = user_path(directory).resolve()
    if root.exists() and not root.is_dir():
        raise HayrickError(f"{root} is a file. Name a folder.")
    if shutil.which("git") is None:
        raise HayrickError("A workspace needs git, which was not found. Install it.")
    if not is_workspace(root):
        if upgrade:
            raise HayrickError(f"{root} is not a workspace. Run 'hayrick init' without --upgrade.")
        for name in ("dvc.yaml", "prefect.yaml"):
            if (root / name).exists() and (root / name).read_bytes() != template_file(name):
                raise HayrickError(f"{root} already has another {name}. Name a new folder instead.")

    write_files(root, upgrade=upgrade)
    new_repository = ask_git(root, "rev-parse", "--git-dir") is None
    if not new_repository and ask_git(root, "check-ignore", "dvc.yaml"):
        new_repository = True  # DVC cannot work in a folder that the enclosing repository ignores.
    if new_repository:
        ask_git(root, "init", "--quiet")
    _keep_tracked(root)
    if not (root / ".dvc").is_dir():
        init_dvc(root)
        write_template(root, upgrade=False)
    if upgrade and latest_scores(workspace := Workspace.find(root)):
        list_run(workspace, [])  # This lists what an earlier release scored.
    if new_repository:
        # DVC's experiments start from a commit.
        own = [*TEMPLATE_FILES, ISSUED, ".gitignore", ".dvcignore", ".dvc"]
        try:
            commit(root, own, "Make a Hayrick workspace")
        except HayrickError as error:
            console.warn(
                "the new workspace could not be committed, so commit it yourself before you use "
                f"'dvc exp run'. {error}"
            )
    return root


def write_files(root: Path, *, upgrade: bool = False) -> None:
    """Write a workspace's files, without setting up git or DVC."""
    root.mkdir(parents=True, exist_ok=True)
    write_template(root, upgrade=upgrade)
    _add_rules(root, _IGNORED)


def _keep_tracked(root: Path) -> None:
    """Have git track our files, despite the user's ignore rules such as `.*` or `data/`."""
    for example, rule in _TRACKED.items():
        if ask_git(root, "check-ignore", "--no-index", example):
            _add_rules(root, [rule])


def _add_rules(root: Path, rules: Sequence[str]) -> None:
    gitignore = root / ".gitignore"
    lines = gitignore.read_bytes().splitlines() if gitignore.exists() else []
    if missing := [rule.encode() for rule in rules if rule.encode() not in lines]:
        write_bytes(gitignore, b"\n".join([*lines, *missing, b""]))
