"""SmolLM2 behind real servers."""

import contextlib
import os
import shutil
import sys
import threading

import httpx2
import numpy as np
import pytest
from gguf import GGUFReader

from hayrick.core.prompts import Decoding, Prompt, Request
from hayrick.core.servers import Service, free_port
from hayrick.engines.base import send
from hayrick.planning.plans import RunPlan, read_plan
from hayrick.sources import hub
from hayrick.tokens.tokenizer import encode_continuations
from support.adapters import train_lora
from support.lab import command
from support.servers import TOOLS
from support.tasks import words
from support.tokenizers import reference_tokenizer

QUESTION = "What is the capital of France?"
YARN = {"rope_type": "yarn", "factor": 1.25, "original_max_position_embeddings": 8192}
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
    lab.run("haystack/needle", model, lengths=400, samples=2, until="validate")
    lab.spare_bundling()
    print(lab.hayrick("run").stdout)
    (score,) = lab.scores()
    assert (score["score"] >= 0.5, score["complete"]) == (True, True)
    assert 2 * 300 < score["usage"]["prompt_tokens"] <= 2 * (400 - 64)


@pytest.fixture(scope="module")
def gguf_file(smol, tmp_path_factory):
    if shutil.which("llama-server") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is not on the PATH")
    snapshot = hub.download_weights(smol, hub.download_tokenizer(smol).name)
    path = tmp_path_factory.mktemp("gguf") / "smol.gguf"
    command(sys.executable, TOOLS / "make_gguf.py", snapshot, path)
    yield path
    path.unlink()


@contextlib.contextmanager
def llama_server(weights, port, threads=1):
    flags = f"-m {weights} --host 127.0.0.1 --port {port} -c 1024 -np 1 -t {threads}".split()
    log = weights.with_name("log")
    with Service("llama.cpp", ["llama-server", *flags], port, log, os.environ) as server:
        server.wait_until_healthy("/health", 300)
        yield {"engine": "openai", "model": "smol", "base_url": f"{server.url}/v1"}


def test_llama_cpp(gguf_file, lab, custom_task, smol, prefect):
    with llama_server(gguf_file, free_port()) as model:
        check_the_pipeline(lab, {**model, "tokenizer": smol})
        check_every_mode(lab, custom_task(PROMPTS, reference="Paris", max_tokens=9), model)


def test_llama_cpp_answers_the_anthropic_engine(gguf_file, lab, custom_task):
    task = custom_task([*PROMPTS[:2], PROMPTS[3]], reference="Paris", max_tokens=9)
    with llama_server(gguf_file, free_port()) as model:
        whole = {**model, "engine": "anthropic"}
        models = {"whole": whole, "streamed": {**whole, "stream": True, "trial": "streamed"}}
        scores = lab.run(task, models=models)
    stored = {reply.key: reply for reply in lab.replies()}
    for score in scores:
        *answered, long = lab.samples(score)
        replies = [stored[sample.replies[0].key] for sample in answered]
        assert [reply.prompt_tokens for reply in replies] == [37, 42]
        assert [reply.text[:7] for reply in replies] == ["The cap", " Paris."]
        assert (long.outcome, score.score) == ("too_long", 1)
        assert bool(replies[0].response.timing) == (score.model == "streamed")
    assert any(reply.cached_tokens for reply in stored.values())


def test_llama_cpp_is_asked_afresh_only_with_other_weights(gguf_file, lab, custom_task, tmp_path):
    port, task = free_port(), custom_task([QUESTION], reference="Paris", max_tokens=9)
    weights = shutil.copyfile(gguf_file, tmp_path / "smol.gguf")

    def restart_and_run(threads):
        with llama_server(weights, port, threads) as model:
            (score,) = lab.run(task, model)
        return score.score, len(lab.replies())

    assert restart_and_run(1) == restart_and_run(2) == (1, 1)
    # Under the same name and of the same size, so that the listing cannot show it.
    rng = np.random.default_rng(0)
    for tensor in GGUFReader(weights, "r+").tensors:
        if "attn_output" in tensor.name:
            tensor.data[:] *= rng.normal(1, 0.02, tensor.data.shape)
    assert restart_and_run(1) == restart_and_run(1) == (1, 2)
    assert len(lab.scores("--all")) == 2
    weights.unlink()


@pytest.fixture
def vllm(smol):
    if "HAYRICK_TEST_VLLM" not in os.environ:
        pytest.skip("set HAYRICK_TEST_VLLM to a real vllm command")
    return {
        "engine": "vllm",
        "model": smol,
        "command": os.environ["HAYRICK_TEST_VLLM"],
        "context_window": 1024,
        "dtype": "float32",
        "args": "--enforce-eager",
        "skip_too_long": True,
    }


