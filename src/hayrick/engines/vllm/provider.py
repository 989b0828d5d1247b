"""Identify a model that vLLM serves, and start its replicas."""

import json
import os
import secrets
import shutil
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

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
from hayrick.engines.vllm import arguments, rope
from hayrick.engines.vllm.arguments import Adapter, Flag
from hayrick.sources import hub
from hayrick.storage.store import Store
from hayrick.storage.workspace import Workspace
from hayrick.tokens.counts import tokenizer_folder
from hayrick.tokens.pins import Pins, hash_adapter, is_hub_name, split_revision

_DYING_SECONDS = 5.0  # A server that crashes closes its port some time before its process ends.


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
        if clash := arguments.own_flag_clash(self.flags, "'args'"):
            raise ValueError(clash)
        return self

    @property
    def flags(self) -> list[Flag]:
        return arguments.parse(self.args)

    @property
    def template_options(self) -> dict[str, Any]:
        given = arguments.last_value(self.flags, "--default-chat-template-kwargs")
        defaults = parse_body(given or "")
        return (defaults if isinstance(defaults, dict) else {}) | super().template_options

    @property
    def gpus(self) -> int:
        """For each replica."""
        return arguments.gpus_needed(self.flags, self.tensor_parallel)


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
        return Capabilities(local=True, gpus=settings.gpus, replicas=replicas, prefill=True)

    def one_replica(self, settings: VllmSettings) -> VllmSettings:
        return settings.model_copy(update={"replicas": None})  # Ray shows it only its own GPUs.

    def identify(self, settings: VllmSettings, pins: Pins) -> ModelIdentity:
        try:
            return _identify(settings, pins)
        except HayrickError as error:
            raise HayrickError(f"vllm:{settings.model}: {error}") from None

    def superseded(self, identity: Mapping[str, Any]) -> str | None:
        serving = identity.get("serving", {})
        flags = arguments.parse(serving.get("args", ()))
        if arguments.last_value(flags, "--lora-modules"):
            return "the base model was asked, and not its adapter"
        with suppress(HayrickError):  # vLLM cannot have started with unreadable overrides.
            if _scales(serving.get("rope_scaling"), flags) and not serving.get("rope_merged"):
                return "the rope scaling replaced the model's own rope parameters, or was ignored"
        return None

    def recognize(
        self, model: Model[VllmSettings], store: Store, *, ask: bool
    ) -> Model[VllmSettings]:
        return replace(model, alterations=prefill_alterations(model, store))

    def check(self, model: Model[VllmSettings], workspace: Workspace) -> int | None:
        _program(model.settings, workspace)
        return model.settings.context_window or model.own_window

    @contextmanager
    def start(
        self, model: Model[VllmSettings], workspace: Workspace, cancelled: threading.Event
    ) -> Iterator[Engine]:
        from hayrick.engines.openai.client import Client

        settings, logs = model.settings, workspace.private / "logs"
        shares, adapter = share_gpus(settings, gpus.visible()), _load_adapter(model, workspace)
        console.say(f"Starting vLLM for {model.label}: {console.count(len(shares), 'replica')}")
        with ExitStack() as running:
            servers, key = [], secrets.token_urlsafe()
            for devices in shares:
                port, log = free_port(), logs / f"vllm-{short(model.id)}-{uuid.uuid4().hex[:6]}.log"
                environment = _environment(_program(settings, workspace), devices, key)
                command = serve_command(model, adapter, workspace, port)
                servers.append(
                    running.enter_context(Service("vLLM", command, port, log, environment))
                )
            for server in servers:
                server.wait_until_healthy("/health", settings.startup_timeout, cancelled)
            shared = {name: getattr(settings, name) for name in RequestSettings.model_fields}
            shared["model"] = adapter.name if adapter else settings.model
            urls = tuple(f"{server.url}/v1" for server in servers)
            served = OpenAISettings.model_construct(base_url=urls, **shared)
            client = Client(served, dict.fromkeys(urls, key), model.reasoning.vanishing)
            yield VllmEngine(running.enter_context(closing(client)), servers)

    def parse(self, response: Response, prefill: str) -> Completion:
        return wire.read_response(response.status, parse_body(response.body), prefill)


def _identify(settings: VllmSettings, pins: Pins) -> ModelIdentity:
    """The identity, and the settings with `args` rewritten to what vLLM must be given."""
    written = settings.flags
    in_file = arguments.from_config_file(written, pins.locate)
    flags = [*in_file, *written]
    adapter, scales = arguments.adapter_of(flags), _scales(settings.rope_scaling, flags)
    identity = pinned_identity(
        settings,
        pins,
        extra_body=settings.extra_body,
        quantization=settings.quantization,
        rope_scaling=settings.rope_scaling,
        rope_merged=scales,  # Earlier releases passed the scaling alone, and got other replies.
        adapter=adapter and _adapter_identity(adapter, pins),
        args=arguments.output_changing([f for f in flags if f.name != "--lora-modules"]),
    )
    given = arguments.hf_overrides(flags)
    overrides, window = _overrides_and_window(settings, identity, flags, given)
    args = arguments.words_without([*arguments.parallel_flags(in_file), *written], "--lora-modules")
    if overrides != given:
        args = arguments.words_without(arguments.parse(args), "--hf-overrides")
        args += ["--hf-overrides", json.dumps(overrides)]
    resolved = settings.model_copy(update={"args": (*args, *(adapter.words if adapter else ()))})
    arguments.gpus_needed(flags, settings.tensor_parallel)  # Raises for a size that is no number.
    config = (identity.pinned and identity.pinned.config) or {}
    unscaled = rope.default_window(config, None)
    long_factors = bool(unscaled and (settings.context_window or 0) > unscaled)
    serving = {**identity.serving, "long_rope_factors": long_factors}
    return replace(identity, serving=serving, window=window, settings=resolved)


