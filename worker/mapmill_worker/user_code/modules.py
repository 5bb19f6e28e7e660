"""Import a job's own modules from the text that it brought, and keep them from other jobs."""

import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from types import CodeType, ModuleType
from typing import Any

from mapmill_common.capture.classes import is_library_made
from mapmill_common.capture.ownership import is_own_place, set_aside
from mapmill_common.context import inside_function
from mapmill_common.proto.job_pb2 import Blob, Code
from mapmill_common.store.base import Store
from mapmill_worker.blobs import open_blob

Watch = Callable[[ModuleType], AbstractContextManager[None]]


class OwnModules:
    """A finder for `sys.meta_path`. `watch` is held around each module's import."""

    def __init__(self, code: Code, store: Store, scratch: str, watch: Watch, inline: bool) -> None:
        self._inline = inline
        self.paths = list(code.import_paths)
        self.imported: list[ModuleType] = []
        self.failures: dict[str, BaseException] = {}
        self.copied: set[str] = set()
        """In an inline run, the modules that are copies of the script's."""
        self.watch = watch
        self._names = set(code.modules)
        self._kept: dict[str, ModuleType] = {}
        self._has_looked = False
        self._unpacked: tempfile.TemporaryDirectory[str] | None = None
        self._archive = (
            _archive(store, code.archive.SerializeToString()) if code.HasField("archive") else None
        )
        if self._archive and not code.import_paths:
            # The client's disk is elsewhere, and a package may want to list its folder.
            self._unpacked = tempfile.TemporaryDirectory(dir=scratch)
            self._archive.extractall(self._unpacked.name)
            self.paths.append(self._unpacked.name)

    def enter(self) -> None:
        """In an inline run, the script's modules of the same names step aside."""
        if self._names:
            set_aside.update(self._present())
            for name in set_aside:
                del sys.modules[name]
            if self._inline and not self._kept:
                self._start_from_the_scripts()
            sys.modules.update(self._kept)
        sys.meta_path.insert(0, self)

    def _start_from_the_scripts(self) -> None:
        """Importing them again would repeat their effects in this process, such as emptying a log file.

        Only an import can make a class of a library's, though, such as a Pydantic model.
        """
        found = (value for module in set_aside.values() for value in list(vars(module).values()))
        own = (value for value in found if issubclass(type(value), type) and value.__module__ in set_aside)
        if not any(map(is_library_made, own)):
            for name in sorted(set_aside):
                self._copy(name)

    def _copy(self, name: str) -> ModuleType:
        sys.modules[name] = copy = ModuleType(name)
        vars(copy).update(vars(set_aside[name]))
        self.imported.append(copy)
        self.copied.add(name)
        parent, _, child = name.rpartition(".")
        if parent in sys.modules and vars(sys.modules[parent]).get(child, set_aside[name]) is set_aside[name]:
            setattr(sys.modules[parent], child, copy)
        return copy

    def run_again(self, name: str) -> ModuleType | None:
        """The variables that a further import makes, or None if it fails.

        It runs in the job's copy of the module, so that the functions it makes see the captured variables.
        """
        variables = vars(sys.modules[name])
        before, made = dict(variables), ModuleType(name)
        try:
            spec: Any = self._spec(name)
            exec(spec.loader.get_code(name), variables)
            vars(made).update(variables)
        except Exception:
            return None
        finally:
            variables.clear()
            variables.update(before)
        return made

    def leave(self) -> None:
        sys.meta_path[:] = (finder for finder in sys.meta_path if finder is not self)
        if self._names:
            self._kept = self._present()
            sys.modules.update(set_aside)
            for name in self._kept.keys() - set_aside.keys():
                del sys.modules[name]
            set_aside.clear()

    def close(self) -> None:
        if self._unpacked:
            self._unpacked.cleanup()

    def add_script(self, module: ModuleType) -> None:
        """Let `pickle` and `typing` find the script's globals under their name."""
        if "__main__" not in self._names:
            self._names.add("__main__")
            set_aside["__main__"] = sys.modules["__main__"]
            # With no name to import, multiprocessing would run the script's file in its children.
            module.__spec__ = ModuleSpec("__main__", None)
            sys.modules["__main__"] = module

    def module(self, name: str) -> ModuleType:
        """If its import fails, it is left empty. The script's bindings may be all that a function needs."""
        if name in sys.modules:
            return sys.modules[name]
        parent, _, child = name.rpartition(".")
        package = self.module(parent) if parent else None
        try:
            return import_module(name)
        except (Exception, SystemExit) as error:
            if self._inline and name in set_aside:
                return self._copy(name)
            self.failures[name] = error
        self._names.add(name.partition(".")[0])
        sys.modules[name] = empty = module_from_spec(self._spec(name) or ModuleSpec(name, None))
        vars(empty)["__builtins__"] = vars(sys.modules["builtins"])
        if package:
            setattr(package, child, empty)
        return empty

    def forget(self, module: ModuleType) -> None:
        """Drop a module, so that the next import runs it again."""
        self.imported.remove(module)
        sys.modules.pop(module.__name__, None)
        parent, _, child = module.__name__.rpartition(".")
        if getattr(sys.modules.get(parent), child, None) is module:
            delattr(sys.modules[parent], child)

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if not inside_function():
            return None  # It is the script's own thread, beside an inline task.
        if spec := self._spec(name):
            return spec
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or (top not in self._names and top in sys.modules):
            return None
        # A module that only the data names is found on the script's path, and is no less its own.
        if not self._has_looked:
            self._has_looked = True
            invalidate_caches()
        spec = PathFinder.find_spec(name, path)
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        if not spec or not any(is_own_place(name, place) for place in places):
            return None
        if type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, spec.loader.path, spec.loader.get_data(spec.loader.path), self)
        elif spec.loader is not None:
            return None  # Native code cannot be loaded twice.
        self._names.add(top)
        return spec

    def _spec(self, name: str) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for member in (f"{stem}/__init__.py", f"{stem}.py"):
            if self._archive and (entry := self._archive.NameToInfo.get(member)):
                path = (
                    os.path.join(self._unpacked.name, member)
                    if self._unpacked
                    else os.fsdecode(entry.comment)
                )
                return spec_from_file_location(
                    name, path, loader=_Loader(name, path, self._archive.read(entry), self)
                )
        return None

    def _present(self) -> dict[str, ModuleType]:
        tops = {name: sys.modules[name] for name in self._names if name in sys.modules}
        starts = tuple(f"{name}." for name, module in tops.items() if "__path__" in vars(module))
        if not starts:
            return tops
        return {
            name: module
            for name, module in sys.modules.copy().items()
            if name in self._names or name.startswith(starts)
        }


class _Loader(SourceFileLoader):
    """It passes over cached bytecode, which would hide an edit that keeps a file's size and second."""

    def __init__(self, name: str, path: str, text: bytes, modules: OwnModules) -> None:
        super().__init__(name, path)
        self._text = text
        self._modules = modules

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self._text, self.path)

    def exec_module(self, module: ModuleType) -> None:
        with self._modules.watch(module):
            super().exec_module(module)
            self._modules.imported.append(module)


@lru_cache(maxsize=1024)
def _compiled(text: bytes, path: str) -> CodeType:
    return compile(text, path, "exec", dont_inherit=True)


@lru_cache(maxsize=1)
def _archive(store: Store, blob: bytes) -> zipfile.ZipFile:
    """A script's jobs mostly bring the same one."""
    with open_blob(store, Blob.FromString(blob)) as file:
        return zipfile.ZipFile(io.BytesIO(file.read()))