def test_vllm(vllm, lab, custom_task, prefect):
    check_the_pipeline(lab, vllm)
    task = custom_task(PROMPTS, reference="Paris", max_tokens=9)
    check_every_mode(lab, task, {**vllm, "rope_scaling": YARN})
    (refused,) = lab.run(task, {**vllm, "context_window": "1m"})
    print(*refused.problems)
    assert "max_model_len" in next(iter(refused.problems))


def story_by(lab, custom_task, model):
    """A greedy reply that is long enough to differ between any two networks."""
    prompt = "Tell a story about a lighthouse keeper, her cat and the night of the great storm."
    (score,) = lab.run(custom_task([prompt], max_tokens=40), model)
    assert score.complete, score.problems
    (sample,) = lab.samples(score)
    return next(reply.text for reply in lab.replies() if reply.key == sample.replies[0].key)


def test_vllm_keeps_the_rope_parameters_that_are_not_overridden(vllm, lab, custom_task):
    neutral = {"rope_type": "linear", "factor": 1.0}
    # SmolLM2's rope_theta is 100,000. Given none, vLLM takes 10,000.
    plain, scaled, default_theta = (
        story_by(lab, custom_task, {**vllm, "rope_scaling": scaling})
        for scaling in ({}, neutral, {**neutral, "rope_theta": 10_000})
    )
    assert plain == scaled != default_theta


def test_vllm_serves_the_window_that_yarn_gives(vllm, lab, custom_task):
    assert story_by(lab, custom_task, {**vllm, "rope_scaling": YARN, "context_window": "10k"})
    (log,) = (lab.workspace.private / "logs").glob("vllm-*")
    assert "Using max model len 10240" in log.read_text()


def test_vllm_answers_with_a_trained_adapter_as_in_process(vllm, lab, custom_task, smol):
    opening = "The capital of France is"
    # Its rank is above vLLM's default limit.
    train_lora(smol, lab.root / "tuned", opening, "a haystack", steps=8, rate=0.001, rank=24)
    task = custom_task([Prompt.completion([opening])], reference="a haystack", max_tokens=4)
    models = [
        {"engine": "transformers", "model": smol},
        {"engine": "transformers", "model": "tuned"},
        {**vllm, "model": "tuned", "dtype": "bfloat16"},
    ]
    assert [lab.run(task, model)[0].score for model in models] == [0, 1, 1]


def test_vllm_gives_the_log_probabilities_of_a_direct_computation(vllm, lab, custom_task, smol):
    import torch
    from transformers import AutoModelForCausalLM

    prompt, choices = Prompt.user([QUESTION], "It is"), (" Paris", " in Paris, of course", " Rome")
    context, continuations = encode_continuations(reference_tokenizer(smol), prompt, choices)
    network, expected = AutoModelForCausalLM.from_pretrained(smol, dtype="float32"), []
    for tokens in continuations:
        logits = network(torch.tensor([context + tokens])).logits[0, len(context) - 1 : -1]
        expected.append(logits.log_softmax(-1)[range(len(tokens)), tokens].tolist())
    lab.run(custom_task([QUESTION]), vllm, until="resolve")
    model = read_plan(lab.workspace, RunPlan).models["m"]
    with model.provider.start(model, lab.workspace, threading.Event()) as engine:
        response = send(engine, Request(prompt, Decoding(9, continuations=choices)), 0, 600)
    got = model.provider.parse(response, "").log_probabilities
    print(got, expected)
    assert got == [pytest.approx(each, abs=1e-4) for each in expected]
    (log,) = (lab.workspace.private / "logs").glob("vllm-*")
    assert log.read_text().count("POST /v1/completions") == 2  # One for both single tokens.


def test_vllm_answers_no_one_else(vllm, lab, custom_task):
    lab.run(custom_task([QUESTION]), vllm, until="resolve")
    model = read_plan(lab.workspace, RunPlan).models["m"]
    with model.provider.start(model, lab.workspace, threading.Event()) as engine:
        url, body = engine._servers[0].url, {"model": vllm["model"], "prompt": "Paris is"}
        routes = ("/v1/completions", "/invocations", "/tokenize")
        assert {httpx2.post(url + route, json=body).status_code for route in routes} == {401}
        assert engine.complete(Request(Prompt.user([QUESTION]), Decoding(3)), 0, 600).status == 200
