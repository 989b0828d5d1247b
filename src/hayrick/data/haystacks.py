"""Haystacks on disk: Parquet that polars and `datasets` open as it is.

A prompt is stored as lists of segments with a large dictionary, so a file's size follows its
distinct text: 100 prompts drawn from one pool of paragraphs take little more than the pool.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hayrick.core.prompts import Message, Prompt
from hayrick.core.samples import AnswerKey, Sample

# The writer holds one row group in memory, and the reader its dictionary.
_GROUP_CHARACTERS = 24_000_000
_SEGMENTS = "segments.list.element.list.element"
_TEXTS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "position": pa.int64(),
        "source_id": pa.string(),
        "occurrence": pa.int64(),
        "repeat": pa.int64(),
        "mode": pa.string(),
        "roles": _TEXTS,
        "segments": pa.list_(_TEXTS),  # A list for each message.
        "prefill": pa.string(),
        "question": pa.string(),
        "references": pa.string(),  # JSON, as is `extra`: their types differ between tasks.
        "extra": pa.string(),
        "evidence": _TEXTS,
        "document": pa.string(),
        "depth": pa.float64(),
        "notes": _TEXTS,
    },
    metadata={"hayrick.format": "1"},
)


def write_haystack(path: Path, samples: Iterable[Sample]) -> None:
    with pq.ParquetWriter(
        path, SCHEMA, compression="zstd", compression_level=3, dictionary_pagesize_limit=1 << 27
    ) as writer:
        for group in _row_groups(samples):
            writer.write_table(pa.Table.from_pylist(group, SCHEMA))


def _row_groups(samples: Iterable[Sample]) -> Iterator[list[dict[str, Any]]]:
    group, characters = [], 0
    for position, sample in enumerate(samples):
        group.append(_to_row(position, sample))
        characters += sum(sum(map(len, message.segments)) for message in sample.prompt.messages)
        if characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _to_row(position: int, sample: Sample) -> dict[str, Any]:
    return {
        "position": position,
        "source_id": sample.source_id,
        "occurrence": sample.occurrence,
        "repeat": sample.repeat,
        "mode": sample.prompt.mode,
        "roles": [message.role for message in sample.prompt.messages],
        "segments": [message.segments for message in sample.prompt.messages],
        "prefill": sample.prompt.prefill,
        "question": sample.prompt.question,
        "references": json.dumps(sample.key.references),
        "extra": json.dumps(sample.key.extra),
        "evidence": sample.evidence,
        "document": sample.document,
        "depth": sample.depth,
        "notes": sample.notes,
    }


def read_haystack(path: Path) -> Iterator[Sample]:
    """The samples in order, with one prompt in memory at a time."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(batch_size=1, row_groups=[group], use_threads=False):
                yield _from_row(batch.to_pylist()[0])


def row_group_starts(path: Path) -> list[int]:
    """The position of each row group's first sample."""
    metadata = pq.read_metadata(path)
    sizes = (metadata.row_group(number).num_rows for number in range(metadata.num_row_groups - 1))
    return [0, *itertools.accumulate(sizes)]


def read_row_group(path: Path, number: int) -> pa.Table:
    """Read one row group. Each distinct segment is held once, so similar prompts are cheap."""
    with pq.ParquetFile(path, pre_buffer=False, read_dictionary=[_SEGMENTS]) as file:
        group = file.read_row_group(number, use_threads=False)
    # Each sending thread has a heap of its own, and each heap would keep the buffers of a read.
    pa.default_memory_pool().release_unused()
    return group


def sample_at(group: pa.Table, row: int) -> Sample:
    (fields,) = group.drop_columns("segments").slice(row, 1).to_pylist()
    segments = [turn.values.dictionary_decode().to_pylist() for turn in group["segments"][row]]
    return _from_row(fields | {"segments": segments})


def _from_row(row: dict[str, Any]) -> Sample:
    messages = tuple(map(Message, row["roles"], map(tuple, row["segments"])))
    return Sample(
        source_id=row["source_id"],
        prompt=Prompt(messages, row["mode"], row["prefill"], row.get("question", "")),
        key=AnswerKey(json.loads(row["references"]), json.loads(row["extra"])),
        occurrence=row["occurrence"],
        repeat=row.get("repeat", 0),
        evidence=tuple(row["evidence"]),
        document=row["document"],
        depth=row["depth"],
        notes=tuple(row["notes"]),
    )


def read_texts(path: Path) -> Iterator[tuple[list[tuple[str, str]], list[str], list[Any]]]:
    """Each sample's turns (role and text), evidence and references.

    Each distinct segment is decoded once, which is several times faster than `read_haystack`.
    """
    columns = ["roles", "segments", "prefill", "evidence", "references"]
    with pq.ParquetFile(path, pre_buffer=False, read_dictionary=[_SEGMENTS]) as file:
        for number in range(file.num_row_groups):
            group = file.read_row_group(number, columns, use_threads=False)
            contents = _message_texts(group["segments"].chunks)
            for row in group.drop_columns("segments").to_pylist():
                turns = [(role, next(contents)) for role in row["roles"]]
                turns += [("assistant", row["prefill"])] if row["prefill"] else []
                yield turns, row["evidence"], json.loads(row["references"])


def _message_texts(chunks: Sequence[Any]) -> Iterator[str]:
    for messages in (chunk.values for chunk in chunks):
        distinct, used = messages.values.dictionary.to_pylist(), messages.values.indices.to_pylist()
        for start, end in itertools.pairwise(messages.offsets.to_pylist()):
            yield "".join([distinct[index] for index in used[start:end]])
