"""Stored replies are used again only while the server still has the model that gave them."""

import random
import shutil

import pytest

import hayrick
from hayrick.config.params import read_document
from hayrick.core.prompts import Prompt
from hayrick.planning.selection import Selection, select
from support.lab import served
from support.servers import completion, error

FIVE = [f"question {number}" for number in range(5)]


def with_logprobs(shift=0.0, noise=0.0):
    """A probe's answer whose text never changes."""
    rng = random.Random(0)

    def answer(_call):
        def place():
            top = [{"token": f"t{n}", "logprob": -n - shift + rng.gauss(0, noise)} for n in (1, 3)]
            return {**top[0], "top_logprobs": top}

        body = completion("lantern")
        body["choices"][0]["logprobs"] = {"content": [place() for _ in range(6)]}
        return body

    return answer


@pytest.fixture
def run(lab, custom_task, scripted_server):
    """Run against `run.server`, and give the score and the number of prompts sent."""

    def run(prompts=FIVE, **settings):
        before = len(run.server.calls)
        (score,) = lab.run(
            custom_task(prompts, version=len(prompts)), served(run.server, **settings)
        )
        return score, len(run.server.calls) - before

    run.server = scripted_server(lambda call: "reply")
    return run


@pytest.mark.parametrize("shown_by", ["the listing", "the text", "log-probabilities"])
def test_new_weights_are_asked_afresh_and_old_ones_are_known_again(shown_by, run, lab):
    server = run.server
    server.entry["root"] = "/weights/step-1"
    if shown_by == "log-probabilities":
        server.probe = with_logprobs()
    old = dict(server.entry), server.probe, server.script
    first, _ = run()

    server.script = lambda call: "no idea"
    if shown_by == "the listing":
        server.entry["root"] = "/weights/step-2"
    else:
        server.probe = (
            with_logprobs(0.1) if shown_by == "log-probabilities" else lambda call: "kelp"
        )
    second, sent = run()
    assert (first.score, second.score, sent, run()[1]) == (1, 0, 5, 0)
    assert hayrick.scores(all=True, workspace=lab.root)["score"].sort().to_list() == [0, 1]
    differences = hayrick.compare(first.score_id, second.score_id, workspace=lab.root)[
        "differences"
    ]
    assert [each["name"] for each in differences] == ["served"]

    server.entry, server.probe, server.script = old
    assert run() == (first, 0)


def test_the_first_answer_after_each_start_does_not_hide_new_weights(run):
    def start(shift):
        uncached = iter([with_logprobs(shift + 0.25)])
        run.server.probe = lambda call: next(uncached, with_logprobs(shift))(call)
        return run()[1]

    assert [start(0), start(0), start(0.1), start(0.1)] == [5, 0, 5, 0]


@pytest.mark.parametrize("noise", ["log-probabilities", "text", "no answer", "a new start"])
def test_an_unchanged_noisy_server_is_not_bought_again(noise, run):
    rng, server = random.Random(1), run.server
    server.probe = {
        "log-probabilities": with_logprobs(noise=0.2),
        "text": lambda call: " ".join(rng.sample(["kelp", "fig", "oak", "tin", "wax"], 3)),
        "no answer": lambda call: rng.choice(["lantern", error(500, "busy")]),
        "a new start": server.probe,
    }[noise]
    sent = []
    for start in range(6):
        server.entry |= {
            "created": start,
            "permission": [{"id": start}],
            "max_model_len": 999 + start,
        }
        sent.append(run()[1])
    assert sent == [5, 0, 0, 0, 0, 0]


def test_a_server_that_is_gone_keeps_its_latest_model_and_plan_sends_nothing(run, lab):
    run()
    run.server.probe, run.server.script = lambda call: "kelp", lambda call: "no idea"
    second, probes = run()[0], len(run.server.probes)
    assert (hayrick.plan(workspace=lab.root)["requests"], len(run.server.probes)) == (0, probes)
    assert len(run.server.probes[0].prompt.split()) < 50
    run.server.stop()
    assert run() == (second, 0)


def test_a_server_that_refuses_log_probabilities_is_known_by_its_text(run):
    def answering(text):
        return lambda call: error(400, "no logprobs") if "logprobs" in call.body else text

    run.server.probe = answering("kelp")
    run()
    run.server.probe = answering("tin")
    assert run()[1] == 5


def test_a_restart_in_the_middle_of_a_run_mixes_no_replies(run, lab):
    def restarting(call):
        if len(run.server.calls) == 3:
            run.server.probe, run.server.script = lambda call: "kelp", lambda call: "no idea"
            return error(502, "Bad Gateway")
        return "reply"

    run.server.script = restarting
    score, _ = run(concurrency=1)
    assert (score.score, score.scored) == (1, 2)
    assert "another model than the run began with" in next(iter(score.problems))
    assert run()[0].score == 0


