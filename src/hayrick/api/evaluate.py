"""`hayrick.evaluate`: score a function or a model in memory, in this process."""

from __future__ import annotations

import functools
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from hayrick.api.init import write_files
from hayrick.api.scores import as_frame
from hayrick.config import params
from hayrick.config.settings import DataSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError, IncompleteError, suggest
from hayrick.core.files import describe_invalid, user_path
from hayrick.engines.python.memory import Lent, MemorySettings, is_network, lend
from hayrick.engines.python.threads import CallQueue
from hayrick.inference.budget import Budget
from hayrick.inference.dispatch import run_here
from hayrick.inference.pending import get_replies, get_verdicts
from hayrick.inference.send_plan import OPEN_PLANS
from hayrick.planning.resolve import plans_to_run
from hayrick.planning.selection import Selection, select
from hayrick.planning.settings import Settings, check_label
from hayrick.provenance.listing import add_scores
from hayrick.reporting.tables import incompleteness
from hayrick.scoring.evaluations import keep_scores
from hayrick.scoring.records import Summary
from hayrick.scoring.watching import watched
from hayrick.stages.scratch import scratch_run
from hayrick.storage.runs import noting_run
from hayrick.storage.workspace import Workspace
from hayrick.versioning.absorbing import absorb_archives
from hayrick.versioning.added import archive_if_shared

if TYPE_CHECKING:
    import polars as pl

DEFAULT_WORKSPACE = "hayrick-results"
_DATA = {*DataSettings.model_fields, "judge", "judge_base_url"}
_MODEL = {*MemorySettings.model_fields, "system_message"}
_MODEL -= {"engine", "model", "handle", "is_network", "system"}


