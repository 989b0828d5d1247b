"""Measure each source row, and note why any is dropped."""

from hayrick.data.outputs import open_inputs, write_rows
from hayrick.data.selection import filter_rows
from hayrick.stages.runner import main
from hayrick.storage.workspace import Workspace


def run(workspace: Workspace) -> None:
    write_rows(workspace, "filtered", lambda spec: filter_rows(open_inputs(workspace, spec)))


if __name__ == "__main__":
    main(run)