def test_a_hosted_model_is_known_by_its_dated_name_and_is_not_probed(run, lab):
    def version(name, text):
        run.server.script = lambda call: {**completion(text), "model": name}

    priced = {"prices": {"input": 1, "output": 1}}
    version("big-2026-01-05", "reply")
    first, _ = run(**priced)
    version("big-2026-09-30", "no idea")
    assert run(**priced) == (first, 0)  # With nothing to send, nothing shows it.
    second, sent = run([*FIVE, "one more"], **priced)
    assert (second.score, second.complete, sent, run.server.probes) == (0, True, 6, [])
    audits = [hayrick.audit(s.score_id, verify=True, workspace=lab.root) for s in (first, second)]
    assert [each["verification"]["broken_link"] for each in audits] == [None, None]


@pytest.mark.parametrize(("name", "inherits"), [("test-model", True), ("gpt-4.1", False)])
def test_a_new_model_goes_to_anothers_server_only_if_it_is_listed(name, inherits, run, lab):
    lab.configure("starter", served(run.server, model="earlier", api_key_env="PATH"))
    chosen = select(
        read_document(lab.workspace.params), Selection(models=f"openai:{name}"), lab.root
    )
    (model,) = chosen.models.values()
    assert (bool(model.base_url), bool(model.api_key_env)) == (inherits, inherits)


def test_what_a_server_does_to_a_prompt_is_a_deviation(run):
    run.server.entry["owned_by"] = "library"
    assert run()[0].official
    assert "Ollama" in run([Prompt.completion(["p"]), "q"])[0].deviations[0]
    assert run([Prompt.user(["q"], "So")])[0].official
    assert "prefill" in run([Prompt.user(["q"], "So")], model="openai/gpt-oss-20b")[0].deviations[0]


def with_new_weights(server, probe=lambda call: "kelp"):
    server.probe, server.script = probe, lambda call: "no idea"


def test_a_busy_server_is_probed_again(run):
    run()
    busy = [error(429, "slow down"), error(500, "busy")]
    with_new_weights(run.server, lambda call: busy.pop() if busy else "kelp")
    assert run()[0].score == 0


def test_no_reply_is_added_from_a_server_that_cannot_be_recognized(run):
    run()
    with_new_weights(run.server, lambda call: error(400, "no"))
    score, _ = run([*FIVE, "one more"], retries=0)
    assert (score.score, score.scored) == (1, 5)


def test_a_server_that_was_loading_at_first_is_known_from_its_first_reply_on(run):
    run.server.probe = lambda call: "lantern" if run.server.calls else error(400, "loading")
    run()
    with_new_weights(run.server)
    assert run()[0].score == 0


@pytest.mark.parametrize("shown_by", ["a priced server's listing", "the served name"])
def test_names_alone_can_show_a_change(shown_by, run):
    def serve(name):
        if shown_by == "the served name":
            run.server.probe = lambda call: {**completion("Okay, the user"), "model": name}
            return run()[1]
        run.server.entry["id"] = name
        return run(prices={"input": 1, "output": 1})[1]

    assert [serve(name) for name in ("step-1.gguf", "step-1.gguf", "step-9.gguf")] == [5, 0, 5]


def test_weights_that_are_swapped_with_no_failure_give_no_mixed_score(run):
    def swapping(call):
        if len(run.server.calls) == 2:
            with_new_weights(run.server)
        return "reply"

    old, run.server.script = run.server.probe, swapping
    with pytest.raises(hayrick.HayrickError, match="changed its model during the run"):
        run(concurrency=1)
    assert run()[0].score == 0
    run.server.probe, run.server.script = old, lambda call: "reply"
    assert run()[0].score == 1


def test_a_gateways_fallback_to_another_model_replaces_no_reply(run):
    names = ["big-mini-2026-09-30", *["big-2026-01-05"] * 4]
    run.server.script = lambda call: {**completion("reply"), "model": names.pop()}
    assert [run(concurrency=1, prices={"input": 1, "output": 1})[1] for _ in range(2)] == [5, 0]


def test_two_clones_that_met_different_models_do_not_mix_their_replies(run, lab, tmp_path):
    run()
    (store := lab.workspace.store.root).rename(tmp_path / "first clone's")
    shutil.rmtree(lab.root / "data")
    with_new_weights(run.server)
    run()
    for folder in ("servers", "replies"):
        shutil.copytree(tmp_path / "first clone's" / folder, store / folder, dirs_exist_ok=True)
    assert [(score.score, sent) for score, sent in (run(), run())] == [(0, 5), (0, 0)]
