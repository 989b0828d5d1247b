import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.core.errors import HayrickError
from hayrick.core.files import read_json
from hayrick.core.replies import Reply
from hayrick.scoring.records import Details
from hayrick.storage.replies import ReplyLog, latest_replies, seal_copies
from hayrick.storage.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def write(store, *replies, close=True):
    log = ReplyLog(store, "model")
    for reply in replies:
        log.append(reply)
    if close:
        log.close()
    return log


def reply(key, text="yes", **fields):
    return Reply(**{"key": key, "outcome": "ok", "text": text, **fields})


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=4), st.floats(0, 1))
def test_a_crash_at_any_byte_keeps_every_whole_reply(tmp_path_factory, texts, share):
    store = Store(tmp_path_factory.mktemp("crash"))
    replies = [reply(str(number), text) for number, text in enumerate(texts)]
    write(store, *replies)
    (path,) = store.replies.glob("*/*")
    kept = path.read_bytes()[: int(path.stat().st_size * share)]
    path.unlink()
    path.with_suffix(".open").write_bytes(kept)
    seal_copies(store)
    path.with_suffix(".open").unlink()
    assert list(latest_replies(store, "model").values()) == replies[: kept.count(b"\n")]


def test_the_last_attempt_counts_and_none_is_replaced(store):
    first, second = reply("k", "", outcome="filtered"), reply("k", attempt=2)
    write(store, second)
    write(store, first)
    assert latest_replies(store, "model") == {"k": second}
    assert len(list(store.replies.glob("*/*.jsonl"))) == 2


def test_an_altered_reply_is_not_used(store, capsys):
    write(store, reply("a", "wrong"), reply("b"))
    (path,) = store.replies.glob("*/*")
    path.write_bytes(path.read_bytes().replace(b"wrong", b"right"))
    assert list(latest_replies(store, "model")) == ["b"]
    assert "line 1" in capsys.readouterr().err


def test_a_failed_write_does_not_spoil_the_next(store, monkeypatch):
    log = write(store, reply("a"), close=False)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Bad file"):
        patch.setattr(os, "fsync", lambda _, sync=os.fsync: sync(999_999))
        log.append(reply("b"))
    log.append(reply("c"))
    log.close()
    assert list(latest_replies(store, "model")) == ["a", "c"]


def test_a_later_format_is_refused_and_never_skipped(store, tmp_path):
    write(store, replace(reply("a"), format=3))
    with pytest.raises(HayrickError, match="newer Hayrick"):
        latest_replies(store, "model")
    (tmp_path / "details.json").write_text('{"format": 3}')
    with pytest.raises(HayrickError, match="newer Hayrick"):
        read_json(tmp_path / "details.json", Details)
