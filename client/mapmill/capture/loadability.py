"""Objects of an own module that pickle, though the copy would be no good. The import can make those too."""

import io
from typing import Any
from weakref import WeakSet

from mapmill_common.capture import loading
from mapmill_common.capture.pickler import CodePickler

# A mapped array is large, a parser compares its own texts by identity, and a table belongs to its models.
_SPOILT_BY_A_COPY = ("numpy.memmap", "argparse.ArgumentParser", "sqlalchemy.")
_known_to_load: WeakSet[type] = WeakSet()


class BadCopy(Exception):
    def __init__(self, value: Any, problem: str) -> None:
        super().__init__(f"a pickled {type(value).__name__} {problem}")
        self.value = value


def writes_to_a_file(value: Any) -> bool:
    return type(value).__name__ == "memmap" and value.mode in ("r+", "w+")


def check_loads(value: Any) -> None:
    """One instance of each class is tried, since a trial takes as long as the pickle itself."""
    kind = type(value)
    if f"{kind.__module__}.{kind.__name__}".startswith(_SPOILT_BY_A_COPY):
        raise BadCopy(value, "does not work as the original")
    if kind in _known_to_load:
        return
    try:
        data = CodePickler().plain_bytes(value)
    except Exception:  # The step's pickler will meet the same, and know the variable.
        return
    try:
        loading.load(io.BytesIO(data), is_definition=True)
    except Exception as error:
        raise BadCopy(value, f"fails to load with {error!r}") from None
    _known_to_load.add(kind)
