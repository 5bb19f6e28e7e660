"""Find the script's own modules that a job uses, so that workers can have them."""

import ast
import io
import os
import site
import sys
import sysconfig
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from mapmill_common.errors import UsageError
from mapmill_common.proto.job_pb2 import Blob, Code

MAX_MODULE_BYTES = 64 << 20
_OURS = {"__main__", "mapmill", "mapmill_common", "mapmill_master", "mapmill_worker", "mincemeat"}


def job_code(used: Iterable[str], shares_disk: bool, blob: Callable[[bytes], Blob]) -> Code:
    modules = _own_modules(used)
    code = Code(python_version="{}.{}".format(*sys.version_info), modules=sorted(modules))
    if shares_disk:
        # A module may have been loaded from a folder that is not on the path, as pytest does.
        homes = {str(root.parent) for roots in modules.values() for root in roots}
        code.import_paths.extend(dict.fromkeys([*map(os.path.abspath, sys.path), *sorted(homes)]))
        code.working_folder = os.getcwd()
    elif modules:
        code.archive.CopyFrom(blob(_archive(modules)))
    return code


def _own_modules(used: Iterable[str]) -> dict[str, list[Path]]:
    """By top-level name, with all that they import in turn, inside functions too."""
    found: dict[str, list[Path]] = {}
    waiting = list(used)
    while waiting:
        name = waiting.pop().partition(".")[0]
        if name not in found:
            found[name] = _roots(name)
            for file in (file for root in found[name] for file in _source_files(root)):
                waiting += _imports(file, file.stat().st_mtime_ns)
    return {name: roots for name, roots in found.items() if roots}


def _roots(name: str) -> list[Path]:
    """The module's file or the package's folders; none for what is installed."""
    if name in _OURS:
        return []
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    roots = [Path(os.path.abspath(place)) for place in places if not place.startswith(_installed_folders())]
    return [root for root in roots if root.stem == name and (root.is_dir() or root.suffix == ".py")]


@cache
def _installed_folders() -> tuple[str, ...]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return tuple(
        os.path.join(folder, "") for folder in [*standard, *site.getsitepackages(), site.USER_SITE] if folder
    )


def _source_files(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name.isidentifier() and name != "__pycache__")
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


@lru_cache(maxsize=4096)
def _imports(file: Path, modified_ns: int) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):
        return []  # it fails on the worker, with a traceback, if anything imports it
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return plain + [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]


def _archive(modules: dict[str, list[Path]]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, roots in sorted(modules.items()):
            for root in roots:
                for file in _source_files(root):
                    # ZipInfo's fixed date makes the same modules the same upload.
                    archive.writestr(zipfile.ZipInfo(str(file.relative_to(root.parent))), file.read_bytes())
                    if data.tell() > MAX_MODULE_BYTES:
                        raise UsageError(
                            f"the job's modules pass 64 MB at {name!r}; install that on the workers"
                        )
    return data.getvalue()
