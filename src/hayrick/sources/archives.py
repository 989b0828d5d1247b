"""Take chosen files out of a tar archive in one pass. No name in it ever becomes a path."""

import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from hayrick.core import console
from hayrick.core.errors import HayrickError, first_line, some_of


def extract(archive: Path, wanted: Collection[str], scratch: Path, label: str) -> Iterator[str]:
    """Write each wanted member to `scratch` in turn, and yield its name."""
    missing = set(wanted)
    try:
        with tarfile.open(archive, "r|*", bufsize=1 << 16) as members:
            for member in console.progress(f"Reading {label}", members, unit="file"):
                name = posixpath.normpath(member.name)
                if name in missing and member.isreg() and (content := members.extractfile(member)):
                    with scratch.open("wb") as file:
                        shutil.copyfileobj(content, file, 1 << 20)
                    missing.remove(name)
                    yield name
                if not missing:
                    return
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise HayrickError(f"{label} cannot be unpacked ({first_line(error)}).") from None
    raise HayrickError(
        f"{label} holds no file {some_of(sorted(missing))}. Put that file in a mirror yourself."
    )
