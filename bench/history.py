"""How long `audit` and `scores` take with 10,000 scores stored, beside one stored score."""

import tempfile
from dataclasses import replace
from pathlib import Path

from bench.measure import measure
from hayrick.core.files import link, read_json, to_json
from hayrick.core.hashing import digest
from hayrick.scoring.records import Record
from support.lab import Lab, served
from support.servers import FaultServer

SCORES = 10_000


def main():
    with tempfile.TemporaryDirectory() as scratch, FaultServer() as server:
        lab = Lab(Path(scratch, "workspace"))
        (score,) = lab.run("haystack/needle", served(server), lengths=512, samples=100)
        commands = [
            ("audit", score.score_id[:12]),
            ("audit", "--dataset", "0" * 12),
            ("scores",),
            ("scores", "--all"),
            ("scores", "--all", "--json"),
        ]
        alone = [measure("hayrick", *words, cwd=lab.root) for words in commands]
        store = lab.workspace.store
        record = read_json(store.score(score.score_id), Record)
        for number in range(SCORES - 1):
            summary = replace(score, score_id=digest(number), model=f"model-{number % 50}")
            store.score(summary.score_id).write_bytes(to_json(replace(record, summary=summary)))
            link(store.details(score.score_id), store.details(summary.score_id))
        first = measure("hayrick", "scores", "--all", cwd=lab.root)
        print(f"scores --all, before there is an index: {first.wall:.2f} s")
        lab.stage("score")
        for words, few in zip(commands, alone, strict=True):
            many = measure("hayrick", *words, cwd=lab.root)
            print(f"{' '.join(words)}: {many.wall:.2f} s, {many.cpu / few.cpu:.1f} × one score")


if __name__ == "__main__":
    main()
