"""Models from a Hub that serves files but no listing, as a caching proxy does."""

import json
import shutil

import pytest

import hayrick
from hayrick.tokens.pins import Pins
from support.hub import COMMIT, serve_hub
from support.tasks import words
from support.tokenizers import save_tiny_model

MODEL = {"engine": "transformers", "model": "acme/tiny"}


@pytest.fixture
def hub(tmp_path, scripted_server, monkeypatch):
    return serve_hub(save_tiny_model(tmp_path / "published"), scripted_server, monkeypatch)


def save_as(layout, folder):
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(folder)
    weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    (folder / "model.safetensors").unlink()
    if layout == "pickle":
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        network.save_pretrained(folder, max_shard_size=600 if layout == "shards" else "1GB")


@pytest.mark.parametrize("layout", ["one file", "shards", "pickle"])
def test_it_loads_with_no_listing_and_then_with_no_network(layout, hub, lab, custom_task):
    save_as(layout, hub.folder)
    (online,) = lab.run(custom_task(["word"]), MODEL)
    assert online.complete
    assert not [call.path for call in hub.server.calls if "/tree/" in call.path]
    locked = json.loads((lab.root / "hayrick.lock").read_text())
    assert locked["repositories"]["acme/tiny@main"]["commit"] == COMMIT

    hub.server.stop()
    for folder in (".hayrick", "data"):  # Either would give the reply back.
        shutil.rmtree(lab.root / folder)
    (lab.root / "hayrick.lock").unlink()
    assert (lab.run(custom_task(["word"]), MODEL), lab.flows) == ([online], 2)


def test_a_file_that_fails_is_not_taken_to_be_absent(hub, lab, custom_task):
    hub.broken = "chat_template.jinja"
    for _ in range(2):  # The second time, the cache holds the other files.
        with pytest.raises(hayrick.HayrickError, match=r"Cannot get 'acme/tiny'.*500"):
            lab.run(custom_task(["word"]), MODEL)


def test_an_unknown_name_is_one_message(hub, lab, custom_task):
    with pytest.raises(hayrick.HayrickError, match=r"Cannot get 'acme/other'.*no such model"):
        lab.run(custom_task(["word"]), {**MODEL, "model": "acme/other"})


@pytest.mark.parametrize("holder", ["lock", "mirror"])
def test_a_window_that_an_older_release_scaled_twice_is_mended(holder, hub, lab, custom_task):
    config = json.loads((hub.folder / "config.json").read_text())
    del config["rope_parameters"]
    config |= {"model_type": "gemma3_text", "rope_scaling": {"rope_type": "linear", "factor": 8}}
    (hub.folder / "config.json").write_text(json.dumps(config))
    mirror, lock = lab.root / "mirror", lab.root / "hayrick.lock"
    folder = mirror / Pins(lab.workspace.store).put_in_mirror("acme/tiny", None, mirror)
    older = json.loads((folder / "pinned.json").read_text()) | {"window": 8 * 600}
    del older["config"]
    if holder == "lock":
        lock.write_text(json.dumps({"repositories": {"acme/tiny@main": older}}))
    else:
        (folder / "pinned.json").write_text(json.dumps(older))
    hub.server.stop()  # The cache that holds the weights holds their configuration too.
    data = {"mirror": mirror} if holder == "mirror" else {}
    (score,) = lab.run(custom_task([words(1200)]), MODEL, **data)
    assert [sample.outcome for sample in lab.samples(score)] == ["too_long"]
    assert json.loads(lock.read_text())["repositories"]["acme/tiny@main"]["window"] == 600
