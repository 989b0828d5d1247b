"""The manual's walk from a folder and a spreadsheet to a heat map and an effective length."""

import re
import shlex

from support import office
from support.forked import ForkedLab, forked_command
from support.kit import CHECKOUT
from support.own import contracts, reader
from support.tokenizers import save_llama_word_tokenizer

MANUAL = (CHECKOUT / "docs/own-documents.md").read_text()


def first_block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.S)[1]


def test_the_manuals_commands(tmp_path, scripted_server, prefect):
    lab = ForkedLab(tmp_path / "workspace")
    (texts, rows), folder = contracts(), lab.root / "contracts"
    folder.mkdir()
    for number, (name, text) in enumerate(texts.items()):
        paragraphs = text.split("\n\n")
        suffix, content = [
            (".pdf", office.pdf([line for each in paragraphs for line in (each, "")])),
            (".docx", office.docx(*map(office.paragraph, paragraphs))),
            (".html", "".join(f"<p>{each}</p>" for each in paragraphs).encode()),
            (".md", text.encode()),
        ][number % 4]
        (folder / f"{name}{suffix}").write_bytes(content)
    (lab.root / "questions.xlsx").write_bytes(office.xlsx(Questions=rows))
    server = scripted_server(reader(words=512))
    tokenizer = save_llama_word_tokenizer(tmp_path / "tokenizer")
    model = f'{{engine: openai, model: m, base_url: "{server.url}", tokenizer: "{tokenizer}"}}'
    (lab.root / "params.yaml").write_text(f"{first_block('yaml')}models:\n  mine: {model}\n")

    lines = first_block("sh").splitlines()
    scores, _, search = (forked_command(*shlex.split(line), cwd=lab.root).stdout for line in lines)
    assert [line.split()[1:4] for line in scores.splitlines()[2:5]] == [
        ["own/leases", "512", "1.000"],
        ["own/leases", "1k", "0.000"],
        ["own/leases/no_context", "-", "0.000"],
    ]
    assert "the effective length is 512; it fails at 1k." in search
    lab.hayrick("report", "--export", "paper", "--format", "svg")
    (heat_map,) = (lab.root / "paper").glob("*depth*.svg")
    assert "own/leases" in heat_map.read_text()

    # The search's scores travel with the archive, and nothing is sent for that.
    sent, found = len(server.calls), re.search(r"\b([0-9a-f]{12}) +fails", search)[1]
    lab.dvc("repro")
    assert list((lab.root / "data/archive/scores").glob(f"{found}*"))
    assert lab.hayrick("audit", found, "--verify").stdout.endswith("verified\n")
    assert len(server.calls) == sent