def _scales(scaling: Mapping[str, Any] | None, flags: Sequence[Flag]) -> bool:
    return bool(scaling) or rope.sets_rope(arguments.hf_overrides(flags))


def _overrides_and_window(
    settings: VllmSettings, identity: ModelIdentity, flags: Sequence[Flag], given: dict[str, Any]
) -> tuple[dict[str, Any], int | None]:
    """With no window, vLLM derives its own, and refuses the prompts that exceed it."""
    config, names = identity.pinned and identity.pinned.config, {flag.name for flag in flags}
    if not config or "--hf-config-path" in names:
        if _scales(settings.rope_scaling, flags):
            raise HayrickError(
                "Rope scaling needs the model's own config.json. Check that it can be read, and "
                "take any --hf-config-path out of 'args'."
            )
        return given, None if config else identity.window
    overrides, window = rope.apply_scaling(config, settings.rope_scaling, given)
    if "--disable-sliding-window" in names:
        return overrides, None
    return overrides, window if overrides != given else rope.default_window(config, window)


def _adapter_identity(adapter: Adapter, pins: Pins) -> dict[str, Any]:
    folder = pins.locate(adapter.path)
    if not is_hub_name(adapter.path, folder):
        return {"sha256": hash_adapter(folder, pins.store), **adapter.options}
    name, revision = split_revision(adapter.path, folder)
    return {"repository": name, "commit": pins.pin(name, revision).commit, **adapter.options}


def _load_adapter(model: Model[VllmSettings], workspace: Workspace) -> Adapter | None:
    """The adapter in a folder. Given a Hub name, vLLM would take its newest commit."""
    adapter = arguments.adapter_of(model.settings.flags)
    if adapter is None:
        return None
    pinned = model.identity["serving"]["adapter"]
    if "commit" in pinned:
        folder = hub.download_adapter(pinned["repository"], pinned["commit"])
    else:
        folder = workspace.locate(adapter.path)
    return replace(adapter, path=str(folder))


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


def serve_command(
    model: Model[VllmSettings], adapter: Adapter | None, workspace: Workspace, port: int
) -> list[str]:
    settings, program = model.settings, _program(model.settings, workspace)
    tokenizer, config = None, arguments.last_value(settings.flags, "--config")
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
        "--max-model-len": settings.context_window or model.own_window,
        "--dtype": settings.dtype,
        "--quantization": settings.quantization,
        "--config": config and workspace.locate(config),
        "--middleware": _is_python_script(program) and "hayrick_guard.RequireKey",
    }
    return [
        str(program),
        *settings.command[1:],
        "serve",
        settings.model if model.commit else str(workspace.locate(settings.model)),
        *(word for flag, value in options.items() if value for word in (flag, str(value))),
        "--enable-prompt-tokens-details",
        *arguments.words_without(settings.flags, "--config", "--lora-modules"),
        *(["--enable-lora", *adapter.words] if adapter else ()),
    ]


def share_gpus(settings: VllmSettings, devices: Sequence[str]) -> list[Sequence[str]]:
    """The devices of each replica: by default as many replicas as the GPUs allow."""
    if not devices:
        return [()] * (settings.replicas or 1)
    each = settings.gpus
    if arguments.last_value(settings.flags, "--distributed-executor-backend") == "ray":
        each = min(each, len(devices))  # vLLM's own Ray cluster may supply the rest.
    replicas = settings.replicas or max(len(devices) // each, 1)
    if replicas * each > len(devices):
        raise HayrickError(
            f"{replicas * each} GPUs are needed ({replicas} × {each}) and {len(devices)} are "
            "visible; lower 'replicas', 'tensor_parallel' or the parallel sizes in 'args'"
        )
    return [devices[index * each : (index + 1) * each] for index in range(replicas)]


def _is_python_script(program: Path) -> bool:
    """Behind another kind of command, such as a container's, vLLM may not find our guard."""
    with program.open("rb") as file:
        return (start := file.read(512)).startswith(b"#!") and b"import " in start


def _environment(program: Path, devices: Sequence[str], key: str) -> dict[str, str]:
    # Our own Python's paths must not leak into vLLM's, and it looks for its tools on the PATH.
    foreign = ("PYTHONHOME", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if name not in foreign}
    # Other users of this machine can read a command line, but not an environment.
    environment |= {"VLLM_API_KEY": key, "PYTHONPATH": str(Path(__file__).with_name("guard"))}
    environment["PATH"] = os.pathsep.join([str(program.parent), os.environ.get("PATH", "")])
    if devices:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(devices)
    return environment


PROVIDER = VllmProvider()
