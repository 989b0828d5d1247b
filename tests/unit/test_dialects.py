"""How each server ends a reply, counts tokens, returns reasoning and refuses a prompt.

Each row of fixtures/dialects.jsonl is a response as that server's source or documentation builds
it, to a prompt of 20 tokens with a reply budget of 50. A source marked [?] is second-hand.
"""

import copy
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hayrick.core.files import parse_json
from hayrick.core.reasoning import ReasoningStyle
from hayrick.core.replies import SCORED, Fault, Limits, Reply, RequestFacts, Response
from hayrick.engines.base import provider_of
from hayrick.engines.hosted.bodies import dig
from hayrick.inference.reader import read_reply
from hayrick.storage.replies import encode_reply
from support import kit
from support.servers import completion

CASES = list(
    map(json.loads, (kit.CHECKOUT / "tests/fixtures/dialects.jsonl").read_text().splitlines())
)
FACTS = RequestFacts(words=15, estimated_tokens=20, least_tokens=18, max_tokens=50)
ANSWER = "It is 482913."


def read(status, body, window=None, **facts):
    """The stored reply, or else the fault."""
    response = Response(status, body if isinstance(body, str) else json.dumps(body))
    known = {"facts": replace(FACTS, **facts), "limits": Limits(served_window=window)}
    try:
        line = Reply(key="k", outcome="failed", response=response, **known)
        return read_reply(line, provider_of("openai").parse)
    except Fault as fault:
        return fault


def kind(result):
    return result.kind if isinstance(result, Fault) else result.outcome


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['server']} {case['case']}")
def test_a_servers_response_gets_its_outcome(case):
    result = read(case["status"], case["body"], prefill=case.get("prefill", ""))
    assert kind(result) == case["expect"]
    if case["expect"] == "ok":
        assert result.text.strip() == case["answer"]
        assert (result.reasoning or "").strip() == (case.get("reasoning") or "")


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        (401, {"message": "You may use: gpt-4.1, omni-moderation-latest"}, "fatal"),
        (404, {"message": "The model acme/moderation-7b does not exist"}, "rejected"),
        (404, {"message": "no model long-context-length-1m", "code": "model_not_found"}, "fatal"),
        (400, {"message": "could not connect to the moderation endpoint"}, "rejected"),
        (400, {"message": "Unknown parameter: content_filter"}, "rejected"),
        (400, {"message": "The filter is unavailable", "code": "content_filter"}, "rejected"),
        (500, {"message": "blocked by content filter", "code": "content_filter"}, "transient"),
        (403, {"message": "Request blocked by the firewall"}, "rejected"),
        (400, {"code": "cyber_policy"}, "filtered"),
        (400, {"metadata": {"raw": '{"error": {"code": "content_policy_violation"}}'}}, "filtered"),
        (400, {"message": "Provider error", "metadata": {"raw": "prompt is too long"}}, "too_long"),
        (413, {"message": "<html>"}, "too_long"),
        (418, {"message": "half a pair: \ud83d"}, "rejected"),
    ],
)
def test_status_and_code_decide_before_any_word(status, error, expected):
    result = read(status, {"error": error})
    assert kind(result) == expected
    assert (result.reason if isinstance(result, Fault) else result.detail).encode()


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ({"details": [{"retryDelay": "40s"}]}, 40),
        ({"message": "Please try again in 1m30.5s."}, 90.5),
        ({"message": "Please try again in 250ms."}, 0.25),
        ({"message": "Please retry after 6 seconds."}, 6),
        ({"message": "Try again in 2 minutes"}, 120),
        ({"message": "Try again in a while"}, None),
    ],
)
def test_a_wait_is_read_from_the_body(message, seconds):
    assert read(429, {"error": message}).wait == seconds


def counted(made, read=20):
    return {"prompt_tokens": read, "completion_tokens": made}


