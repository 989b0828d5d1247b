"""Data that the site loads on demand.

A page opened from disk may not call `fetch`, but it may load scripts. Values are packed into
scripts of about a megabyte, so that a click loads little and DVC has few files to track.
"""

from pathlib import Path
from typing import Any

from hayrick.core.files import to_json
from hayrick.core.hashing import bytes_digest, short

Address = tuple[int, int]  # The chunk, and the place in it.
_CHUNK_BYTES = 1 << 20


class Chunks:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.names: list[str] = []
        self._folder, self._size = folder, 0
        self._values: list[bytes] = []

    def put(self, value: Any) -> Address:
        return self.put_json(to_json(value))

    def put_json(self, content: bytes) -> Address:
        if self._size + len(content) > _CHUNK_BYTES:
            self.flush()
        self._values.append(content)
        self._size += len(content)
        return len(self.names), len(self._values) - 1

    def flush(self) -> None:
        if not self._values:
            return
        script = as_script("document.currentScript.values", b"[%s]" % b",".join(self._values))
        # Named by content, so that a page left open cannot show a later report's data as its own.
        self.names.append(f"{short(bytes_digest(script))}.js")
        (self._folder / self.names[-1]).write_bytes(script)
        self._values, self._size = [], 0


def as_script(target: str, json: bytes) -> bytes:
    """A script that assigns a value. In a literal, a `__proto__` key would set the prototype."""
    quoted = json.replace(b"\\", b"\\\\").replace(b"'", b"\\'").replace(b"\n", b"")
    return b"%s = JSON.parse('%s');\n" % (target.encode(), quoted)
