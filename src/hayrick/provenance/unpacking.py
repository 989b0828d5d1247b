"""Open a bundle that anyone may have made. Sizes are checked before anything is unpacked."""

import functools
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from hayrick.core.errors import HayrickError, first_line
from hayrick.core.files import describe_invalid, refuse_newer_format
from hayrick.core.hashing import bytes_digest, digest, short
from hayrick.core.lengths import MAX_LENGTH
from hayrick.core.replies import OUTCOMES, Reply
from hayrick.data.validation_files import Result
from hayrick.provenance.history import Supersession
from hayrick.scoring.records import Details, Record
from hayrick.storage.store import Store

T = TypeVar("T")
MANIFEST, README, CHECKSUMS = "bundle.json", "README.txt", "SHA256SUMS"
_MB = 1_000_000
MAX_FILES = 500_000
# Each of these is an allowance in bytes, and the greatest ratio of compression beyond it.
ALL_FILES, JSON_FILES = (256 * _MB, 100), (16 * _MB, 50)
MAX_JSON_BYTES, MAX_LINE_BYTES = 256 * _MB, 16 * _MB
VALUES = 500_000, 2  # In one record or reply: an allowance, and the most for each packed byte.
MAX_LEVELS = 4  # Of scores: a task, its category, its suite, and the suite over lengths.

# Python unpacks the other methods, LZMA and bzip2, with no bound on memory.
_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_DAMAGED_ZIP = zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError
_ID = "[0-9a-f]{64}"
_MEMBER = re.compile(
    rf"bundle\.json|(scores|details|superseded|expectations|validations/{_ID})/{_ID}\.json"
    rf"|sources/{_ID}|replies/{_ID}/{_ID}\.jsonl"
)
# These are never unpacked. Verifying reads them from the ZIP file, one at a time.
FOR_PEOPLE = re.compile(
    rf"README\.txt|SHA256SUMS|prompts/{_ID}\.txt|readable/[A-Za-z0-9_-]{{1,160}}\.txt"
)


@dataclass(frozen=True)
class Manifest:
    scores: list[str]
    left_out: dict[str, str]  # The name of each source that is not included, by its SHA-256.
    without_text: list[str] = field(default_factory=list)  # The scores in their public form.
    format: Literal[1, 2] = 1  # Format 2 added those scores, and the files for people.


class _RefusedError(Exception):
    """Why a file is not a whole bundle."""


@contextmanager
def open_bundle(path: Path) -> Iterator[tuple[Store, Manifest]]:
    """Unpack a bundle into a temporary store, in which every file has been found readable."""
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch))
        with refusing(path):
            _unpack(path, store.root)
            manifest = _check_contents(path, store)
        yield store, manifest


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a bundle's file into one message."""
    try:
        yield
    except (_RefusedError, *_DAMAGED_ZIP) as reason:
        raise HayrickError(
            f"{path} is not a whole Hayrick bundle: {first_line(reason)}. Get it again, or have it "
            "written again with 'hayrick bundle'."
        ) from None


def _refuse_unless(sound: object, reason: str) -> None:
    if not sound:
        raise _RefusedError(reason)


def _unpack(path: Path, folder: Path) -> None:
    if not path.is_file():
        raise HayrickError(f"There is no file {path}. Check the path.")
    with zipfile.ZipFile(path) as bundle:
        members = [each for each in bundle.infolist() if not each.filename.endswith("/")]
        _check_members(members, path.stat().st_size)
        members = [each for each in members if not FOR_PEOPLE.fullmatch(each.filename)]
        if sum(each.file_size for each in members) > shutil.disk_usage(folder).free:
            raise HayrickError(f"{path} does not fit in {folder.parent}. Set TMPDIR elsewhere.")
        bundle.extractall(folder, members)  # It writes no more than a member's stated size.


def _check_members(members: Sequence[zipfile.ZipInfo], packed: int) -> None:
    _refuse_unless(len(members) <= MAX_FILES, f"it has more than {MAX_FILES:,} files")
    counts = Counter(each.filename for each in members)
    _refuse_unless(MANIFEST in counts, f"it has no {MANIFEST}")
    for each in members:
        name = each.filename
        known = _MEMBER.fullmatch(name) or FOR_PEOPLE.fullmatch(name)
        _refuse_unless(known, f"{name[:80]!a} is not a file that a bundle can have")
        _refuse_unless(counts[name] == 1, f"it has {name} twice")
        _refuse_unless(each.header_offset >= 0, f"{name} starts outside the file")
        _refuse_unless(each.compress_type in _METHODS, f"{name} is not compressed with Deflate")
        _refuse_unless(
            each.file_size <= MAX_JSON_BYTES or not (name.endswith(".json") or _is_prompt(each)),
            f"{name} is above the limit of {MAX_JSON_BYTES // _MB} MB",
        )
    if reason := overcompressed(members, packed):
        raise _RefusedError(reason)


def _is_prompt(member: zipfile.ZipInfo) -> bool:
    return member.filename.startswith("prompts/")


def overcompressed(members: Sequence[zipfile.ZipInfo], packed: int) -> str | None:
    """Say how a ZIP file of `packed` bytes unpacks to more than a bundle may."""
    records = [each for each in members if each.filename.endswith(".json")]
    # A haystack of one repeated sentence really does pack that well.
    members = [each for each in members if not _is_prompt(each)]
    limits = ("it", members, *ALL_FILES), ("its JSON", records, *JSON_FILES)
    for what, own, allowance, ratio in limits:
        size = sum(each.file_size for each in own)
        if size > max(allowance, ratio * min(packed, sum(each.compress_size for each in own))):
            return f"{what} unpacks to {size // _MB:,} MB, over {ratio} times its packed size"
    return None


def _check_contents(path: Path, store: Store) -> Manifest:
    most_values = max(VALUES[0], VALUES[1] * path.stat().st_size)

    def parse(content: bytes, kind: type[T], file: Path) -> T:
        name, values = file.relative_to(store.root), sum(map(content.count, b"[{,"))
        _refuse_unless(values <= most_values, f"{name} has more than {most_values:,} values")
        try:  # The parser refuses more than 200 levels of nesting.
            return cast(T, _validator(cast(Any, kind)).validate_json(content))
        except ValidationError as error:
            refuse_newer_format(content, path)
            problem = describe_invalid(error)[:200]
            raise _RefusedError(f"{name} cannot be read ({problem})") from None

    manifest = parse((store.root / MANIFEST).read_bytes(), Manifest, store.root / MANIFEST)
    _refuse_unless(manifest.scores, "it names no score")
    kinds = {"details": Details, "superseded": Supersession, "validations/*": Result}
    for folder, kind in kinds.items():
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


@functools.cache
def _validator(kind: Any) -> SchemaValidator:
    """A validator that stops at the first bad item. Listing a million errors takes gigabytes."""

    def failing_fast(schema: Any) -> Any:
        if isinstance(schema, list):
            return list(map(failing_fast, schema))
        if not isinstance(schema, dict):
            return schema
        stop = {"fail_fast": True} if schema.get("type") in ("list", "tuple", "dict") else {}
        return {name: failing_fast(each) for name, each in schema.items()} | stop

    return SchemaValidator(failing_fast(TypeAdapter(kind).core_schema))


def _can_be_shown(record: Record) -> bool:
    """Whether a record has all the fields that printing or rebuilding it relies on."""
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
