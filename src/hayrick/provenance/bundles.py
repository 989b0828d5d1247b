"""A bundle: chosen scores and all that verifying them needs, zipped in a store's layout."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hayrick.core.errors import HayrickError, first_line, suggest
from hayrick.core.files import atomic, read_json, to_json
from hayrick.core.hashing import bytes_digest, digest
from hayrick.provenance.history import find_details, find_id, with_members
from hayrick.scoring.records import Record, ReplyLink
from hayrick.storage.replies import all_replies, encode_reply
from hayrick.storage.store import Store

_MANIFEST = "bundle.json"
_DAMAGED_ZIP = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
_ID = "[0-9a-f]{64}"
_MEMBER = re.compile(
    rf"bundle\.json|(scores|details|superseded)/{_ID}\.json|sources/{_ID}|replies/{_ID}/{_ID}\.jsonl"
)


@dataclass(frozen=True)
class Manifest:
    scores: list[str]
    left_out: dict[str, str]  # The name of each source that is not included, by its SHA-256.
    format: Literal[1] = 1


def write_bundle(
    stores: Sequence[Store], chosen: Sequence[Record], output: Path, leave_out: Collection[str]
) -> Manifest:
    records = {each.score_id: each for each in with_members(stores, *chosen)}
    store_of = {score_id: find_id(stores, score_id)[0] for score_id in records}
    files = {
        file: store_of[score_id]
        for score_id, record in records.items()
        for file in (record.provenance.files if record.provenance else ())
    }
    data = {file.name for file in files if file.kind == "data"}
    if unknown := sorted(set(leave_out) - data - {"all"}):
        raise HayrickError(
            f"These scores use no source '{unknown[0]}'. {suggest(unknown[0], [*data, 'all'])}"
        )
    names = data if "all" in leave_out else set(leave_out)
    manifest = Manifest(
        [record.score_id for record in chosen], {f.sha256: f.name for f in files if f.name in names}
    )
    with (
        atomic(output) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle,
    ):
        bundle.writestr(_MANIFEST, to_json(manifest, indent=1))
        for sha256, store in {file.sha256: store for file, store in files.items()}.items():
            if sha256 not in manifest.left_out:
                bundle.write(store.source(sha256), f"sources/{sha256}")
        for score_id, store in store_of.items():
            bundle.write(store.score(score_id), f"scores/{score_id}.json")
            if store.superseded(score_id).exists():
                bundle.write(store.superseded(score_id), f"superseded/{score_id}.json")
            if records[score_id].provenance:
                bundle.write(store.details(score_id), f"details/{score_id}.json")
        for model_id, content in _replies(stores, records.values()):
            bundle.writestr(f"replies/{model_id}/{bytes_digest(content)}.jsonl", content)
    return manifest


def _replies(stores: Sequence[Store], records: Collection[Record]) -> Iterator[tuple[str, bytes]]:
    """Each model's log, with only the replies that these scores used. The rest stay private."""
    scored = [record for record in records if record.provenance]
    samples = (sample for record in scored for sample in find_details(stores, record).samples)
    wanted = {link for sample in samples for link in (*sample.replies, *sample.verdicts)}
    provenances = [record.provenance for record in records if record.provenance]
    model_ids = {digest(each) for p in provenances for each in (p.model, p.judge) if each}
    for model_id in sorted(model_ids):
        stored = (reply for store in stores for reply in all_replies(store, model_id))
        used = {link: r for r in stored if (link := ReplyLink(r.key, r.id)) in wanted}
        yield model_id, b"".join(map(encode_reply, used.values()))


@contextmanager
def open_bundle(path: Path) -> Iterator[tuple[Store, Manifest]]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(path) as bundle:
                # Nothing else is unpacked, so a bundle cannot write outside this folder.
                members = [each for each in bundle.infolist() if _MEMBER.fullmatch(each.filename)]
                if sum(entry.file_size for entry in members) > shutil.disk_usage(scratch).free:
                    raise HayrickError(
                        f"{path} does not fit in {Path(scratch).parent}. Set TMPDIR elsewhere."
                    )
                bundle.extractall(scratch, members)
            manifest = read_json(Path(scratch, _MANIFEST), Manifest)
        except (*_DAMAGED_ZIP, FileNotFoundError, IsADirectoryError) as error:
            raise HayrickError(
                f"{path} is not a whole Hayrick bundle ({first_line(error)}). Get it again."
            ) from None
        yield Store(Path(scratch)), manifest
