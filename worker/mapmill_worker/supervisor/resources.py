"""What a worker may use, which in a container is less than the machine has, and what it does use."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from mapmill_common.errors import UsageError
from mapmill_common.proto.master_pb2 import WorkerLoad
from mapmill_common.sizes import format_size

MIN_MEMORY_BYTES = 256 << 20
MAX_SLOTS = 1024
_MAX_DEFAULT_MEMORY_BYTES = 4 << 30
_MAX_DEFAULT_CACHE_BYTES = 4 << 30


def slots_and_memory(slots: int | None, memory_bytes: int | None, root: Path = Path("/")) -> tuple[int, int]:
    """Check the settings and fill in the defaults, which leave half of the memory to users' functions."""
    if slots is not None and not 1 <= slots <= MAX_SLOTS:
        raise UsageError(f"a worker has from 1 to {MAX_SLOTS} slots, not {slots}")
    if memory_bytes is not None and memory_bytes < MIN_MEMORY_BYTES:
        raise UsageError(
            f"memory is for each executor and must be {format_size(MIN_MEMORY_BYTES)} or more, "
            f"not {format_size(memory_bytes)}"
        )
    limit = _memory_limit(root)
    slots = slots or max(1, min(_cores(root), limit // (memory_bytes or 2 * MIN_MEMORY_BYTES)))
    share = min(max(limit // 2 // slots, MIN_MEMORY_BYTES), _MAX_DEFAULT_MEMORY_BYTES)
    return slots, memory_bytes or share


def default_cache_bytes(folder: str) -> int:
    """A small share of the free space, since spills and other workers need the same disk."""
    return min(shutil.disk_usage(folder).free // 10, _MAX_DEFAULT_CACHE_BYTES)


def _cores(root: Path) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups(root, "cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, -(-quota // period))
    return cores


def _memory_limit(root: Path) -> int:
    limits = [psutil.virtual_memory().total]
    for group in _control_groups(root, "memory"):
        limits += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, in cgroups v1 and v2. Any of them may set the limit."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                mount = root / "sys/fs/cgroup" / (controller if controllers else "")
                yield from (mount / level for level in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in the named files, where they exist. "max" and "-1" mean no limit, and are left out."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (group / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]


class LoadMeter:
    """Measures this process and its descendants. For one thread only."""

    def __init__(self) -> None:
        self.latest = WorkerLoad()
        self._cpu_seconds: dict[int, float] = {}
        self._measured_at = 0.0

    def measure(self) -> None:
        me, now = psutil.Process(), time.monotonic()
        cpu_seconds, resident_bytes = {}, 0
        for process in [me, *me.children(recursive=True)]:
            with suppress(psutil.Error):  # the process has just ended
                cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                resident_bytes += process.memory_info().rss
        before = self._cpu_seconds
        used = sum(max(0.0, seconds - before.get(pid, 0.0)) for pid, seconds in cpu_seconds.items())
        cores = used / (now - self._measured_at) if before else 0.0
        self.latest = WorkerLoad(cpu_cores=cores, resident_bytes=resident_bytes)
        self._cpu_seconds, self._measured_at = cpu_seconds, now
