"""Tell whether a library's objects have changed, from all that their pickle would hold."""

import copyreg
import pickle
import random
import types
import weakref
from typing import Any

from xxhash import xxh3_128

from mapmill_common.capture import reducers
from mapmill_common.capture.holders import CACHED_FUNCTION

HOLDERS = (types.ModuleType, type, types.FunctionType, types.CellType)
# What these hold goes when its keys do, and the standard library fills them as caches.
WEAK = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary)
_GENERATORS = {
    ("random", "Random"),
    ("numpy.random.bit_generator", "BitGenerator"),
    ("numpy.random.mtrand", "RandomState"),
}


def digest(items: list[Any]) -> tuple[int, list[Any]]:
    """Also gives the random generators that it met, other than the global ones."""
    if not items:
        return 0, []
    digester = _Digester()
    digester.dump(items)
    return digester.hash.intdigest(), digester.generators


def has_digest(item: Any) -> bool:
    try:
        digest([item])
    except Exception:
        return False
    return True


class _Digester(pickle.Pickler):
    """Nothing loads its pickle, so `int` stands in for every callable, and an id for every holder."""

    def __init__(self) -> None:
        self.hash = xxh3_128()
        self.generators: list[Any] = []
        super().__init__(types.SimpleNamespace(write=self._add), 5, buffer_callback=self._add)

    def _add(self, data: Any) -> None:
        self.hash.update(data.raw() if isinstance(data, pickle.PickleBuffer) else data)

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if value is int:
            return NotImplemented
        if issubclass(kind, HOLDERS + WEAK) or kind is CACHED_FUNCTION:
            return int, (id(value),)
        if kind.__name__ == "memmap":
            raise TypeError("it is a file, which a task may write to")
        if any((base.__module__, base.__name__) in _GENERATORS for base in kind.__mro__):
            if kind is random.SystemRandom or id(value) in reducers.library_constants(kind):
                return int, ()
            self.generators.append(value)
        reducer = reducers.REDUCERS.get(kind) or copyreg.dispatch_table.get(kind)
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(5)
        return (
            (int, (reduced,)) if isinstance(reduced, str) else (int, (reduced[0], *reduced[1]), *reduced[2:5])
        )
