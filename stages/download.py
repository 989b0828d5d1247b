"""Get the pinned source files and prompt wording, or read them from the mirror."""

from hayrick.core.files import fresh_folder, link, write_json
from hayrick.core.sources import is_stored, raw_name
from hayrick.planning.plans import SourcePlan, read_plan
from hayrick.sources.fetch import fetch_all
from hayrick.stages.runner import main
from hayrick.storage.workspace import Workspace


def run(workspace: Workspace) -> None:
    plan = read_plan(workspace, SourcePlan)
    mirror = workspace.locate(plan.mirror) if plan.mirror else None
    if plan.kept is None:
        fetched = fetch_all(plan.files, mirror, workspace.store)
    else:
        fetched = {file: workspace.store.source(file.sha256) for file in plan.kept}
        fetched |= fetch_all(filter(is_stored, plan.files), None, workspace.store)
    raw = fresh_folder(workspace.data / "raw")
    if plan.mirror:
        (raw / "mirror.txt").write_text(plan.mirror)
    for file, path in fetched.items():
        link(path, raw / raw_name(file))
    write_json(raw / "manifest.json", list(fetched))


if __name__ == "__main__":
    main(run)
