"""Choose each task's judge and the entailment model, and resolve them like any other model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hayrick.benchmarks import SUITES, all_tasks, expand
from hayrick.config.models import ModelSettings
from hayrick.core.errors import HayrickError, some_of, suggest
from hayrick.core.scorer import Judge
from hayrick.core.sources import OWN
from hayrick.core.task import Task
from hayrick.engines.base import Model
from hayrick.engines.entailment import entailment_settings
from hayrick.engines.openai.settings import OpenAISettings
from hayrick.planning.models import resolve_model
from hayrick.planning.settings import EntailmentChoice, Settings
from hayrick.tokens.pins import Pins


def resolve_judges(
    settings: Settings, tasks: Sequence[Task], pins: Pins, *, ask: bool, required: bool
) -> tuple[dict[str, Model], Model | None]:
    """The judge of each task that needs one, and the entailment model if any task needs that.

    Unless judges are `required`, a task for which none is set is left out.
    """
    _check_names(settings.judges)
    chosen: dict[str, ModelSettings] = {}
    entailment = None
    for task in tasks:
        if task.judge and task.judge.by_chat and settings.entailment.model != "judge":
            entailment = task.judge.model
        elif task.judge and (own := _chosen_judge(settings, task)):
            chosen[task.name] = _for_protocol(own, task.judge)
        elif task.judge and required:
            raise _no_judge(task.name, task.judge)
    judges: dict[str, Model] = {}
    for name, own in chosen.items():
        sharing = [other for other in chosen if chosen[other] == own]
        label = "judge" if len(sharing) == len(chosen) else f"judge ({some_of(sharing, 2)})"
        judges[name] = judges.get(sharing[0]) or resolve_model(label, own, pins, ask=ask)
    return judges, _entailment_model(settings.entailment, entailment, pins) if entailment else None


def _check_names(judges: Mapping[str, ModelSettings]) -> None:
    judged = [name for name in (*SUITES, *all_tasks()) if any(t.judge for t in expand([name]))]
    for name in judges:
        if name not in judged and not name.startswith(OWN):
            raise HayrickError(
                f"params.yaml: judges.{name}: no suite or task of that name is scored by a judge. "
                f"{suggest(name, judged)}"
            )


def _chosen_judge(settings: Settings, task: Task) -> ModelSettings | None:
    """The most specific judge: the task's, else its smallest suite's, else the general one."""
    suites = [suite for suite in SUITES.values() if task in suite.tasks]
    names = [task.name, *(suite.name for suite in sorted(suites, key=lambda s: len(s.tasks)))]
    return next(filter(None, map(settings.judges.get, names)), settings.judge)


def _no_judge(task: str, own: Judge) -> HayrickError:
    advice = own.retirement_notice or (own.model and f"The benchmark's own is {own.model}.")
    return HayrickError(
        f"{task} is scored by a judge, and none is set. "
        f"Add 'judge:' to params.yaml, or pass --judge ENGINE:NAME. {advice or ''}".rstrip()
    )


def _for_protocol(chosen: ModelSettings, own: Judge) -> ModelSettings:
    """Add the settings that the benchmark gives its judge, unless the user has set them."""
    if own.is_own(chosen.model):
        if own.reasoning_effort and isinstance(chosen, OpenAISettings):
            body = {"reasoning_effort": own.reasoning_effort, **chosen.extra_body}
            return chosen.model_copy(update={"extra_body": body})
    elif own.adapts_temperature and chosen.temperature is None:
        if _reasons(chosen):
            return chosen.model_copy(update={"omit": (*chosen.omit, "temperature")})
        return chosen.model_copy(update={"temperature": 0.0})
    return chosen


def _reasons(settings: ModelSettings) -> bool:
    """Whether its settings show that it is a reasoning model."""
    effort = getattr(settings, "extra_body", {}).get("reasoning_effort", "none")
    return bool(settings.thinking_tokens) or effort != "none"


def _entailment_model(chosen: EntailmentChoice, own: str, pins: Pins) -> Model:
    name = chosen.model or own
    settings = entailment_settings(
        model=name,
        revision=chosen.revision,
        dtype=chosen.dtype or ("bfloat16" if name == own else None),
        device=chosen.device,
        concurrency=chosen.batch_size,
    )
    try:
        model = resolve_model("entailment", settings, pins)
    except HayrickError as error:
        raise HayrickError(
            f"Citations are checked by {name}. {error} To use another model, set 'entailment:' in "
            "params.yaml to its name, or to 'judge'."
        ) from None
    # Its engine fits each pair to the window itself, so nothing is counted beforehand.
    return replace(model, tokenizer=None, own_window=None)
