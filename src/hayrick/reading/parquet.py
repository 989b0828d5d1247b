"""The rows of a Parquet file, whose cells may be lists and objects."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hayrick.core.errors import HayrickError, first_line
from hayrick.reading import limits
from hayrick.reading.columns import Column, locate_columns
from hayrick.reading.grids import Record


def parquet_records(path: Path, name: str, columns: Sequence[Column]) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            limits.check_rows(file.metadata.num_rows, name)
            header = file.schema_arrow.names
            places = locate_columns(header, columns, name)
            wanted = [header[place] for own in places.values() for place in own]
            places = {key: [wanted.index(header[p]) for p in own] for key, own in places.items()}
            batches = file.iter_batches(batch_size=64, columns=wanted, use_threads=False)
            rows = (zip(*(_values(batch[key]) for key in wanted), strict=True) for batch in batches)
            for number, cells in enumerate(itertools.chain.from_iterable(rows), 1):
                yield Record(number, cells, places)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise HayrickError(
            f"{name} is damaged or is not a Parquet file ({first_line(error)}). Write it again."
        ) from None


def _values(column: Any) -> list[Any]:
    import pyarrow as pa

    if not pa.types.is_floating(column.type):
        return list(column.to_pylist())
    # Arrow writes the shortest digits, so a 32-bit 0.1 does not become 0.10000000149.
    return [None if text == "nan" else text for text in column.cast(pa.string()).to_pylist()]
