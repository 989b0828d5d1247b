"""The README and the tutorials, followed as they are written, with scripted models."""

import json
import re
import sys
import zipfile

from ruamel.yaml import YAML

from hayrick.reading import each_question
from support.drafter import drafter
from support.forked import ForkedLab
from support.kit import CHECKOUT
from support.manual import SERVER, follow, forked, whole
from support.solvers import needles
from support.tokenizers import save_llama_word_tokenizer


def first_code(call):
    return [*re.findall(r"\d{6}", call.prompt), "I cannot find it."][0]


def scores_in(folder, *flags):
    rows = json.loads(forked(folder, "hayrick", "scores", "--json", *flags))
    return {(row["model"], row["task"], row["length"]): row["score"] for row in rows}


def test_the_readme(lab, scripted_server, prefect):
    server, settings = scripted_server(first_code), YAML().load(CHECKOUT / "params.yaml")
    settings["models"]["smol"] = {"engine": "openai", "model": "smol", "base_url": server.url}
    YAML().dump(settings, lab.root / "params.yaml")
    installed = [f"--assume-old={sys.prefix}/{name}" for name in ("installed", "installed-dev")]
    make = ["make", "--file", CHECKOUT / "Makefile", f"VENV={sys.prefix}", *installed]

    def run(folder, *words):
        """The environment is the one that runs this test, which `make test` would start again."""
        if words[0] == "make":
            return whole(folder, *make, *words[1:], *["--dry-run"] * (words[1] == "test"))
        return "" if words == (".", ".venv/bin/activate") else forked(folder, *words)

    _, printed = follow("README.md", lab.root, {SERVER: server.url}, run)
    first_run, tests, _, listed, _, audit, plan = printed
    assert "starter (mean)" in first_run and "/pytest " in tests and "babilong" in listed
    assert audit.endswith("Result       verified\n")
    assert re.search(r"my-model +20 +0 +about 2,\d{3},\d{3}", plan)
    scores = scores_in(lab.root, "--latest")
    assert ("smol", "haystack/needle", 2048) in scores  # The first run is still there.
    assert scores["my-model", "haystack/needle", 4096] == 1
    assert len(server.calls) == 48 + 20  # Those of the two runs, and none of the plan.
    assert (lab.root / "data/report/index.html").exists()


def test_measuring_a_method(tmp_path, scripted_server):
    server = scripted_server(first_code)
    folder, printed = follow("docs/tutorials/method.md", tmp_path, {SERVER: server.url})
    scores = scores_in(folder, "--latest")
    assert scores.pop(("method.py:keep_ends", "haystack/needle", 4096)) == 0.275
    assert list(scores.values()) == [1, 1, 1]
    assert re.findall(r"(within what|more than) chance", printed[3]) == ["within what", "more than"]
    assert printed[-1].count("Result       verified") == 4
    assert {path.suffix for path in (folder / "paper").iterdir()} == {".svg", ".tex"}
    assert "method.py" not in (folder / "params.yaml").read_text()


def test_from_documents_to_the_comparison_with_retrieval(
    tmp_path, mirror, scripted_server, prefect
):
    text = json.loads((mirror / "essays/PaulGrahamEssays.json").read_bytes())["text"]
    (folder := tmp_path / "team/speeches").mkdir(parents=True)
    for number, speech in enumerate(re.split(r"(?=PRESIDENT [A-Z. ]+'S )", text)[1:]):
        (folder / f"{number}.txt").write_text(speech)
    lab, server = ForkedLab(folder.parent, init=False), scripted_server(drafter(words=2000))
    settings = []  # After each command.

    def run(folder, *words):
        if words[1] == "run":
            lab.spare_bundling()
        output = (whole if words[1] in ("questions", "run") else forked)(folder, *words)
        settings.append((folder / "params.yaml").read_text())
        return output

    _, printed = follow("docs/tutorials/own-documents.md", lab.root, {SERVER: server.url}, run)
    _, drafted, table, _ = printed
    questions = list(each_question(lab.root / "questions.xlsx", "questions.xlsx"))
    assert len(questions) == 30
    by_task = {(each["task"], each["length"]): each["score"] for each in lab.scores()}
    assert [by_task["own/questions", length] for length in (2048, 4096)] == [1, 0]
    assert by_task["own/questions/no_context", None] == 0
    assert re.search(r"retrieval .* better than the whole context at 4k", table)

    # Drafting leaves the settings alone, and the run adds the very lines that drafting printed.
    assert settings[0] == settings[1]
    advised = YAML().load(re.search(r"^data:\n(?: .*\n)+", drafted, re.M)[0])["data"]
    assert advised.items() <= YAML().load(settings[2])["data"].items()

    lab.hayrick("bundle", "--output", "scores.zip")
    with zipfile.ZipFile(lab.root / "scores.zip") as bundle:
        shared = [bundle.read(name) for name in bundle.namelist()]
    tracked = lab.git("ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    own = ("speeches/", "questions.xlsx")
    shared += [(lab.root / name).read_bytes() for name in tracked if not name.startswith(own)]
    cues = [cue.encode() for each in questions for cue in re.findall("<(.*?)>", each.question)]
    assert cues and not any(cue in content for cue in cues for content in shared)


def test_checking_a_published_score(tmp_path, mirror, scripted_server):
    """With stand-in data no score is official, so tests/report covers the report's verdict."""
    server = scripted_server(lambda call: " ".join(v for _, v in needles(call.prompt)) or "None.")
    tokenizer = save_llama_word_tokenizer(tmp_path / "tokenizer")
    stand_ins = {
        SERVER: server.url,
        "tokenizer: meta-llama/Llama-3.1-8B-Instruct": f"tokenizer: {tokenizer}",
        "data:\n  tasks": f"data:\n  samples: 3\n  mirror: {mirror}\n  tasks",
    }
    folder, printed = follow("docs/tutorials/published-score.md", tmp_path, stand_ins)
    _, trial, plan, full, _, _ = printed
    departures = re.findall(r"(?m)^Unofficial: (.*)", trial)
    assert [each for each in departures if not re.search("pinned|mirror", each)] == [
        "samples 2, not 500."
    ]
    assert re.search(r"llama +13 +26 ", plan) and len(server.calls) == 13 * 3
    assert re.search(rf"ruler \(mean\) +4k +{8 / 13:.3f}", full)
    with zipfile.ZipFile(folder / "ruler.zip") as bundle:
        assert not any(b"PRESIDENT" in bundle.read(name) for name in bundle.namelist())
