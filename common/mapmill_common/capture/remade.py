"""Values of the script's own modules that cannot be pickled, such as locks and connections."""

from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from mapmill_common.capture.parts import parts_of
from mapmill_common.capture.registry import current_registry
from mapmill_common.errors import UsageError

ADVICE = "Make connections, locks and open files inside the function, or in one with @functools.cache"


class Place(NamedTuple):
    """Where importing a module puts a value."""

    module: str
    source: tuple[str, bytes] | None
    """The path and text of a module that no import finds."""
    labels: tuple[Any, ...]
    """The way to the value, through `parts_of`."""
    kind: str
    is_lazy: bool = False
    """The function sets the variable when it first needs it, so the import may leave it None."""

    @property
    def variable(self) -> str:
        return f"{self.module}.{self.labels[0]}"


def remade(place: Place) -> Any:
    registry = current_registry()
    found = registry.once(place, lambda: _find(place))
    if found is not None:
        registry.reductions[id(found)] = remade, (place,)
    return found


def rebound(place: Place) -> UsageError:
    return UsageError(
        f"{place.variable} cannot be sent to the workers, since it holds a {place.kind}. Importing "
        f"{place.module} would not make it again, as the script has set it since. {ADVICE}"
    )


def _find(place: Place) -> Any:
    registry = current_registry()
    found: Any
    if place.source:
        found = registry.once(place.source, lambda: _run(place))
    else:
        found = registry.imported(place.module, afresh=place.kind not in ("lock", "RLock"))
    for label in place.labels:
        found = (parts_of(found) or {}).get(label)
    if type(found).__qualname__ != place.kind and not (place.is_lazy and found is None):
        raise rebound(place)
    return found


def _run(place: Place) -> ModuleType:
    assert place.source
    path, text = place.source
    module = ModuleType(place.module)
    module.__file__ = path
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return module


class Refused:
    """Stands for a value that could not be sent, in a variable that the function may never read."""

    __slots__ = ("_reason",)

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __reduce__(self) -> Any:
        return Refused, (self._reason,)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError(self._reason)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __bool__ = __call__ = __contains__ = __enter__ = __exit__ = __getitem__ = __iter__ = __len__ = _refuse
    __next__ = __setitem__ = __str__ = _refuse
