"""From sources to validated haystacks."""

import json
import re
import shutil

import polars as pl
import pytest

import hayrick
from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Prompt
from hayrick.core.samples import AnswerKey, Candidate, Sample
from support.lab import Lab, command, served
from support.tasks import words


def sample(source_id, text="the key is here", references=("key",), **fields):
    return Sample(source_id, Prompt.user([text]), AnswerKey(list(references)), **fields)


SIZED = {
    "unit": "words",
    "lengths": (10,),
    "measure": lambda _, each: len(each.prompt.text.split()),
}


@pytest.mark.parametrize(
    ("second", "fields", "message"),
    [
        (sample("s0"), {}, "sample keys are unique: not met by samples s0"),
        (sample("other"), {}, "the chosen ones, in order: not met by samples other"),
        (sample("s1", references=[]), {}, "each has a reference: not met by samples s1"),
        (sample("s1", references=[" "]), {}, "each has a reference: not met by samples s1"),
        (sample("s1", evidence=("lost",)), {}, "evidence is in the prompt: not met by samples s1"),
        (sample("s1", words(11)), SIZED, "within the length 10: not met by samples s1"),
        (None, {"build": lambda *_: [sample("s0")]}, "there are 2 samples, as chosen: found 1"),
    ],
)
def test_the_gate_names_task_rule_and_samples(
    second, fields, message, lab, custom_task, scripted_server
):
    server = scripted_server()
    with pytest.raises(HayrickError, match=rf"(?s)test/task.*{re.escape(message)}"):
        lab.run(custom_task([sample("s0"), second], **fields), served(server))
    with pytest.raises(HayrickError, match="has not passed validation"):
        lab.stage("infer")
    assert server.calls == []


def test_a_repeated_prompt_passes_the_gate_and_is_paid_for_once(lab, custom_task, scripted_server):
    server = scripted_server(lambda call: "key")
    twice = [Candidate("s0", 0), Candidate("s0", 1)]
    task = custom_task([sample("s0"), sample("s0", occurrence=1)], candidates=lambda _: twice)
    (score,) = lab.run(task, served(server))
    assert (score.samples, score.score, len(server.calls)) == (2, 1, 1)


def test_the_filter_keeps_each_dropped_rows_id_length_and_reason(lab, mirror, scripted_server):
    lab.run("helm/infinitebench_sum", served(scripted_server()), mirror=mirror, until="sample")
    rows = pl.read_ndjson(lab.root / "data/filtered/helm/infinitebench_sum/131072.jsonl")
    dropped = rows.drop_nulls("dropped").select("source_id", "words", "dropped")
    assert dropped.rows() == [("1", 131073, "over 131072 words")]
    assert pl.read_ndjson(lab.root / "data/sampled/helm/infinitebench_sum/131072.jsonl").height == 9


def test_polars_and_datasets_open_a_haystack_as_it_is(lab, scripted_server, tmp_path):
    import datasets

    lab.run("haystack/needle", served(scripted_server()), until="build")
    path = lab.root / "data/haystacks/haystack/needle/1024.parquet"
    built = hayrick.dataset("haystack/needle", "1k", workspace=lab.root)
    assert isinstance(built, datasets.Dataset)
    texts = [row["messages"][0]["content"] for row in built]
    assert pl.read_parquet(path)["segments"].list.first().list.join("").to_list() == texts
    assert len(datasets.Dataset.from_parquet(str(path), cache_dir=tmp_path)) == 4
    with pytest.raises(HayrickError, match="give the length"):
        hayrick.dataset("haystack/needle", workspace=lab.root)


@pytest.mark.parametrize("task", ["ruler_squad", "ruler_hotpotqa", "infinitebench_sum", "mrcr"])
def test_pitfall_6_a_length_too_small_is_an_error(task, mirror):
    with pytest.raises(HayrickError, match=f"length 256 is too small for helm/{task}"):
        list(hayrick.export(f"helm/{task}", length=256, mirror=mirror))


def test_a_length_beyond_the_pool_is_noted(lab, mirror, scripted_server):
    (score,) = lab.run(
        "helm/ruler_squad", served(scripted_server()), lengths="1m", samples=1, mirror=mirror
    )
    assert score.notes["shorter than the length: every document is in it"] == 1


SOURCES = {
    "helm/ruler_squad": "squad/dev-v2.0.json",
    "helm/ruler_hotpotqa": "hotpotqa/hotpot_dev_distractor_v1.json",
    "helm/infinitebench_mc": "infinitebench/longbook_choice_eng.jsonl",
    "helm/mrcr": "mrcr/8needle.parquet",
}


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b'{"a": 1}', lambda b: b"\xff\x00<"]
)
@pytest.mark.parametrize("task", SOURCES)
def test_a_damaged_source_is_named(task, damage, mirror, tmp_path):
    copy = tmp_path / "mirror" / SOURCES[task]
    copy.parent.mkdir(parents=True)
    copy.write_bytes(damage((mirror / SOURCES[task]).read_bytes()))
    shutil.copytree(mirror / "wording", tmp_path / "mirror/wording")
    with pytest.raises(HayrickError, match=f"{SOURCES[task]} is damaged"):
        list(hayrick.export(task, length="8k", mirror=tmp_path / "mirror"))


@pytest.mark.parametrize("task", ["starter", "helm/ruler_hotpotqa"])
def test_pitfall_19_prompts_depend_on_the_seed_alone(task, request, monkeypatch):
    flags = ["--mirror", request.getfixturevalue("mirror")] if task != "starter" else []

    def exported(seed, hash_seed, threads):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        return command("hayrick", "export", task, "--length", "4k", "--seed", seed, *flags).stdout

    first = exported(42, "1", "1")
    assert json.loads(first.partition("\n")[0])["length"] == 4096
    assert first == exported(42, "2", "4") != exported(43, "1", "1")


def test_pitfall_19_ids_are_equal_in_another_folder(lab, fault_server, tmp_path):
    def ids(place, seed, concurrency):
        (score,) = place.run(
            "haystack/needle", served(server, concurrency=concurrency), lengths=512, seed=seed
        )
        return score.dataset_id, score.recipe_id, score.score_id

    server, other = fault_server(), Lab(tmp_path / "elsewhere")
    assert ids(lab, 42, 1) == ids(other, 42, 4)
    assert not set(ids(lab, 42, 1)) & set(ids(other, 43, 1))


def test_models_share_a_dataset_when_they_share_a_tokenizer(
    lab, scripted_server, word_tokenizer, tmp_path
):
    server, copy = scripted_server(), shutil.copytree(word_tokenizer, tmp_path / "copy")
    models = {
        "a": served(server, tokenizer=word_tokenizer),
        "b": served(server, model="b", tokenizer=copy),
        "none": served(server),
    }
    a, b, none = lab.run("haystack/needle", models=models, lengths="1k")
    assert a.dataset_id == b.dataset_id != none.dataset_id
    assert a.recipe_id == none.recipe_id
    assert (a.official, none.official) == (True, False)
    assert len(list(lab.root.glob("data/haystacks/**/*.parquet"))) == 2


def test_a_base_model_cannot_be_given_a_conversation(lab, mirror, scripted_server):
    with pytest.raises(HayrickError, match="helm/mrcr is a conversation"):
        lab.run("helm/mrcr", served(scripted_server(), mode="completion"), mirror=mirror)
