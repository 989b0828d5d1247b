"""Reasoning, stop strings, prefills and base models."""

import pytest

from hayrick.core.prompts import Decoding, Prompt
from hayrick.core.task import FollowUp
from support.lab import served
from support.servers import completion, error
from support.tokenizers import save_word_tokenizer


@pytest.mark.parametrize(
    "body",
    [
        completion("<think>It is (A)? No.</think>\n\nIt is (C)"),
        completion("It is (A)? No.</think>It is (C)"),
        completion("\n\nIt is (C)", reasoning="It is (A)? No."),
        completion("It is (C)", reasoning_content="It is (A)? No."),
    ],
)
def test_pitfall_11_reasoning_is_kept_apart_from_the_answer(
    body, lab, custom_task, scripted_server
):
    (score,) = lab.run(
        custom_task(["q"], reference="(A)"), served(scripted_server(lambda call: body))
    )
    (reply,) = lab.replies()
    assert (reply.text, reply.reasoning, score.score) == ("It is (C)", "It is (A)? No.", 0)


def test_pitfall_11_a_budget_spent_on_thinking_names_the_setting(lab, custom_task, fault_server):
    (score,) = lab.run(custom_task(["q"]), served(fault_server("--fault", "length=1")))
    assert (score.score, score.outcomes["out_of_budget"], score.complete) == (0, 1, True)
    assert "thinking_tokens" in (lab.root / "data/report/scores.md").read_text()


def test_unfinished_thoughts_are_not_an_answer(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: completion("<think>maybe reply", finish="length"))
    (score,) = lab.run(custom_task(["q"]), served(server))
    assert (score.score, score.outcomes["out_of_budget"]) == (0, 1)


def test_a_reasoning_model_gets_its_allowance_and_no_refused_parameter(
    lab, custom_task, scripted_server
):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0", param="temperature")
    server = scripted_server(lambda call: refusal if "temperature" in call.body else "reply")
    task = custom_task(["q"], max_tokens=100, stop=("\n",))
    (refused,) = lab.run(task, served(server))
    assert "omit: [temperature]" in next(iter(refused.problems))
    settings = {
        "thinking_tokens": 25_000,
        "omit": ["temperature", "top_p"],
        "extra_body": {"reasoning_effort": "low"},
    }
    (score,) = lab.run(task, served(server, max_tokens_field="max_completion_tokens", **settings))
    assert server.calls[-1].body == {
        "model": "test-model",
        "messages": [{"role": "user", "content": "q"}],
        "max_completion_tokens": 25_100,
        "reasoning_effort": "low",
    }
    assert (score.score, score.official) == (1, False)
    assert "max_tokens 25100, not 100" in score.deviations


def test_pitfall_12_no_stop_keeps_both_paragraphs(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: "one\n\ntwo")
    lab.run(custom_task(["q"]), served(server))
    assert "stop" not in server.calls[0].body
    assert lab.replies()[0].text == "one\n\ntwo"


@pytest.mark.parametrize(("omit", "refusals"), [([], 1), (["stop"], 0)])
def test_pitfall_12_a_refused_stop_is_applied_here(
    omit, refusals, lab, custom_task, scripted_server
):
    refusal = error(400, "stop_sequences: each stop sequence must contain non-whitespace")
    server = scripted_server(
        lambda call: refusal if "stop" in call.body else completion("one\nreply", finish="length")
    )
    (score,) = lab.run(
        custom_task(["p", "q"], stop=("\n",)), served(server, concurrency=1, omit=omit)
    )
    assert [(reply.text, reply.raw) for reply in lab.replies()] == [("one", "one\nreply")] * 2
    assert (score.score, score.outcomes["ok"], len(server.calls)) == (0, 2, 2 + refusals)


@pytest.mark.parametrize(
    ("fault", "outcome"), [("content_filter", "filtered"), ("length", "out_of_budget")]
)
def test_an_option_asks_again_and_keeps_the_earlier_attempt(
    fault, outcome, lab, custom_task, fault_server
):
    server, task = fault_server("--fault", f"{fault}=1"), custom_task(["p", "q"])
    (first,) = lab.run(task, served(server))
    assert (first.score, first.outcomes[outcome], first.complete) == (0, 2, True)
    server.restart()
    assert lab.run(task, served(server)) == [first]
    (second,) = lab.run(task, served(server, retry=outcome))
    assert (second.score, server.requests) == (1, 2)
    assert sorted(reply.attempt for reply in lab.replies()) == [1, 1, 2, 2]


def test_a_base_model_uses_the_completions_route(lab, scripted_server):
    server = scripted_server()
    lab.run("haystack/needle", served(server, mode="completion"), lengths=512, samples=1)
    (call,) = server.calls
    assert call.path == "/v1/completions"
    assert call.body["prompt"].endswith("chest is")


@pytest.mark.parametrize("able", [True, False])
def test_an_answer_is_prefilled_only_where_the_server_can_continue_it(able, lab, scripted_server):
    server, overrides = scripted_server(), {"starter": {"prefill": True}}
    lab.run(
        "haystack/needle", served(server, prefill=able), lengths=512, samples=1, overrides=overrides
    )
    body = server.calls[0].body
    assert body["messages"][-1]["role"] == ("assistant" if able else "user")
    assert body["messages"][-1]["content"].endswith("chest is")
    flags = body.get("continue_final_message"), body.get("add_generation_prompt")
    assert flags == ((True, False) if able else (None, None))


def test_odd_text_is_stored_and_scored(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: "reply \ud83d\x00\u2028 ${x}")
    (score,) = lab.run(custom_task([Prompt.user(["\u2028{a}\r\n"])]), served(server))
    assert (score.score, lab.replies()[0].text) == (1, "reply \ufffd\x00\u2028 ${x}")
    assert server.calls[0].prompt == "\u2028{a}\r\n"


