"""Expectation suites and validation results in a store. Reading them needs no Great Expectations.

Both are in its own JSON, and are named by their SHA-256. A result lies under its dataset's id.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hayrick.core.errors import some_of
from hayrick.core.files import to_json, write_bytes
from hayrick.core.hashing import bytes_digest
from hayrick.data.dataset import Validation
from hayrick.storage.store import Store


@dataclass(frozen=True)
class _Expectation:
    type: str
    kwargs: dict[str, Any]
    description: str | None = None
    severity: str = "critical"


@dataclass(frozen=True)
class Finding:
    """The result of one expectation."""

    success: bool
    expectation_config: _Expectation
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def stops_the_run(self) -> bool:
        return not self.success and self.expectation_config.severity == "critical"

    @property
    def failure(self) -> str:
        """The expectation, and the samples or the value that break it."""
        config, rows = self.expectation_config, self.result.get("unexpected_index_list")
        column = f" of '{config.kwargs['column']}'" if "column" in config.kwargs else ""
        if rows:
            names = dict.fromkeys(str(row["source_id"]) for row in rows)
            found = f"not met by samples {some_of(list(names))}"
        elif values := self.result.get("partial_unexpected_list"):
            found = f"found {some_of(list(map(str, values)))}"
        elif self.result.get("observed_value") is not None:
            found = f"found {str(self.result['observed_value'])[:200]}"
        else:
            found = "there were no values to check"
        return f"{config.description or config.type + column}: {found}"


@dataclass(frozen=True)
class _About:
    great_expectations_version: str
    dataset: str  # Its task and length.
    dataset_id: str
    suite: str  # Its SHA-256.


@dataclass(frozen=True)
class Result:
    """The part of a suite's result that Hayrick reads."""

    results: list[Finding]
    meta: _About

    @property
    def unmet(self) -> list[Finding]:
        return [each for each in self.results if not each.success]

    @property
    def passed(self) -> bool:
        """Whether every critical expectation was met. One of a lower severity only warns."""
        return not any(each.stops_the_run for each in self.results)

    @property
    def status(self) -> str:
        return "failed" if not self.passed else "passed with warnings" if self.unmet else "passed"

    @property
    def tally(self) -> str:
        return f"{len(self.results) - len(self.unmet)} of {len(self.results)} expectations met"


def suite_name(sha256: str) -> str:
    return f"expectations/{sha256}.json"


def result_name(dataset_id: str, sha256: str) -> str:
    return f"validations/{dataset_id}/{sha256}.json"


def files_of(validation: Validation) -> dict[str, str]:
    """The SHA-256 of its suite and of its result, by their names in a store.

    There are none for an imported score, nor for one from a release that did not keep them.
    """
    dataset_id, suite, result = validation.dataset_id, validation.suite, validation.result
    if not (suite and result and all(map(is_hash, (dataset_id, suite, result)))):
        return {}
    return {suite_name(suite): suite, result_name(dataset_id, result): result}


def is_hash(text: str) -> bool:
    """Whether a text is a SHA-256. Hashes from an untrusted bundle are used in paths."""
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def keep_suite_and_result(
    store: Store, suite: dict[str, Any], result: dict[str, Any]
) -> tuple[str, str]:
    """Store a suite and its result, and return their hashes. The result gets the suite's hash."""
    suite_json = to_json(suite, indent=1) + b"\n"
    meta = result["meta"] | {"suite": bytes_digest(suite_json)}
    result_json = to_json(result | {"meta": meta}, indent=1) + b"\n"
    sha256 = bytes_digest(result_json)
    write_bytes(store.root / suite_name(meta["suite"]), suite_json)
    write_bytes(store.root / result_name(meta["dataset_id"], sha256), result_json)
    return meta["suite"], sha256


def result_paths(store: Store, dataset_id: str) -> list[Path]:
    """Each result that a store has for a dataset."""
    pattern = result_name(dataset_id, "*")
    return sorted(store.root.glob(pattern)) if is_hash(dataset_id) else []
