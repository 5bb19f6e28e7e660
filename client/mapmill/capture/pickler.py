"""Pickle a step's function with the bindings that it can reach, those of the script's own modules too."""

import io
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import resolve_name
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

from xxhash import xxh3_64_intdigest

from mapmill.capture.modules import is_installed, loaded_own_modules
from mapmill.capture.sentinels import Comparison, note
from mapmill_common.capture import classes, loading, settings, step
from mapmill_common.capture.bytecode import Path, Uses
from mapmill_common.capture.holders import UNSET, is_bookkeeping, read
from mapmill_common.capture.ownership import has_its_name, is_importable_own, is_library, script_module
from mapmill_common.capture.pickler import Binding, Call, CodePickler, Namespace
from mapmill_common.capture.registry import new_token
from mapmill_common.capture.remade import Place, Refused, remade
from mapmill_common.context import rng

_WRITES_BY_NAME = {"setattr", "delattr", "globals", "vars", "exec", "__dict__"}
_SCALARS = (type(None), bool, int, float, str, bytes)
_PLAIN_DATA = (*_SCALARS, list, dict, set, tuple, frozenset)
# Functions that call functions nest in the pickle. Past this depth they wait, to stay within the stack.
_DEEPEST_BINDINGS = 24
_CHANGED_BY = {call: name for name, setting in settings.TABLE.items() for call in setting.calls.split()}


_known_to_load: WeakSet[type] = WeakSet()


class Unloadable(Exception):
    def __init__(self, value: Any, error: Exception) -> None:
        super().__init__(f"a pickled {type(value).__name__} fails to load with {error!r}")
        self.value = value


@dataclass
class Exceptions:
    """What earlier tries have found that cannot be pickled."""

    remade: dict[int, Place] = field(default_factory=dict)
    refused: dict[tuple[int, str], Refused] = field(default_factory=dict)
    """By `place_of` a binding."""


