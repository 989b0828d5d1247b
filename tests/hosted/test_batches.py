"""What is particular to Anthropic's and Gemini's batches. OpenAI's tests cover the rest."""

import pytest

from support.apis.base import Said
from support.apis.claude import AnthropicAPI
from support.apis.gemini import GeminiAPI
from support.tasks import words

PROMPTS = [words(100, tag) for tag in "abcde"]
each_api = pytest.mark.parametrize("api", [AnthropicAPI, GeminiAPI], indirect=True)


@pytest.fixture
def api(request):
    return getattr(request, "param", AnthropicAPI)()


@pytest.fixture
def run(api, lab, custom_task, serve):
    def run(**settings):
        (score,) = lab.run(task, api.settings(run.server, batch=True, **settings), until="score")
        return score

    task, run.server = custom_task(PROMPTS), serve(api)
    return run


@each_api
def test_each_result_has_its_own_fate_and_the_cost_is_the_bill(api, run, lab):
    claude = api.engine == "anthropic"
    bad, broken = ("invalid_request_error", "api_error") if claude else ("INVALID", "INTERNAL")
    first_time = {"a": None, "b": api.error(500, broken, "It failed.")}  # None: it expires.
    always = {"c": api.error(400, bad, "The prompt is too long.")}
    api.answer = lambda p: always.get(p[0]) or first_time.pop(p[0], f"reply to {p[0]}")
    score = run()
    texts = {reply.key: reply.text for reply in lab.replies()}
    assert [texts[sample.replies[0].key][-1:] for sample in lab.samples(score)] == [
        *"ab",
        "",
        *"de",
    ]
    assert (score.outcomes["too_long"], len(api.batches), api.live) == (1, 2, [])
    assert score.usage["cost"] == pytest.approx(api.bill)
    assert claude or not [name for name in api.files if name.startswith("files/in")]


@each_api
def test_an_unexplained_ending_is_bought_only_once_more(api, run):
    ending = "pause_turn" if api.engine == "anthropic" else "OTHER"
    api.answer = lambda prompt: Said("reply", ending if prompt == PROMPTS[0] else None)
    assert (run().scored, api.asked.count(PROMPTS[0])) == (4, 2)


@each_api
def test_a_damaged_download_loses_nothing(api, run):
    def cut_short(call):
        answer = api(call)
        return (200, answer[1][:-20], {}) if call.path.endswith(("/results", "=media")) else answer

    run.server.script = cut_short
    assert run(retries=1).scored == 0
    run.server.script = api
    assert (run().complete, sorted(api.asked)) == (True, PROMPTS)


def test_a_nameless_batch_is_told_from_others_of_its_size(api, run, capsys):
    def others(tag):
        params = {"model": api.model, "messages": [{"role": "user", "content": [{"text": tag}]}]}
        api.create_batch([{"custom_id": f"{tag}{n}", "params": params} for n in range(5)])

    def unanswered(call):
        if call.method == "POST":
            others("before")
            api(call)
            others("after")
            api.held, listings[:] = True, []
            return None
        listings.append(call)
        api.held &= len(listings) < 6
        return api(call)

    others("earlier")
    run.server.script, listings = unanswered, []
    assert run().complete
    assert [prompt for prompt in api.asked if prompt in PROMPTS] == PROMPTS
    assert "Waiting for a similar batch" in capsys.readouterr().err
    assert not [call for call in run.server.calls if "msgbatch_0/" in call.path]


@pytest.mark.parametrize("api", [GeminiAPI], indirect=True)
def test_a_failed_batch_is_not_made_again(api, run):
    def failing(call):
        answer = api(call)
        failed = {"metadata": {"state": "BATCH_STATE_FAILED"}, "error": {"message": "Bad file."}}
        return answer | failed if call.path.startswith("/v1/batches/") else answer

    run.server.script = failing
    assert list(run().problems) == ["the batch ended as 'failed' without this reply: Bad file"]
    assert len(api.batches) == 1
