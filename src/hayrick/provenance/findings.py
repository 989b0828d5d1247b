"""What a verification found, and the checks that all its links use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hayrick.core.errors import HayrickError
from hayrick.core.files import plain, read_json
from hayrick.scoring.records import (
    Record,
)

T = TypeVar("T")
VERIFIED = "verified"
EARLIER = "intact, made by an earlier version"
WITHOUT_SOURCES = "intact, but not rebuilt: its source data was left out"
_FIGURES = ("score", "samples", "outcomes", "complete", "official", "figures", "metrics")
_INTERVALS = ("ci_low", "ci_high", "breakdown")


@dataclass
class Verification:
    status: str = VERIFIED
    checked: dict[str, str] = field(default_factory=dict)  # What was found, for each sound link.
    not_recomputed: dict[str, str] = field(default_factory=dict)  # Why a part was not recomputed.
    recompute_with: str | None = None  # The release that can do the rest.
    broken_link: str | None = None
    problem: str | None = None

    def is_older(self, part: str, reason: str, record: Record) -> None:
        """Note that this release no longer holds the code that made a part of the score."""
        self.not_recomputed[part] = reason
        self.status, self.recompute_with = EARLIER, f"Hayrick {record.made.hayrick}"


class BrokenError(Exception):
    """A link of the chain does not hold."""

    def __init__(self, link: str, problem: str) -> None:
        self.link, self.problem = link, problem


def require(sound: object, link: str, problem: str) -> None:
    if not sound:
        raise BrokenError(link, problem)


def read_stored(link: str, path: Path, kind: type[T]) -> T:
    try:
        return read_json(path, kind)
    except FileNotFoundError:
        raise BrokenError(link, f"{path} is missing") from None
    except HayrickError as error:
        raise BrokenError(link, str(error).rstrip(".")) from None


def compare_figures(record: Record, again: Mapping[str, Any], found: Verification) -> None:
    stored, intervals = (
        plain(record.summary),
        () if "interval" in found.not_recomputed else _INTERVALS,
    )
    for name in filter(again.__contains__, (*_FIGURES, *intervals)):
        require(
            is_same(stored[name], again[name]),
            "score",
            f"its {name} is stored as {stored[name]}, but works out as {again[name]}",
        )


def is_same(stored: object, again: object) -> bool:
    if isinstance(stored, float) and isinstance(again, float):
        return abs(stored - again) < 1e-12
    if isinstance(stored, dict) and isinstance(again, dict):
        return stored.keys() == again.keys() and all(is_same(stored[k], again[k]) for k in stored)
    if isinstance(stored, list) and isinstance(again, list):
        return len(stored) == len(again) and all(map(is_same, stored, again))
    return stored == again
