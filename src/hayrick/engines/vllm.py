"""The `vllm` engine: Hayrick starts `vllm serve` from vLLM's own environment, and stops it."""

import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from hayrick.config.models import LocalSettings
from hayrick.config.settings import Count, Seconds, Text, Words
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import short
from hayrick.core.prompts import Request
from hayrick.core.replies import Completion, Fault, Response
from hayrick.core.servers import Service, free_port
from hayrick.engines import gpus
from hayrick.engines.base import (
    Capabilities,
    Engine,
    Model,
    ModelIdentity,
    Provider,
    pinned_identity,
)
from hayrick.engines.openai import wire
from hayrick.engines.openai.errors import parse_body
from hayrick.engines.openai.provider import prefill_alterations
from hayrick.engines.openai.settings import OpenAISettings, RequestSettings
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.tokens.counts import tokenizer_folder
from hayrick.tokens.pins import Pins

_DYING_SECONDS = 5.0  # A server that crashes closes its port some time before its process ends.
_OWN_FLAGS = {
    **dict.fromkeys(("--host", "--port", "--served-model-name", "--api-key"), "Hayrick sets it"),
    "--hf-token": "a token belongs in the environment variable HF_TOKEN",
    "--max-model-len": "use the setting 'context_window'",
    "--tensor-parallel-size": "use the setting 'tensor_parallel'",
    "-tp": "use the setting 'tensor_parallel'",
    "--chat-template": "use the setting 'chat_template'",
    "--tokenizer": "use the setting 'tokenizer'",
    "--revision": "use the setting 'revision'",
}
# vLLM's flags for speed, memory and logs. Any other is taken to change replies.
_HARMLESS_FLAGS = {
    *("--gpu-memory-utilization", "--kv-cache-memory-bytes", "--cpu-offload-gb", "--swap-space"),
    *("--max-num-seqs", "--max-num-batched-tokens", "--enforce-eager", "--download-dir"),
    *("--enable-prefix-caching", "--no-enable-prefix-caching", "--enable-chunked-prefill"),
    *("--disable-log-stats", "--uvicorn-log-level", "--distributed-executor-backend"),
}


class VllmSettings(LocalSettings, RequestSettings):
    command: Annotated[Words, Field(min_length=1)] = ("vllm",)
    tensor_parallel: Count = 1
    replicas: Count | None = None
    rope_scaling: dict[str, JsonValue] = Field(default_factory=dict)
    quantization: Text | None = None
    args: Words = ()
    startup_timeout: Seconds = 1800

    @model_validator(mode="after")
    def _no_own_flags(self) -> Self:
        if clash := [flag for flag in map(_flag_name, self.args) if flag in _OWN_FLAGS]:
            raise ValueError(f"take {clash[0]} out of 'args': {_OWN_FLAGS[clash[0]]}")
        return self


class VllmEngine:
    def __init__(self, client: Engine, servers: Sequence[Service]) -> None:
        self._client, self._servers = client, servers
        self.replicas, self.concurrency = client.replicas, client.concurrency

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        try:
            return self._client.complete(request, replica, timeout)
        except Fault as fault:
            server = self._servers[replica]
            if server.has_ended(within=_DYING_SECONDS if fault.kind == "unreachable" else 0):
                raise Fault("fatal", f"vLLM stopped: {server.cause()}") from None
            raise


