"""Keeps the master's picture of a worker's disk cache in step with the cache."""

import threading
from collections.abc import Iterable

from mapmill_worker.cache.disk_cache import DiskCache


class CacheReporter:
    def __init__(self, cache: DiskCache) -> None:
        self._cache = cache
        self._reported: set[str] = set()
        self._lock = threading.Lock()

    def reset(self) -> None:
        with self._lock:
            self._reported = set()

    def unreported(self, names: Iterable[str]) -> set[str]:
        """The given chunks that are not yet reported to the master. They count as reported from now on."""
        with self._lock:
            news = set(names) - self._reported
            self._reported |= news
            return news

    def changes(self) -> tuple[set[str], set[str]]:
        """The chunks added and evicted, from the cache itself, since a killed executor reports nothing."""
        held = self._cache.names()
        if held is None:
            return set(), set()
        with self._lock:
            told, self._reported = self._reported, held
            return held - told, told - held
