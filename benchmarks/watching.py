"""Run a command while sampling the memory of all its processes, and leave none of them behind."""

import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SAMPLE_SECONDS = 0.2


class Ended(NamedTuple):
    status: int | None
    """None after a timeout."""
    peak_bytes: int
    """The largest sampled sum of resident memory, in which shared pages count once for each process."""


def run_watched(command: list[str], environment: Mapping[str, str], log: Path, timeout: float) -> Ended:
    with log.open("wb") as output:
        child = subprocess.Popen(
            command, env=environment, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    top = psutil.Process(child.pid)
    family, peak, deadline = {top}, 0, time.monotonic() + timeout
    try:
        while child.poll() is None and time.monotonic() < deadline:
            family.update(top.children(recursive=True))
            peak = max(peak, sum(map(_resident_bytes, family)))
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SAMPLE_SECONDS)
        return Ended(child.returncode, peak)
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        child.wait()


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
