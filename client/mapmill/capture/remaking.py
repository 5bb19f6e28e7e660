"""After a pickle has failed: find what importing an own module would make again, or what may be left out."""

from collections import deque
from collections.abc import Iterator
from inspect import isgenerator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from mapmill.capture.loadability import BadCopy, writes_to_a_file
from mapmill.capture.modules import loaded_own_modules
from mapmill.capture.pickler import StepPickler, is_imported_own, name_of, place_of
from mapmill.capture.rebinding import is_rebound
from mapmill_common.capture import loading
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library, is_own_place, travels_by_value
from mapmill_common.capture.parts import parts_of
from mapmill_common.capture.pickler import CodePickler, Namespace
from mapmill_common.capture.remade import ADVICE, Place, Refused, rebound

_SCALARS = frozenset({type(None), bool, int, float, str, bytes})
_HOLDERS = (FunctionType, type, ModuleType)


def work_around(pickler: StepPickler, function: Any, error: Exception) -> bool:
    """Add to the pickler's exceptions, and say whether another try may get further."""
    exceptions, bindings = pickler.exceptions, pickler.open_bindings
    within = bindings[-1].value if bindings else function
    culprits = [error.value] if isinstance(error, BadCopy) else _unpicklable(within)
    wanted = {id(culprit) for culprit in culprits} - exceptions.remade.keys()
    found = list(_places(wanted, pickler))
    changed = [place for _, place, space in found if is_rebound(place, space.variables, pickler.facts.codes)]
    # An import makes a generator once for a job, so a retry would miss what the failed attempt took.
    if wanted and len(found) == len(wanted) and not changed and not any(map(isgenerator, culprits)):
        exceptions.remade.update((identity, place) for identity, place, _ in found)
        return True
    if isinstance(error, BadCopy) and not writes_to_a_file(error.value):
        exceptions.unchecked.add(type(error.value))  # A copy is the best there is, and may well do.
        return True
    may_be_left_out = bindings and (pickler.is_optional or any(binding.optional for binding in bindings))
    if may_be_left_out and place_of(bindings[-1]) not in exceptions.refused:
        reason = f"{name_of(bindings[-1])} cannot be sent to the workers: {error}. {ADVICE}"
        exceptions.refused[place_of(bindings[-1])] = Refused(reason)
        return True
    if changed:
        raise rebound(changed[0]) from None
    return False


class _ShallowPickler(CodePickler):
    """Stops at functions, classes and modules, whose variables are judged one by one."""

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), _HOLDERS) and value is not loading.first:
            return loading.first, ()
        return super().reducer_override(value)


def _unpicklable(value: Any) -> list[Any]:
    """The libraries' objects within this value that cannot be pickled."""
    found, seen, waiting = [], set(), [value]
    while waiting:
        item = waiting.pop()
        if type(item) in _SCALARS or id(item) in seen or issubclass(type(item), _HOLDERS):
            continue
        seen.add(id(item))
        if not _can_pickle(item):
            parts = [part for part in (parts_of(item) or {}).values() if type(part) not in _SCALARS]
            if all(map(_can_pickle, parts)):
                found.append(item)
            else:
                waiting += parts
    return found


def _can_pickle(value: Any) -> bool:
    try:
        _ShallowPickler().plain_bytes(value)
    except Exception:
        return False
    return True


def _places(wanted: set[int], pickler: StepPickler) -> Iterator[tuple[int, Place, Namespace]]:
    """The shortest way to each from an own module, first from those that the function is known to use."""
    own = {name: pickler.namespace(vars(module)) for name, module in loaded_own_modules().items()}
    used = [space for space in pickler.namespaces() if is_imported_own(space) or _was_run_from_a_path(space)]
    missing = set(wanted)
    for spaces in (used, list(own.values())):
        for space, labels, value in _reachable(spaces) if missing else ():
            if id(value) in missing:
                missing.remove(id(value))
                path = space.variables["__file__"]
                source = None if is_imported_own(space) else (path, Path(path).read_bytes())
                setters = (code for code in pickler.facts.codes if labels[0] in uses_of(code).written_globals)
                is_lazy = len(labels) == 1 and any(not code.co_argcount for code in setters)
                yield id(value), Place(space.name, source, labels, type(value).__qualname__, is_lazy), space
                if not missing:
                    return


def _reachable(spaces: list[Namespace]) -> Iterator[tuple[Namespace, tuple[Any, ...], Any]]:
    waiting: deque[tuple[Namespace, tuple[Any, ...], Any]] = deque(
        (space, (name,), value)
        for space in spaces
        for name, value in list(space.variables.items())
        if not name.startswith("__")
    )
    seen = set()
    while waiting:
        space, labels, value = waiting.popleft()
        if id(value) not in seen and not issubclass(type(value), ModuleType):
            seen.add(id(value))
            yield space, labels, value
            for label, part in (parts_of(value) or {}).items():
                if type(part) not in _SCALARS:
                    waiting.append((space, (*labels, label), part))


def _was_run_from_a_path(space: Namespace) -> bool:
    path = space.variables.get("__file__")
    is_module = space.name != "__main__" and space.variables.get("__spec__") is not None
    is_own = isinstance(path, str) and path.endswith(".py") and is_own_place(space.name, path)
    return is_module and is_own and not is_library(space.name) and not travels_by_value(space.name)
