"""Turn the settings into plans, with a fingerprint of all that DVC cannot see."""

from dataclasses import replace

from hayrick.benchmarks import task_of
from hayrick.benchmarks.own.gathering import OwnFiles
from hayrick.benchmarks.own.registry import register_own_tasks
from hayrick.config.settings import DataSettings
from hayrick.core import console
from hayrick.core.files import read_json
from hayrick.core.fingerprint import code_fingerprint
from hayrick.core.sources import FetchedFile, SourceFile, is_stored
from hayrick.planning.checkpoints import expand_patterns
from hayrick.planning.fitting import (
    evaluations_of,
    for_downloads,
    for_shards,
    possible_sources,
    warn_of_fallbacks,
    with_length_tokenizer,
)
from hayrick.planning.judges import resolve_judges
from hayrick.planning.models import resolve_model
from hayrick.planning.plans import DataPlan, Plans, RunPlan, SourcePlan, sources_of
from hayrick.planning.settings import Settings
from hayrick.planning.specs import own_expectations, wanted_specs
from hayrick.sources import mirror as mirrors
from hayrick.sources import shards
from hayrick.storage.workspace import Workspace
from hayrick.tokens.pins import LOCK_FILE, Pins


def open_pins(workspace: Workspace) -> Pins:
    lock = workspace.root / LOCK_FILE
    lock = lock if lock.exists() else workspace.home / LOCK_FILE
    return Pins(workspace.store, lock, locate=workspace.locate)


def make_plans(
    settings: Settings,
    workspace: Workspace,
    pins: Pins,
    *,
    ask: bool = False,
    probe: bool = True,
    needs_judges: bool = True,
) -> Plans:
    """Plan which files to fetch, which datasets to build and which models to run on them.

    With `ask`, each server is asked whether it still serves the same model. With `probe`, the files
    that have a fallback are downloaded, to learn whether the fallback is needed. Without
    `needs_judges`, a task may lack its judge, so the plans can be priced but not run.
    """
    register_own_tasks(workspace, settings.data)
    wanted, code = wanted_specs(settings.data), code_fingerprint()
    pins.mirror = workspace.locate(settings.data.mirror) if settings.data.mirror else None
    own_scorers = [task_of(spec) for spec, scorer in wanted if not scorer]
    judges, entailment = resolve_judges(settings, own_scorers, pins, ask=ask, required=needs_judges)
    wanted = [(with_length_tokenizer(s, pins), scorer) for s, scorer in wanted]
    gather = OwnFiles(workspace.store, workspace.locate, settings.data)
    wanted = [(gather.with_own_files(spec), scorer) for spec, scorer in wanted]
    models = {
        label: resolve_model(label, chosen, pins, ask=ask)
        for label, chosen in expand_patterns(settings.models, workspace).items()
    }
    # Where the mirror is on another machine, what was last read from it shows what it has.
    holder = pins.mirror and (pins.mirror if pins.mirror.exists() else workspace.data / "raw")
    evaluations = evaluations_of(wanted, list(models.values()), holder)
    if probe and not pins.mirror:
        fitted = for_downloads([each.spec for each in evaluations], workspace.store)
        evaluations = [replace(e, spec=spec) for e, spec in zip(evaluations, fitted, strict=True)]
    index = shards.index_of(possible_sources(spec for spec, _ in wanted), holder, workspace.store)
    evaluations = [replace(each, spec=for_shards(each.spec, index)) for each in evaluations]
    specs = list({run.spec.name: run.spec for run in evaluations}.values())
    files = list(dict.fromkeys(file for spec in specs for file in sources_of(spec)))
    run = RunPlan(code, models, evaluations, settings.budget, judges, entailment)
    sources = replace(_source_plan(files, settings.data, workspace), shards=index)
    data = DataPlan(code, specs, own_expectations(settings.data, workspace))
    return Plans(sources, data, run)


def plans_to_run(settings: Settings, workspace: Workspace) -> Plans:
    """Make the plans for a run, lock their revisions, and check that this machine can score it."""
    plans = make_plans(settings, workspace, pins := open_pins(workspace), ask=True)
    warn_of_fallbacks(plans.data.specs, pins.mirror)
    pins.save(workspace.root / LOCK_FILE)
    own_scorers = (task_of(each.spec).scorer for each in plans.run.evaluations if not each.scorer)
    for check in dict.fromkeys(scorer.check for scorer in own_scorers if scorer.check):
        check()
    return plans


def _source_plan(files: list[SourceFile], data: DataSettings, workspace: Workspace) -> SourcePlan:
    mirror = data.mirror
    plan = SourcePlan(code_fingerprint(), files, mirror, push_downloads=data.push_downloads)
    files = [file for file in files if not is_stored(file)]
    if mirror is None:
        return plan
    folder, raw = workspace.locate(mirror), workspace.data / "raw/mirror.txt"
    # A clone on another machine has no mirror, but it has what was last read from it.
    if data.push_downloads and not folder.exists() and raw.exists() and raw.read_text() == mirror:
        earlier = {
            file.name: file for file in read_json(raw.with_name("manifest.json"), list[FetchedFile])
        }
        kept = [earlier[file.name] for file in files if file.name in earlier]
        if len(kept) == len(files) and all(workspace.store.has_source(f.sha256) for f in kept):
            console.warn(
                f"the mirror {mirror} does not exist, so the stored copies of its files are used."
            )
            return replace(plan, kept=kept)
    return replace(
        plan, mirrored={f.name: mirrors.require(folder, f, workspace.store) for f in files}
    )
