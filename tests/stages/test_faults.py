"""A plumbing fault is never mistaken for a weak model."""

import errno
import json
import random
import threading
import time

import pytest

from hayrick.core.errors import IncompleteError
from hayrick.inference.throttle import AdaptiveConcurrency, RateLimiter
from hayrick.storage.replies import ReplyLog
from support.lab import Lab, served
from support.servers import completion, error
from support.tasks import words

HUNDRED = [f"question {number}" for number in range(100)]
KINDS = ("429", "500", "503", "drop", "hang", "truncated", "empty")


def test_a_run_with_30_percent_faults_equals_a_clean_one(lab, custom_task, fault_server, tmp_path):
    task, clean = custom_task(HUNDRED, reference="a"), Lab(tmp_path / "clean")
    faults = [word for kind in KINDS for word in ("--fault", f"{kind}={0.3 / len(KINDS)}")]
    faulty = fault_server(*faults, "--seed", 3, "--retry-after", 0.05)
    (score,) = lab.run(task, served(faulty, revision="r", timeout=2))
    assert set(faulty.stats["faults"]) == set(KINDS)
    assert [score] == clean.run(task, served(fault_server(), revision="r"))
    assert score.complete
    assert 0 < score.score < 1
    assert sorted(reply.id for reply in lab.replies()) == sorted(
        reply.id for reply in clean.replies()
    )
    assert faulty.stats["completed_more_than_once"] == 0


@pytest.mark.parametrize("kind", ["truncated", "empty", "drop", "500", "429"])
def test_a_malformed_reply_is_never_stored_and_a_dead_job_gives_up(
    kind, lab, custom_task, fault_server
):
    server = fault_server("--fault", f"{kind}=1", "--retry-after", 0)
    (score,) = lab.run(custom_task(HUNDRED), served(server, retries=2, concurrency=4))
    assert (score.score, score.outcomes["failed"], lab.replies()) == (None, 100, [])
    assert 12 <= server.requests <= 24


@pytest.mark.parametrize("status", [504, 400, 403, 422])
@pytest.mark.parametrize("bad", [range(12), range(3, 40, 3)[:12]], ids=["first", "spread"])
def test_prompts_that_always_fail_fail_alone(status, bad, lab, custom_task, scripted_server):
    server = scripted_server(
        lambda call: error(status, "no") if int(call.prompt.split()[1]) in bad else "reply"
    )
    (score,) = lab.run(custom_task(HUNDRED[:40]), served(server, retries=2))
    assert (score.scored, score.outcomes["failed"], score.score) == (28, 12, 1)


def test_a_document_or_a_task_that_always_fails_starves_no_other(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: error(400, "no") if "bad" in call.prompt else "reply")
    one_document = [f"{words(2000, 'bad')} {question}" for question in HUNDRED[:40]]
    tasks = [
        custom_task([*one_document, "short", words(3000)]),
        *(custom_task([f"bad {n} {q}" for q in HUNDRED], name=f"test/bad{n}") for n in range(4)),
        custom_task(HUNDRED, name="test/good"),
    ]
    scores = lab.run(tasks, served(server))
    assert (scores[0].scored >= 1, scores[-1].complete) == (True, True)


@pytest.mark.parametrize("good", [0, 30])
def test_an_error_that_every_prompt_gets_stops_the_model(good, lab, custom_task, scripted_server):
    refusal = error(400, "You have reached your specified API usage limits")
    server = scripted_server(lambda call: refusal if len(server.calls) > good else "reply")
    (score,) = lab.run(custom_task([*HUNDRED, *(f"{q}?" for q in HUNDRED)]), served(server))
    assert len(server.calls) <= good + 24
    assert list(score.problems) == ["HTTP 400: You have reached your specified API usage limits"]


def test_a_wait_that_only_the_body_gives_is_obeyed(lab, custom_task, scripted_server):
    opens = []

    def script(call):
        opens[:] = opens or [time.monotonic() + 0.5]
        waiting = error(429, "quota", details=[{"retryDelay": "0.5s"}])
        return waiting if time.monotonic() < opens[0] else "reply"

    assert lab.run(custom_task(HUNDRED[:32]), served(scripted_server(script), retries=1))[
        0
    ].complete


