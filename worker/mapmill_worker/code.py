"""Load a job's modules and functions, once for each executor."""

import importlib
import io
import os
import pickle
import pkgutil
import sys
import tempfile
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from mapmill_common.errors import DamagedFile, InputError
from mapmill_common.pickling import restore_classes, take_loaded_classes
from mapmill_common.proto.job_pb2 import Blob, Code, Function
from mapmill_common.store.base import Store

# Jobs that share the slots take turns on an executor, and each keeps its globals meanwhile.
_JOBS_KEPT = 4


@contextmanager
def open_blob(store: Store, blob: Blob) -> Iterator[BinaryIO]:
    try:
        with store.open(blob.path) if blob.HasField("path") else io.BytesIO(blob.data) as file:
            yield file
    except FileNotFoundError:
        raise DamagedFile(blob.path, "is missing") from None


class JobCode:
    def __init__(self, code: Code, store: Store, scratch: str) -> None:
        here = "{}.{}".format(*sys.version_info)
        if code.python_version not in ("", here):
            raise InputError(f"the job was made by Python {code.python_version}, but this worker has {here}")
        self._code = code
        self._store = store
        self._functions: dict[bytes, Any] = {}
        self._modules: dict[str, Any] = {}
        self._classes: dict[str, type] = {}
        self._paths = list(code.import_paths)
        self._unpacked = None
        if code.HasField("archive"):
            self._unpacked = tempfile.TemporaryDirectory(dir=scratch)
            zipfile.ZipFile(io.BytesIO(self._bytes(code.archive))).extractall(self._unpacked.name)
            self._paths.insert(0, self._unpacked.name)

    def function(self, function: Function) -> Any:
        identity = function.SerializeToString()
        if identity not in self._functions:
            if function.HasField("pickle"):
                with open_blob(self._store, function.pickle) as file:
                    self._functions[identity] = pickle.load(file)
            else:
                self._functions[identity] = pkgutil.resolve_name(function.import_path)
        return self._functions[identity]

    def enter(self, base_path: list[str]) -> None:
        sys.path[:] = [*self._paths, *(entry for entry in base_path if entry not in self._paths)]
        if self._code.modules:
            self._take_modules()
            sys.modules.update(self._modules)
            importlib.invalidate_caches()
        restore_classes(self._classes)
        if os.path.isdir(self._code.working_folder):
            os.chdir(self._code.working_folder)

    def leave(self) -> None:
        """Another job may bring other modules of the same names, or the script's classes changed."""
        self._classes = take_loaded_classes()
        if self._code.modules:
            self._modules = self._take_modules()

    def close(self) -> None:
        if self._unpacked:
            self._unpacked.cleanup()

    def _take_modules(self) -> dict[str, Any]:
        own = set(self._code.modules)
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in own}

    def _bytes(self, blob: Blob) -> bytes:
        with open_blob(self._store, blob) as file:
            return file.read()


class CodeCache:
    def __init__(self, store: Store, scratch: str, in_process: bool) -> None:
        self._store = store
        self._scratch = scratch
        self._in_process = in_process
        self._base_path = list(sys.path)
        self._jobs: OrderedDict[str, JobCode] = OrderedDict()
        self._current: JobCode | None = None
        if not in_process:
            # Cached bytecode would hide an edit that is made within the same second and keeps the size.
            sys.dont_write_bytecode = True

    def activate(self, job_id: str, code: Code) -> JobCode:
        if job_id not in self._jobs:
            self._jobs[job_id] = JobCode(code, self._store, self._scratch)
        self._jobs.move_to_end(job_id)
        job = self._jobs[job_id]
        if job is not self._current and not self._in_process:
            if self._current:
                self._current.leave()
            job.enter(self._base_path)
            self._current = job
        if len(self._jobs) > _JOBS_KEPT:
            self._jobs.popitem(last=False)[1].close()
        return job
