"""The `transformers` engine: the model runs in this process, one request at a time."""

import gc
import importlib.util
import threading
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from hayrick.config.models import LocalSettings
from hayrick.config.settings import Text
from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line
from hayrick.core.prompts import Request
from hayrick.core.reasoning import split_reasoning
from hayrick.core.replies import Completion, Fault, Response
from hayrick.engines import gpus
from hayrick.engines.base import (
    Capabilities,
    Engine,
    Model,
    ModelIdentity,
    Provider,
    pinned_identity,
)
from hayrick.sources import hub
from hayrick.storage.workspace import Workspace
from hayrick.tokens.counts import tokenizer_folder
from hayrick.tokens.pins import Pins
from hayrick.tokens.tokenizer import encode_prompt, import_transformers, load_tokenizer


class TransformersSettings(LocalSettings):
    device: Text | None = None


class InProcessEngine:
    replicas = concurrency = 1

    def __init__(self, model: Model[TransformersSettings], workspace: Workspace) -> None:
        assert model.tokenizer is not None
        self._model = model
        folder = tokenizer_folder(model.tokenizer, workspace.store)
        self._tokenizer = load_tokenizer(folder, model.chat_template)
        self._network = _load_network(model, weights_folder(model, workspace), self._tokenizer)
        self._busy, self._closing = threading.Lock(), threading.Event()

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        ids, decoding = encode_prompt(self._tokenizer, request.prompt), request.decoding
        window = self._model.settings.context_window or self._model.own_window
        if window and len(ids) + decoding.max_tokens > window:
            reason = f"{len(ids)} + {decoding.max_tokens} tokens exceed the window of {window}"
            return Response.too_long(reason)
        with self._busy:
            new = [] if self._closing.is_set() else self._generate(ids, request)
            if self._closing.is_set():
                raise Fault("rejected", "the run was interrupted")
            ended = new[-1] in self._network.generation_config.eos_token_id
        completion = Completion(
            text=self._decode(ids, new[:-1] if ended else new, request),
            finish_reason="stop" if ended or len(new) < decoding.max_tokens else "length",
            served_model=self._model.identity.get("model"),
            prompt_tokens=len(ids),
            completion_tokens=len(new),
        )
        return Response.of(completion)

    def _generate(self, ids: list[int], request: Request) -> list[int]:
        import torch

        decoding = request.decoding
        options: dict[str, Any] = {"do_sample": bool(decoding.temperature)}
        if decoding.temperature:
            options.update(temperature=decoding.temperature, top_p=decoding.top_p, top_k=0)
        if decoding.seed is not None:
            torch.manual_seed(decoding.seed)
        stops = decoding.stop

        def finished(tokens: Any, _scores: Any, **_: Any) -> Any:
            text = self._tokenizer.decode(tokens[0, len(ids) :]) if stops else ""
            done = self._closing.is_set() or any(stop in text for stop in stops)
            return torch.tensor([done], device=tokens.device)

        inputs = torch.tensor([ids], device=self._network.device)
        try:
            output = self._network.generate(
                inputs,
                attention_mask=torch.ones_like(inputs),
                max_new_tokens=decoding.max_tokens,
                stopping_criteria=[finished],
                **options,
            )
        except (RuntimeError, IndexError, MemoryError) as error:
            raise Fault("rejected", f"the model failed: {first_line(error)}") from None
        return list(output[0, len(ids) :].tolist())

    def _decode(self, ids: list[int], new: list[int], request: Request) -> str:
        marked = str(self._tokenizer.decode(new))
        if split_reasoning(marked, self._model.reasoning.markers).reasoning is not None:
            return marked  # The markers of its reasoning may be special tokens.
        # Decoded alone, a continuation loses its leading space with SentencePiece tokenizers.
        continued = request.prompt.mode == "completion" or request.prompt.prefill
        context = ids[-4:] if continued else []
        before, whole, alone = (
            str(self._tokenizer.decode(tokens, skip_special_tokens=True))
            for tokens in (context, context + new, new)
        )
        return whole.removeprefix(before) if whole.startswith(before) else alone

    def close(self) -> None:
        """Give the memory back, for the next model in the queue."""
        self._closing.set()
        with self._busy:
            self._network = None
        free_memory()


def free_memory() -> None:
    import torch

    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()


def weights_folder(model: Model[TransformersSettings], workspace: Workspace) -> Path:
    name = model.settings.model
    console.say(f"Loading {name}")
    return hub.download_weights(name, model.commit) if model.commit else workspace.locate(name)


def load_weights(model: Model[TransformersSettings], folder: Path, kind: str) -> Any:
    """The network, ready on its device. `kind` names one of transformers' auto classes."""
    import torch

    transformers, settings = import_transformers(), model.settings
    transformers.logging.disable_progress_bar()
    device = settings.device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        network, report = getattr(transformers, kind).from_pretrained(
            folder, dtype=settings.dtype, trust_remote_code=False, output_loading_info=True
        )
        network = network.to(device).eval()
    except Exception as error:  # safetensors and torch each raise their own kinds.
        raise HayrickError(
            f"cannot load {settings.model} on {device} ({first_line(error)}); check the weights "
            "and 'device'"
        ) from None
    if missing := sorted(report["missing_keys"]):  # They would be filled with random numbers.
        raise HayrickError(f"{settings.model} lacks weights such as {missing[0]}; check its files")
    return network


def _load_network(model: Model[TransformersSettings], folder: Path, tokenizer: Any) -> Any:
    network = load_weights(model, folder, "AutoModelForCausalLM")
    own = network.generation_config.eos_token_id
    ends = {*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id} - {None}
    # Drop the model's own sampling defaults, such as a repetition penalty: the task decides.
    network.generation_config = import_transformers().GenerationConfig(
        eos_token_id=sorted(ends), pad_token_id=min(ends, default=0)
    )
    return network


def _require_device(device: str) -> None:
    import torch

    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise HayrickError(f"there is no device {device} ({first_line(error)})") from None


class TransformersProvider(Provider[TransformersSettings]):
    settings_type = TransformersSettings

    def with_defaults(self, settings: TransformersSettings) -> TransformersSettings:
        if settings.dtype:
            return settings
        # Most processors run 16-bit weights several times slower than 32-bit ones.
        on_gpu = settings.device != "cpu" if settings.device else bool(gpus.visible())
        return settings.model_copy(update={"dtype": "auto" if on_gpu else "float32"})

    def capabilities(self, settings: TransformersSettings) -> Capabilities:
        on_cuda = (settings.device or "").startswith("cuda")
        return Capabilities(local=True, gpus=int(on_cuda), prefill=True)

    def identify(self, settings: TransformersSettings, pins: Pins) -> ModelIdentity:
        return pinned_identity(settings, pins)

    def check(self, model: Model[TransformersSettings], workspace: Workspace) -> int | None:
        if importlib.util.find_spec("torch") is None:
            raise HayrickError(
                "the transformers engine needs PyTorch; install it with 'pip install torch', or "
                "install Hayrick with its extra, 'pip install \".[transformers]\"'"
            )
        if model.settings.device:
            _require_device(model.settings.device)
        # A declared window is the user's word that the model can go beyond its configuration.
        return model.settings.context_window or model.own_window

    def start(
        self, model: Model[TransformersSettings], workspace: Workspace, cancelled: threading.Event
    ) -> AbstractContextManager[Engine]:
        return closing(InProcessEngine(model, workspace))


PROVIDER = TransformersProvider()
