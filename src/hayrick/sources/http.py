"""Download one location into a partial file, resuming where an earlier attempt stopped."""

import re
from pathlib import Path

import httpx2

from hayrick.core import console
from hayrick.core.errors import first_line
from hayrick.core.sources import split_hub_location

SILENCE_SECONDS = 20.0
_TRIES = 5


class LocationError(Exception):
    """This location did not give the file; another one may."""


def transfer(location: str, partial: Path, label: str, size: int | None) -> tuple[bool, str | None]:
    """Complete `partial`, retrying a broken connection for as long as that gains bytes.

    Returns whether the download was resumed, and the SHA-256 that the Hub states for a large file.
    """
    url, headers = _address(location)
    resumed = _size(partial) > 0
    with httpx2.Client(follow_redirects=True, timeout=SILENCE_SECONDS, headers=headers) as client:
        for _ in range(_TRIES):
            before = _size(partial)
            try:
                return resumed, _stream(client, url, partial, label, size)
            except httpx2.TimeoutException:
                reason = f"no answer for {SILENCE_SECONDS:g} seconds"
            except httpx2.HTTPError as error:
                reason = first_line(error)
            if _size(partial) <= before:
                break
            resumed = True
    raise LocationError(reason)


def _address(location: str) -> tuple[str, dict[str, str]]:
    headers = {"Accept-Encoding": "identity"}  # Ranges count bytes as sent.
    parts = split_hub_location(location)
    if parts is None:
        return location, headers
    # The Hub's client supplies the endpoint and the token. Its own download is not used, because
    # that discards a partial file when the process ends.
    from huggingface_hub import constants, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if constants.HF_HUB_OFFLINE:
        raise LocationError("HF_HUB_OFFLINE is set")
    repository, revision, path = parts
    url = hf_hub_url(repository, path, repo_type="dataset", revision=revision)
    return url, {**build_hf_headers(), **headers}


def _stream(
    client: httpx2.Client, url: str, partial: Path, label: str, size: int | None
) -> str | None:
    # Asking again for the last byte keeps the range valid when the partial file is complete.
    start = max(_size(partial) - 1, 0)
    headers = {"Range": f"bytes={start}-"} if start else {}
    with client.stream("GET", url, headers=headers) as response:
        if response.status_code not in (200, 206):
            if response.status_code == 416:
                partial.unlink(missing_ok=True)
            raise LocationError(f"HTTP status {response.status_code}")
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise LocationError("it answered with a web page")
        if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            start = 0
        announced = response.headers.get("Content-Length", "")
        total = start + int(announced) if announced.isdecimal() else size
        bar = console.progress(label, total=total, initial=start, unit="B", unit_scale=True)
        with bar, partial.open("ab") as file:
            file.truncate(start)
            for chunk in response.iter_bytes():
                file.write(chunk)
                start += len(chunk)
                bar.update(len(chunk))
                if size is not None and start > size:
                    return None  # It cannot be the pinned file, as its hash will show.
        etags = " ".join(r.headers.get("X-Linked-ETag", "") for r in (*response.history, response))
        found = re.search(r"\b[0-9a-f]{64}\b", etags)
        return found[0] if found else None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
