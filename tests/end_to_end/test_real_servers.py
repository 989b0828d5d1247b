"""SmolLM2 behind real servers."""

import os
import shutil
import sys

import pytest

from hayrick.core.prompts import Prompt
from hayrick.core.servers import Service, free_port
from hayrick.sources import hub
from support.lab import command
from support.servers import TOOLS
from support.tasks import words

QUESTION = "What is the capital of France?"
PROMPTS = [
    Prompt.user([QUESTION]),
    Prompt.user([QUESTION], prefill="The capital of France is"),
    Prompt.completion(["The capital of France is"]),
    Prompt.user([words(500), ",word" * 500]),  # Fewer words than the window, but more tokens.
]


def check_every_mode(lab, task, model):
    (score,) = lab.run(task, model)
    stored = {reply.key: reply for reply in lab.replies()}
    *answered, long = lab.samples(score)
    replies = [stored[sample.replies[0].key] for sample in answered]
    assert [reply.prompt_tokens for reply in replies] == [37, 42, 5]
    assert [reply.text[:7] for reply in replies] == ["The cap", " Paris.", " Paris."]
    assert (long.outcome, score.score) == ("too_long", 1)


def check_the_pipeline(lab, model):
    lab.configure("haystack/needle", model, lengths=400, samples=2)
    print(lab.hayrick("run").stdout)
    (score,) = lab.scores()
    assert (score["score"] >= 0.5, score["complete"]) == (True, True)
    assert 2 * 300 < score["usage"]["prompt_tokens"] <= 2 * (400 - 64)


@pytest.fixture
def llama_server(smol, tmp_path):
    if shutil.which("llama-server") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is not on the PATH")
    snapshot = hub.download_weights(smol, hub.download_tokenizer(smol).name)
    command(sys.executable, TOOLS / "make_gguf.py", snapshot, tmp_path / "smol.gguf")
    port = free_port()
    flags = f"-m {tmp_path / 'smol.gguf'} --host 127.0.0.1 --port {port} -c 1024 -np 1 -t 1".split()
    with Service(
        "llama.cpp", ["llama-server", *flags], port, tmp_path / "log", os.environ
    ) as server:
        server.wait_until_healthy("/health", 300)
        yield f"{server.url}/v1"
    (tmp_path / "smol.gguf").unlink()


def test_llama_cpp(llama_server, lab, custom_task, smol, prefect):
    model = {"engine": "openai", "model": "smol", "base_url": llama_server}
    check_the_pipeline(lab, {**model, "tokenizer": smol})
    check_every_mode(lab, custom_task(PROMPTS, reference="Paris", max_tokens=9), model)


@pytest.mark.skipif(
    "HAYRICK_TEST_VLLM" not in os.environ, reason="set HAYRICK_TEST_VLLM to a real vllm command"
)
def test_vllm(lab, custom_task, smol, prefect):
    model = {
        "engine": "vllm",
        "model": smol,
        "command": os.environ["HAYRICK_TEST_VLLM"],
        "context_window": 1024,
        "dtype": "float32",
        "args": "--enforce-eager",
        "skip_too_long": True,
    }
    check_the_pipeline(lab, model)
    task = custom_task(PROMPTS, reference="Paris", max_tokens=9)
    yarn = {"rope_type": "yarn", "factor": 1.25, "original_max_position_embeddings": 8192}
    check_every_mode(lab, task, {**model, "rope_scaling": yarn})
    (refused,) = lab.run(task, {**model, "context_window": "1m"})
    print(*refused.problems)
    assert "max_model_len" in next(iter(refused.problems))
