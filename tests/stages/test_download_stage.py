"""Sizes before downloads, fallbacks for failed ones, and pushes that leave them out."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

import hayrick
from hayrick import benchmarks
from hayrick.benchmarks.ruler.words import LARGE_LIST
from hayrick.benchmarks.sentences import PUNKT
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import bytes_digest
from hayrick.core.sources import SourceFile, hub_location
from hayrick.core.task import always
from hayrick.provenance.findings import WITHOUT_SOURCES
from hayrick.sources import http, wording
from hayrick.sources import mirror as mirrors
from hayrick.tokens.encodings import ENCODINGS
from support import solvers
from support.lab import Lab, command, served
from support.stand_ins import punkt_archive, tiktoken_file

CONTENT = b"marked source text\n" * 100


@pytest.fixture
def hub(scripted_server, monkeypatch, tmp_path):
    """It states `hub.size` for every file. Nothing else can be reached."""

    def answer(call):
        return (200, b"" if call.method == "HEAD" else CONTENT, {"X-Linked-Size": server.size})

    server = scripted_server(answer)
    server.size = len(CONTENT)
    monkeypatch.setattr(http, "_address", lambda location: (f"{server.origin}/file", {}))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100e9))
    return server


def on_hub(*names):
    return [SourceFile(n, locations=(hub_location("org/set", "a" * 40, n),)) for n in names]


def downloads(server):
    return sum(call.method == "GET" for call in server.calls)


def test_plan_gives_helmets_size_and_downloads_none_of_it(
    hub, lab, scripted_server, word_tokenizer
):
    hub.size, model = 100_000_000, served(scripted_server())
    overrides = {"helmet": {"length_tokenizer": word_tokenizer}}
    lab.configure("helmet", model, judge=model, entailment={"model": "judge"}, overrides=overrides)
    with pytest.raises(
        HayrickError, match=r": 1[56]\.\d GB.*about 3[89]\.\d GB.*HF_TOKEN.*--download"
    ):
        hayrick.plan(workspace=lab.root)
    assert downloads(hub) <= 7 * len(PUNKT.locations)  # Only to learn if Punkt can be had.


def test_plan_downloads_gigabytes_only_when_asked(hub, lab, scripted_server, custom_task, capsys):
    hub.size = 1_500_000_000
    lab.configure(custom_task(["?"], sources=always(on_hub("a", "b"))), served(scripted_server()))
    with pytest.raises(HayrickError, match=r"2 files to download: 3\.0 GB"):
        hayrick.plan(workspace=lab.root)
    assert downloads(hub) == 0
    assert hayrick.plan(workspace=lab.root, download=True)["requests"] == 1
    said = capsys.readouterr().err
    assert said.index("3.0 GB") < said.index("HF_TOKEN") < said.index("Downloading a")
    assert hayrick.plan(workspace=lab.root)["requests"] == 1
    assert [call.method for call in hub.calls] == ["HEAD", "HEAD", "GET", "GET"]


def test_a_run_says_the_size_first_and_only_of_what_is_missing(
    hub, lab, scripted_server, custom_task, capsys, monkeypatch
):
    hub.size, model = 300_000_000, served(scripted_server())
    monkeypatch.setenv("HF_TOKEN", "hf_testing")
    lab.run(custom_task(["?"], sources=always(on_hub("a"))), model, until="download")
    lab.run(custom_task(["?"], sources=always(on_hub("a", "b", "c"))), model, until="download")
    said = capsys.readouterr().err
    order = ["1 file to download: 300.0 MB", "Downloading a", "2 files to download: 600.0 MB"]
    assert sorted(order, key=said.index) == order
    assert "HF_TOKEN" not in said


def test_nothing_is_downloaded_that_does_not_fit(hub, lab, scripted_server, custom_task, tmp_path):
    hub.size, task = 150_000_000_000, custom_task(["?"], sources=always(on_hub("a")))
    lab.configure(task, served(scripted_server()))
    for call in (
        lab.run,
        lambda: hayrick.plan(workspace=lab.root, download=True),
        lambda: hayrick.fetch(tmp_path / "mirror", task),
        lambda: list(hayrick.export(task)),
    ):
        with pytest.raises(HayrickError, match=r"150\.0 GB.*only 100\.0 GB free"):
            call()
    assert downloads(hub) == 0


@pytest.fixture
def publish(mirror, scripted_server, monkeypatch, lab):
    """Have a task download the kit's files from a loopback host, which has `host.files`."""
    host = scripted_server(
        lambda call: (
            (200, host.files[call.path[1:]], {})
            if call.path[1:] not in host.down
            else (503, b"", {})
        )
    )
    host.files, host.down = {}, set()
    stand_ins = {
        PUNKT.name: punkt_archive("mr"),
        LARGE_LIST.name: json.dumps({n: f"word{n}x" for n in range(12_000)}).encode(),
        **{file.name: tiktoken_file() for file in ENCODINGS.values()},
    }

    def hosted(file):
        if file.kind == "wording":
            content = wording.read_from_mirror(mirror, file)
        else:
            content = stand_ins.get(file.name) or mirrors.data_path(mirror, file).read_bytes()
        host.files[file.name] = content
        pin = {"sha256": bytes_digest(content), "size": len(content), "packaged": None}
        locations = (f"{host.origin}/{file.name}",)
        return replace(file, locations=locations, parts=(), literal_at=None, **pin)

    def publish(name):
        task = benchmarks.TASKS[name]
        moved = replace(task, sources=lambda spec: list(map(hosted, task.sources(spec))))
        monkeypatch.setitem(benchmarks.TASKS, name, moved)
        return host

    return publish


