"""From the `data` settings to the datasets that they ask for."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

from hayrick.benchmarks import SUITES, TASKS, all_tasks, expand
from hayrick.benchmarks.haystack import STARTER, STARTER_QUESTIONS, default_samples
from hayrick.benchmarks.own.registry import (
    declaration,
    question_settings,
    register_tasks,
    with_baselines,
    without_baselines,
)
from hayrick.config.expectations import OwnExpectations, read_expectations
from hayrick.config.settings import AUTO, DataSettings, Override, TaskSettings
from hayrick.core import console
from hayrick.core.baselines import RETRIEVAL_TOKENS, is_control, whole_context_task
from hayrick.core.errors import HayrickError, some_of, suggest
from hayrick.core.lengths import Length, parse_level, show_length
from hayrick.core.samples import Spec
from hayrick.core.task import Between, Task
from hayrick.planning.settings import load_settings
from hayrick.scorers.answers import SCORERS
from hayrick.scorers.likelihood import LIKELIHOOD, require_targets
from hayrick.storage.workspace import Workspace

_SEARCH_LENGTHS, _SEARCH_SAMPLES = tuple(4096 << step for step in range(6)), 100
# A search shares haystacks by default, but keeps enough of them, and room for every fact.
_SEARCH_QUESTIONS, _SEARCH_HAYSTACKS, _TOKENS_PER_QUESTION = 10, 10, 200
_SHARING = "questions_per_haystack"
_SHORTEST_SHARED_STARTER = 512


def wanted_specs(data: DataSettings) -> list[tuple[Spec, str | None]]:
    """Each selected task at each of its lengths, with the scorer that replaces its own."""
    for name, override in data.overrides.items():
        check_override(name, override, f"params.yaml: data.overrides.{name}")
    wanted, selected = [], expand(with_baselines(data))
    if data.documents and not any(task.takes_documents for task in selected):
        console.warn("'data.documents' has no effect, since no selected task uses it as filler.")
    _warn_if_unshared(selected, data)
    for task in selected:
        chosen, declared = _settings_for(task, data), question_settings(task.name, data)
        scorer, filler = chosen.get("scorer"), task.takes_documents and chosen.get("documents")
        if declared and declared.scorer == LIKELIHOOD:
            scorer = scorer or LIKELIHOOD
        if scorer is not None and scorer not in (*SCORERS, LIKELIHOOD, task.scorer.name):
            raise HayrickError(
                f"params.yaml: there is no scorer '{scorer}' for {task.name}. "
                f"Choose from {', '.join([*SCORERS, LIKELIHOOD])}."
            )
        if scorer == LIKELIHOOD:
            require_targets(task)
        if declared and declared.retrieval:
            chosen.setdefault(RETRIEVAL_TOKENS, declared.retrieval)
        for length in _lengths(task, chosen, selected):
            questions = _questions(task, length, chosen, data)
            spec = Spec(
                task=task.name,
                version=task.version,
                length=length,
                samples=chosen.get("samples", default_samples(task, questions)),
                repeats=chosen.get("repeats", 1),
                seed=chosen.get("seed", task.seed),
                max_words=None if task.unit == "words" else chosen.get("max_words"),
                options=_options(task, chosen),
                documents=declared.documents if declared else filler or None,
                questions=declaration(declared) if declared else None,
                own=dict(task.code),
                questions_per_haystack=questions,
            )
            wanted.append((spec, None if scorer == task.scorer.name else scorer))
    return wanted


def own_expectations(data: DataSettings, workspace: Workspace) -> dict[str, OwnExpectations]:
    """The user's expectations of each selected task that has some."""
    read = functools.cache(lambda name: read_expectations(workspace.locate(name), name))
    selected = expand(with_baselines(data))
    files = {task.name: _settings_for(task, data).get("expectations") for task in selected}
    return {task: read(name) for task, name in files.items() if name}


def _questions(task: Task, length: Length, chosen: dict[str, Any], data: DataSettings) -> int:
    """How many questions share each of a dataset's haystacks.

    `auto` does not share if the user chose `samples`, since sharing would weaken the tests.
    """
    given = chosen.get(_SHARING, 1) if task.can_share else 1
    if given != AUTO:
        return int(given)
    is_starter = STARTER.name in data.tasks and task in STARTER.tasks and "samples" not in chosen
    return STARTER_QUESTIONS if is_starter and int(length or 0) >= _SHORTEST_SHARED_STARTER else 1


def _asks_to_share(given: object) -> bool:
    return given not in (None, 1, AUTO)


def _warn_if_unshared(selected: Sequence[Task], data: DataSettings) -> None:
    unable = (task for task in selected if not task.can_share and not is_control(task.name))
    if names := [t.name for t in unable if _asks_to_share(_settings_for(t, data).get(_SHARING))]:
        console.warn(
            f"{some_of(names, 3)} cannot share haystacks, so '{_SHARING}' has no effect there."
        )


def _options(task: Task, chosen: dict[str, Any]) -> dict[str, Any]:
    options = {name: type(own)(chosen.get(name, own)) for name, own in task.options.items()}
    for name, allowed in task.allowed.items():
        if options[name] not in allowed:
            shown = allowed if isinstance(allowed, Between) else " or ".join(map(str, allowed))
            raise HayrickError(
                f"{task.name} cannot have '{name}: {options[name]}'. It should be {shown}."
            )
    return options


