"""Models from a Hub that serves files but no listing, as a caching proxy does."""

import hashlib
import json
import shutil

import pytest
from huggingface_hub import constants

import hayrick
from support.servers import error
from support.tokenizers import save_tiny_model

COMMIT = "c0ffee" + "0" * 34
MODEL = {"engine": "transformers", "model": "acme/tiny"}


class ProxiedHub:
    """A script for `ScriptedServer`. Like a proxy, it says nothing but 404 of a missing file."""

    def __init__(self, folder):
        self.folder, self.broken = folder, None

    def __call__(self, call):
        revision, _, name = call.path.removeprefix("/acme/tiny/resolve/").partition("/")
        if name == self.broken:
            return error(500, "try later")
        if revision not in ("main", COMMIT) or not (self.folder / name).is_file():
            return 404, b"", {}
        content = (self.folder / name).read_bytes()
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        sent = b"" if call.method == "HEAD" else content
        return 200, sent, {**headers, "Content-Length": len(content)}


@pytest.fixture
def hub(tmp_path, scripted_server, monkeypatch):
    script = ProxiedHub(save_tiny_model(tmp_path / "published"))
    script.server = scripted_server(script)
    template = script.server.origin + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", script.server.origin)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    return script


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
    shutil.rmtree(lab.root / ".hayrick")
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
