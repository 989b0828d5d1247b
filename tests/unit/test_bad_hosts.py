"""Downloads finish on busy, slow and half-dead hosts, and credentials stay with their own."""

import email.utils
import json
import time
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

import hayrick
from hayrick.benchmarks import SUITES
from hayrick.benchmarks.qa_corpora import HOTPOTQA
from hayrick.benchmarks.ruler.essays import ESSAYS
from hayrick.config.settings import DataSettings
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import bytes_digest
from hayrick.core.sources import SourceFile, hub_location
from hayrick.planning.specs import wanted_specs
from hayrick.sources import retries
from hayrick.sources.fetch import fetch_all
from hayrick.storage.store import Store
from support.lab import command

CONTENT = b"".join(b"row %d\n" % number for number in range(5000))
ON_HUB = SourceFile("set/rows.txt", locations=(hub_location("org/set", "a" * 40, "rows.txt"),))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time that passes only while a download waits, with the real pauses."""
    clock = SimpleNamespace(now=1.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(retries, "time", clock)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 1.0)
    return clock


def source(*servers, **fields):
    locations = tuple(f"{server.origin}/rows" for server in servers)
    return SourceFile(
        "set/rows.txt", "data", locations, **{"sha256": bytes_digest(CONTENT), **fields}
    )


def get(file, store):
    (path,) = fetch_all([file], None, store).values()
    return path.read_bytes()


def use_as_hub(origin, monkeypatch):
    template = origin + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


def test_hotpotqa_is_first_asked_of_a_copy_with_its_bytes(scripted_server, store, monkeypatch):
    hub = scripted_server(lambda call: (200, CONTENT, {}))
    use_as_hub(hub.origin, monkeypatch)
    file = HOTPOTQA.file
    assert not any("namlh2004" in location for location in file.locations)
    first = replace(file, locations=file.locations[:1], sha256=bytes_digest(CONTENT))
    assert get(first, store) == CONTENT
    assert [call.path for call in hub.calls] == [
        "/datasets/RAGLAB/data/resolve/c33b09b7fa5099b89830e84f9bdff78329268d9b"
        "/eval_datasets/HotPotQA/hotpot_dev_distractor_v1.json"
    ]


@pytest.mark.parametrize(
    ("status", "headers", "least"),
    [
        (429, dict, 1),
        (503, dict, 1),
        (502, lambda: {"Retry-After": "soon"}, 1),
        (429, lambda: {"Retry-After": "120"}, 120),
        (403, lambda: {"Retry-After": "30"}, 30),
        (503, lambda: {"Retry-After": email.utils.formatdate(time.time() + 600)}, 300),
        (429, lambda: {"RateLimit": '"resolvers";r=0;t=200'}, 200),
    ],
)
def test_a_busy_host_is_waited_for(status, headers, least, scripted_server, store, clock):
    answers = iter([(status, b"", headers()), (200, CONTENT, {})])
    assert get(source(scripted_server(lambda call: next(answers))), store) == CONTENT
    assert least <= clock.now - 1 <= 2 * least


def test_another_location_is_tried_before_waiting(scripted_server, store, clock):
    busy = scripted_server(lambda call: (429, b"", {"Retry-After": 600}))
    good = scripted_server(lambda call: (200, CONTENT, {}))
    assert (get(source(busy, good), store), clock.now) == (CONTENT, 1)


@pytest.mark.parametrize(
    ("answer", "requests", "said"),
    [
        ((503, b"", {}), 7, "HTTP status 503"),
        ((404, b"", {}), 1, "HTTP status 404"),
        ((429, b"", {"Retry-After": 7200}), 1, "a wait of 120 minutes"),
        ((200, CONTENT[:500], {"Content-Length": len(CONTENT)}), 8, "Cannot download"),
    ],
    ids=["busy", "missing", "long wait", "never further"],
)
def test_a_hopeless_host_is_given_up(answer, requests, said, scripted_server, store):
    server = scripted_server(lambda call: answer)
    with pytest.raises(HayrickError, match=said):
        get(source(server), store)
    assert len(server.calls) == requests


def in_steps(call, ending, content=CONTENT):
    """A thousand bytes of the file at a time."""
    start = int(call.headers.get("Range", "bytes=0-")[6:-1])
    body, size = content[start : start + 1000], len(content)
    last = start + len(body) - 1 if ending == "short range" else size - 1
    headers = {"Content-Range": f"bytes {start}-{last}/{size}", "Content-Length": last + 1 - start}
    if ending != "no length":
        return 206, body, headers
    call.connection.send_response(206 if start else 200)
    call.connection.send_header("Content-Range", f"bytes {start}-{last}/*")
    call.connection.end_headers()
    call.connection.wfile.write(body)
    return None


@pytest.mark.parametrize("ending", ["broken", "short range", "no length"])
def test_a_file_that_keeps_breaking_off_is_finished(ending, scripted_server, store, clock):
    server = scripted_server(lambda call: in_steps(call, ending))
    assert get(source(server, size=len(CONTENT)), store) == CONTENT
    assert (len(server.calls), clock.now) == (44, 1)


def test_refusals_between_gains_do_not_add_up(scripted_server, store):
    server = scripted_server(
        lambda call: (503, b"", {}) if len(server.calls) % 4 else in_steps(call, "broken")
    )
    assert get(source(server), store) == CONTENT


def test_other_bytes_from_a_host_that_breaks_off_are_fetched_only_twice(scripted_server, store):
    server = scripted_server(lambda call: in_steps(call, "broken", CONTENT.upper()))
    with pytest.raises(HayrickError, match="not the pinned"):
        get(source(server), store)
    assert len(server.calls) == 88


def test_a_wrong_range_is_never_joined_to_an_unpinned_file(scripted_server, store):
    size = len(CONTENT)
    answers = iter(
        [
            (200, CONTENT[:900], {"Content-Length": size}),
            (206, CONTENT[2000:], {"Content-Range": f"bytes 2000-{size - 1}/{size}"}),
            (200, CONTENT, {}),
        ]
    )
    assert get(source(scripted_server(lambda call: next(answers)), sha256=None), store) == CONTENT


def essays_at(server):
    joined = json.dumps({"text": "".join(f"/{part}" for part in ESSAYS.parts)}).encode()
    return replace(ESSAYS, locations=(server.origin,), sha256=bytes_digest(joined)), joined


def test_the_essays_finish_on_a_host_that_allows_48_requests_a_minute(
    scripted_server, store, clock
):
    served = []

    def limited(call):
        if sum(clock.now - at < 60 for at, _ in served) >= 48:
            return 429, b"", {}
        served.append((clock.now, call.path))
        return 200, call.path.encode(), {}

    file, joined = essays_at(scripted_server(limited))
    assert get(file, store) == joined
    assert len(served) == len(ESSAYS.parts) == 49


def test_finished_parts_are_kept_for_the_next_run(scripted_server, store):
    server = scripted_server(
        lambda call: (429, b"", {}) if len(server.calls) > 48 else (200, call.path.encode(), {})
    )
    file, joined = essays_at(server)
    with pytest.raises(HayrickError, match="429"):
        get(file, store)
    server.calls.clear()
    assert (get(file, store), len(server.calls)) == (joined, 1)


@pytest.mark.parametrize("suite", ["helmet", "longproc", "ruler"])
def test_each_upstream_file_of_wording_is_requested_once(suite, scripted_server, store):
    """The suite's own entries and files, with made-up wording."""
    tasks = {task.name: task for task in SUITES[suite].tasks}
    specs = [spec for spec, _ in wanted_specs(DataSettings(tasks=(suite,)))]
    entries = {f for spec in specs for f in tasks[spec.task].sources(spec) if f.kind == "wording"}
    code = "".join(f"'text {line}'\n" for line in range(1, len(entries) + 1)).encode()
    server = scripted_server(lambda call: (200, code, {}))
    files = [
        replace(
            entry,
            locations=(f"{server.origin}/{entry.locations[0].partition('.com/')[2]}",),
            literal_at=entry.literal_at and (line, 0),
            sha256=bytes_digest(b"text %d" % line if entry.literal_at else code),
        )
        for line, entry in enumerate(entries, 1)
    ]
    fetch_all(files[:3], None, store)
    assert len(fetch_all(files, None, store)) == len(files) > len(server.calls)
    assert set(Counter(call.path for call in server.calls).values()) == {1}


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("user", ["", "me:marked-password@"])
def test_credentials_go_to_the_hub_alone(user, scripted_server, store, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_markedtoken")
    other = scripted_server(lambda call: in_steps(call, "broken"))
    hub = scripted_server(lambda call: (302, b"", {"Location": f"{other.origin}/blob"}))
    use_as_hub(hub.origin.replace("//", f"//{user}"), monkeypatch)
    (fetched,) = fetch_all([ON_HUB], None, store)
    assert get(replace(source(other), name="other", sha256=None), store) == CONTENT
    assert all("Authorization" in call.headers for call in hub.calls)
    assert not any("Authorization" in call.headers for call in other.calls)
    assert "marked" not in f"{fetched}{capsys.readouterr()}{all_bytes(store.root)}"


@pytest.mark.parametrize("token", ["hf_markedtoken", "hf_markedtoken\vx", "hf_markedtokené"])
def test_no_error_repeats_a_credential(token, scripted_server, store, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", token)
    hub = scripted_server(lambda call: (401, call.headers["Authorization"].encode(), {}))
    use_as_hub(hub.origin, monkeypatch)
    with pytest.raises(HayrickError, match="Cannot download") as raised:
        get(ON_HUB, store)
    assert "marked" not in str(raised.value)


def test_a_busy_hub_is_asked_again_for_a_tokenizer_and_its_password_is_not_shown(
    scripted_server, monkeypatch, tmp_path
):
    hub = scripted_server(lambda call: (503 if len(hub.calls) < 3 else 400, b"", {}))
    monkeypatch.setenv("HF_ENDPOINT", hub.origin.replace("//", "//me:marked-password@"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    said = command("hayrick", "export", "starter", "--tokenizer", "a/b", status=2).stderr
    assert ("Cannot get 'a/b'" in said, len(hub.calls)) == (True, 3)
    assert hub.origin in said  # The client's note that it retries.
    assert "marked" not in said


def test_a_url_is_refused_as_a_mirror_and_not_repeated(lab, scripted_server):
    url = scripted_server().origin.replace("//", "//me:marked-password@")

    def in_the_settings():
        lab.configure("starter", {"engine": "openai", "model": "m"}, mirror=url)
        lab.stage("resolve")

    for call in (
        lambda: hayrick.run(workspace=lab.root, mirror=url),
        lambda: hayrick.fetch(url, "starter"),
        lambda: list(hayrick.export("starter", mirror=url)),
        lambda: list(hayrick.grade([], mirror=url)),
        in_the_settings,
    ):
        assert b"marked" not in all_bytes(lab.root)
        with pytest.raises(HayrickError, match="a folder, not a URL") as raised:
            call()
        assert "marked" not in str(raised.value)
