"""Questions that are read through `datasets`."""

import json

import pytest

import hayrick
from support.lab import command
from support.own import as_csv

MODEL = {"engine": "openai", "model": "unused"}
CONTEXT = "This is the text of the lease."
COMMIT = "c" * 40


@pytest.fixture
def answers(lab, monkeypatch):
    """Of the dataset in the workspace's folder `set`, as seen from another folder."""
    (lab.root / "set").mkdir()
    lab.configure("own/q", MODEL, questions={"q": {"dataset": "set"}})
    monkeypatch.chdir(lab.root / "set")
    return lambda: sorted(row["references"][0] for row in hayrick.export("own/q/no_context"))


def table(*answers):
    return as_csv([("question", "answer", "context"), *((f"{a}?", a, CONTEXT) for a in answers)])


def test_cells_stay_as_written_and_an_edited_folder_is_read_again(lab, answers):
    types = [{"name": name, "dtype": "string"} for name in ("question", "context")]
    card = {"dataset_info": {"features": [*types, {"name": "answer", "dtype": "float64"}]}}
    (lab.root / "set/README.md").write_text(f"---\n{json.dumps(card)}\n---\n")
    for written in (["007", "1.10"], ["NA", "None"]):
        (lab.root / "set/test.csv").write_text(table(*written))
        assert answers() == written


def test_a_date_gains_no_time(lab, answers):
    row = {"question": "When?", "answer": "2024-03-01", "context": CONTEXT}
    (lab.root / "set/test.jsonl").write_text(json.dumps(row))
    assert answers() == ["2024-03-01"]


def test_a_class_label_is_its_name(lab, answers):
    import datasets

    rows = datasets.Dataset.from_dict({"question": ["Let?"], "answer": [1], "context": [CONTEXT]})
    rows = rows.cast_column("answer", datasets.ClassLabel(names=["no", "yes"]))
    rows.to_parquet(lab.root / "set/test.parquet")
    assert answers() == ["yes"]


def test_a_dataset_comes_from_the_hub_once(lab, scripted_server, monkeypatch, tmp_path):
    content = table("007").encode()
    file = {"type": "file", "path": "test.csv", "size": len(content), "oid": "f" * 40}

    def hub(call):
        path = call.path.partition("?")[0]
        if path.endswith("/test.csv") and "/resolve/" in path:
            return 200, content, {"X-Repo-Commit": COMMIT, "ETag": file["oid"]}
        if path.endswith((f"/tree/{COMMIT}", "/tree/main")) or "/paths-info/" in path:
            return [file]
        if path.partition("/revision/")[0] == "/api/datasets/team/leases":
            return {"id": "team/leases", "sha": COMMIT, "siblings": [{"rfilename": "test.csv"}]}
        return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}

    server, outside = scripted_server(hub), scripted_server(lambda call: (404, {}, {}))
    settings = {"HF_ENDPOINT": server.origin, "HF_HOME": tmp_path / "hf", "HF_HUB_OFFLINE": 0}
    # All else ends at this proxy, where only a look-up at the Hub's dataset viewer may arrive.
    settings |= dict.fromkeys(
        ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), outside.origin
    )
    for name, value in (settings | dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")).items():
        monkeypatch.setenv(name, str(value))
    lab.configure("own/q", MODEL, questions={"q": {"dataset": "team/leases"}})
    export = ("hayrick", "export", "own/q/no_context")  # A new process reads those variables.
    shown = command(*export, cwd=lab.root).stdout
    assert json.loads(shown)["references"] == ["007"]
    asked = len(server.calls)
    assert (command(*export, cwd=lab.root).stdout, len(server.calls)) == (shown, asked)
    assert all("//datasets-server.127.0.0.1" in call.path for call in outside.calls)
