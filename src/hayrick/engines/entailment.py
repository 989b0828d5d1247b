"""An entailment model in this process. Requests that wait at the same time run as one batch.

A prompt's second and fourth segments are the premise and the claim. A model that generates reads
the whole prompt, and a classifier the pair. The reply is 1 or 0; the reason is the model's word.
"""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.prompts import Request
from hayrick.core.replies import Completion, Fault, Response
from hayrick.engines.base import Engine, Model
from hayrick.engines.transformers import loading
from hayrick.engines.transformers.provider import TransformersProvider
from hayrick.engines.transformers.settings import TransformersSettings
from hayrick.sources import hub
from hayrick.storage.workspace import Workspace
from hayrick.tokens.tokenizer import import_transformers, load_tokenizer

_ENGINE = "entailment"
_USUAL_WINDOW = 512
_PLAIN_TRUTH = "The house has a red door."
_WORDS_FOR_ENTAILED = ("1", "yes", "entailment")


@dataclass
class _Waiting:
    request: Request
    result: Completion | Fault | None = None


class EntailmentEngine:
    replicas = 1

    def __init__(self, model: Model[TransformersSettings], workspace: Workspace) -> None:
        self._entailed = _entailed_label(model, _configuration(model, workspace))
        folder = loading.weights_folder(model, workspace)
        kind = "Seq2SeqLM" if self._entailed is None else "SequenceClassification"
        self._tokenizer = load_tokenizer(folder, None)
        self._network = loading.load_weights(model, folder, f"AutoModelFor{kind}")
        self._batch_size, self._name = model.settings.concurrency, model.identity.get("model")
        self.concurrency = 2 * self._batch_size  # One batch gathers while another runs.
        self._queue: list[_Waiting] = []
        self._busy = threading.Lock()
        self._word: str | None = None

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        self._queue.append(own := _Waiting(request))
        while own.result is None:
            with self._busy:
                if own.result is None:
                    batch = self._queue[: self._batch_size]
                    del self._queue[: len(batch)]
                    self._settle(batch)
        if isinstance(own.result, Fault):
            raise own.result
        return Response.of(own.result)

    def _settle(self, batch: Sequence[_Waiting]) -> None:
        import torch

        answer = self._generate if self._entailed is None else self._classify
        try:
            with torch.inference_mode():
                answers = answer([each.request for each in batch])
        except Fault as fault:
            for each in batch:
                each.result = fault
            return
        except Exception as error:  # torch and the Rust tokenizers each raise their own kinds.
            for each in batch:
                reason = f"the entailment model failed: {first_line(error)}; lower 'batch_size'"
                each.result = Fault("rejected", reason)
            return
        for each, (text, reason_given) in zip(batch, answers, strict=True):
            each.result = Completion(text, "stop", reason_given, served_model=self._name)

    def _generate(self, requests: Sequence[Request]) -> list[tuple[str, str | None]]:
        """Ask a generating model. Only its answer to a trivial entailment counts as yes."""
        tokens = requests[0].decoding.max_tokens
        if self._word is None:
            segments = list(requests[0].prompt.messages[0].segments)
            segments[1:4:2] = [_PLAIN_TRUTH] * 2
            (self._word,) = self._continue(["".join(segments)], tokens)
        if self._word.lower() not in _WORDS_FOR_ENTAILED:
            reason = (
                f"the model answers '{self._word}' instead of 1 for a claim that is plainly "
                "supported"
            )
            raise Fault("fatal", f"{reason}; name another model in 'entailment'")
        said = self._continue([request.prompt.text for request in requests], tokens)
        return [(str(int(text == self._word)), text) for text in said]

    def _continue(self, texts: list[str], tokens: int) -> list[str]:
        encoded = self._tokenizer(texts, padding=True, return_tensors="pt")
        output = self._network.generate(
            **encoded.to(self._network.device),
            max_new_tokens=tokens,
            do_sample=False,
        )
        return list(self._tokenizer.decode(output, skip_special_tokens=True))

    def _classify(self, requests: Sequence[Request]) -> list[tuple[str, str | None]]:
        """Ask a classifier. A long premise is read in overlapping parts; one must entail."""
        window = min(self._tokenizer.model_max_length, _USUAL_WINDOW)
        pairs, owners = [], []
        for number, request in enumerate(requests):
            premise, claim = request.prompt.messages[0].segments[1:4:2]
            claim = self._parts(claim, window // 2)[0]
            for part in self._parts(premise, window - len(self._tokenizer(["."], [claim])[0]) - 8):
                pairs.append((part, claim))
                owners.append(number)
        encoded = self._tokenizer(
            pairs, padding=True, truncation=True, max_length=window, return_tensors="pt"
        )
        labels = self._network(**encoded.to(self._network.device)).logits.argmax(-1).tolist()
        found: list[list[int]] = [[] for _ in requests]
        for owner, label in zip(owners, labels, strict=True):
            found[owner].append(label)
        names = self._network.config.id2label
        return [
            (str(int(self._entailed in own)), ", ".join(names[label] for label in own))
            for own in found
        ]

    def _parts(self, text: str, size: int) -> list[str]:
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        spans, step = encoded["offset_mapping"], size * 3 // 4
        if len(spans) <= size:
            return [text]
        windows = (spans[at : at + size] for at in range(0, len(spans) - size + step, step))
        return [text[window[0][0] : window[-1][1]] for window in windows]

    def close(self) -> None:
        with self._busy:
            self._network = None
        loading.free_memory()


def _configuration(model: Model[TransformersSettings], workspace: Workspace) -> Any:
    name = model.settings.model
    folder = hub.download_tokenizer(name, model.commit) if model.commit else workspace.locate(name)
    try:
        return import_transformers().AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise HayrickError(
            f"cannot read {name}: {first_line(error)}; check the setting 'entailment'"
        ) from None


def _entailed_label(model: Model[TransformersSettings], configuration: Any) -> int | None:
    """The class that means entailment, or None for a model that generates its answer."""
    for label, name in configuration.id2label.items():
        if name.lower().startswith("entail"):
            return int(label)
    if any("ConditionalGeneration" in name for name in configuration.architectures or ()):
        return None
    raise HayrickError(
        f"{model.settings.model} is not an entailment model; name a classifier that has the label "
        "'entailment', or an encoder-decoder that answers 1 or 0"
    )


class EntailmentProvider(TransformersProvider):
    def check(self, model: Model[TransformersSettings], workspace: Workspace) -> None:
        super().check(model, workspace)
        _entailed_label(model, _configuration(model, workspace))

    def start(
        self, model: Model[TransformersSettings], workspace: Workspace, cancelled: threading.Event
    ) -> AbstractContextManager[Engine]:
        return closing(EntailmentEngine(model, workspace))


def entailment_settings(**chosen: Any) -> TransformersSettings:
    return TransformersSettings(engine=_ENGINE, **chosen)


def is_entailment_model(identity: Mapping[str, Any]) -> bool:
    return bool(identity["engine"] == _ENGINE)


PROVIDER = EntailmentProvider()