class StepPickler(CodePickler):
    def __init__(self, exceptions: Exceptions) -> None:
        super().__init__()
        self.exceptions = exceptions
        self.holders: list[Any] = []
        self.classes: dict[type, None] = {}
        self.values: dict[Any, Any] = {}
        self.compared: list[Comparison] = []
        self.codes: set[CodeType] = set()
        self.digest = 0
        self.open_bindings: list[Binding] = []
        """Those that are being pickled, outermost first. After an error, they lead to its cause."""
        self.is_optional = False
        """What is being pickled now, the function may well never use."""
        self._postponed: list[Call] = []
        self._names: set[str] = set()
        self._texts: set[str] = set()
        self._written: set[str] = set()
        self._extras: set[int] = set()
        self._imports_later = self._imports_any = False
        self._is_for_a_token = False

    def step_bytes(self, function: Any, upstream: Iterable[type]) -> bytes:
        rest = Call(loading.first, self._rest(list(upstream)))
        return self.plain_bytes(Call(step.captured_step, (function, rest, Call(step.facts, self._facts()))))

    def variable(self) -> str:
        """The name of the variable that is being pickled."""
        return name_of(self.open_bindings[-1]) if self.open_bindings else "the function"

    def reducer_override(self, value: Any) -> Any:
        if place := self.exceptions.remade.get(id(value)):
            self.modules.add(place.module)
            return remade, (place,)
        if (mocking := sys.modules.get("unittest.mock")) and issubclass(type(value), mocking.NonCallableMock):
            step.mocks[token := new_token()] = value
            self.holders.append(value)
            return step.mock, (token, self.variable())
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and self.open_bindings and type(value) is not FunctionType:
            self._check_that_it_loads(value)
        return reduced

    def _check_that_it_loads(self, value: Any) -> None:
        """An object of an own module may pickle and then fail to load. The import can make that too."""
        kind = type(value)
        if (
            issubclass(kind, type)
            or kind in _known_to_load
            or not any(is_of_own_module(each) for each in self.open_bindings)
        ):
            return
        try:
            data = CodePickler().plain_bytes(value)
        except Exception:  # This pickler will meet the same, and know the variable.
            return
        try:
            loading.load(io.BytesIO(data), is_definition=True)
        except Exception as error:
            raise Unloadable(value, error) from None
        _known_to_load.add(kind)

    def token(self, holder: Any) -> int:
        self.holders.append(holder)
        return id(holder)

    def cache_token(self, function: Any) -> Any:
        """Steps share a cache only where all that the cached function can see is the same."""
        if self._is_for_a_token or self.is_trial:
            return None
        alone = StepPickler(self.exceptions)
        alone._is_for_a_token = True
        try:
            return self.token(function), xxh3_64_intdigest(alone.step_bytes(function.__wrapped__, ()))
        except Exception:  # This pickler will meet the same, and know the variable.
            return None

    def travels_by_name(self, module: str | None) -> bool:
        return is_library(module)

    def must_wait(self, function: FunctionType) -> list[Call] | None:
        return self._postponed if len(self.open_bindings) > _DEEPEST_BINDINGS else super().must_wait(function)

    def trial(self) -> CodePickler:
        trial = StepPickler(self.exceptions)
        trial.is_trial = True
        return trial

    def reduce_namespace(self, namespace: Namespace) -> Any:
        if is_imported_own(namespace):
            self.modules.add(namespace.name)
            return loading.own_module, (namespace.name,)
        return super().reduce_namespace(namespace)

    def reduce_class(self, cls: type) -> Any:
        if not is_library(cls.__module__) and not classes.is_native(cls):
            self.classes[cls] = None
        module = script_module(str(cls.__module__))
        if module is None or not is_importable_own(cls.__module__) or not has_its_name(cls, module):
            return super().reduce_class(cls)
        found = self.namespace(vars(module)), cls.__qualname__, self.registry.token_of(cls)
        attributes = list(classes.attributes_of(cls))
        if classes.is_library_made(cls):
            attributes = [item for item in attributes if _is_the_users(*item)]
            return self.with_attributes((loading.own_class, (*found, None)), cls, attributes, complete=False)
        made = loading.own_class, (*found, classes.outline_of(cls))
        return self.with_attributes(made, cls, attributes, complete=True)

    def bind_arguments(self, binding: Binding) -> tuple[Any, ...]:
        holder, name, value, _ = binding
        if self.exceptions.refused:
            value = self.exceptions.refused.get(place_of(binding), value)
        if type(value) is str:
            self._texts.add(value)
        elif value is rng:
            self._names.add("rng")
        if value is not None and not is_bookkeeping(name):
            note(self.values, name, value)
        if type(value) in _SCALARS:
            return holder, name, value
        self.open_bindings.append(binding)
        return holder, name, value, Call(loading.first, self._close_binding())

    def _close_binding(self) -> Iterator[Any]:
        self.open_bindings.pop()
        yield from ()

    def note_code(self, function: FunctionType, uses: Uses) -> Iterator[Any]:
        yield from super().note_code(function, uses)
        home = self.namespace(function.__globals__)
        if is_library(home.name):
            return
        self.codes.add(function.__code__)
        note(self.values, "", function.__code__)
        if not self.is_optional:
            self.digest += uses.digest
        self._names |= uses.names
        self._texts |= uses.texts
        self._written |= uses.written
        looks_up = any(path[:2] == ("sys", "modules") for path in (*uses.globals, *uses.cells))
        self._imports_any |= uses.imports_any or (looks_up and "__name__" not in uses.names)
        self.compared += (_comparison(function, uses, *compared) for compared in uses.compared)
        for dots, name, taken in uses.imports:
            yield from self._imported("." * dots + name, home.variables.get("__package__"), taken)
        reads_any = "globals" in uses.names or (looks_up and "__name__" in uses.names)
        if reads_any or (is_imported_own(home) and not uses.names.isdisjoint(("eval", "exec"))):
            yield from self.all_bindings(home)

    def _imported(self, name: str, package: str | None, taken: Path) -> Iterator[Any]:
        """An import inside a function gives a module that the script has loaded as the script has it."""
        try:
            name = resolve_name(name, package)
        except ImportError:
            return  # It fails in the same way when it runs.
        self.modules.add(name)
        if (module := script_module(name)) is None or is_library(name):
            self._imports_later |= module is None and not is_installed(name)
            return
        if not taken:
            yield from (module, script_module(name.partition(".")[0]))
        for variable in taken:
            if variable in vars(module):
                yield from self.follow(self.namespace(vars(module)), (variable,))

    def _rest(self, upstream: list[type]) -> Iterator[Any]:
        """What can be known only once the function has been pickled. Each round may bring more."""
        done = {id(cls) for cls in self.classes}
        if self._postponed:
            found: list[Any] = self._postponed.copy()
            self._postponed.clear()
        else:
            self.is_optional = True
            found = [item for item in (*upstream, *self._found_by_name()) if id(item) not in done]
            found = [item for item in found if id(item) not in self._extras]
            self._extras.update(map(id, found))
        if found:
            yield from (found, Call(loading.first, self._rest(upstream)))

    def _found_by_name(self) -> Iterator[type | ModuleType]:
        """What the code may reach in ways that its instructions do not show."""
        if "__subclasses__" in self._names:
            for cls in list(self.classes):
                yield from type.__subclasses__(cls)
        if self._imports_any:
            named = {text.partition(":")[0].strip(".") for text in self._texts if len(text) < 200}
            named = {name for name in named if name.replace(".", "_").isidentifier()}
            self.modules |= named
            own = loaded_own_modules()
            meant = [name for name in own if any(f"{name}.".startswith(f"{text}.") for text in named)]
            # A name that comes from the data may be any.
            yield from (own[name] for name in meant or own)

    def _facts(self) -> Iterator[Any]:
        is_unknown = self._imports_later or self._imports_any or self._names & _WRITES_BY_NAME
        yield ("*",) if is_unknown else tuple(sorted(self._written))
        yield tuple(sorted({_CHANGED_BY[name] for name in self._names & _CHANGED_BY.keys()}))
        yield "rng" in self._names
        yield not self._names.isdisjoint(settings.READS_LOCALE)


