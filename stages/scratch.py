"""Run the data stages in this process, for commands that leave `data/` and DVC alone."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hayrick.planning.plans import Plans, write_plans
from hayrick.storage.workspace import Workspace
from hayrick.versioning.template import stage_names


@contextmanager
def scratch_run(workspace: Workspace, plans: Plans, *, until: str) -> Iterator[Workspace]:
    """Take plans through the stages after resolve, without DVC, in a scratch folder for `data/`."""
    workspace.store.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.store.cache) as scratch:
        place, names = replace(workspace, data=Path(scratch)), stage_names()
        write_plans(place, plans)
        for name in names[1 : names.index(until) + 1]:
            importlib.import_module(f"hayrick.stages.{name}").run(place)
        yield place