class VllmProvider(Provider[VllmSettings]):
    settings_type = VllmSettings

    def capabilities(self, settings: VllmSettings) -> Capabilities:
        replicas = settings.replicas or 1
        return Capabilities(
            local=True, gpus=settings.tensor_parallel, replicas=replicas, prefill=True
        )

    def one_replica(self, settings: VllmSettings) -> VllmSettings:
        return settings.model_copy(update={"replicas": None})  # Ray shows it only its own GPUs.

    def identify(self, settings: VllmSettings, pins: Pins) -> ModelIdentity:
        identity = pinned_identity(
            settings,
            pins,
            extra_body=settings.extra_body,
            quantization=settings.quantization,
            rope_scaling=settings.rope_scaling,
            args=_output_changing(settings.args),
        )
        return replace(identity, window=None) if settings.rope_scaling else identity

    def recognize(
        self, model: Model[VllmSettings], store: Store, *, ask: bool
    ) -> Model[VllmSettings]:
        return replace(model, alterations=prefill_alterations(model, store))

    def check(self, model: Model[VllmSettings], workspace: Workspace) -> int | None:
        settings = model.settings
        _program(settings, workspace)
        if settings.rope_scaling and "--hf-overrides" in map(_flag_name, settings.args):
            raise HayrickError(
                "--hf-overrides in 'args' would replace 'rope_scaling'; put the scaling into it as "
                "'rope_parameters' instead"
            )
        return settings.context_window or model.own_window

    @contextmanager
    def start(
        self, model: Model[VllmSettings], workspace: Workspace, cancelled: threading.Event
    ) -> Iterator[Engine]:
        from hayrick.engines.openai.client import Client

        settings, logs = model.settings, workspace.private / "logs"
        shares = share_gpus(settings, gpus.visible())
        console.say(f"Starting vLLM for {model.label}: {console.count(len(shares), 'replica')}")
        with ExitStack() as running:
            servers = []
            for devices in shares:
                port, log = free_port(), logs / f"vllm-{short(model.id)}-{uuid.uuid4().hex[:6]}.log"
                environment = _environment(_program(settings, workspace), devices)
                command = serve_command(model, workspace, port)
                servers.append(
                    running.enter_context(Service("vLLM", command, port, log, environment))
                )
            for server in servers:
                server.wait_until_healthy("/health", settings.startup_timeout, cancelled)
            shared = {name: getattr(settings, name) for name in RequestSettings.model_fields}
            urls = tuple(f"{server.url}/v1" for server in servers)
            client = Client(
                OpenAISettings.model_construct(base_url=urls, **shared),
                "",
                model.reasoning.vanishing,
            )
            yield VllmEngine(running.enter_context(closing(client)), servers)

    def parse(self, response: Response, prefill: str) -> Completion:
        return wire.read_response(response.status, parse_body(response.body), prefill)


def _flag_name(word: str) -> str:
    return word.partition("=")[0].replace("_", "-")


def _output_changing(arguments: Sequence[str]) -> list[str]:
    kept, keeping = [], True
    for word in arguments:
        if word.startswith("-"):
            keeping = _flag_name(word) not in _HARMLESS_FLAGS
        if keeping:
            kept.append(word)
    return kept


def _program(settings: VllmSettings, workspace: Workspace) -> Path:
    name = settings.command[0]
    found = shutil.which(workspace.locate(name) if "/" in name else name)
    if found is None:
        raise HayrickError(
            f"the command '{name}' was not found; install vLLM in an environment of its own "
            "('python3 -m venv ~/vllm && ~/vllm/bin/pip install vllm') and set "
            "'command: ~/vllm/bin/vllm'"
        )
    return Path(found)


def serve_command(model: Model[VllmSettings], workspace: Workspace, port: int) -> list[str]:
    settings = model.settings
    tokenizer = None
    if settings.tokenizer and model.tokenizer:
        tokenizer = tokenizer_folder(model.tokenizer, workspace.store)
    options = {
        "--host": "127.0.0.1",
        "--port": port,
        "--served-model-name": settings.model,
        # Else the model's own sampling defaults, such as a repetition penalty, would apply.
        "--generation-config": "vllm",
        "--revision": model.commit,
        "--tokenizer": tokenizer,
        "--tokenizer-revision": None if tokenizer else model.commit,
        "--chat-template": settings.chat_template and workspace.locate(settings.chat_template),
        "--tensor-parallel-size": settings.tensor_parallel,
        "--max-model-len": settings.context_window,
        "--dtype": settings.dtype,
        "--quantization": settings.quantization,
        "--hf-overrides": settings.rope_scaling
        and json.dumps({"rope_parameters": settings.rope_scaling}),
    }
    return [
        str(_program(settings, workspace)),
        *settings.command[1:],
        "serve",
        settings.model if model.commit else str(workspace.locate(settings.model)),
        *(word for flag, value in options.items() if value for word in (flag, str(value))),
        "--enable-prompt-tokens-details",
        *settings.args,
    ]


def share_gpus(settings: VllmSettings, devices: Sequence[str]) -> list[Sequence[str]]:
    """The devices of each replica: by default as many replicas as the GPUs allow."""
    if not devices:
        return [()] * (settings.replicas or 1)
    each = settings.tensor_parallel
    replicas = settings.replicas or max(len(devices) // each, 1)
    if replicas * each > len(devices):
        raise HayrickError(
            f"{replicas * each} GPUs are needed ({replicas} × {each}) and {len(devices)} are "
            "visible; lower 'replicas' or 'tensor_parallel'"
        )
    return [devices[index * each : (index + 1) * each] for index in range(replicas)]


def _environment(program: Path, devices: Sequence[str]) -> dict[str, str]:
    # Our own Python's paths must not leak into vLLM's, and it looks for its tools on the PATH.
    foreign = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "VLLM_API_KEY")
    environment = {name: value for name, value in os.environ.items() if name not in foreign}
    environment["PATH"] = os.pathsep.join([str(program.parent), os.environ.get("PATH", "")])
    if devices:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(devices)
    return environment


PROVIDER = VllmProvider()