@pytest.mark.parametrize(
    ("body", "context", "expected"),
    [
        (completion("", usage=counted(0)), {}, "transient"),
        (completion(""), {}, "transient"),
        (completion("", usage=counted(1)), {}, "ok"),
        (completion(None, usage=counted(40)), {}, "failed"),
        (completion(None, reasoning_content=ANSWER, usage=counted(8)), {}, "failed"),
        (completion("<think>", usage=counted(2)), {"stop": ("\n",)}, "failed"),
        (
            completion("a", finish="length", usage=counted(496)),
            {"max_tokens": 500},
            "out_of_budget",
        ),
        (
            completion("a", finish="length", usage=counted(496, 7696)),
            {"max_tokens": 500, "window": 8192},
            "too_long",
        ),
        (
            completion("a", finish="length", usage=counted(496, 7696)),
            {"max_tokens": 500},
            "too_long",
        ),
        (completion("a", finish="length", usage=counted(8192)), {"max_tokens": 9000}, "too_long"),
        (completion("a", finish="length", usage=counted(9)), {"window": 1 << 20}, "too_long"),
        (completion("a", finish="never heard of"), {}, "ok"),
        (completion("", finish="never heard of"), {}, "transient"),
    ],
)
def test_an_ending_is_read_with_its_counts(body, context, expected):
    assert kind(read(200, body, **context)) == expected


def test_an_answer_in_the_reasoning_field_is_scored_where_thinking_is_off():
    body = completion(None, reasoning_content=ANSWER, usage=counted(8))
    reply = read(200, body, reasoning=ReasoningStyle(state="off"))
    assert (reply.outcome, reply.text, reply.reasoning) == ("ok", ANSWER, None)


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[step], (*path, step))


MISSING = object()
ENDINGS = ["stop", "length", "error", "abort", "content_filter", "tool_calls", "odd", "", None]
ODD_VALUES = [MISSING, None, 0, -1, 1, 10**30, 2.5, True, [], {}, [None], {"error": "x"}]


@pytest.fixture(scope="module")
def exchanges():
    files = sorted((kit.require() / "conformance/wire").glob("*.json"))
    return st.sampled_from([json.loads(file.read_bytes()) for file in files])


@settings(max_examples=1500)
@given(data=st.data())
def test_no_mutation_of_a_real_response_scores_what_the_model_did_not_write(exchanges, data):
    recorded = data.draw(exchanges)
    body = copy.deepcopy(recorded["body"])
    written = dig(body, "choices", 0, "message", "content") or dig(body, "choices", 0, "text")
    status = data.draw(st.sampled_from([recorded["status"]] * 6 + [200, 204, 302, 400, 403, 500]))
    for _ in range(data.draw(st.integers(0, 3))):
        *parents, last = data.draw(st.sampled_from([p or ["absent"] for p in paths(body)]))
        value = data.draw(st.sampled_from(ENDINGS if last == "finish_reason" else ODD_VALUES))
        if isinstance(holder := dig(body, *parents), dict):
            holder.pop(last, None) if value is MISSING else holder.update({last: copy.copy(value)})

    result = read(status, body)
    if isinstance(result, Reply):
        assert parse_json(encode_reply(result), Reply) == result
    if kind(result) in SCORED:
        ending = dig(body, "choices", 0, "finish_reason")
        assert (status, bool(written), dig(body, "error") or None) == (200, True, None)
        assert ending not in ("error", "abort")
        # With no text, only the model's own end of turn, its spent budget or a filter is a score.
        assert result.text == written or (
            not result.text and (result.completion_tokens or kind(result) == "filtered")
        )


@pytest.mark.parametrize("body", [completion(None), completion(None, finish=None, reasoning="hm")])
def test_a_reply_with_no_answer_and_no_reason_has_no_score(body):
    assert kind(read(200, body)) in ("transient", "failed")


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("The monthly output limit has been reached", None),
        ("Invalid prompt: messages must alternate", "invalid_prompt"),
        ("The filter returned an internal error", "content_filter"),
    ],
)
def test_an_error_that_only_resembles_a_scored_one_is_a_fault(message, code):
    assert kind(read(400, {"error": {"message": message, "code": code}})) == "rejected"


@pytest.mark.parametrize(("read_", "made", "budget"), [(20, 1023, 1024), (504, 496, 500)])
def test_a_round_count_just_short_of_the_budget_is_no_cut(read_, made, budget):
    usage = {"prompt_tokens": read_, "completion_tokens": made}
    reply = read(200, completion("It is", finish="length", usage=usage), max_tokens=budget)
    assert kind(reply) == "out_of_budget"


def test_reasoning_that_no_other_count_includes_is_added():
    details = {"reasoning_tokens": 900}
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "completion_tokens_details": details}
    assert read(200, completion(ANSWER, usage=usage)).completion_tokens == 905
