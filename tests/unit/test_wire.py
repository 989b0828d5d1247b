"""What hosted providers send, from their documentation."""

import contextlib
import email.utils
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.core.headers import retry_after
from hayrick.core.prompts import Decoding, Prompt, Request
from hayrick.core.replies import Fault
from hayrick.engines.openai import wire
from hayrick.engines.openai.settings import OpenAISettings
from support.servers import completion


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Too many tokens per minute"},
            "throttled",
        ),
        (429, {"code": "slow_down"}, "throttled"),
        (429, {"code": "project_spend_limit_exceeded"}, "fatal"),
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Request too large for the model"},
            "rejected",
        ),
        (402, {"message": "Insufficient credits"}, "fatal"),
        (400, {"code": "context_length_exceeded"}, "too_long"),
        (400, {"message": "prompt is too long: 250000 tokens > 200000 maximum"}, "too_long"),
        (400, {"code": "content_filter"}, "filtered"),
        (400, {"code": "invalid_prompt"}, "filtered"),
        (400, {"message": "Conversation roles must alternate"}, "rejected"),
        (401, {"code": "invalid_api_key"}, "fatal"),
        (200, {"code": 502, "message": "Provider returned error"}, "transient"),
        (200, {"code": 429}, "throttled"),
        (500, {"message": "Context size has been exceeded."}, "transient"),
        (529, {"type": "overloaded_error"}, "transient"),
    ],
)
def test_errors_are_told_apart(status, error, kind):
    with pytest.raises(Fault) as raised:
        wire.read_response(status, {"error": error})
    assert raised.value.kind == kind


@pytest.mark.parametrize(
    "body",
    [
        "<html>",
        {},
        {"choices": [{}]},
        completion("half", finish="error"),
        completion(3),
        completion("", finish=None),
        completion("half", finish="insufficient_system_resource"),
    ],
)
def test_a_reply_with_no_answer_and_no_reason_is_a_fault(body):
    with pytest.raises(Fault) as raised:
        wire.read_response(200, body)
    assert raised.value.kind == "transient"


def test_hidden_reasoning_that_only_the_total_counts():
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 110}
    assert wire.read_response(200, completion("a", usage=usage)).completion_tokens == 100


def test_the_forms_of_retry_after():
    def wait(headers):
        return retry_after(headers)

    assert wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert wait(
        {"retry-after": email.utils.formatdate(time.time() + 60, usegmt=True)}
    ) == pytest.approx(60, abs=10)
    assert wait({"retry-after": "nan"}) is wait({}) is None


@pytest.mark.parametrize(
    ("host", "theirs"),
    [
        ("eu.api.openai.com", True),
        ("x.openai.azure.com", True),
        ("vm.westus.cloudapp.azure.com", False),
    ],
)
def test_only_openais_own_service_is_treated_as_it(host, theirs):
    assert (
        OpenAISettings(engine="openai", model="m", base_url=f"https://{host}/v1").is_openai
        == theirs
    )


def test_providers_get_what_they_need():
    def body(url):
        return wire.request_body(
            Request(Prompt.user(["q"]), Decoding(9)),
            OpenAISettings(engine="openai", model="m", base_url=url),
        )

    assert body("https://api.openai.com/v1")["max_completion_tokens"] == 9
    assert body("http://localhost:11434/v1")["max_tokens"] == 9
    assert body("https://openrouter.ai/api/v1")["plugins"] == [
        {"id": "context-compression", "enabled": False}
    ]


keys = st.sampled_from(
    ["error", "choices", "message", "content", "usage", "code", "data", "id", "meta"]
)
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
)


@given(st.sampled_from([200, 301, 400, 429, 500]), values)
def test_any_body_gives_a_completion_or_a_fault(status, body):
    with contextlib.suppress(Fault):
        assert isinstance(wire.read_response(status, body).text, str)
    assert (wire.read_window(body, "m") or 1) > 0
