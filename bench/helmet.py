"""What HELMET's longest many-shot prompts cost to build, beside tokenizing each prompt once."""

import contextlib
import tempfile
import time
from pathlib import Path

import hayrick
from bench.measure import measure
from support import kit
from support.lab import Lab
from support.tokenizers import SMOL, hub_tokenizer, reference_tokenizer

TASK, LENGTH, TOKENIZED = "helmet/banking77", 131_072, 10
STAGES = ("resolve", "download", "filter", "sample", "build")


def build(samples):
    lab = Lab(Path(f"workspace-{samples}"))
    model = {"engine": "openai", "model": "none", "tokenizer": hub_tokenizer(SMOL)}
    lab.configure(TASK, model, lengths=LENGTH, samples=samples, mirror=kit.require() / "mirror")
    return [measure("python", "-m", f"hayrick.stages.{stage}", cwd=lab.root) for stage in STAGES][
        -1
    ]


def tokenize_whole():
    """The CPU seconds that one prompt takes. HELMET's own code tokenizes each at least once."""
    settings = {"tokenizer": hub_tokenizer(SMOL), "mirror": kit.require() / "mirror"}
    rows = list(hayrick.export(TASK, length=LENGTH, samples=TOKENIZED, **settings))
    tokenizer, started = reference_tokenizer(SMOL), time.process_time()
    assert all(len(tokenizer.encode(row["prompt"])) > 100_000 for row in rows)
    return (time.process_time() - started) / TOKENIZED


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        costs = {samples: build(samples) for samples in (100, 500, 1000)}
        whole = tokenize_whole()
    for samples, cost in costs.items():
        each = cost.cpu / samples
        print(
            f"building {samples} samples of {TASK} at 128k: {cost}; {each:.3f} CPU s a sample, "
            f"{each / whole:.0%} of tokenizing it once ({whole:.2f} s)"
        )


if __name__ == "__main__":
    main()
