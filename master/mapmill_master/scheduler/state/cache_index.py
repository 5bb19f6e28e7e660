"""Which workers have which pieces of input in their caches."""

from collections import Counter
from collections.abc import Iterable


class CacheIndex:
    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}
        self._holders: dict[str, set[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._holders)

    def add(self, worker_id: str, names: Iterable[str]) -> None:
        for name in names:
            self._names.setdefault(worker_id, set()).add(name)
            self._holders.setdefault(name, set()).add(worker_id)

    def remove(self, worker_id: str, names: Iterable[str]) -> None:
        for name in names:
            if name in self._names.get(worker_id, ()):
                self._names[worker_id].remove(name)
                self._holders[name].remove(worker_id)
                if not self._holders[name]:
                    del self._holders[name]

    def forget(self, worker_id: str) -> None:
        self.remove(worker_id, list(self._names.get(worker_id, ())))
        self._names.pop(worker_id, None)

    def best_holders(self, names: list[str]) -> list[str]:
        held = Counter(worker_id for name in names for worker_id in self._holders.get(name, ()))
        most = max(held.values(), default=0)
        return [worker_id for worker_id, count in held.items() if count == most]
