"""Scores of the four suites can be rebuilt from what is stored, their further figures too."""

import shutil

import pytest

from hayrick.benchmarks.sentences import PUNKT
from hayrick.provenance.findings import VERIFIED
from hayrick.provenance.verify import verify
from hayrick.tokens.encodings import ENCODINGS
from support.lab import served
from support.stand_ins import mirror_with, punkt_archive, tiktoken_file
from support.summaries import tamper
from support.tokenizers import SMOL, hub_tokenizer


@pytest.mark.parametrize("tokenizer", [None, SMOL, "cl100k_base"])
def test_each_suite_is_verified_without_its_mirror(
    tokenizer, lab, mirror, tmp_path, scripted_server
):
    full = {PUNKT.name: punkt_archive(), **{f.name: tiktoken_file() for f in ENCODINGS.values()}}
    folder = mirror_with(mirror, tmp_path / "mirror", full if tokenizer in ENCODINGS else {})
    model = served(
        scripted_server(), tokenizer=hub_tokenizer(SMOL) if tokenizer == SMOL else tokenizer
    )
    tasks = [
        "ruler/niah_multikey_1",
        "longbench_v2/cot",
        "longbench_v2/rag",
        "infinitebench/passkey",
    ]
    scores = lab.run([*tasks, "mrcr/2needle"], model, lengths="8k", samples=2, mirror=folder)
    shutil.rmtree(folder)
    found = [verify([lab.workspace.store], score.score_id) for score in scores]
    assert [(each.status, each.problem) for each in found] == [(VERIFIED, None)] * 5


def test_a_clone_without_the_mirror_falls_back_as_the_first_run_did(
    lab, mirror, tmp_path, scripted_server
):
    folder, model = mirror_with(mirror, tmp_path / "mirror"), served(scripted_server())
    first = lab.run(["ruler/niah_single_2"], model, lengths="1k", samples=1, mirror=folder)
    shutil.rmtree(folder)
    assert lab.run() == first


def test_an_altered_breakdown_is_found(lab, mirror, scripted_server):
    model = served(scripted_server())
    (score,) = lab.run(["longbench_v2/no_context"], model, samples=4, mirror=mirror)
    assert "its breakdown" in tamper(lab, score, lambda row: row["breakdown"][0].update(score=1.0))
