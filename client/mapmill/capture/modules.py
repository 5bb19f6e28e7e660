"""Take the source of the script's own modules that a step uses, so that a later edit cannot reach its job."""

import ast
import io
import os
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from types import ModuleType

from mapmill_common.capture.ownership import (
    is_importable_own,
    is_library,
    is_own_place,
    script_module,
    travels_by_value,
)
from mapmill_common.errors import UsageError

MAX_MODULE_BYTES = 64 << 20
_COARSEST_FILE_SECONDS = 2

_Listing = tuple[tuple[str, str, int, int], ...]
"""Each file's name in the archive, its path, its size and its time of change."""


@dataclass(frozen=True, eq=False)
class Package:
    """A top-level module or package."""

    name: str
    roots: tuple[str, ...]
    files: tuple[tuple[str, str, bytes], ...]
    """Each file's name in the archive, its path and its text."""
    imports: frozenset[str]


def snapshot(used: Iterable[str]) -> dict[str, Package]:
    """By top-level name, with all that they import in turn, inside functions too."""
    found: dict[str, Package] = {}
    waiting, seen = list(used), set()
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name not in seen and (roots := _roots(name)):
            found[name] = _package(name, roots, tuple(file for root in roots for file in _list(name, root)))
            waiting += found[name].imports
        seen.add(name)
    return found


def loaded_own_modules() -> dict[str, ModuleType]:
    modules = ((name, script_module(name)) for name in list(sys.modules) if is_importable_own(name))
    return {name: module for name, module in modules if module}


def _can_import(name: str) -> bool:
    with suppress(ImportError, ValueError):
        return find_spec(name.partition(".")[0]) is not None
    return False


def is_installed(name: str) -> bool:
    return not _roots(name.partition(".")[0])


def archive(packages: Mapping[str, Package], with_paths: bool) -> bytes:
    return _archive(tuple(packages[name] for name in sorted(packages)), with_paths)


def _roots(name: str) -> tuple[str, ...]:
    """The module's file or the package's folders; none for what is installed."""
    if name == "__main__" or is_library(name) or travels_by_value(name):
        return ()
    if module := script_module(name):
        places = vars(module).get("__path__") or [vars(module).get("__file__")]
    elif _can_import(name) and (spec := find_spec(name)):
        places = spec.submodule_search_locations or [spec.origin if spec.has_location else None]
    else:
        return ()
    roots = dict.fromkeys(os.path.abspath(place) for place in places if place and is_own_place(name, place))
    return tuple(root for root in roots if root.endswith(".py") or os.path.isdir(root))


def _list(name: str, root: str) -> Iterator[tuple[str, str, int, int]]:
    files = [] if os.path.isdir(root) else [(f"{name}.py", root)]
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(each for each in folders if each.isidentifier() and each != "__pycache__")
        paths = (f"{folder}{os.sep}{each}" for each in sorted(names) if each.endswith(".py"))
        files += ((name + path[len(root) :], path) for path in paths)
    for member, path in files:
        with suppress(FileNotFoundError):
            status = os.stat(path)
            # A file's time is coarse, so one that has just changed may change again and keep it.
            is_settled = status.st_ctime < time.time() - _COARSEST_FILE_SECONDS
            yield member, path, status.st_size, status.st_ctime_ns if is_settled else time.monotonic_ns()


@lru_cache(maxsize=64)
def _package(name: str, roots: tuple[str, ...], listing: _Listing) -> Package:
    _check_size(name, sum(size for _, _, size, _ in listing))
    files = []
    for member, path, _, _ in listing:
        with open(path, "rb") as file:
            files.append((member, path, file.read()))
    return Package(name, roots, tuple(files), frozenset().union(*(_imports(text) for _, _, text in files)))


@lru_cache(maxsize=4096)
def _imports(text: bytes) -> frozenset[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return frozenset()  # It fails on the worker, with a traceback, if anything imports it.
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += (node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level)
    for node in nodes:
        if (
            isinstance(node, ast.Call)
            and getattr(node.func, "attr", getattr(node.func, "id", "")) == "import_module"
        ):
            names += (str(given.value) for given in node.args[:1] if isinstance(given, ast.Constant))
    return frozenset(name.partition(".")[0] for name in names) - {""}


@lru_cache(maxsize=4)
def _archive(packages: tuple[Package, ...], with_paths: bool) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as zipped:
        for package in packages:
            for member, path, text in package.files:
                entry = zipfile.ZipInfo(member)  # Its fixed date makes the same modules the same upload.
                entry.comment = os.fsencode(path) if with_paths else b""
                zipped.writestr(entry, text)
            _check_size(package.name, data.tell())
    return data.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > MAX_MODULE_BYTES:
        raise UsageError(f"the job's modules pass 64 MB at {name!r}; install that on the workers")
