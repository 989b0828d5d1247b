"""A Hub dataset as a table of questions. It is read once, then pinned by its rows' hash."""

import datetime
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hayrick.config.settings import QuestionSettings
from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of
from hayrick.core.files import read_json, write_json
from hayrick.core.hashing import digest, file_digest
from hayrick.reading import limits
from hayrick.sources.credentials import redact_hub_log, redacted_reason
from hayrick.sources.download import Receipt
from hayrick.storage.store import Store

_SPLITS = ("test", "validation")  # In order of preference, where none is named.
_MAX_COLUMNS = 1000


def hub_table(declared: QuestionSettings, folder: Path, store: Store) -> tuple[str, str]:
    """A name for the table, and the SHA-256 of its rows as JSON Lines in the store.

    If `folder` exists, it is the dataset. That can be edited, so it is read every time.
    """
    name, local = str(declared.dataset), folder.is_dir()
    place = store.receipt(digest([name, declared.config, declared.split, declared.revision]))
    receipt = read_json(place, Receipt) if place.exists() else None
    if local or receipt is None or not store.has_source(receipt.sha256):
        console.say(f"{'Reading' if local else 'Downloading'} {name}")
        partial = store.partials / f"{place.stem}.{os.getpid()}"
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w") as file:
                rows = _rows(declared, str(folder) if local else name)
                file.writelines(f"{json.dumps(row, default=_as_written)}\n" for row in rows)
            receipt = Receipt(f"hf://datasets/{name}", file_digest(partial))
            store.adopt_source(partial, receipt.sha256)
        finally:
            partial.unlink(missing_ok=True)
        write_json(place, receipt)
    return f"{name.strip('./').replace('/', '--')}.jsonl", receipt.sha256


def _as_written(value: object) -> str:
    """Arrow parses the text 2024-03-01 as a timestamp; write it back as a date."""
    text = str(value)
    return text.removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else text


def _splits(declared: QuestionSettings, place: str) -> Any:
    import datasets

    redact_hub_log()
    builder = datasets.load_dataset_builder(place, declared.config, revision=declared.revision)
    if builder.name == "csv":  # Types that pandas or the Hub has guessed would make 007 into 7.
        builder.info.features = builder.config.features = None
        builder.config.na_filter = False
        builder.config.converters = dict.fromkeys(range(_MAX_COLUMNS), str)
    return builder.as_streaming_dataset()


def _labelled(split: Any) -> Iterator[dict[str, Any]]:
    """The rows, with each class label as its name and not its number."""
    labels = {
        key: kind.names for key, kind in (split.features or {}).items() if hasattr(kind, "names")
    }
    for row in split:
        named = (key for key in labels if row[key] is not None)
        yield row | {key: labels[key][row[key]] if row[key] >= 0 else None for key in named}


def _rows(declared: QuestionSettings, place: str) -> Iterator[object]:
    name = declared.dataset
    try:
        splits = _splits(declared, place)
        usual = (
            each for each in (*_SPLITS, *(splits if len(splits) == 1 else ())) if each in splits
        )
        split = declared.split or next(usual, None)
        if split not in splits:
            raise HayrickError(
                f"{name} has the splits {some_of(list(splits))}. Set 'split' to one."
            )
        size = 0
        for number, row in enumerate(_labelled(splits[split]), 1):
            size += len(str(row))
            if number > limits.MAX_ROWS or size > limits.MAX_FILE_BYTES:
                raise HayrickError(
                    f"{name} is over the limit of {limits.MAX_ROWS:,} rows or 1,000 MB. "
                    "Save a part of it as a file."
                )
            yield row
    except HayrickError:
        raise
    except Exception as error:  # The library raises its own, the Hub client's and Arrow's errors.
        raise HayrickError(
            f"Cannot get the dataset {name}: {redacted_reason(error)}. Check 'dataset', 'config' "
            "and the connection, or save it as a file and name that."
        ) from None
