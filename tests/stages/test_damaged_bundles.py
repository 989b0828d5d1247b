"""A damaged or oversized bundle is refused in one message, with little memory."""

import json
import random
import tarfile
import tracemalloc
import warnings
import zipfile

import pytest

import hayrick
from hayrick.api.audit import audit_scores
from hayrick.cli.audit_text import audit as as_text
from hayrick.provenance import unpacking
from support.kit import CHECKOUT
from support.lab import command, served

NO_ID = "0" * 64
LOG = f"replies/{NO_ID}/{NO_ID}.jsonl"
DETAILS = f"details/{NO_ID}.json"
NESTED = b'{"key": "k", "outcome": "ok", "more": %s}\n' % (b"[" * 100_000 + b"]" * 100_000)


@pytest.fixture
def files(tmp_path):
    """The members of a bundle that the first release wrote."""
    with tarfile.open(CHECKOUT / "tests/fixtures/workspace-1.tar.gz") as archive:
        (tmp_path / "good.zip").write_bytes(archive.extractfile("workspace/bundle.zip").read())
    with zipfile.ZipFile(tmp_path / "good.zip") as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}


def pack(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("b.zip", "w", method) as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)


def refusal():
    tracemalloc.start()
    try:
        with pytest.raises(hayrick.HayrickError, match=r"^b\.zip is not a whole") as raised:
            audit_scores([], True, "b.zip", None)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    return str(raised.value)


def without(files, folder):
    return {name: content for name, content in files.items() if not name.startswith(folder)}


def with_summary(files, **fields):
    name = next(name for name in files if name.startswith("scores/"))
    record = json.loads(files[name])
    return files | {name: json.dumps(record | {"summary": record["summary"] | fields})}


def made_of_itself(files):
    name = next(name for name in files if name.startswith("scores/"))
    return files | {name: json.dumps(json.loads(files[name]) | {"members": [name[7:-5]]})}


DAMAGE = {
    "it names no score": lambda f: f | {"bundle.json": '{"scores": [], "left_out": {}}'},
    "it has no bundle.json": lambda f: without(f, "bundle.json"),
    "bundle.json cannot be read": lambda f: f | {"bundle.json": "[" * 100_000},
    "it lacks a score": lambda f: without(f, "scores"),
    "lacks its samples": lambda f: without(f, "details"),
    "is malformed": lambda f: with_summary(f, outcomes={}),
    "nested more than": made_of_itself,
    "recursion limit": lambda f: f | {LOG: NESTED},
    "jsonl cannot be read": lambda f: f | {LOG: b"\n" * 1_000_000},
    "repeats a line": lambda f: f | {LOG: b'{"key": "k", "outcome": "ok"}\n' * 100_000},
    "a reply is above the limit": lambda f: f | {LOG: b" " * 17_000_000},
    "more than 500,000 values": lambda f: f | {DETAILS: b'{"x": [%s0]}' % (b"[]," * 300_000)},
    "samples.0.source_id": lambda f: f | {DETAILS: b'{"samples": [%s{}]}' % (b"{}," * 200_000)},
    "its JSON unpacks to 20 MB": lambda f: f | {DETAILS: b"0," * 10_000_000},
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_damaged_contents(reason, files):
    pack(DAMAGE[reason](files))
    assert reason in refusal()


@pytest.mark.parametrize(
    "name", ["../outside", "/outside", "scores/../../outside", "sources\\x", "\x1b[2J", "a" * 9999]
)
def test_an_odd_name(name, files, tmp_path):
    pack(files | {name: ""})
    message = refusal()
    assert "is not a file that a bundle can have" in message
    assert (message.isprintable(), len(message) < 300) == (True, True)


def test_a_name_that_is_there_twice(files):
    pack(files)
    with zipfile.ZipFile("b.zip", "a") as bundle, warnings.catch_warnings(action="ignore"):
        bundle.writestr("bundle.json", "{}")
    assert "bundle.json twice" in refusal()


def test_too_many_files(files, monkeypatch):
    pack(files)
    monkeypatch.setattr(unpacking, "MAX_FILES", 3)
    assert "more than 3 files" in refusal()


@pytest.mark.parametrize("method", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2])
def test_a_method_that_cannot_be_unpacked_in_bounded_memory(method, files):
    pack(files, method)
    assert "not compressed with Deflate" in refusal()


@pytest.mark.parametrize("stated", ["truly", "as 100 bytes"])
def test_a_decompression_bomb(stated, files):
    pack(files)
    with zipfile.ZipFile("b.zip", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        with bundle.open(LOG, "w") as log:
            for _ in range(300):
                log.write(bytes(1_000_000))
        if stated != "truly":
            bundle.getinfo(LOG).file_size = 100
    assert ("unpacks to 300 MB" if stated == "truly" else "Bad CRC") in refusal()


def test_a_flipped_byte_is_refused_or_changes_nothing(files, tmp_path):
    good, draw = (tmp_path / "good.zip").read_bytes(), random.Random(0)
    expected = list(map(as_text, audit_scores([], False, "good.zip", None)))
    directory, refused = good.index(b"PK\x01\x02"), 0
    for _ in range(200):
        damaged = bytearray(good)
        damaged[draw.randrange(draw.choice([0, directory]), len(good))] ^= 1 << draw.randrange(8)
        (tmp_path / "b.zip").write_bytes(damaged)
        try:
            assert list(map(as_text, audit_scores([], False, "b.zip", None))) == expected
        except hayrick.HayrickError:
            refused += 1
    assert refused > 100


def test_a_real_bundle_is_never_taken_for_a_bomb(lab, scripted_server, custom_task, monkeypatch):
    monkeypatch.setattr(unpacking, "ALL_FILES", (100_000, 100))
    looping = served(scripted_server(lambda call: "again " * 200_000))
    (score,) = lab.run(custom_task(["Go on"]), looping, until="score")
    hayrick.bundle("b.zip", workspace=lab.root)
    assert hayrick.audit(score.score_id, verify=True, bundle="b.zip")["verified"]


def test_folders_are_passed_over_and_a_refusal_exits_2(files):
    pack({"scores/": "", **files}, zipfile.ZIP_STORED)
    command("hayrick", "audit", "--verify", "--bundle", "b.zip")
    pack(DAMAGE["it names no score"](files))
    said = command("hayrick", "audit", "--verify", "--bundle", "b.zip", status=2).stderr
    assert len(said.splitlines()) == 1
