"""How a whole run on a user's documents grows with their number and with the samples."""

import contextlib
import tempfile
from pathlib import Path

from bench.measure import measure
from support.haystacks import prose
from support.lab import Lab, served
from support.own import as_csv
from support.servers import FaultServer
from support.tokenizers import SMOL, hub_tokenizer

DOCUMENTS, SAMPLES, LENGTH = 500, 100, "32k"


def run(documents, samples):
    lab = Lab(Path(f"workspace-{documents}-{samples}"))
    (lab.root / "contracts").mkdir()
    rows = [("question", "answer", "document")]
    for number in range(documents):
        text = f"{prose(number, 100)}\n\nThe account of firm {number} is AC{number:05}."
        (lab.root / f"contracts/{number}.txt").write_text(text)
        rows.append((f"What is the account of firm {number}?", f"AC{number:05}", number))
    (lab.root / "questions.csv").write_text(as_csv(rows))
    questions = {"q": {"file": "questions.csv", "documents": "contracts"}}
    with FaultServer("--context-words", 1_000_000) as server:
        model = served(server, tokenizer=hub_tokenizer(SMOL))
        lab.configure("own/q", model, lengths=LENGTH, samples=samples, questions=questions)
        cost = measure("hayrick", "run", cwd=lab.root)
        assert server.requests == samples + min(samples, documents)  # With the control.
    return cost


def compare():
    base = run(DOCUMENTS, SAMPLES)
    print(f"{DOCUMENTS} documents and questions, {SAMPLES} samples at {LENGTH}: {base}")
    for name, cost in {
        "documents and questions": run(10 * DOCUMENTS, SAMPLES),
        "samples": run(DOCUMENTS, 10 * SAMPLES),
    }.items():
        cpu, memory = cost.cpu / base.cpu, cost.megabytes / base.megabytes
        print(f"ten times the {name}: {cost}; {cpu:.1f} × the CPU, {memory:.2f} × the memory")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare()


if __name__ == "__main__":
    main()
