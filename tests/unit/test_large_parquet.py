"""A large text column is read value by value, and gives what Arrow gives."""

import contextlib
import random
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.core.errors import HayrickError
from hayrick.core.sources import SourceFile
from hayrick.sources import parquet_text, snappy
from hayrick.sources.readers import parquet_rows

FILE = SourceFile("set/rows.parquet")


@contextlib.contextmanager
def everything_is_large():
    with (
        mock.patch.object(parquet_text, "LARGE_BYTES", 0),
        mock.patch.object(snappy, "PIECE_BYTES", 700),
    ):
        yield


def rows_of(path, columns):
    return list(parquet_rows(SimpleNamespace(path=lambda _file: path), FILE, columns))


def texts(seed, count):
    """With repeats, and with runs and noise that give every kind of Snappy element."""
    rng = random.Random(seed)
    words = ["", "é漢", "ab" * 90, rng.randbytes(200).hex(), *map(str, range(50))]
    distinct = [" ".join(rng.choices(words, k=rng.choice([0, 3, 900]))) for _ in range(count)]
    return rng.choices(distinct, k=count)


@given(
    seed=st.integers(0, 99),
    count=st.integers(1, 60),
    nullable=st.booleans(),
    layout=st.fixed_dictionaries(
        {
            "compression": st.sampled_from(["snappy", "none", "gzip", "zstd", "brotli"]),
            "use_dictionary": st.booleans(),
            "data_page_version": st.sampled_from(["1.0", "2.0"]),
            "version": st.sampled_from(["1.0", "2.6"]),
            "write_batch_size": st.sampled_from([3, 1024]),
            "data_page_size": st.sampled_from([500, 1 << 20]),
            "dictionary_pagesize_limit": st.sampled_from([500, 1 << 20]),
            "row_group_size": st.sampled_from([17, 1000]),
            "write_page_checksum": st.booleans(),
        }
    ),
)
def test_every_layout_gives_the_values_written(seed, count, nullable, layout, tmp_path_factory):
    path, written = tmp_path_factory.mktemp("rows") / "rows.parquet", texts(seed, count)
    schema = pa.schema([("row", pa.int64()), pa.field("text", pa.string(), nullable)])
    table = pa.table({"row": range(count), "text": written}, schema)
    pq.write_table(table, path, **layout)
    with everything_is_large(), pq.ParquetFile(path) as opened:
        assert parquet_text.is_large_text(opened, "text")
        assert rows_of(path, ["text", "row"]) == table.to_pylist()
        assert rows_of(path, ["text"]) == [{"text": text} for text in written]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "lz4"])
def test_another_writers_file_is_read(compression, tmp_path):
    frame = pl.DataFrame({"text": texts(0, 200)})
    frame.write_parquet(tmp_path / "rows.parquet", compression=compression)
    with everything_is_large():
        assert rows_of(tmp_path / "rows.parquet", ["text"]) == frame.to_dicts()


def test_a_null_or_a_damaged_page_is_one_message(tmp_path):
    path, rng = tmp_path / "rows.parquet", random.Random(0)
    pq.write_table(pa.table({"text": ["a", None, "b"]}), path)
    with everything_is_large(), pytest.raises(HayrickError, match="row 1 has an empty cell"):
        rows_of(path, ["text"])
    pq.write_table(pa.table({"text": ["one", "two" * 40, "one"]}), path)
    whole, refused = path.read_bytes(), 0
    for number in range(400):
        damaged, copy = bytearray(whole), tmp_path / f"{number}.parquet"
        damaged[rng.randrange(4, 90)] = rng.randrange(256)
        copy.write_bytes(damaged)
        try:
            with everything_is_large():
                assert len(rows_of(copy, ["text"])) == 3
        except HayrickError:
            refused += 1
    assert refused > 50


MEASURE = """
import pathlib, sys, tracemalloc, types, pyarrow
from hayrick.sources.readers import parquet_rows
tracemalloc.start()
inputs = types.SimpleNamespace(path=lambda file: pathlib.Path(sys.argv[1]))
read = sum(len(row["text"]) for row in parquet_rows(inputs, None, ["text"]))
print(read, tracemalloc.get_traced_memory()[1] + pyarrow.default_memory_pool().max_memory())
"""


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_one_row_group_is_read_in_a_fraction_of_its_size(compression, tmp_path):
    rng = random.Random(0)
    table = pa.table({"text": [rng.randbytes(100_000).hex() for _ in range(400)]})
    pq.write_table(table, tmp_path / "rows.parquet", compression=compression)
    said = subprocess.check_output([sys.executable, "-c", MEASURE, tmp_path / "rows.parquet"])
    read, peak = map(int, said.split())
    assert read == 80_000_000
    assert peak < read / 3
