"""Open a bundle that anyone may have made. Sizes are checked before anything is unpacked."""

import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import describe_invalid, parse_json, refuse_newer_format
from hayrick.core.hashing import bytes_digest, digest, short
from hayrick.core.lengths import MAX_LENGTH
from hayrick.core.replies import OUTCOMES, Reply
from hayrick.provenance.bundles import MANIFEST, Manifest
from hayrick.provenance.history import Supersession
from hayrick.scoring.records import Details, Record
from hayrick.storage.store import Store

T = TypeVar("T")
_MB = 1_000_000
MAX_FILES = 500_000
# Each of these is an allowance in bytes, and the greatest ratio of compression beyond it.
ALL_FILES, JSON_FILES = (256 * _MB, 100), (16 * _MB, 50)
MAX_JSON_BYTES, MAX_LINE_BYTES = 256 * _MB, 16 * _MB
MAX_LEVELS = 4  # Of scores: a task, its category, its suite, and the suite over lengths.

# Python unpacks the other methods, LZMA and bzip2, with no bound on memory.
_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_DAMAGED_ZIP = zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError
_ID = "[0-9a-f]{64}"
_MEMBER = re.compile(
    rf"bundle\.json|(scores|details|superseded)/{_ID}\.json|sources/{_ID}|replies/{_ID}/{_ID}\.jsonl"
)


class _RefusedError(Exception):
    """Why a file is not a whole bundle."""


@contextmanager
def open_bundle(path: Path) -> Iterator[tuple[Store, Manifest]]:
    """Unpack a bundle into a temporary store, in which every file has been found readable."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        try:
            _unpack(path, store.root)
            manifest = _check_contents(path, store)
        except _RefusedError as reason:
            raise HayrickError(
                f"{path} is not a whole Hayrick bundle: {reason}. Get it again, or have it "
                "written again with 'hayrick bundle'."
            ) from None
        yield store, manifest


def _refuse_unless(sound: object, reason: str) -> None:
    if not sound:
        raise _RefusedError(reason)


def _unpack(path: Path, folder: Path) -> None:
    _refuse_unless(path.is_file(), "there is no such file")
    try:
        with zipfile.ZipFile(path) as bundle:
            members = [each for each in bundle.infolist() if not each.filename.endswith("/")]
            _check_members(members, path.stat().st_size)
            if sum(each.file_size for each in members) > shutil.disk_usage(folder).free:
                raise HayrickError(f"{path} does not fit in {folder.parent}. Set TMPDIR elsewhere.")
            bundle.extractall(folder, members)  # It writes no more than a member's stated size.
    except _DAMAGED_ZIP as error:
        raise _RefusedError(first_line(error)) from None


def _check_members(members: Sequence[zipfile.ZipInfo], packed: int) -> None:
    _refuse_unless(len(members) <= MAX_FILES, f"it has more than {MAX_FILES:,} files")
    counts = Counter(each.filename for each in members)
    _refuse_unless(MANIFEST in counts, f"it has no {MANIFEST}")
    for each in members:
        name = each.filename
        _refuse_unless(_MEMBER.fullmatch(name), f"{name[:80]!a} is no file of a bundle")
        _refuse_unless(counts[name] == 1, f"it has {name} twice")
        _refuse_unless(each.header_offset >= 0, f"{name} starts outside the file")
        _refuse_unless(each.compress_type in _METHODS, f"{name} is not compressed with Deflate")
        _refuse_unless(
            each.file_size <= MAX_JSON_BYTES or not name.endswith(".json"),
            f"{name} is above the limit of {MAX_JSON_BYTES // _MB} MB",
        )
    records = [each for each in members if each.filename.endswith(".json")]
    for what, own, (allowance, ratio) in (
        ("it", members, ALL_FILES),
        ("its JSON", records, JSON_FILES),
    ):
        size = sum(each.file_size for each in own)
        _refuse_unless(
            size <= max(allowance, ratio * min(packed, sum(each.compress_size for each in own))),
            f"{what} unpacks to {size // _MB:,} MB, which is over {ratio} times its packed size",
        )


def _check_contents(path: Path, store: Store) -> Manifest:
    def parse(content: bytes, kind: type[T], file: Path) -> T:
        try:
            return parse_json(content, kind)  # It refuses more than 200 levels of nesting.
        except ValidationError as error:
            refuse_newer_format(content, path)
            name, problem = file.relative_to(store.root), describe_invalid(error)[:200]
            raise _RefusedError(f"{name} cannot be read ({problem})") from None

    manifest = parse((store.root / MANIFEST).read_bytes(), Manifest, store.root / MANIFEST)
    _refuse_unless(manifest.scores, "it names no score")
    for folder, kind in (("details", Details), ("superseded", Supersession)):
        for file in store.root.glob(f"{folder}/*"):
            parse(file.read_bytes(), kind, file)
    members = {}
    for file in store.scores.glob("*"):
        record = parse(file.read_bytes(), Record, file)
        _refuse_unless(_can_be_shown(record), f"the score {short(file.stem)} is malformed")
        whole = record.provenance is None or store.details(file.stem).exists()
        _refuse_unless(whole, f"the score {short(file.stem)} lacks its samples")
        members[file.stem] = record.members
    level = {*manifest.scores, *members}
    for _ in range(MAX_LEVELS):
        _refuse_unless(level <= members.keys(), "it lacks a score that it names")
        level = {member for each in level for member in members[each]}
    _refuse_unless(not level, f"its means are nested more than {MAX_LEVELS} deep")
    for file in store.replies.glob("*/*"):
        for line in _lines(file):
            parse(line, Reply, file)
    return manifest


def _can_be_shown(record: Record) -> bool:
    """Whether it has what every run's record has, and printing or rebuilding it relies on."""
    summary, made_from = record.summary, record.provenance
    ends = {each is None for each in (summary.score, summary.ci_low, summary.ci_high)}
    if summary.outcomes.keys() != set(OUTCOMES) or len(ends) > 1:
        return False
    if made_from is None:
        return True
    identities = [made_from.model, *filter(None, [made_from.judge])]
    try:
        digest(identities)
    except ValueError:  # A number that is not finite.
        return False
    length = made_from.spec.length
    return not (isinstance(length, int) and length > MAX_LENGTH) and all(
        isinstance(each.get("engine"), str) and isinstance(each.get("serving", {}), dict)
        for each in identities
    )


def _lines(file: Path) -> Iterator[bytes]:
    seen = set()
    with file.open("rb") as log:
        while line := log.readline(MAX_LINE_BYTES + 1):
            limit = f"{MAX_LINE_BYTES // _MB} MB"
            _refuse_unless(len(line) <= MAX_LINE_BYTES, f"a reply is above the limit of {limit}")
            _refuse_unless((own := bytes_digest(line)) not in seen, "a log repeats a line")
            seen.add(own)
            yield line
