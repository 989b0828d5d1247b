"""Bring a pinned file into the store from the first location that has the right bytes."""

import importlib.util
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import read_json, write_json
from hayrick.core.hashing import digest, file_digest
from hayrick.core.locks import exclusive
from hayrick.core.sources import SourceFile, public_url
from hayrick.sources.archives import extract
from hayrick.sources.wording import literal_at
from hayrick.storage.store import Store


@dataclass(frozen=True)
class Receipt:
    """Which bytes a location gave. It is the pin of a file whose hash is not published."""

    location: str
    sha256: str
    format: Literal[1] = 1


def download(file: SourceFile, store: Store) -> Receipt:
    """Make sure that the store holds the file."""
    unpack_members([file], store)
    place = _receipt_path(file, store)
    with exclusive(store.partials / f"{place.stem}.lock", f"Waiting for {file.name} to arrive"):
        receipt = read_json(place, Receipt) if place.exists() else None
        if receipt is None and file.sha256:
            receipt = Receipt(file.locations[0], file.sha256)
        if receipt and (copy := packaged_copy(file)):
            store.copy_source(copy, receipt.sha256)
        if receipt is None or not store.has_source(receipt.sha256):
            receipt = _try_each_location(file, store, store.adopt_source)
            write_json(place, receipt)
        return receipt


def packaged_copy(file: SourceFile) -> Path | None:
    """An installed package's copy, if it has the pinned bytes. The package is not imported."""
    if file.packaged is None:
        return None
    package, _, inside = file.packaged.partition("/")
    found = importlib.util.find_spec(package)
    path = Path(found.origin).parent / inside if found and found.origin else None
    return path if path and path.is_file() and file_digest(path) == file.sha256 else None


def _receipt_path(file: SourceFile, store: Store) -> Path:
    return store.receipt(digest([file.name, file.revision, file.sha256]))


def _is_stored(file: SourceFile, store: Store) -> bool:
    place = _receipt_path(file, store)
    return place.exists() and store.has_source(read_json(place, Receipt).sha256)


def unpack_members(files: Iterable[SourceFile], store: Store) -> None:
    """Store the files that are members of an archive, reading each archive once.

    The archive stays in the store's cache for other members, until `gc` frees it.
    """
    by_archive: dict[SourceFile, dict[str, SourceFile]] = {}
    for file in files:
        if (member := file.member) and not _is_stored(file, store):
            archive = SourceFile(
                name=file.locations[0].rpartition("/")[2],
                locations=file.locations,
                sha256=member.archive_sha256,
                size=member.archive_size,
            )
            by_archive.setdefault(archive, {})[member.path] = file
    for archive, wanted in by_archive.items():
        with exclusive(store.partials / f"{archive.sha256}.lock", f"Waiting for {archive.name}"):
            _unpack(archive, wanted, store)


def _unpack(archive: SourceFile, wanted: Mapping[str, SourceFile], store: Store) -> None:
    kept = store.cache / "archives" / str(archive.sha256)
    kept.parent.mkdir(exist_ok=True)
    if not kept.exists() or store.file_digest(kept) != archive.sha256:
        _try_each_location(archive, store, lambda partial, _sha256: partial.replace(kept))
    console.say(f"Taking {console.count(len(wanted), 'file')} out of {archive.name}")
    scratch = store.partials / f"{archive.sha256}.member"
    for name in extract(kept, wanted, scratch, archive.name):
        store.adopt_source(scratch, sha256 := file_digest(scratch))
        write_json(_receipt_path(wanted[name], store), Receipt(archive.locations[0], sha256))


def _try_each_location(
    file: SourceFile, store: Store, keep: Callable[[Path, str], object]
) -> Receipt:
    from hayrick.sources.http import LocationError

    console.say(f"Downloading {file.name}")
    partials = [store.partials / digest([file.name, location]) for location in file.locations]
    tried = []
    for location, partial in zip(file.locations, partials, strict=True):
        try:
            sha256 = _download_checked(file, location, partial)
        except LocationError as error:
            tried.append(f"  {public_url(location)}: {error}")
            continue
        keep(partial, sha256)
        for leftover in partials:
            leftover.unlink(missing_ok=True)
        return Receipt(location, sha256)
    raise HayrickError(
        "\n".join([f"Cannot download {file.name}. Tried:", *tried])
        + "\nCheck the connection and run again, or fill a mirror on a connected machine with "
        "'hayrick fetch --mirror DIR' and pass it as --mirror."
    )


def _download_checked(file: SourceFile, location: str, partial: Path) -> str:
    from hayrick.sources.http import LocationError, transfer

    resumed, announced = False, None
    if file.parts:
        texts = []
        for part in console.progress(file.name, file.parts, unit="file"):
            partial.unlink(missing_ok=True)
            transfer(f"{location}/{part}", partial, part, None)
            texts.append(partial.read_bytes().decode(errors="replace"))
        partial.write_bytes(json.dumps({"text": "".join(texts)}).encode())
    else:
        resumed, announced = transfer(location, partial, file.name, file.size)
    if file.literal_at:
        code = partial.read_bytes()
        partial.unlink()
        try:
            partial.write_bytes(literal_at(code, *file.literal_at).encode())
        except ValueError as error:
            raise LocationError(str(error)) from None
    sha256, pin = file_digest(partial), file.sha256 or announced
    if sha256 == pin or (pin is None and not _is_empty_or_html(partial)):
        return sha256
    partial.unlink()
    if pin is None:
        raise LocationError("it answered with a web page or with nothing")
    if resumed and not file.literal_at:
        # The part that an earlier run left may have been the damaged one.
        transfer(location, partial, file.name, file.size)
        if file_digest(partial) == pin:
            return pin
        partial.unlink()
    raise LocationError(f"its SHA-256 is {sha256}, not the pinned {pin}")


def _is_empty_or_html(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(256).lstrip().lower()
    return not opening or opening.startswith((b"<!doctype html", b"<html"))
