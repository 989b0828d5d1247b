"""Downloads, against loopback servers."""

import hashlib
import json
import threading
from dataclasses import replace

import pytest
from huggingface_hub import constants

import hayrick
from hayrick.core.errors import HayrickError
from hayrick.core.sources import SourceFile, hub_location
from hayrick.core.task import always
from hayrick.sources import http
from hayrick.sources.fetch import fetch_all
from hayrick.sources.wording import literal_at
from hayrick.storage.store import Store
from support.lab import served

CONTENT = b"".join(b"row %d\n" % number for number in range(5000))
PAGE = b"<!DOCTYPE html><html>Sign in</html>"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def ranged(call, content=CONTENT):
    start = int(call.headers.get("Range", "bytes=0-")[6:-1])
    span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
    return (206, content[start:], span) if start else (200, content, {})


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def host(scripted_server, monkeypatch):
    monkeypatch.setattr(http, "SILENCE_SECONDS", 1.0)
    released = threading.Event()
    routes = {
        "/good": ranged,
        "/page": lambda call: (200, PAGE, {"Content-Type": "text/html"}),
        "/unmarked-page": lambda call: (200, PAGE, {}),
        "/other": lambda call: (200, CONTENT[:-1] + b"!", {}),
        "/missing": lambda call: (404, b"", {}),
        "/silent": lambda call: released.wait(30) and None,
    }
    yield scripted_server(lambda call: routes[call.path](call))
    released.set()


def source(server, *paths, **fields):
    locations = tuple(f"{server.origin}/{path}" for path in paths)
    return SourceFile(
        "set/rows.txt", **{"locations": locations, "sha256": sha256(CONTENT), **fields}
    )


def get(file, store, mirror=None):
    ((obtained, path),) = fetch_all([file], mirror, store).items()
    return obtained, path.read_bytes()


def leftovers(store):
    return [path for path in store.root.rglob("*") if path.is_file() and path.stat().st_size]


@pytest.mark.parametrize("first", ["silent", "page", "unmarked-page", "other", "missing"])
def test_pitfall_16_the_second_location_is_used(first, host, store):
    obtained, content = get(source(host, first, "good"), store)
    assert (content, obtained.url, obtained.pinned) == (CONTENT, f"{host.origin}/good", True)
    calls = len(host.calls)
    assert get(source(host, first, "good"), store) == (obtained, content)
    assert len(host.calls) == calls


def test_pitfall_16_the_error_lists_every_location_and_leaves_nothing(host, store):
    with pytest.raises(HayrickError) as raised:
        get(source(host, "silent", "page", "other"), store)
    for line in ("silent: no answer", "page: it answered with a web page", "other: its SHA-256"):
        assert f"{host.origin}/{line}" in str(raised.value)
    assert leftovers(store) == []


def test_a_page_is_refused_where_no_hash_is_published(host, store):
    assert get(source(host, "unmarked-page", "good", sha256=None), store)[1] == CONTENT


def test_a_broken_download_resumes_in_a_later_run(scripted_server, store):
    def breaks_off(call):
        return (
            (503, b"", {})
            if "Range" in call.headers
            else (200, CONTENT[:9000], {"Content-Length": len(CONTENT)})
        )

    server = scripted_server(breaks_off)
    with pytest.raises(HayrickError, match="503"):
        get(source(server, "file"), store)
    assert not store.source(sha256(CONTENT)).exists()
    server.script = ranged
    assert get(source(server, "file"), store)[1] == CONTENT
    assert server.calls[-1].headers["Range"] == "bytes=8999-"


@pytest.mark.parametrize(
    "script", [ranged, lambda call: (200, CONTENT, {})], ids=["ranges", "no ranges"]
)
def test_a_damaged_partial_file_is_downloaded_again(script, scripted_server, store):
    def breaks_off(call):
        return (
            (503, b"", {})
            if "Range" in call.headers
            else (200, b"x" * 500, {"Content-Length": 999})
        )

    server = scripted_server(breaks_off)
    with pytest.raises(HayrickError):
        get(source(server, "file"), store)
    server.script = script
    assert get(source(server, "file"), store)[1] == CONTENT


