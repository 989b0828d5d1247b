"""A model's context window, by the `config.json` that transformers and vLLM read."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.tokens.tokenizer import import_transformers

YARN_TYPES = ("yarn", "deepseek_yarn", "deepseek_llama_scaling")
UNSCALED_LENGTH = "original_max_position_embeddings"
_LENGTH_KEYS = (
    *("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "seq_len"),
    *("max_target_positions", "max_sequence_length", "max_seq_length", "model_max_length"),
)
# What transformers derives rope parameters from, and checks them against.
_ROPE_KEYS = re.compile(r"rope|rotary|position|layer|head|sliding|^(hidden_size|model_type)$")


def read_config(path: Path) -> dict[str, Any]:
    """The part of a configuration that decides the window and the rope parameters."""

    def part(section: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in section.items() if k in _LENGTH_KEYS or _ROPE_KEYS.search(k)}

    if not path.exists():
        return {}
    try:
        whole = json.loads(path.read_bytes())
        config = part(whole)
        if whole.get("text_config"):
            text = config["text_config"] = part(whole["text_config"])
            # This section is often saved without the values that are its class's defaults.
            if not (_length(text) and "model_type" in text) and (loaded := load_config(config)):
                for key in ("max_position_embeddings", "model_type"):
                    text.setdefault(key, getattr(loaded.get_text_config(), key, None))
        window_of(config)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise HayrickError(f"{path} is damaged ({first_line(error)}). Restore it.") from None
    return config


def load_config(config: Mapping[str, Any]) -> Any:
    """The configuration as transformers completes it, or None for a model with its own code."""
    try:
        kind = import_transformers().CONFIG_MAPPING[config["model_type"]]
        return kind.from_dict(json.loads(json.dumps(config)))  # It writes into its argument.
    except Exception:  # Each class has its own checks, and its own errors.
        return None


def text_section(config: Mapping[str, Any]) -> Mapping[str, Any]:
    return config.get("text_config") or config


def global_rope(text: Mapping[str, Any]) -> Mapping[str, Any]:
    """The rope parameters of the layers that attend to the whole prompt."""
    rope = text.get("rope_scaling") or text.get("rope_parameters") or {}
    return rope.get("full_attention") or rope


def rope_type(rope: Mapping[str, Any]) -> str:
    name = str(rope.get("rope_type") or rope.get("type") or "default")
    return {"su": "longrope", "mrope": "default"}.get(name, name)


def is_prescaled(text: Mapping[str, Any]) -> bool:
    """Whether the stated length already includes a linear factor, as Gemma 3's does."""
    return "gemma3" in (text.get("model_type") or "")


def window_of(config: Mapping[str, Any]) -> int | None:
    text = text_section(config)
    length, rope = _length(text), global_rope(text)
    kind, factor, unscaled = rope_type(rope), rope.get("factor"), rope.get(UNSCALED_LENGTH)
    if kind in YARN_TYPES and factor and unscaled:
        return int(float(unscaled) * factor)  # vLLM computes exactly this many positions.
    if kind in ("linear", "dynamic") and factor and length and not is_prescaled(text):
        return max(length, int(float(unscaled or length) * factor))
    return length  # With any other type, it is already scaled.


def _length(text: Mapping[str, Any]) -> int | None:
    stated = [int(text[key]) for key in _LENGTH_KEYS if text.get(key)]
    # Command R states its real window in model_max_length, beside a smaller one.
    return int(text.get("model_max_length") or min(stated, default=0)) or None
