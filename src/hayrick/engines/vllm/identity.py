"""Resolve a vLLM model's settings to its identity, its window and the flags that serve it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hayrick.core.errors import HayrickError
from hayrick.engines import rope
from hayrick.engines.base import ModelIdentity
from hayrick.engines.local import adapter_identity, pinned_identity, with_base_model
from hayrick.engines.vllm import arguments
from hayrick.engines.vllm.arguments import Flag
from hayrick.engines.vllm.settings import VllmSettings
from hayrick.tokens.pins import Pins


def identify_model(settings: VllmSettings, pins: Pins) -> ModelIdentity:
    """The identity, and the settings with `args` rewritten to what vLLM must be given."""
    settings = with_base_model(settings, pins)
    written = settings.flags
    in_file = arguments.from_config_file(written, pins.locate)
    flags = [*in_file, *written]
    adapter, scales = arguments.adapter_of(flags), scales_rope(settings.rope_scaling, flags)
    by_flag = {}
    if adapter and settings.adapter:
        raise HayrickError(
            "The model names an adapter both in 'adapter' and in 'args'. Take --lora-modules out "
            "of 'args'."
        )
    if adapter:
        by_flag["adapter"] = adapter_identity(adapter.path, pins) | adapter.options
    identity = pinned_identity(
        settings,
        pins,
        extra_body=settings.extra_body,
        quantization=settings.quantization,
        rope_merged=scales,  # Earlier releases passed the scaling alone, and got other replies.
        args=arguments.output_changing([f for f in flags if f.name != "--lora-modules"]),
        **by_flag,
    )
    given = arguments.hf_overrides(flags)
    overrides, window = _overrides_and_window(settings, identity, flags, given)
    args = arguments.words_without([*arguments.parallel_flags(in_file), *written], "--lora-modules")
    if overrides != given:
        args = arguments.words_without(arguments.parse(args), "--hf-overrides")
        args += ["--hf-overrides", json.dumps(overrides)]
    resolved = settings.model_copy(update={"args": (*args, *(adapter.words if adapter else ()))})
    arguments.gpus_needed(flags, settings.tensor_parallel)  # Raises for a size that is no number.
    unscaled = rope.default_window(identity.config, None)
    long_factors = bool(unscaled and (settings.context_window or 0) > unscaled)
    serving = {**identity.serving, "long_rope_factors": long_factors}
    return replace(identity, serving=serving, window=window, settings=resolved)


def scales_rope(scaling: Mapping[str, Any] | None, flags: Sequence[Flag]) -> bool:
    return bool(scaling) or rope.sets_rope(arguments.hf_overrides(flags))


def _overrides_and_window(
    settings: VllmSettings, identity: ModelIdentity, flags: Sequence[Flag], given: dict[str, Any]
) -> tuple[dict[str, Any], int | None]:
    """The --hf-overrides to pass, and the window. If that is None, vLLM derives its own."""
    config, names = identity.config, {flag.name for flag in flags}
    if not config or "--hf-config-path" in names:
        if scales_rope(settings.rope_scaling, flags):
            raise HayrickError(
                "Rope scaling needs the model's own config.json. Check that it can be read, and "
                "take any --hf-config-path out of 'args'."
            )
        return given, None if config else identity.window
    overrides, window = rope.apply_scaling(config, settings.rope_scaling, given)
    if "--disable-sliding-window" in names:
        return overrides, None
    return overrides, window if overrides != given else rope.default_window(config, window)
