"""Choose the rows to evaluate."""

from hayrick.data.outputs import read_rows, write_rows
from hayrick.data.selection import choose_rows
from hayrick.stages.runner import main
from hayrick.storage.workspace import Workspace


def run(workspace: Workspace) -> None:
    write_rows(
        workspace, "sampled", lambda spec: choose_rows(spec, read_rows(workspace, "filtered", spec))
    )


if __name__ == "__main__":
    main(run)
