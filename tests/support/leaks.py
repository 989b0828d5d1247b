"""Search files for a marked text, inside archives and Parquet too."""

import io
import zipfile

import polars as pl


def _contents(content):
    yield content
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from _contents(archive.read(name))
    elif content.startswith(b"PAR1"):
        yield pl.read_parquet(io.BytesIO(content)).write_ndjson().encode()


def files_with(marker, *places):
    """The files at or below these paths that hold the marker, in any case."""
    for place in places:
        assert place.exists(), place
    paths = (path for place in places for path in (place, *place.rglob("*")) if path.is_file())
    wanted = marker.lower().encode()
    return [p for p in paths if any(wanted in each.lower() for each in _contents(p.read_bytes()))]
