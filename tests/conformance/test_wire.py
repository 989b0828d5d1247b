"""Responses recorded from real vLLM, llama.cpp and Transformers servers."""

import json
from types import SimpleNamespace

import pytest

from hayrick.core.prompts import Decoding, Message, Prompt, Request
from hayrick.core.replies import Fault
from hayrick.engines.openai import wire
from hayrick.engines.openai.settings import OpenAISettings
from support import kit
from support.lab import served

PARIS = "The capital of France is Paris."
# Outcome, and the answer or a part of the reason.
EXPECTED = {
    "llamacpp-chat": ("ok", PARIS),
    "llamacpp-chat-length": ("out_of_budget", "The capital"),
    "llamacpp-completions": ("out_of_budget", " Paris. Paris is"),
    "llamacpp-continue": ("ok", " Paris."),
    "llamacpp-continue-no-flags": ("ok", " Paris."),
    "llamacpp-continue-flag-alone": ("failed", "Cannot set both"),
    "llamacpp-overflow-800kb": ("too_long", "8192"),
    "llamacpp-overflow-prompt": ("too_long", "8192"),
    "llamacpp-prefix-cold": ("out_of_budget", "The"),
    "llamacpp-prefix-warm": ("out_of_budget", "Based"),
    "llamacpp-unknown-model": ("out_of_budget", "The capital"),
    "transformers-chat": ("ok", PARIS),
    "transformers-chat-length": ("out_of_budget", "The capital"),
    "transformers-completions": ("out_of_budget", " Paris. Paris is"),
    "transformers-continue": ("failed", "Unexpected fields"),
    "transformers-continue-flag-alone": ("failed", "Unexpected fields"),
    "transformers-unknown-model": ("failed", "is pinned to"),
    "vllm-chat": ("ok", PARIS),
    "vllm-chat-length": ("out_of_budget", "The capital"),
    "vllm-completions": ("out_of_budget", " Paris. Paris is"),
    "vllm-continue": ("ok", " Paris."),
    "vllm-continue-flag-alone": ("failed", "not compatible"),
    "vllm-overflow-800kb": ("too_long", "8192"),
    "vllm-overflow-completions": ("too_long", "8192"),
    "vllm-overflow-max-tokens": ("too_long", "8192"),
    "vllm-overflow-prompt": ("too_long", "8192"),
    "vllm-overflow-prompt-plus-output": ("too_long", "3 of 200 tokens"),
    "vllm-prefix-cold": ("out_of_budget", "The"),
    "vllm-prefix-warm": ("out_of_budget", "Based"),
    "vllm-unknown-model": ("failed", "does not exist"),
}
# We never stream, never prefill without both flags, and call none of these routes for a body.
NEVER_MET = ("stream", "continue-no-flags", "tokenize", "metrics", "version", "health")


def recorded(name):
    return SimpleNamespace(
        **json.loads((kit.require() / f"conformance/wire/{name}.json").read_bytes())
    )


def prompt_of(body):
    if "prompt" in body:
        return Prompt.completion([body["prompt"]])
    question, *prefill = (turn["content"] for turn in body["messages"])
    return Prompt((Message("user", (question,)),), prefill="".join(prefill))


def test_every_recording_is_accounted_for():
    names = {path.stem for path in (kit.require() / "conformance/wire").glob("*.json")}
    assert {
        name for name in names - set(EXPECTED) if not name.endswith((*NEVER_MET, "models"))
    } == set()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_recorded_response_gets_its_outcome(name, lab, custom_task, scripted_server):
    exchange, (outcome, text) = recorded(name), EXPECTED[name]
    asked = exchange.request["body"]
    task = custom_task(
        [prompt_of(asked)], max_tokens=asked.get("max_tokens") or asked["max_completion_tokens"]
    )
    server = scripted_server(lambda call: (exchange.status, exchange.body, {}))
    (score,) = lab.run(task, served(server))
    (sample,) = lab.samples(score)
    assert (sample.outcome, [call.path for call in server.calls]) == (
        outcome,
        [exchange.request["path"]],
    )
    if sample.score is None:
        assert text in sample.detail
        return
    (reply,), usage = lab.replies(), exchange.body["usage"]
    assert (reply.text, reply.prompt_tokens, reply.served_model) == (
        text,
        usage["prompt_tokens"],
        exchange.body["model"],
    )
    assert reply.cached_tokens == (usage.get("prompt_tokens_details") or {}).get("cached_tokens")


@pytest.mark.parametrize(
    ("server", "window"), [("vllm", 8192), ("llamacpp", 8192), ("transformers", None)]
)
def test_the_window_is_read_from_the_list_of_models(server, window):
    assert wire.read_window(recorded(f"{server}-models").body, "any name") == window


@pytest.mark.parametrize("server", ["vllm", "llamacpp"])
def test_a_prefill_is_sent_as_these_servers_took_it(server):
    asked = recorded(f"{server}-continue").request["body"]
    request = Request(prompt_of(asked), Decoding(asked["max_tokens"], top_p=None))
    assert (
        wire.request_body(request, OpenAISettings(engine="openai", model=asked["model"])) == asked
    )


@pytest.mark.parametrize("server", ["vllm", "llamacpp", "transformers"])
def test_a_stream_that_was_not_asked_for_is_not_an_answer(server):
    with pytest.raises(Fault, match="malformed"):
        wire.read_response(200, recorded(f"{server}-stream").body)
