"""List the ways in which a score departs from its benchmark. With none, it is official."""

from collections.abc import Iterator, Sequence
from typing import Any

from hayrick.benchmarks import task_of
from hayrick.core.lengths import show_length
from hayrick.core.sources import FetchedFile
from hayrick.core.task import Judge, Spec, Task
from hayrick.engines.base import Model
from hayrick.planning.fitting import fallbacks, is_uncut
from hayrick.planning.plans import Evaluation
from hayrick.scoring.records import UNPINNED
from hayrick.tokens.encodings import ENCODINGS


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
    found += [*task.departures, *_of_data(spec, task), *_of_model(spec, task, model)]
    if task.unlimited_reply and cut_replies:
        found.append("replies are cut off where the benchmark sets no limit; raise 'max_tokens'")
    if evaluation.scorer:
        found.append(f"scorer {evaluation.scorer}, not {task.scorer.name}")
    return [*found, *(_of_judge(*judging) if judging else ())]


def _of_judge(own: Judge, judge: Model) -> Iterator[str]:
    settings = judge.settings
    if own.model and settings.model != own.model:
        yield f"judge {settings.model}, not {own.model}"
    elif own.by_chat and (dtype := getattr(settings, "dtype", None)) != "bfloat16":
        yield f"the entailment model runs in {dtype}, not bfloat16"
    if judge.decoding(own.decoding) != own.decoding or _extra_body(judge):
        yield "the judge's request settings are changed"


def _of_data(spec: Spec, task: Task) -> Iterator[str]:
    if is_uncut(spec):
        yield "nothing is cut, since the model has no tokenizer"
    if spec.length is not None and spec.length not in task.lengths:
        own_lengths = " or ".join(map(show_length, task.lengths))
        yield f"length {show_length(spec.length)}, not {own_lengths}"
    if spec.samples != task.samples:
        yield f"samples {spec.samples}, not {task.samples or 'all'}"
    if spec.seed != task.seed:
        yield f"seed {spec.seed}, not {task.seed}"
    if spec.documents:
        yield "the filler is your own documents"
    if spec.max_words is not None:
        yield f"rows over {spec.max_words} words are dropped"
    for name, own in task.options.items():
        if spec.options[name] != own:
            yield f"{name} {spec.options[name]}, not {own}"


def _of_model(spec: Spec, task: Task, model: Model) -> Iterator[str]:
    own = task.decoding(spec)
    wanted, sent = own.settings(), model.decoding(own).settings()
    for name in {**wanted, **sent}:
        if sent.get(name) != wanted.get(name) and not (
            name == "max_tokens" and task.unlimited_reply
        ):
            yield f"{name} {sent.get(name, 'not sent')}, not {wanted.get(name, 'unset')}"
    if _extra_body(model):
        yield f"further request settings: {', '.join(sorted(_extra_body(model)))}"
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
    if spec.chat_only and spec.tokenizer and not encoding:
        yield "an open model is sent chat where the benchmark sends a plain completion"
    if spec.mode == "completion" and not task.fits_model:
        yield "a chat prompt is sent as a plain completion"


def _extra_body(model: Model) -> dict[str, Any]:
    return dict(model.identity.get("serving", {}).get("extra_body", {}))