def test_an_unknown_ending_is_bought_once_and_counted(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: completion("reply", finish="repetition"))
    for _ in range(2):
        (score,) = lab.run(custom_task(["q"]), served(server))
    assert (score.score, len(server.calls)) == (1, 1)
    assert score.notes == {"the server gave an unknown ending: repetition": 1}


def test_a_lone_surrogate_in_an_error_fails_that_sample(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: error(400, "\ud83d") if call.prompt == "p" else "reply")
    (score,) = lab.run(custom_task(["p", "q"]), served(server))
    assert (score.score, score.problems) == (1, {"HTTP 400: \ufffd": 1})


def test_the_timeout_covers_a_reply_that_trickles(lab, custom_task, scripted_server):
    def trickle(call):
        body = json.dumps(completion("reply")).encode()
        call.connection.send_response(200)
        call.connection.send_header("Content-Length", str(100 + len(body)))
        call.connection.end_headers()
        for _ in range(100):
            call.connection.wfile.write(b" ")
            time.sleep(0.1)
        call.connection.wfile.write(body)

    (score,) = lab.run(custom_task(["q"]), served(scripted_server(trickle), timeout=2, retries=0))
    assert list(score.problems) == ["no reply within 2 seconds"]


def test_loopback_is_reached_directly(lab, custom_task, scripted_server, monkeypatch):
    proxy, server = scripted_server(), scripted_server(lambda call: "reply")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.origin)
    (score,) = lab.run(custom_task(["q"]), served(server))
    assert (score.score, proxy.calls, proxy.probes) == (1, [], [])


def test_retry_after_is_obeyed(lab, custom_task, scripted_server):
    times = []

    def script(call):
        times.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "0.4"}) if len(times) == 1 else "reply"

    (score,) = lab.run(custom_task(["q"]), served(scripted_server(script)))
    assert score.complete
    assert times[1] - times[0] >= 0.4


def test_a_wait_of_hours_stops_the_model(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: error(429, "daily limit", {"Retry-After": "40000"}))
    (score,) = lab.run(custom_task(HUNDRED), served(server, concurrency=1))
    assert len(server.calls) == 1
    assert "asks to wait 40,000 seconds" in next(iter(score.problems))


def test_concurrency_adapts_to_the_servers_capacity(lab, custom_task, fault_server):
    server = fault_server("--capacity", 4, "--latency", 0.05, "--retry-after", 0)
    (score,) = lab.run(custom_task(HUNDRED), served(server, concurrency=32, retries=2))
    assert (score.complete, server.stats["peak_concurrency"]) == (True, 4)
    assert server.stats["faults"]["capacity"] < 100


def test_concurrency_falls_to_the_capacity_and_recovers():
    gate = AdaptiveConcurrency(64)
    for _ in range(64):
        gate.enter()
    for _ in range(48):
        gate.leave(throttled=True)
    assert gate.limit == 16
    for _ in range(17):
        gate.leave()
        gate.enter()
    assert int(gate.limit) == 17


def test_a_rate_is_spread_evenly():
    pace = RateLimiter(600)
    assert [pace.book(300), pace.book(600), pace.book(1)] == pytest.approx([0, 30, 90], abs=5)


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 600 * 40}])
def test_rate_limits_hold_requests_back(limit, lab, custom_task, scripted_server):
    server = scripted_server(lambda call: times.append(time.monotonic()) or "reply")
    task, times = custom_task(HUNDRED[:8]), []
    lab.run(task, served(server, **limit), until="validate")
    started = time.monotonic()
    lab.stage("infer")
    assert len(times) == 8
    assert max(times) - started >= 0.7


