"""A key goes only to its own host, and comes back into no file or message."""

import html
import json
from urllib.parse import quote

import pytest

from hayrick.config.params import read_document
from hayrick.core.errors import HayrickError
from hayrick.engines.openai.settings import is_default_server
from hayrick.planning.selection import Selection, select
from support.lab import served
from support.servers import error

KEY = "sk-marked/KEY+0123456789abcdefghij"


def test_the_default_key_goes_only_to_its_own_server(
    lab, custom_task, scripted_server, monkeypatch
):
    named, other = scripted_server(), scripted_server(lambda call: error(401, "no key"))
    environment = {"API_KEY": KEY, "ORG_ID": KEY, "CUSTOM_HEADERS": f"X-Key: {KEY}"}
    for name, value in {**environment, "BASE_URL": named.url}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    scores = lab.run(custom_task(["one"]), models={"a": served(named), "b": served(other)})
    assert named.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    assert not any(KEY in str(call.headers) for call in [*other.calls, *other.probes])
    assert "'api_key_env: " in next(iter(scores[1].problems))


@pytest.mark.parametrize(
    ("url", "meant"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://mine.openai.azure.com/openai/v1", False),
    ],
)
def test_which_servers_are_openais(url, meant):
    assert is_default_server(url) == meant


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, json.dumps({"error": {"message": f"bad {KEY}"}}, indent=2)),
        (400, json.dumps({"error": {"message": f"context length {KEY}"}}).replace("/", "\\/")),
        (400, json.dumps({"error": {"metadata": {"raw": json.dumps(KEY).replace("/", "\\/")}}})),
        (403, f"<p>{html.escape(KEY).replace('/', '&#x2F;')} ?key={quote(KEY, safe='')}</p>"),
        (200, json.dumps({"choices": [{"text": KEY, "finish_reason": "stop"}]})),
    ],
    ids=["indented", "escaped", "nested", "page", "reply"],
)
def test_an_echoed_key_is_kept_nowhere(
    status, body, lab, custom_task, scripted_server, monkeypatch, capsys
):
    monkeypatch.setenv("MY_KEY", KEY)
    server = scripted_server(lambda call: (status, body.encode(), {}))
    server.probe = server.script
    (score,) = lab.run(custom_task(["one"]), served(server, api_key_env="MY_KEY", retries=0))
    files = (path.read_text(errors="replace") for path in lab.root.rglob("*") if path.is_file())
    written = "".join([str(score), *capsys.readouterr(), *files])
    assert ("[key]" in written, KEY[-20:] in written) == (True, False)


@pytest.mark.parametrize(
    "settings",
    [
        {"extra_body": {"api_key": "hunter22"}},
        {"extra_body": {"extra_headers": {"X-Api-Key": "hunter22"}}},
        {"extra_body": {"fallbacks": [{"aws_secret_access_key": "hunter22"}]}},
        {"extra_body": {"api_base": "https://me:hunter22@example.org"}},
        {"serving": {"note": "Bearer hunter22"}},
        {"extra_body": {"litellm_key": "hunter22"}},
        {"extra_body": {"credentials": {"value": "hunter22"}}},
        {"extra_body": {"api_base": "https://example.org/v1?key=hunter22"}},
        {"engine": "vllm", "command": f"docker run -e HF_TOKEN=hf_{'hunter22' * 4} vllm"},
        {"base_url": "https://example.org/sk-hunter22hunter22hunter22A/v1"},
    ],
)
def test_a_credential_in_the_settings_is_refused_and_not_repeated(settings, lab, custom_task):
    with pytest.raises(HayrickError, match="api_key_env") as raised:
        lab.run(custom_task(["one"]), {"engine": "openai", "model": "m", **settings})
    assert "hunter22" not in str(raised.value)


def test_what_only_sounds_like_a_credential_is_sent(lab, custom_task, scripted_server):
    extra = {
        "stop_token_ids": [2],
        "prompt_cache_key": "document-42",
        "checkpoint": "hf_llama3_8b_instruct_step_12000",
        "auth": "none",
        "chat_template_kwargs": {"eos_token": "x"},
    }
    assert lab.run(custom_task(["one"]), served(scripted_server(), extra_body=extra))[0].complete


def test_a_named_key_does_not_follow_a_model_or_a_judge_to_another_host(lab):
    entry = "{engine: openai, model: m, api_key_env: MY_KEY}"
    (params := lab.root / "params.yaml").write_text(f"models: {{m: {entry}}}\njudge: {entry}\n")
    elsewhere = "http://localhost:1/v1"
    moved = Selection(base_url=elsewhere, judge_base_url=elsewhere)
    settings = select(read_document(params), moved, lab.root)
    assert (settings.models["m"].api_key_env, settings.judge.api_key_env) == (None, None)
