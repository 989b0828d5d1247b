"""Find and load the function that FILE.py:NAME or package.module:NAME names."""

import ast
import importlib
import importlib.util
import operator
import re
import sys
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hayrick.core import console
from hayrick.core.errors import HayrickError, some_of, suggest
from hayrick.core.users_code import users_code, without_bytecode
from hayrick.engines.python import code
from hayrick.storage.store import Store


@dataclass(frozen=True)
class Target:
    """Where a function is, and the files of its code."""

    path: Path
    module: str
    name: str
    folders: list[Path]  # The workspace, and the folder that the module is imported from.
    files: dict[str, Path]

    def store_code(self, store: Store) -> dict[str, str]:
        return {name: code.store_code(p.read_bytes(), store) for name, p in self.files.items()}


def find_target(written: str, locate: Callable[[str], Path]) -> Target:
    (where, _, name), root = written.rpartition(":"), locate(".")
    if where.endswith(".py"):
        if not (path := locate(where)).is_file():
            raise HayrickError(f"There is no file {path}. Correct the model '{written}'.")
        base, module = code.module_of(path)
    else:
        module, bases = where, [root, *code.import_bases(where)]
        ends = (Path(*module.split("."), "__init__.py"), Path(f"{module.replace('.', '/')}.py"))
        places = ((base, base / end) for base in bases for end in ends if (base / end).is_file())
        if (place := next(places, None)) is None:
            raise HayrickError(
                f"The module {module} is neither in the workspace nor installed as Python source. "
                f"Install it, or correct the model '{written}'."
            )
        base, path = place
    _require_name(path, name.partition(".")[0])
    folders = [root, base] if code.is_editable(path) else [root]
    files = code.imported_files([*code.module_files(module, base), path], folders)
    return Target(path, module, name, folders, files)


def _require_name(path: Path, name: str) -> None:
    """Refuse a syntax error or a mistyped name now, and not after the data has been built."""
    with users_code(f"reading {path.name}"):
        statements = ast.parse(source := path.read_bytes(), path).body
    if not re.search(rf"(?<!\w){name}(?!\w)|import \*|__getattr__".encode(), source):
        defined = filter(None, (getattr(each, "name", None) for each in statements))
        raise HayrickError(f"{path} defines no '{name}'. {suggest(name, defined)}".strip())


def _unload(files: Collection[Path]) -> dict[str, Any]:
    """Take the packages of these files out of `sys.modules`. Installed ones stay."""
    tops = {name.partition(".")[0] for name, path in code.loaded_modules().items() if path in files}
    names = [name for name in sys.modules.copy() if name.partition(".")[0] in tops - {"__main__"}]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def importing_anew(target: Target) -> Iterator[None]:
    """Run the code as it is on disk now, and leave none of it for another function to import."""
    files = set(target.files.values())
    earlier, search_path, others = _unload(files), sys.path[:], set(sys.modules)
    sys.path[:0] = map(str, reversed(target.folders))
    importlib.invalidate_caches()
    try:
        with without_bytecode(), redirect_stdout(sys.stderr):
            yield
    finally:
        new = {path for name, path in code.loaded_modules().items() if name not in others}
        if unseen := {path for path in new - files if code.is_own(path, target.folders)}:
            console.warn(
                f"{some_of(sorted(map(str, unseen)), 3)} was imported dynamically, so it is not "
                "recorded with the score. Import it with a plain import statement in "
                f"{target.path.name}."
            )
        _unload(files | unseen)
        sys.modules.update(earlier)
        sys.path[:] = search_path


def load_function(target: Target) -> Any:
    with users_code(f"loading {target.path.name}"):
        if not code.is_editable(target.path) or not (
            target.module in sys.modules or "." in target.path.stem
        ):
            module = importlib.import_module(target.module)
        else:  # Its name is taken, as that of queue.py is, or cannot be imported.
            spec = importlib.util.spec_from_file_location(f"_{uuid.uuid4().hex}", target.path)
            assert spec and spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        function = operator.attrgetter(target.name)(module)
    if not callable(function):
        raise HayrickError(
            f"'{target.name}' in {target.path.name} is not a function. Set 'model' to a function "
            "that takes a hayrick.Request."
        )
    return function