def test_a_damaged_copy_in_the_store_is_replaced(host, store):
    get(source(host, "good"), store)
    store.source(sha256(CONTENT)).write_bytes(b"rot")
    assert get(source(host, "good"), store)[1] == CONTENT


@pytest.fixture
def hub(scripted_server, monkeypatch):
    def redirect(call):
        if call.path == "/blob":
            return 200, server.content, {}
        return 302, b"", {"Location": "/blob", "X-Linked-ETag": f'"{sha256(CONTENT)}"'}

    server = scripted_server(redirect)
    server.content = CONTENT
    template = server.origin + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setenv("HF_TOKEN", "hf_testing")
    return server


HUB_FILE = SourceFile(
    "set/rows.txt", locations=(hub_location("org/set", "a" * 40, "rows.txt"),), revision="a" * 40
)


def test_pitfall_17_only_the_data_file_is_read_at_its_revision(hub, store):
    obtained, content = get(HUB_FILE, store)
    assert [call.path for call in hub.calls if call.method == "GET"] == [
        f"/datasets/org/set/resolve/{'a' * 40}/rows.txt",
        "/blob",
    ]
    assert hub.calls[0].headers["Authorization"] == "Bearer hf_testing"
    assert (content, obtained.sha256) == (CONTENT, sha256(CONTENT))
    assert obtained.url == f"https://huggingface.co/datasets/org/set/resolve/{'a' * 40}/rows.txt"


def test_the_hubs_own_hash_is_checked(hub, store):
    hub.content = CONTENT[:100]
    with pytest.raises(HayrickError, match="its SHA-256"):
        get(HUB_FILE, store)


CODE = b'import os\nos.abort()\nA = ("one\\n"\n  "two")\nB = f"x {A!r:>{3}} y"\n'


def test_wording_is_read_without_running_its_file():
    assert literal_at(CODE, 3, 5) == "one\ntwo"
    assert literal_at(CODE, 5, 4) == "x {} y"
    with pytest.raises(ValueError, match="no string starts"):
        literal_at(CODE, 1, 0)


def test_a_fetched_mirror_gives_official_scores_with_no_download(
    hub, scripted_server, custom_task, lab, tmp_path
):
    code = scripted_server(lambda call: (200, CODE, {}))
    wording = SourceFile(
        "wording/test/ask",
        "wording",
        (f"{code.origin}/p.py",),
        "c" * 40,
        sha256(b"one\ntwo"),
        literal_at=(3, 5),
    )
    task, mirror = custom_task(["a"], sources=always((HUB_FILE, wording))), tmp_path / "mirror"
    assert hayrick.fetch(mirror, task) == ["set/rows.txt", "wording/test/ask"]
    assert (mirror / "set/rows.txt").read_bytes() == CONTENT
    assert json.loads((mirror / "wording/test.json").read_text())["ask"]["text"] == "one\ntwo"
    hayrick.fetch(mirror, task)
    assert (len(hub.calls), len(code.calls)) == (4, 1)  # Size and bytes, each redirected.

    model = served(scripted_server())
    (score,) = lab.run(task, model, mirror=mirror)
    assert score.official
    assert (len(hub.calls), len(code.calls)) == (4, 1)

    # Pitfall 17: a copy with other bytes changes the fingerprint.
    (mirror / "set/rows.txt").write_bytes(CONTENT + b"more\n")
    (edited,) = lab.run(task, model, mirror=mirror)
    assert edited.deviations == ["set/rows.txt is not known to be the pinned file"]
    assert edited.recipe_id != score.recipe_id
    assert edited.score_id != score.score_id
    with pytest.raises(HayrickError, match="not the pinned one"):
        hayrick.fetch(mirror, task)


def test_changed_wording_upstream_is_refused(scripted_server, store):
    server = scripted_server(lambda call: (200, CODE.replace(b"two", b"2"), {}))
    entry = replace(
        source(server, "p.py"), kind="wording", sha256=sha256(b"one\ntwo"), literal_at=(3, 5)
    )
    with pytest.raises(HayrickError, match="not the pinned"):
        get(entry, store)


def test_a_mirror_that_lacks_a_file_names_the_command(host, store, tmp_path):
    with pytest.raises(HayrickError, match=r"lacks set/rows\.txt.*hayrick fetch"):
        get(source(host, "good"), store, tmp_path)
    assert host.calls == []
