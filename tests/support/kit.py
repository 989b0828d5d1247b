"""The conformance kit: other people's data, and values recorded from the original benchmarks."""

import hashlib
import json
import os
from pathlib import Path

import pytest

import hayrick

CHECKOUT = Path(__file__).parents[2]
FOLDER = (CHECKOUT / os.environ.get("HAYRICK_KIT", "../shared")).resolve()


def require():
    if not (FOLDER / "conformance").is_dir():
        problem = f"the conformance kit is not at {FOLDER}; name its folder in HAYRICK_KIT"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    return FOLDER


def recorded(name):
    """The rows of a JSON Lines file below conformance/."""
    with (require() / "conformance" / name).open("rb") as file:
        return [json.loads(line) for line in file]


def prompt_digest(row):
    """The digest of an exported row, as the kit records it."""
    texts = [turn["content"] for turn in row["messages"]] if "messages" in row else [row["prompt"]]
    return hashlib.sha256("\x1e".join(texts).encode()).hexdigest()


def prompt_facts(row):
    """What the kit records of every exported row."""
    named = {name: row[name] for name in ("task", "length", "position", "source_id", "references")}
    return named | {"sha256": prompt_digest(row)}


def exported_like(rows, mirror):
    """Our one-message prompts for the tasks and lengths of recorded rows, in their form."""
    assert rows
    return [
        prompt_facts(row) | {"chars": len(row["messages"][0]["content"])}
        for task, length in dict.fromkeys((row["task"], row["length"]) for row in rows)
        for row in hayrick.export(task, length=length, mirror=mirror)
    ]
