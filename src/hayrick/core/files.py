"""Write files so that a crash leaves the old one or the new one, and read them back typed."""

import functools
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from hayrick.core.errors import HayrickError

T = TypeVar("T")
_LATEST_FORMAT = 2


def user_path(written: str | Path) -> Path:
    """A path as a user wrote it. `Path.expanduser` would raise on `~nobody/x`."""
    return Path(os.path.expanduser(written))  # noqa: PTH111


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as temporary:
        temporary.write_bytes(content)


def link(source: Path, target: Path) -> None:
    """Hard-link an immutable file, or copy it where that fails, as across file systems."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        with atomic(target) as temporary:
            shutil.copyfile(source, temporary)


def fresh_folder(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def parse_json(content: bytes | str, kind: type[T]) -> T:
    value: T = _adapter(cast(Any, kind)).validate_json(content)
    return value


def to_json(value: Any, indent: int | None = None) -> bytes:
    return _adapter(Any).dump_json(value, indent=indent)


def plain(value: Any) -> Any:
    """A value with its dataclasses and tuples turned into JSON's types."""
    return _adapter(Any).dump_python(value, mode="json")


def as_dict(record: object) -> dict[str, Any]:
    return dict(plain(record))


def write_json(target: Path, value: Any) -> None:
    write_bytes(target, to_json(value, indent=1) + b"\n")


def write_lines(target: Path, values: Iterable[Any]) -> None:
    with atomic(target) as temporary, temporary.open("wb") as file:
        file.writelines(to_json(value) + b"\n" for value in values)


def read_json(path: Path, kind: type[T]) -> T:
    """Read a file that Hayrick wrote."""
    return _parse_own(path.read_bytes(), kind, path)


def read_lines(path: Path, kind: type[T]) -> list[T]:
    with path.open("rb") as file:
        return [_parse_own(line, kind, path) for line in file]


def _parse_own(content: bytes, kind: type[T], path: Path) -> T:
    try:
        return parse_json(content, kind)
    except ValidationError as error:
        refuse_newer_format(content, path)
        raise HayrickError(
            f"{path} is damaged ({describe_invalid(error)}). "
            "Restore it with 'dvc checkout' or 'dvc pull', or delete it and run again."
        ) from None


def refuse_newer_format(unreadable: bytes, path: Path) -> None:
    """Tell a later release's file from a damaged one."""
    found = re.search(rb'"format": ?(\d{1,9})', unreadable)
    if found and int(found[1]) > _LATEST_FORMAT:
        raise HayrickError(f"{path} was written by a newer Hayrick. Upgrade Hayrick to read it.")


def describe_invalid(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]