def evaluate(
    system: Any,
    *,
    tasks: Sequence[str] | str | None = None,
    lengths: Sequence[int | str] | int | str | None = None,
    samples: int | None = None,
    name: str | None = None,
    revision: str | None = None,
    tokenizer: Any = None,
    mirror: str | Path | None = None,
    workspace: str | Path | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Score a function of a `Request`, or a `transformers` model, and return its scores' rows.

    The scores are stored, and shown under `name` by `scores` and `report`. No stored reply is
    reused, unless `name` and `revision` are both those of an earlier call. `tokenizer` is an
    object, a folder or a Hub name. Any other keyword is a setting of `data` or of a model, such as
    `repeats` or `whole_prompt`. `params.yaml` gives the rest of `data`, and is left as it is.
    Outside a workspace, one is made in ./hayrick-results.

    Raises `IncompleteError` if a sample has no score; `scores` then has the rest.
    """
    system = _unwrapped(system)
    if unknown := sorted(settings.keys() - _DATA - _MODEL):
        hint = suggest(unknown[0], _DATA | _MODEL)
        raise HayrickError(f"hayrick.evaluate has no setting '{unknown[0]}'. {hint}")
    data = {"tasks": tasks, "lengths": lengths, "samples": samples, "mirror": mirror}
    data |= {key: settings.pop(key) for key in settings.keys() & _DATA}
    if "system_message" in settings:
        settings["system"] = settings.pop("system_message")
    with (
        _keeping_random_state(),
        lend(system) as (lent, own),
        tempfile.TemporaryDirectory() as scratch,
    ):
        own |= {"model": _default_name(system) if name is None else name, "revision": revision}
        own["tokenizer"] = _tokenizer_setting(system, tokenizer, scratch)
        model = _model_settings(own | settings)
        place = _find_or_make(workspace)
        with place.using_store(), noting_run(place, "evaluate"):
            scores = _score(place, _settings(place, data, model), lent)
    if message := incompleteness(scores):
        raise IncompleteError(message)
    return as_frame(scores)


def _unwrapped(system: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch and isinstance(
        system, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel
    ):
        system = system.module
    cannot_generate = hasattr(system, "parameters") and hasattr(system, "config")
    if not is_network(system) and (cannot_generate or not callable(system)):
        raise HayrickError(
            f"hayrick.evaluate was given a {type(system).__name__}. Pass a function that takes a "
            "hayrick.Request, or a transformers model that can generate. For a model's name, use "
            "hayrick.run(models='ENGINE:NAME')."
        )
    return system


def _default_name(system: Any) -> str:
    if is_network(system):
        return Path(system.config.name_or_path).name.lstrip(".") or type(system).__name__
    named = system.func if isinstance(system, functools.partial) else system
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def _tokenizer_setting(system: Any, tokenizer: Any, scratch: str) -> str | None:
    """The tokenizer's name or folder. An object is saved to a folder, and pinned from there."""
    if tokenizer is None and is_network(system):
        raise HayrickError("A model in memory needs its tokenizer. Pass it as 'tokenizer'.")
    if tokenizer is None:
        return None
    if isinstance(tokenizer, str | Path):
        folder = user_path(tokenizer)
        return str(folder.absolute() if folder.is_dir() else tokenizer)
    if not hasattr(tokenizer, "save_pretrained"):
        raise HayrickError(
            f"'tokenizer' is a {type(tokenizer).__name__}. Pass a transformers tokenizer, its "
            "folder or its name on the Hub."
        )
    tokenizer.save_pretrained(scratch)
    return scratch


def _model_settings(given: dict[str, Any]) -> MemorySettings:
    try:
        model = MemorySettings.model_validate(given)
        check_label(model.model)
    except ValueError as error:
        problem = describe_invalid(error) if isinstance(error, ValidationError) else str(error)
        problem = problem.replace("model: ", "name: ", 1).replace("Value error, ", "")
        raise HayrickError(f"hayrick.evaluate: {problem}.") from None
    return model


def _find_or_make(given: str | Path | None) -> Workspace:
    """Find the workspace, or make one without git and DVC, which `hayrick init` can add later."""
    if given is None and (current := Workspace.current()):
        return current
    root = user_path(given or DEFAULT_WORKSPACE).resolve()
    if not root.exists() or (root.is_dir() and not any(root.iterdir())):
        write_files(root)
        console.say(f"The scores are kept in the new workspace {root}. Run 'hayrick report' there.")
    return Workspace.find(root)


def _settings(workspace: Workspace, data: dict[str, Any], model: MemorySettings) -> Settings:
    document, flags = params.read_document(workspace.params), Selection.__dataclass_fields__
    if others := {key: value for key, value in data.items() if key not in flags}:
        DataSettings.from_arguments(others)
        document["data"] = type(document)({**(document.get("data") or {}), **others})
    selection = Selection(**{key: value for key, value in data.items() if key in flags})
    settings = select(document, selection, workspace.root)
    return settings.model_copy(update={"models": {model.model: model}})


def _score(workspace: Workspace, settings: Settings, lent: Lent) -> list[Summary]:
    workspace.claims.announce()
    if settings.all_judges or any(model.revision for model in settings.models.values()):
        absorb_archives(workspace)  # They may hold replies to reuse.
    plans = plans_to_run(settings, workspace)
    budget = Budget(plans.run.budget)
    with scratch_run(workspace, plans, until="validate") as place:
        get_replies(place, budget, watched(functools.partial(_send_from_this_thread, lent)))
        get_verdicts(place, budget, watched(run_here))
        scores = [summary for summary, _, _ in keep_scores(place)]
    add_scores(workspace, scores)
    archive_if_shared(workspace)
    return scores


def _send_from_this_thread(lent: Lent, plan_id: str) -> None:
    """Call the system on this thread, while another thread drives the sending.

    The caller's context managers, such as `torch.no_grad`, may apply only on this thread.
    """
    calls = lent.calls = CallQueue()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(run_here, plan_id)
        sending.add_done_callback(lambda _: calls.close())
        try:
            calls.serve()
        except BaseException:
            OPEN_PLANS[plan_id].cancelled.set()
            raise
    sending.result()


@contextmanager
def _keeping_random_state() -> Iterator[None]:
    """Restore the random generators, so that evaluating does not change a training run."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        if numpy := sys.modules.get("numpy"):
            restore.callback(numpy.random.set_state, numpy.random.get_state())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
