"""List the ways in which a score departs from its benchmark. With none, it is official."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hayrick.benchmarks import task_of
from hayrick.benchmarks.haystack import STARTER, STARTER_QUESTIONS, default_samples
from hayrick.core.lengths import show_length
from hayrick.core.prompts import Decoding
from hayrick.core.samples import Spec
from hayrick.core.scorer import Judge
from hayrick.core.sources import FetchedFile
from hayrick.core.task import Task
from hayrick.engines import ENGINES
from hayrick.engines.base import Model, provider_of
from hayrick.engines.hosted.settings import NativeSettings
from hayrick.planning.fitting import fallbacks, is_uncut
from hayrick.planning.plans import Evaluation
from hayrick.scoring.records import IMPORTED, LOGGED_KEYS, PARTIAL_PROMPT, UNPINNED, Provenance
from hayrick.tokens.encodings import ENCODINGS

_API_DEFAULT = 1.0  # Of both `temperature` and `top_p`.
# Request settings that change no reply: by their name, or at these values.
_BOOKKEEPING = {
    *("user", "metadata", "store", "safety_identifier", "service_tier", "priority"),
    *("prompt_cache_key", "prompt_cache_retention", "cache_prompt", "cache_salt", "keep_alive"),
}
_SWITCHED_OFF = {
    **dict.fromkeys(("repetition_penalty", "repeat_penalty"), (1,)),
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "min_p"), (0,)),
    "top_k": (-1, 0),
}


def deviations(
    evaluation: Evaluation,
    files: Sequence[FetchedFile],
    model: Model,
    judging: tuple[Judge, Model] | None,
    cut_replies: int,
) -> list[str]:
    spec, task = evaluation.spec, task_of(evaluation.spec)
    found = [file.name + UNPINNED for file in files if not file.pinned]
    found += fallbacks([spec])
    if spec.questions or task.code:  # There is no protocol to hold it against.
        return ["it is your own task, not a published benchmark", *_of_model(spec, task, model)]
    found += task.departures
    if is_uncut(spec):
        found.append("nothing is cut, since the model has no tokenizer")
    found += [*_of_data(spec, task), *_of_model(spec, task, model)]
    if task.unlimited_reply and cut_replies:
        found.append("replies are cut off where the benchmark sets no limit; raise 'max_tokens'")
    if evaluation.scorer:
        found.append(f"scorer {evaluation.scorer}, not {task.scorer.name}")
    return [*found, *(_of_judge(*judging) if judging else ())]


def import_deviations(made_from: Provenance) -> list[str]:
    """An imported score is never official, since no log proves how its replies were asked for."""
    spec, prompts = made_from.spec, made_from.imported.prompts if made_from.imported else {}
    found = [
        "its samples are the log's own" if file.name == LOGGED_KEYS else file.name + UNPINNED
        for file in made_from.files
        if not file.pinned
    ]
    found += [f"some of its prompts are {how}" for how in ("cut", "different") if prompts.get(how)]
    return [IMPORTED, *found, *_of_data(spec, task_of(spec))]


def _of_judge(own: Judge, judge: Model) -> Iterator[str]:
    name = judge.identity.get("model", "from a local folder")
    dtype = judge.identity.get("serving", {}).get("dtype", "its own precision")
    if own.model and not own.is_own(name):
        yield f"judge {name}, not {own.model}" + (", which is retired" if own.retired else "")
    elif own.by_chat and dtype != "bfloat16":
        yield f"the entailment model runs in {dtype}, not bfloat16"
    further = {name: judge.extra_body[name] for name in _further_settings(judge)}
    wanted = {"reasoning_effort": own.reasoning_effort} if own.reasoning_effort else {}
    changed = _changes(own.decoding, judge, any_budget=own.unlimited_reply) or further != wanted
    # A stand-in for such a judge is a deviation already, and is meant to have other settings.
    if changed and (own.is_own(name) or not own.adapts_temperature):
        yield "the judge's request settings are changed"
    if judge.identity.get("system"):
        yield "the judge is given a system message of your own"


def _of_data(spec: Spec, task: Task) -> Iterator[str]:
    if spec.length is not None and spec.length not in task.lengths:
        own_lengths = " or ".join(map(show_length, task.lengths))
        yield f"length {show_length(spec.length)}, not {own_lengths}"
    if spec.samples != (own := default_samples(task, spec.questions_per_haystack)):
        yield f"samples {spec.samples}, not {own or 'all'}"
    if spec.repeats not in task.repeats:
        yield f"repeats {spec.repeats}, not {' or '.join(map(str, task.repeats))}"
    if spec.seed != task.seed:
        yield f"seed {spec.seed}, not {task.seed}"
    is_starter = task in STARTER.tasks and spec.questions_per_haystack == STARTER_QUESTIONS
    if spec.shares_haystacks and not is_starter:
        yield f"{spec.questions_per_haystack} questions share each haystack"
    if spec.documents:
        yield "the filler is your own documents"
    if spec.max_words is not None:
        yield f"rows over {spec.max_words} words are dropped"
    for name, own in task.options.items():
        if spec.options[name] != own and name not in task.free_options:
            yield f"{name} {spec.options[name]}, not {own}"


def _of_model(spec: Spec, task: Task, model: Model) -> Iterator[str]:
    own = task.decoding(spec)
    changes = [
        _changes(own, model, official=each, any_budget=task.unlimited_reply)
        for each in (own, *task.other_decodings(spec))
    ]
    if all(changes):
        yield from changes[0]
    elif task.follow_up:
        yield from (f"{c} in the second request" for c in _changes(task.follow_up.decoding, model))
    if further := _further_settings(model):
        yield f"further request settings: {', '.join(further)}"
    if model.identity.get("partial_prompt"):
        yield PARTIAL_PROMPT
    if model.identity.get("system"):
        yield "the model is given a system message of your own"
    if model.chat_template is not None:
        yield "a chat template other than the model's own"
    if task.unit == "tokens" and spec.tokenizer is None and not is_uncut(spec):
        yield "the length is in estimated tokens, since the model has no tokenizer"
    encoding = spec.tokenizer and spec.tokenizer.encoding
    if (
        spec.tokenizer
        and encoding
        and ENCODINGS[encoding].sha256 not in spec.tokenizer.sha256.values()
    ):
        yield ENCODINGS[encoding].name + UNPINNED
    if spec.chat_only and model.is_open:
        yield (
            "an open model is sent chat where the benchmark sends a plain completion; "
            + _how_to_send_completions(model.settings.engine)
        )
    if task.prefills and spec.mode == "chat" and not spec.prefill and model.is_open:
        yield "an open model gets no prefill where the benchmark has one; set 'prefill: true'"
    if spec.mode == "completion" and not task.suits_base_models:
        yield "a chat prompt is sent as a plain completion"


def _how_to_send_completions(engine: str) -> str:
    if engine in ENGINES and issubclass(provider_of(engine).settings_type, NativeSettings):
        return f"the {engine} engine takes chat only, so use the vllm or openai engine"
    return "set 'completions: true'"


def _changes(
    own: Decoding, model: Model, *, official: Decoding | None = None, any_budget: bool = False
) -> list[str]:
    """How the model's settings make a request differ in effect from `official`, or else `own`."""
    sent, official = model.decoding(own), official or own
    shown = sent.settings()
    # An open model's default temperature varies by server, so only a hosted API's is known.
    if sent.temperature is None and official.temperature is not None and not model.is_open:
        sent = replace(sent, temperature=_API_DEFAULT)
    wanted, used = _in_effect(official), _in_effect(sent)
    ignored = {"max_tokens": any_budget, "seed": official.temperature == 0}
    return [
        f"{name} {shown.get(name, 'not sent')}, not {official.settings().get(name, 'unset')}"
        for name in wanted | used
        if used.get(name) != wanted.get(name) and not ignored.get(name)
    ]


def _in_effect(decoding: Decoding) -> dict[str, Any]:
    """A stop string ends the answer at the same place whether it is sent or applied afterwards."""
    stop, top_p = (*decoding.stop, *decoding.cut_at), decoding.top_p or _API_DEFAULT
    return replace(decoding, stop=stop, cut_at=(), top_p=top_p).settings()


def _further_settings(model: Model) -> list[str]:
    """The names in `extra_body` that can change a reply."""
    return sorted(
        name
        for name, value in model.extra_body.items()
        if name not in _BOOKKEEPING and value not in _SWITCHED_OFF.get(name, ())
    )
