"""Files that lie in a large archive, against a loopback server."""

import hashlib
import io
import tarfile

import pytest

import hayrick
from hayrick.core.errors import HayrickError
from hayrick.core.sources import Member, SourceFile
from hayrick.core.task import always
from hayrick.sources.fetch import fetch_all
from hayrick.storage.store import Store

FILES = {"./data/a.txt": b"first", "data/b.txt": b"second", "data/c.txt": b"third"}


def packed(tmp_path):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        link = tarfile.TarInfo("data/link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.txt")
        archive.addfile(link)
        for name, text in {"../escaped.txt": b"x", f"{tmp_path}/rooted.txt": b"x", **FILES}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    return content.getvalue()


@pytest.fixture
def archive(scripted_server, tmp_path):
    content = packed(tmp_path)
    server = scripted_server(lambda call: (200, content, {}))

    def member(name, pin=hashlib.sha256(content).hexdigest()):  # noqa: B008
        locations = (f"{server.origin}/data.tar.gz",)
        inside = Member(f"data/{name}", pin, len(content))
        return SourceFile(f"set/{name}", locations=locations, member=inside)

    return server, member


def test_only_the_chosen_members_are_taken_and_the_archive_is_downloaded_once(archive, tmp_path):
    (server, member), store = archive, Store(tmp_path / "deep/store")
    obtained = fetch_all([member("b.txt"), member("a.txt")], None, store)
    assert [(f.pinned, path.read_bytes()) for f, path in obtained.items()] == [
        (True, b"second"),
        (True, b"first"),
    ]
    assert len(list((store.root / "sources").iterdir())) == 2
    assert [path.read_bytes() for path in fetch_all([member("c.txt")], None, store).values()] == [
        b"third"
    ]
    assert len(server.calls) == 1
    assert not [*tmp_path.rglob("escaped.txt"), *tmp_path.rglob("rooted.txt")]


def test_a_link_a_missing_member_and_other_bytes_are_refused(archive, tmp_path):
    (_, member), store = archive, Store(tmp_path / "store")
    (tmp_path / "private.txt").write_text("private")
    for name in ("link.txt", "absent.txt"):
        with pytest.raises(HayrickError, match=f"data.tar.gz holds no file data/{name}"):
            fetch_all([member(name)], None, store)
    with pytest.raises(HayrickError, match="not the pinned"):
        fetch_all([member("a.txt", "0" * 64)], None, store)
    assert not (store.root / "sources").exists()


def test_a_mirror_gets_the_members_as_pinned_and_not_the_archive(archive, custom_task, tmp_path):
    server, member = archive
    files, mirror = [member("a.txt"), member("c.txt")], tmp_path / "mirror"
    hayrick.fetch(mirror, custom_task(["?"], sources=always(files)))
    kept = {path.name for path in mirror.rglob("*") if path.is_file()}
    assert (kept, len(server.calls)) == ({"a.txt", "c.txt", "receipts.json"}, 1)
    assert all(file.pinned for file in fetch_all(files, mirror, Store(tmp_path / "store")))
