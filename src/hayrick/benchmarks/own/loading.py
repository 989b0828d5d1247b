"""Load the tasks that are written in Python: a workspace's `tasks/` folder, and entry points."""

import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hayrick.benchmarks import OWN_TASKS, SUITES, TASKS
from hayrick.core.errors import HayrickError
from hayrick.core.hashing import digest, file_digest, short
from hayrick.core.samples import Spec
from hayrick.core.sources import CODE
from hayrick.core.task import Task
from hayrick.core.users_code import users_code, without_bytecode
from hayrick.storage.workspace import Workspace

FOLDER = "tasks"
ENTRY_POINTS = "hayrick.tasks"
DEFINED = "__hayrick_tasks__"  # In a module, the list of the tasks that it defines.
_IGNORED = re.compile(r"/[.#]|/__pycache__/|~$")


def load_code_of(workspace: Workspace, specs: Iterable[Spec]) -> None:
    if any(name.startswith(CODE) for spec in specs for name in spec.own):
        OWN_TASKS.update(python_tasks(workspace))


def python_tasks(workspace: Workspace | None) -> dict[str, Task]:
    found: dict[str, Task] = {}
    packages = dict([*_installed(), *([_in_folder(workspace)] if workspace else [])])
    for package, (paths, hashes) in packages.items():
        for file, task in _defined_in(package):
            if task.name in (*SUITES, *TASKS, *found):
                raise HayrickError(
                    f"{file}: the name {task.name} is taken by another task or suite. Change it."
                )
            # Declared data files are read from stored copies, so editing one breaks no audit.
            named = {path for path in task.own_files.values() if path.suffix != ".py"}
            code = {name: path for name, path in paths.items() if path not in named}
            found[task.name] = replace(
                task,
                own_files={**code, **task.own_files},
                code={name: hashes[name] for name in code},
            )
    return found


def _defined_in(package: str) -> Iterator[tuple[str | None, Task]]:
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}."):
            yield from ((module.__file__, task) for task in vars(module).get(DEFINED, ()))


_Code = tuple[Mapping[str, Path], Mapping[str, str]]  # By name, each file's path and its hash.
_Loaded = tuple[str, _Code]  # The name of a package that has been imported, and its code.


def _code_below(folder: Path, pattern: str) -> _Code:
    """All of a package's code counts, since any module of it can shape a task."""
    files = [folder] if folder.is_file() else filter(Path.is_file, sorted(folder.rglob(pattern)))
    names = {path.relative_to(folder.parent).as_posix(): path for path in files}
    paths = {CODE + name: path for name, path in names.items() if not _IGNORED.search(name)}
    return paths, {name: file_digest(path) for name, path in paths.items()}


def _installed() -> Iterator[_Loaded]:
    for entry in importlib.metadata.entry_points(group=ENTRY_POINTS):
        with users_code(f"the entry point {entry.name}"):
            importlib.import_module(entry.module)
        # The outermost module that is a file: a namespace package can be shared with others.
        parts = entry.module.split(".")
        parents = (sys.modules[".".join(parts[: end + 1])] for end in range(len(parts)))
        top = next(each for each in parents if getattr(each, "__file__", None))
        path = Path(str(top.__file__))
        yield top.__name__, _code_below(path.parent if path.stem == "__init__" else path, "*.py")


def _in_folder(workspace: Workspace) -> _Loaded:
    folder = workspace.locate(FOLDER)
    paths, hashes = _code_below(folder, "*")  # The code may open any file beside it.
    # Named by its content and path, so that an edit is reloaded in a long-lived process.
    package = f"hayrick_tasks_{short(digest([str(folder), hashes]))}"
    if package not in sys.modules:
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package] = importlib.util.module_from_spec(spec)
        importlib.invalidate_caches()
    for path in paths.values():
        if path.parent == folder and path.suffix == ".py" and not path.name.startswith("_"):
            with users_code(f"loading {path.name}"), without_bytecode():
                importlib.import_module(f"{package}.{path.stem}")
    return package, (paths, hashes)