SWITCHED = "{{ messages[0].content }} <think>{{ '</think>' if enable_thinking is false }}\n"


@pytest.mark.parametrize(
    ("settings", "usage", "score"),
    [
        ({"chat_template": "thinking.jinja"}, None, 0),
        (
            {"chat_template": "thinking.jinja"},
            {"completion_tokens_details": {"reasoning_tokens": 9}},
            1,
        ),
        (
            {
                "chat_template": "thinking.jinja",
                "extra_body": {"chat_template_kwargs": {"enable_thinking": False}},
            },
            None,
            1,
        ),
        ({"thinking_tokens": 9}, None, 1),
    ],
    ids=["opened", "hidden", "switched off", "an allowance alone"],
)
def test_a_reply_that_is_cut_off_is_reasoning_only_if_the_template_opened_it(
    settings, usage, score, lab, custom_task, scripted_server, word_tokenizer
):
    (lab.root / "thinking.jinja").write_text(SWITCHED)
    server = scripted_server(
        lambda call: completion("Is it reply? No", finish="length", usage=usage)
    )
    model = served(server, tokenizer=word_tokenizer, **settings)
    assert lab.run(custom_task(["q"]), model)[0].score == score


def test_other_replies_show_that_the_template_opens_the_reasoning(
    lab, custom_task, scripted_server
):
    cut_off = completion("Is it reply? No", finish="length")
    server = scripted_server(lambda call: cut_off if call.prompt == "p" else "Hm.</think>reply")
    (score,) = lab.run(custom_task(["p", "q"]), served(server))
    assert [sample.score for sample in lab.samples(score)] == [0, 1]


@pytest.mark.parametrize("takes_it", [True, False])
def test_markers_that_are_special_tokens_are_asked_for(takes_it, lab, custom_task, scripted_server):
    folder = save_word_tokenizer(lab.root / "words", special=["[THINK]", "[/THINK]"])

    def script(call):
        if "skip_special_tokens" not in call.body:
            return completion("no", reasoning="reply?")
        return "[THINK]reply?[/THINK]no" if takes_it else error(422, "skip_special_tokens: unknown")

    (score,) = lab.run(custom_task(["q"]), served(scripted_server(script), tokenizer=folder))
    assert (score.score, score.complete, lab.replies()[0].reasoning) == (0, True, "reply?")


def test_a_stop_that_is_not_sent_makes_another_request(lab, custom_task, scripted_server):
    server, task = scripted_server(), custom_task(["q"], max_tokens=100, stop=("\n",))
    for settings in ({"max_tokens": 1100}, {"thinking_tokens": 1000}):
        lab.run(task, served(server, **settings))
    assert [(c.body["max_tokens"], c.body.get("stop")) for c in server.calls] == [
        (1100, ["\n"]),
        (1100, None),
    ]


def test_a_second_request_needs_a_first_reply_with_text(lab, custom_task, scripted_server):
    follow_up = FollowUp(lambda _inputs, _key, first: Prompt.user([f"so {first}"]), Decoding(5))
    spent = completion(None, finish="length", usage={"completion_tokens": 32})
    first = {"none": spent, "half": completion("half", finish="length")}
    server = scripted_server(lambda call: first.get(call.prompt, "reply"))
    (score,) = lab.run(custom_task(list(first), follow_up=follow_up), served(server))
    assert [(s.outcome, s.score) for s in lab.samples(score)] == [("out_of_budget", 0), ("ok", 1)]
    assert (len(server.calls), score.notes["the first of two replies was cut off"]) == (3, 1)


def test_where_a_benchmark_sets_no_limit_a_cut_reply_is_a_deviation(
    lab, custom_task, scripted_server
):
    task = custom_task(["q"], unlimited_reply=True)
    server = scripted_server(
        lambda call: completion("a", finish="length" if call.body["max_tokens"] < 99 else "stop")
    )
    assert [lab.run(task, served(server, max_tokens=n))[0].official for n in (None, 99)] == [
        False,
        True,
    ]


def test_a_template_that_trims_a_prefill_is_counted(
    lab, custom_task, scripted_server, word_tokenizer
):
    (lab.root / "trim.jinja").write_text(
        "{% for m in messages %}|{{ m.content | trim }}{% endfor %}"
    )
    task = custom_task([Prompt.user(["q"], " So"), Prompt.user(["q"], "So")], fits_model=True)
    (score,) = lab.run(
        task, served(scripted_server(), tokenizer=word_tokenizer, chat_template="trim.jinja")
    )
    assert score.notes == {"the chat template trims the answer's opening": 1}


def test_no_stop_string_is_sent_into_reasoning_that_the_template_opens(
    lab, custom_task, scripted_server, word_tokenizer
):
    (lab.root / "thinking.jinja").write_text(SWITCHED)
    server = scripted_server(lambda call: "Is it reply?\nNo.</think>No idea.\nreply")
    model = served(server, tokenizer=word_tokenizer, chat_template="thinking.jinja")
    (score,) = lab.run(custom_task(["q"], stop=("\n",)), model)
    assert (score.score, "stop" in server.calls[0].body) == (0, False)


def test_other_replies_show_that_a_switch_for_thinking_was_ignored(
    lab, custom_task, scripted_server
):
    def thinking(call):
        cut = call.prompt == "c"
        finish = "length" if cut else "stop"
        return completion("" if cut else "No idea.", finish=finish, reasoning_content="reply?")

    model = served(scripted_server(thinking), extra_body={"enable_thinking": False})
    assert lab.run(custom_task(["a", "b", "c"]), model)[0].score == 0
