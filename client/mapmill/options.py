"""Options for the jobs that run inside a `with` block."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Real
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from mapmill.arguments import INT32_MAX, flag, whole_number
from mapmill.scopes import Scope
from mapmill_common.errors import UsageError
from mapmill_common.sizes import parse_size

if TYPE_CHECKING:
    from mapmill_common.proto.job_pb2 import Options

_LEAST_MEMORY_BYTES = 256 << 20
_LEAST_RECORD_LIMIT = 1 << 20
_NOT_IN_MESSAGE = ("name", "max_record_size")
"""Options that the protocol keeps on the job or on each file format, not in its `Options` message."""
_INT64_MAX = 2**63 - 1
_scope: Scope[dict[str, Any]] = Scope("options")


def options(
    *,
    name: str | EllipsisType | None = ...,
    split_size: int | str | EllipsisType | None = ...,
    max_attempts: int | EllipsisType = ...,
    task_timeout: float | EllipsisType | None = ...,
    skip_bad_records: int | EllipsisType = ...,
    backups: bool | EllipsisType = ...,
    priority: int | EllipsisType = ...,
    max_record_size: int | str | EllipsisType | None = ...,
    seed: int | EllipsisType = ...,
) -> AbstractContextManager[None]:
    """Set options for the actions inside a `with` block. What is not given comes from the block around it.

    name: shown in listings. Default: the script's name.
    split_size: bytes of input for each map task, as a number or as "16MB". Default: chosen from the input.
    max_attempts: tries that a task gets for its own failures. Default: 4.
    task_timeout: seconds after which an attempt is stopped. Default: none.
    skip_bad_records: how many failing records to skip and list in `job.skipped`. Default: 0.
    backups: whether slow tasks get a second attempt near the end of a stage. Default: True.
    priority: free slots go to the job with the highest. Default: 0.
    max_record_size: bytes of the largest record in a file. Default: "256MB", and "2GB" for a whole file.
    seed: what the draws of `mm.rng()` follow from. Default: 0.
    """
    given: dict[str, Any] = {}
    if name is not ...:
        if name is not None and not isinstance(name, str):
            raise UsageError(f"name must be text, not {name!r}")
        given["name"] = name
    if split_size is not ...:
        given["split_size"] = 0 if split_size is None else _size("split_size", split_size)
    if max_attempts is not ...:
        given["max_attempts"] = whole_number("max_attempts", max_attempts, 1)
    if task_timeout is not ...:
        given["task_timeout_seconds"] = 0 if task_timeout is None else _timeout(task_timeout)
    if skip_bad_records is not ...:
        given["skip_bad_records"] = whole_number("skip_bad_records", skip_bad_records, 0, _INT64_MAX)
    if backups is not ...:
        given["no_backups"] = not flag("backups", backups)
    if priority is not ...:
        given["priority"] = whole_number("priority", priority, -INT32_MAX)
    if max_record_size is not ...:
        given["max_record_size"] = 0 if max_record_size is None else record_limit(max_record_size)
    if seed is not ...:
        given["seed"] = whole_number("seed", seed, 0, 2**64 - 1)
    return _applied(given)


def current_options() -> Options:
    from mapmill_common.proto.job_pb2 import Options

    return Options(**{field: value for field, value in _given().items() if field not in _NOT_IN_MESSAGE})


def current_record_limit() -> int:
    """The `max_record_size` in force, or 0 for the default."""
    return int(_given().get("max_record_size", 0))


def record_limit(size: object, name: str = "max_record_size") -> int:
    limit = _size(name, size)
    if limit < _LEAST_RECORD_LIMIT:
        raise UsageError(f"{name} must be 1MB or more, not {size!r}")
    return limit


def current_name() -> str:
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "interactive"
    folder, file = os.path.split(script)
    name: str = _given().get("name") or (os.path.basename(folder) if file == "__main__.py" else file)
    return name.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8


def memory_budget(memory: int | str | None) -> int | None:
    budget = None if memory is None else _size("memory", memory)
    if budget is not None and budget < _LEAST_MEMORY_BYTES:
        raise UsageError(f"memory must be 256MB or more, not {memory!r}")
    return budget


def _size(name: str, size: object) -> int:
    return whole_number(name, parse_size(size) if isinstance(size, str) else size, 1, _INT64_MAX)


def _timeout(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise UsageError(f"task_timeout must be a number of seconds above 0, or None, not {value!r}")
    return float(value)


def _given() -> dict[str, Any]:
    return _scope.current() or {}


@contextmanager
def _applied(given: dict[str, Any]) -> Iterator[None]:
    with _scope.holding(_given() | given):
        yield
