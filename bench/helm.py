"""The cost of HELM's two RULER tasks at 131072 words, and of a run that has nothing to do."""

import os
import sys
import tempfile
from pathlib import Path

import hayrick
from bench.measure import measure
from support import kit
from support.lab import Lab
from support.servers import FaultServer

TASKS = ("helm/ruler_squad", "helm/ruler_hotpotqa")
MIRROR = kit.FOLDER / "mirror"


def export_plainly():
    """The protocol as it reads, for a baseline: write out every draw and count its words."""
    from hayrick.benchmarks.helm import ruler_qa
    from hayrick.core.text import fill

    def size(self, question, documents):
        numbered = (
            {"i": str(i), "document": self.corpus.pool[d]} for i, d in enumerate(documents, 1)
        )
        context = "\n\n".join("".join(fill(self.document, fields)) for fields in numbered)
        prompt = "".join(fill(self.template, {"context": context, "query": question.text}))
        return ruler_qa.ANSWER_WORDS + len(prompt.split())

    ruler_qa._Haystacks.size = size
    for task in TASKS:
        list(hayrick.export(task, mirror=MIRROR))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        scratch = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = str(scratch)
        exports = [
            measure("hayrick", "export", task, "--mirror", MIRROR, cwd=scratch) for task in TASKS
        ]
        plain = measure(sys.executable, "-m", "bench.helm", "plainly")
        for task, cost in zip(TASKS, exports, strict=True):
            print(f"export {task}: {cost}")
        share = sum(cost.cpu for cost in exports) / plain.cpu
        print(f"both, writing out every draw: {plain}; ours takes {share:.0%}")

        with FaultServer() as server:
            lab = Lab(scratch / "workspace")
            model = ("--model", "openai:m", "--base-url", server.url)
            run = ("hayrick", "run", "--mirror", MIRROR, *model)
            first = measure(*run, "--task", TASKS[0], "--task", TASKS[1], cwd=lab.root)
            size = sum(path.stat().st_size for path in lab.root.glob("data/haystacks/*/*/*"))
            print(f"empty workspace to both scores: {first}; haystacks {size / 1e6:.1f} MB")
            measure(*run, "--task", "helm", cwd=lab.root)
            sent, again = server.requests, measure(*run, "--task", "helm", cwd=lab.root)
            print(
                f"all of helm again: {again}; {server.requests - sent} requests; "
                f"{again.cpu / first.cpu:.0%} of the above"
            )


if __name__ == "__main__":
    export_plainly() if sys.argv[1:] == ["plainly"] else main()