def place_of(binding: Binding) -> tuple[int, str]:
    holder = binding.holder
    return id(holder.variables if type(holder) is Namespace else holder), binding.name


def name_of(binding: Binding) -> str:
    holder = binding.holder
    if type(holder) is CellType or (type(holder) is Namespace and holder.name == "__main__"):
        return binding.name
    owner = holder.name if type(holder) is Namespace else getattr(holder, "__qualname__", holder)
    return f"{owner}.{binding.name}"


def is_imported_own(namespace: Namespace) -> bool:
    module = script_module(namespace.name)
    return module is not None and vars(module) is namespace.variables and is_importable_own(namespace.name)


def is_of_own_module(binding: Binding) -> bool:
    holder = binding.holder
    if type(holder) is Namespace:
        return is_imported_own(holder)
    return isinstance(holder, type) and is_importable_own(holder.__module__)


def _is_the_users(name: str, value: Any) -> bool:
    """Of an attribute of a class that a library has made, and filled with its own."""
    function = getattr(value, "__func__", None) or getattr(value, "fget", value)
    if type(function) is FunctionType:
        return (
            not is_library(function.__globals__.get("__name__")) and "<" not in function.__code__.co_filename
        )
    return type(value) in _PLAIN_DATA and not name.startswith(("_", "model_"))


def _comparison(function: FunctionType, uses: Uses, path: Path, is_identity: bool) -> Comparison:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    name = path[0]
    value = read(cells[name], name) if name in cells else function.__globals__.get(name, UNSET)
    for name in path[1:]:
        value = read(value, name) if isinstance(value, type | ModuleType) else UNSET
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    supplies = path in uses.handled or any(default is value for default in defaults)
    return Comparison(".".join(path), value, is_identity, function.__code__ if supplies else None)
