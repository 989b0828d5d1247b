"""The files in which git keeps each model's latest scores, with all that made them.

They hold no time and no text of a prompt or a reply, so they change only when a score does.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import quote

from pydantic import ValidationError

from hayrick.core.errors import HayrickError
from hayrick.core.files import as_dict, parse_json, to_json
from hayrick.core.hashing import digest, short
from hayrick.core.lengths import Length
from hayrick.core.samples import Spec
from hayrick.core.sources import OWN, FetchedFile
from hayrick.provenance.privacy import public_identity
from hayrick.scoring.records import Provenance, Record

FOLDER = "data/status/results"
# Scores of runs, scores of `hayrick.evaluate` and of imports, and the ids of named runs.
MODELS, ADDED, RUNS = (f"{FOLDER}/{name}" for name in ("models", "added", "runs"))
README = f"{FOLDER}/README.md"
README_TEXT = """\
# Results

Hayrick writes these files. `git log -p` on one shows which change moved a score.

- `models/` has each model's latest score on each task and length. `added/` has the same for
  `hayrick.evaluate` and for imported replies. Delete a file to take its model out of the report.
- A score's `identity` and `judge` are keys of the file's `identities`. Its `sources` is a key of
  the file's `sources`, which give each source file's name, revision and SHA-256.
- `runs/` has the score ids of each run that was named with `--name`.

`hayrick audit ID --verify` recomputes a score from its sources and stored replies.
"""
_CONFLICT = re.compile(r"(?ms)^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n")


@dataclass(frozen=True, kw_only=True)
class Listed:
    """One score's entry. A suite's mean has no `dataset`, and none of the fields after it."""

    task: str
    length: Length = None
    score: float | None = None
    id: str
    samples: int
    complete: bool
    identity: str
    dataset: str | None = None
    task_version: int | None = None
    settings: str | None = None
    scorer: str | None = None
    scorer_version: int | None = None
    judge: str | None = None
    request: str | None = None
    sources: str | None = None


@dataclass(kw_only=True)
class Ledger:
    """One model's file."""

    format: Literal[1] = 1
    model: str
    latest_identity: str = ""
    scores: list[Listed] = field(default_factory=list)
    identities: dict[str, dict[str, Any]] = field(default_factory=dict)
    sources: dict[str, list[str]] = field(default_factory=dict)

    def describe(self, record: Record, made_from: Provenance) -> Listed:
        """Make a score's entry, and add its model and sources to the ledger's tables.

        For a mean, `made_from` is the provenance of one of its tasks.
        """
        summary, of_task = record.summary, dict[str, Any]()
        if record.provenance:
            lines = sorted(set(map(_source_line, made_from.files)))
            logs = sorted(made_from.imported.files) if made_from.imported else []
            lines += (f"imported log sha256 {sha256}" for sha256 in logs)
            self.sources[short(digest(lines))] = lines
            of_task = {
                "dataset": summary.dataset_id,
                "task_version": made_from.spec.version,
                "settings": _settings_line(_data_settings(made_from.spec)),
                "scorer": made_from.scorer,
                "scorer_version": made_from.scorer_version,
                "judge": made_from.judge and self._add_identity(made_from.judge),
                "request": _settings_line(made_from.request),
                "sources": short(digest(lines)) if lines else None,
            }
        return Listed(
            task=summary.task,
            length=summary.length,
            score=None if summary.score is None else round(summary.score, 6),
            id=summary.score_id,
            samples=summary.samples,
            complete=summary.complete,
            identity=self._add_identity(made_from.model),
            **of_task,
        )

    def _add_identity(self, identity: Mapping[str, Any]) -> str:
        self.identities[key := short(digest(identity))] = public_identity(identity)
        return key

    def in_full(self, score: Listed) -> dict[str, Any]:
        """An entry's fields, with each key of a table replaced by what it stands for."""
        return as_dict(score) | {
            "identity": self.identities.get(score.identity),
            "judge": score.judge and self.identities.get(score.judge, "unknown"),
            "sources": score.sources and self.sources.get(score.sources, "unknown"),
        }

    def name_of(self, score: Listed) -> str:
        """The name to show a score under. One name can stand for other weights over time."""
        own, latest = (self._weights(key) for key in (score.identity, self.latest_identity))
        return self.model if own == latest else f"{self.model} (earlier {own[:6]})"

    def _weights(self, key: str) -> str:
        """A hash of a model's identity, without the fields that only force it to be asked again."""
        identity = self.identities.get(key, {})
        weights = {k: v for k, v in identity.get("weights", {}).items() if k != "run"}
        return digest({**identity, "weights": weights, "trial": None, "id": None})

    def as_bytes(self) -> bytes:
        used = {key for each in self.scores for key in (each.identity, each.judge, each.sources)}
        used.add(self.latest_identity)
        content = as_dict(self)
        content["scores"] = [
            {name: value for name, value in score.items() if value is not None}
            for score in content["scores"]
        ]
        for table in ("identities", "sources"):
            content[table] = {k: v for k, v in sorted(content[table].items()) if k in used}
        return to_json(content, indent=1) + b"\n"


def _data_settings(spec: Spec) -> dict[str, Any]:
    counts = {"repeats": spec.repeats, "questions_per_haystack": spec.questions_per_haystack}
    above_one = {name: count for name, count in counts.items() if count > 1}
    return {"seed": spec.seed, "max_words": spec.max_words, **above_one, **spec.options}


def _settings_line(settings: Mapping[str, Any]) -> str | None:
    """Any value but a number or one word can be private or a benchmark's text, so it is hashed."""

    def shown(value: Any) -> str:
        is_plain = re.fullmatch(r"[\w.+-]{1,24}", str(value))
        return str(value) if is_plain else f"sha256 {short(digest(value))}"

    given = sorted(name for name, value in settings.items() if value is not None)
    return ", ".join(f"{name} {shown(settings[name])}" for name in given) or None


def _source_line(file: FetchedFile) -> str:
    """Describe a source file. A user's file is not named, since its name may be private."""
    name = "/".join(file.name.split("/")[:2]) if file.name.startswith(OWN) else file.name
    revision = f" revision {file.revision}" if file.revision else ""
    return f"{name}{revision} sha256 {file.sha256}"


def file_name(name: str) -> str:
    return f"{quote(name, safe='')}.json"


def parse_ledger(text: str, where: str) -> Ledger:
    """Read a ledger. If a merge left conflict markers in it, keep the scores of both sides."""
    try:
        sides = dict.fromkeys(_CONFLICT.sub(side, text) for side in (r"\1", r"\2"))
        ours, *others = (parse_json(side, Ledger) for side in sides)
    except ValidationError:
        raise HayrickError(
            f"{where} is damaged, or a newer Hayrick wrote it. Restore it with 'git checkout', or "
            "delete it; its scores stay in the history, and a run of its model lists them again."
        ) from None
    for theirs in others:
        ours.scores += theirs.scores
        ours.identities |= theirs.identities
        ours.sources |= theirs.sources
    unique: dict[tuple[str, Length], Listed] = {}
    for score in ours.scores:
        unique.setdefault((score.task, score.length), score)
    ours.scores = list(unique.values())
    return ours