@pytest.mark.parametrize(
    ("task", "length", "file"),
    [
        ("ruler/niah_single_2", "1k", PUNKT),
        ("ruler/cwe", 60_000, LARGE_LIST),
        ("infinitebench/passkey", "8k", ENCODINGS["cl100k_base"]),
        ("mrcr/2needle", "8k", ENCODINGS["o200k_base"]),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_failed_download_falls_back_as_a_deviation_and_only_for_that_run(
    task, length, file, publish, lab, scripted_server, word_tokenizer, capsys
):
    host, reason = publish(task), f"{file.name} could not be downloaded"
    host.down = {file.name}
    model = served(scripted_server(), tokenizer=word_tokenizer)
    (fallback,) = lab.run(task, model, lengths=length, samples=1)
    assert (fallback.complete, fallback.official) == (True, False)
    assert any(reason in each for each in fallback.deviations)
    assert reason in capsys.readouterr().err

    host.down = set()
    (real,) = lab.run()
    assert not any(reason in each for each in real.deviations)
    assert (real.recipe_id != fallback.recipe_id, real.score_id != fallback.score_id) == (
        True,
        True,
    )
    for score in (fallback, real):
        checked = hayrick.audit(score.score_id, verify=True, workspace=lab.root)
        assert checked["verification"]["status"] == "verified"

    host.down = {file.name}
    assert lab.run() == [real]


def test_compounds_stand_in_for_the_large_list_and_can_be_solved(publish, word_tokenizer):
    publish("ruler/cwe").down = {LARGE_LIST.name}
    (row,) = hayrick.export("ruler/cwe", length=300_000, samples=1, tokenizer=word_tokenizer)
    assert (
        len(set(solvers.listed_words(solvers.problem_part("cwe", solvers.text_of(row))))) > 30_000
    )
    assert sorted(solvers.solve("ruler/cwe", solvers.text_of(row))) == sorted(row["references"])


def test_a_file_with_no_fallback_still_stops_the_run(publish, lab, scripted_server):
    publish("ruler/niah_single_2").down = {"essays/PaulGrahamEssays.json"}
    with pytest.raises(HayrickError, match="Cannot download essays"):
        lab.run("ruler/niah_single_2", served(scripted_server()), lengths="1k", samples=1)


def test_a_push_can_leave_out_what_can_be_downloaded_again(
    lab, scripted_server, custom_task, tmp_path, capsys
):
    host, model = scripted_server(lambda call: (200, CONTENT, {})), scripted_server()
    file = SourceFile(
        "set/rows.txt",
        "data",
        (f"{host.origin}/rows",),
        None,
        bytes_digest(CONTENT),
        licence="ours",
    )
    task = custom_task(["?"], sources=always([file]))
    (score,) = lab.run(task, served(model))
    assert "upload 1.9 kB of source data that can be downloaded again (ours)" in (
        capsys.readouterr().err
    )
    assert lab.run(task, served(model), push_downloads=False) == [score]

    def status(who, **options):
        checked = hayrick.audit(score.score_id, verify=True, workspace=who.root, **options)
        return checked["verification"]["status"]

    assert status(lab) == "verified"
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    lab.dvc("commit", "--force")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Evaluate")
    lab.dvc("push")
    pushed = [path.read_bytes() for path in (tmp_path / "remote").rglob("*") if path.is_file()]
    assert len(pushed) > 10
    assert CONTENT not in pushed

    command("git", "clone", lab.root, tmp_path / "clone")
    clone = Lab(tmp_path / "clone", init=False)
    assert status(clone) == WITHOUT_SOURCES  # Read from the remote.
    clone.dvc("pull")
    assert status(clone) == WITHOUT_SOURCES
    hayrick.fetch(tmp_path / "mirror", task)
    assert status(clone, mirror=tmp_path / "mirror") == "verified"
    clone.stage("resolve")  # DVC skips the download stage, whose inputs are unchanged.
    clone.stage("filter")
    assert status(clone) == "verified"
    assert (clone.run(task, served(model)), len(model.calls)) == ([score], 1)
    assert clone.workspace.archive.source(file.sha256).read_bytes() == CONTENT
