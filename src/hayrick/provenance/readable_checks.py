"""Check that a bundle's readable files, prompts and checksums say what its records do."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from hayrick.core.hashing import bytes_digest, file_digest
from hayrick.provenance.findings import BrokenError, require
from hayrick.provenance.history import find_details, find_with_members
from hayrick.provenance.prompt_files import digest_of_text, prompt_name
from hayrick.provenance.readable import readable_files
from hayrick.provenance.stored_replies import MissingReplyError
from hayrick.provenance.unpacking import CHECKSUMS, FOR_PEOPLE, Manifest, refusing
from hayrick.storage.store import Store

LINK = "readable"


def checksums(hashes: Mapping[str, str]) -> bytes:
    """The content of SHA256SUMS, as `sha256sum` writes it. No name in a bundle needs escaping."""
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes)).encode()


def check_readable_files(path: Path, store: Store, manifest: Manifest) -> str | None:
    """Say what was checked, or raise BrokenError. A bundle of release 0.1.0 has none."""
    with refusing(path), zipfile.ZipFile(path) as bundle:
        names = {name for name in bundle.namelist() if not name.endswith("/")}
        if not (unchecked := set(filter(FOR_PEOPLE.fullmatch, names))):
            return None
        prompts = {name: of for name, of in _prompts(store, manifest).items() if name in names}
        hashes = {name: file_digest(store.root / name) for name in names - unchecked}
        for name, digest in prompts.items():
            content = bundle.read(name)
            problem = f"{name} is not the prompt that was sent"
            require(digest_of_text(content) == digest, LINK, problem)
            hashes[name] = bytes_digest(content)

        def compare(name: str, content: bytes, problem: str) -> None:
            require(name in names, LINK, f"{name} is missing")
            same = bundle.getinfo(name).file_size == len(content) and bundle.read(name) == content
            require(same, LINK, f"{name} {problem}")

        try:
            for name, content in readable_files(store, manifest, prompts):
                compare(name, content, "does not match the bundle's records")
                hashes[name] = bytes_digest(content)
        except MissingReplyError:
            raise BrokenError("reply", "a reply in this bundle is missing or altered") from None
        others = sorted(unchecked - hashes.keys() - {CHECKSUMS})
        require(not others, LINK, f"{''.join(others[:1])} belongs to none of the bundle's scores")
        compare(CHECKSUMS, checksums(hashes), "does not give the hashes of the bundle's files")
    return f"{len(unchecked):,} files match the records, {len(prompts):,} of them prompts"


def _prompts(store: Store, manifest: Manifest) -> dict[str, str]:
    """The digest of each of the scores' prompts, by the name that its file would have."""
    records = find_with_members([store], *manifest.scores)
    details = (find_details([store], record) for record in records if record.provenance)
    return {prompt_name(s.prompt): s.prompt for each in details for s in each.samples}