@pytest.mark.parametrize(
    ("flags", "cause", "most"),
    [
        (("--quota", 5), "quota or credit is spent", 9),
        (("--api-key", "right"), "refuses the key", 0),
    ],
)
def test_a_spent_quota_or_bad_key_stops_that_model_alone(
    flags, cause, most, lab, custom_task, fault_server
):
    bad = fault_server(*flags)
    stopped, fine = lab.run(
        custom_task(HUNDRED),
        models={"bad": served(bad, concurrency=4), "fine": served(fault_server())},
    )
    assert (stopped.complete, fine.complete) == (False, True)
    assert bad.requests <= most
    with pytest.raises(IncompleteError, match=f"bad, .*{cause}"):
        lab.stage("check")


def test_a_key_reaches_the_server_and_no_file_or_message(
    lab, custom_task, scripted_server, monkeypatch, capsys
):
    monkeypatch.setenv("MY_KEY", "sk-very-secret")
    server = scripted_server(
        lambda call: error(int(call.prompt), f"context length; {call.headers['Authorization']}")
    )
    (score,) = lab.run(custom_task(["400", "401"]), served(server, api_key_env="MY_KEY"))
    assert server.calls[0].headers["Authorization"] == "Bearer sk-very-secret"
    assert all("Bearer [key]" in reason for reason in score.problems)
    assert "very-secret" not in str(capsys.readouterr())
    assert not [p for p in lab.root.rglob("*") if p.is_file() and b"very-secret" in p.read_bytes()]


def test_a_full_disk_stops_the_buying_and_loses_nothing(
    lab, custom_task, fault_server, monkeypatch
):
    server, task, append = fault_server(), custom_task(HUNDRED), ReplyLog.append
    room = threading.Semaphore(30)

    def filling(log, reply):
        if not room.acquire(blocking=False):
            raise OSError(errno.ENOSPC, "No space left on device")
        append(log, reply)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ReplyLog, "append", filling)
        lab.run(task, served(server, concurrency=4))
    assert (len(lab.replies()), server.requests <= 38) == (30, True)
    server.restart()
    (score,) = lab.run(task, served(server))
    assert (score.complete, server.requests) == (True, 70)


def documents_and_questions():
    prompts = [f"{words(2000, f'document{d}')} question {q}?" for d in range(8) for q in range(8)]
    random.Random(0).shuffle(prompts)
    return prompts


def test_requests_are_ordered_for_the_prefix_cache(lab, custom_task, fault_server):
    server = fault_server("--cache-words", 5 * 2000, "--latency", 0.05)
    (score,) = lab.run(custom_task(documents_and_questions()), served(server, concurrency=4))
    assert server.stats["cached_words"] >= 0.95 * 8 * 7 * 2000
    assert server.stats["peak_concurrency"] == 4
    assert score.usage["cached_tokens"] == server.stats["cached_words"]
    assert "% cached" in (lab.root / "data/report/scores.md").read_text()


def test_a_document_stays_on_one_replica(lab, custom_task, scripted_server):
    replicas = [scripted_server(lambda call: time.sleep(0.02) or "reply") for _ in range(2)]
    model = served(
        replicas[0], base_url=[each.url for each in replicas], revision="r", concurrency=2
    )
    (score,) = lab.run(custom_task(documents_and_questions()), model)
    first, second = ({call.prompt.split()[0] for call in each.calls} for each in replicas)
    assert (score.complete, first & second) == (True, set())
    assert first
    assert second


def test_the_other_replicas_take_over_from_one_that_dies(
    lab, custom_task, fault_server, scripted_server
):
    doomed = fault_server("--latency", 0.1, "--reply", "reply")

    def kill_the_other(call):
        doomed.stop()
        return "reply"

    other = scripted_server(kill_the_other)
    other.probe = lambda call: "reply"
    model = served(doomed, base_url=[doomed.url, other.url], revision="r", retries=2)
    (score,) = lab.run(custom_task(documents_and_questions()), model)
    assert score.complete


def test_a_replica_that_is_down_from_the_start_is_left_out(lab, custom_task, fault_server):
    down = fault_server()
    down.stop()
    model = served(down, base_url=[down.url, fault_server().url], revision="r", retries=1)
    assert lab.run(custom_task(HUNDRED), model)[0].complete
