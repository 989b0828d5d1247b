"""The little that Hayrick does with git."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hayrick.core.errors import HayrickError


def run_git(folder: Path, *arguments: str) -> str:
    """Run git and return its output. It never waits for a password."""
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise HayrickError("git was not found. Install it.") from None
    if done.returncode:
        # A URL can hold a token.
        message = re.sub(r"://[^/\s]*@", "://", " ".join(done.stderr.split()))
        raise HayrickError(f"git failed: {message[:500]}")
    return done.stdout.strip()


def ask_git(folder: Path, *arguments: str) -> str | None:
    """Like `run_git`, but None if git fails."""
    try:
        return run_git(folder, *arguments)
    except HayrickError:
        return None


def commit(root: Path, paths: Sequence[str], message: str) -> None:
    """Commit these paths, if they have changed, and nothing else, whatever is staged."""
    paths = [path for path in paths if (root / path).exists()]
    if not run_git(root, "status", "--porcelain", "--", *paths):
        return
    known = ask_git(root, "var", "GIT_COMMITTER_IDENT") and ask_git(root, "var", "GIT_AUTHOR_IDENT")
    identity = [] if known else ["-c", "user.name=Hayrick", "-c", "user.email=hayrick@localhost"]
    run_git(root, "add", "--", *paths)
    run_git(root, *identity, "commit", "--quiet", "-m", message, "--", *paths)


def push(root: Path) -> None:
    """Push the current branch, if there is a remote."""
    remotes = run_git(root, "remote").split()
    if not remotes:
        return
    branch = ask_git(root, "symbolic-ref", "--short", "HEAD")
    if branch is None:
        raise HayrickError("The workspace is on no branch, so it cannot be pushed. Switch to one.")
    default = "origin" if "origin" in remotes else remotes[0]
    remote = ask_git(root, "config", f"branch.{branch}.remote") or default
    run_git(root, "push", "--quiet", remote, f"HEAD:refs/heads/{branch}")