def _settings_for(task: Task, data: DataSettings) -> dict[str, Any]:
    """A task's settings. Its own override wins over its suite's, and that over the general one."""
    own_names = {task.name, whole_context_task(task.name)}
    covering = [name for name in data.overrides if name in own_names or task in expand([name])]
    covering.sort(key=lambda name: (name not in SUITES, name == task.name, -len(expand([name]))))
    chosen = data.model_dump(include=set(TaskSettings.model_fields), exclude_none=True)
    for name in covering:
        chosen.update(data.overrides[name].model_dump(exclude_none=True))
    return chosen


def _lengths(task: Task, chosen: dict[str, Any], selected: Sequence[Task]) -> list[Length]:
    """The lengths to run a task at. It skips a level that only another selected task has."""
    given, limit = chosen.get("lengths"), chosen.get("max_words")
    others = {parse_level(own) for each in selected if each.unit == "level" for own in each.lengths}
    if given and task.unit != "level":
        if 0 in given and 0 not in others:
            raise HayrickError(f"0 is not a length of {task.name}; write one like 8192 or 8k.")
        if not (given := [length for length in given if length]):
            return []
    if task.unit == "words" and limit is not None:
        # The length of such a task is its limit on words, so the two settings are one.
        return list(dict.fromkeys(min(length, limit) for length in given or [limit]))
    if given is None and task.length_for_window:
        return [None]  # It is decided when the dataset is fitted to a model.
    if given is None or task.unit == "none":
        return list(task.default_lengths or task.lengths)
    if task.unit != "level":
        return list(dict.fromkeys(given))
    levels = {parse_level(level): level for level in task.lengths}
    if unknown := [length for length in given if length not in others]:
        raise HayrickError(
            f"{task.name} has no level {unknown[0] / 1024:g}k. "
            f"Choose from {', '.join(map(show_length, task.lengths))}."
        )
    return [levels[length] for length in dict.fromkeys(given) if length in levels]


def check_override(name: str, override: Override, where: str) -> None:
    if name not in (names := [*SUITES, *all_tasks()]):
        raise HayrickError(f"{where}: no such suite or task. {suggest(name, names)}")
    tasks = expand([name])
    if override.documents and not any(task.takes_documents for task in tasks):
        raise HayrickError(
            f"{where}: {name} takes no filler text from 'documents'. Remove that key."
        )
    if _asks_to_share(override.questions_per_haystack) and not any(t.can_share for t in tasks):
        raise HayrickError(f"{where}: {name} cannot share haystacks. Remove '{_SHARING}'.")
    options = {key: own for task in tasks for key, own in task.options.items()}
    for key, value in (override.model_extra or {}).items():
        if key not in options:
            if owners := [task.name for task in TASKS.values() if key in task.options]:
                raise HayrickError(
                    f"{where}: '{key}' is an option of {some_of(owners, 3)} only. "
                    "'hayrick tasks' lists each variant that is a task of its own."
                )
            known = [*TaskSettings.model_fields, *options]
            raise HayrickError(f"{where}: unknown key '{key}'. {suggest(key, known)}")
        kind = type(options[key])
        if type(value) is not kind and (type(value), kind) != (int, float):
            raise HayrickError(f"{where}.{key}: it should be a value like {options[key]!r}.")


def with_search_defaults(data: DataSettings) -> DataSettings:
    """The settings for `find-length`, with its default lengths and samples filled in.

    A task that has levels, or more than three lengths of its own, defaults to those.
    """
    overrides = dict(data.overrides)
    for task in expand(data.tasks):
        chosen = _settings_for(task, data)
        own = task.lengths if len(task.lengths) > 3 or task.unit == "level" else _SEARCH_LENGTHS
        defaults = {"lengths": own if task.unit != "none" else None, "samples": _SEARCH_SAMPLES}
        if task.can_share and task.name in TASKS:  # Only the user knows whether their own can.
            defaults[_SHARING] = _search_questions(defaults | chosen)
        earlier = overrides[task.name].model_dump() if task.name in overrides else {}
        missing = {key: value for key, value in defaults.items() if chosen.get(key, AUTO) == AUTO}
        overrides[task.name] = Override.model_validate(earlier | missing)
    return without_baselines(data).model_copy(update={"overrides": overrides})


def _search_questions(chosen: dict[str, Any]) -> int:
    fitting = min(chosen["lengths"]) // _TOKENS_PER_QUESTION
    return int(max(min(_SEARCH_QUESTIONS, chosen["samples"] // _SEARCH_HAYSTACKS, fitting), 1))


def register_nearby(
    names: Collection[str] | None = None, workspace: Workspace | None = None
) -> tuple[Workspace | None, DataSettings]:
    """Load the tasks of this or the current workspace, unless all `names` are built in."""
    if names is not None and set(names) <= {*SUITES, *TASKS}:
        return None, DataSettings()
    workspace = workspace or Workspace.current()
    data = load_settings(workspace.params).data if workspace else DataSettings()
    register_tasks(workspace, data, names)
    return workspace, data
