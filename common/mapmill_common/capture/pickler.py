"""Pickle any object, with the functions and classes in it that no import would give.

The pickle of a holder makes it empty. Its bindings follow as the holder's state, one call of `loading.bind`
each, so holders may refer to each other in circles. Here each function gets holders of its own;
`mapmill.capture` has the subclass that shares them between steps.
"""

import copyreg
import enum
import pickle
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    GenericAlias,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

from mapmill_common.capture import classes, hints, loading, reducers
from mapmill_common.capture.bytecode import Path, Uses, uses_of
from mapmill_common.capture.holders import CACHED_FUNCTION, FUNCTION_FIELDS, UNSET, read
from mapmill_common.capture.ownership import (
    has_its_name,
    is_library,
    is_module,
    is_standard,
    travels_by_value,
)
from mapmill_common.capture.registry import current_registry, new_token

_IDENTITY = ("__name__", "__package__", "__file__", "__path__")
_LABELS = ("__name__", "__qualname__", "__module__", "__doc__")
_LOADERS = {loading.__name__, "mapmill_common.capture.step", "mapmill_common.tracebacks"}
_REDUCERS = reducers.REDUCERS | hints.REDUCERS


class Namespace:
    """A module's globals. Unlike the module itself, it brings no bindings along."""

    def __init__(self, variables: dict[str, Any], token: Any) -> None:
        self.variables = variables
        self.token = token
        self.name = str(variables.get("__name__"))


class Binding(NamedTuple):
    holder: Any
    name: str
    value: Any
    optional: bool = False
    """The function may well never read it."""


class Call:
    """Is pickled as a call. Its arguments are worked out only when the pickler has come so far."""

    def __init__(self, function: Callable[..., Any], arguments: Iterable[Any]) -> None:
        self.function = function
        self.arguments = arguments


class CodePickler(pickle.Pickler):
    dispatch_table = copyreg.dispatch_table

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        super().__init__(SimpleNamespace(write=self._chunks.append), protocol=5)
        self.registry = current_registry()
        self.modules: set[str] = set()
        """Every module that the pickles or their code import."""
        self.is_trial = False
        """It only finds out whether a hint can be pickled, and so passes over the hints within."""
        self._reducers: dict[type, Reducer | None] = _COMMON_REDUCERS.copy()
        self._hints: dict[int, tuple[Any, bool]] = {}
        self._namespaces: dict[int, Namespace] = {}
        self._bound: set[tuple[int, str]] = set()
        self._held_back: set[int] = set()
        self._later: list[Call] = []

    def plain_bytes(self, value: object) -> bytes:
        if self._namespaces or self._bound:
            for left_over in (self._namespaces, self._bound, self._held_back, self._later):
                left_over.clear()
        try:
            self.dump(value)
            return b"".join(self._chunks)
        finally:
            self._chunks.clear()
            self.clear_memo()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self.registry.reductions and not has_changed(
            value, self.registry.reductions[id(value)]
        ):
            return self.registry.reductions[id(value)]
        if kind is FunctionType and value.__module__ in _LOADERS:
            return NotImplemented
        try:
            reducer = self._reducers[kind]
        except KeyError:
            reducer = self._reducers[kind] = _reducer_for(kind)
        except TypeError:  # Its metaclass cannot be hashed.
            reducer = _reducer_for(kind)
        return reducer(self, value) if reducer else NotImplemented

    # What a subclass decides.

    def token(self, holder: Any) -> Any:
        return None

    def travels_by_name(self, module: str | None) -> bool:
        found = self.registry.loaded_module(module) if isinstance(module, str) else None
        if found is None or module == "__main__" or travels_by_value(str(module)):
            return False
        return is_library(module) or vars(found).get("__spec__") is not None

    def must_wait(self, function: FunctionType) -> list[Call] | None:
        """Where its bindings must wait, if they are not to follow it at once."""
        return self._later if id(function) in self._held_back else None

    def note_code(self, function: FunctionType, uses: Uses) -> Iterable[Any]:
        """Gives what else must be pickled for this function."""
        self.modules.update(module for dots, module, _ in uses.imports if not dots)
        return ()

    # Modules

    def namespace(self, variables: dict[str, Any]) -> Namespace:
        if id(variables) not in self._namespaces:
            self._namespaces[id(variables)] = Namespace(variables, self.token(variables))
        return self._namespaces[id(variables)]

    def namespaces(self) -> list[Namespace]:
        return list(self._namespaces.values())

    def is_named(self, namespace: Namespace) -> bool:
        module = self.registry.loaded_module(namespace.name)
        return self.travels_by_name(namespace.name) and vars(module) is namespace.variables

    def reduce_namespace(self, namespace: Namespace) -> Any:
        if self.is_named(namespace):
            self.modules.add(namespace.name)
            return loading.module, (namespace.name,)
        identity = {name: namespace.variables[name] for name in _IDENTITY if name in namespace.variables}
        if "__path__" in identity:
            identity["__path__"] = list(identity["__path__"])
        return loading.namespace, (namespace.token, identity)

    def reduce_module(self, module: ModuleType) -> Any:
        """The code has the module itself in hand, so there is no telling which variables it reads."""
        namespace = self.namespace(vars(module))
        if self.is_named(namespace) or is_library(namespace.name):
            self.modules.add(namespace.name)
            return loading.module, (namespace.name,)
        return _with_state((loading.first, (namespace,)), self.all_bindings(namespace))

    def all_bindings(self, namespace: Namespace) -> Iterator[Any]:
        for name in list(namespace.variables):
            if not (name.startswith("__") and name not in ("__getattr__", "__all__", "__version__")):
                yield from self.follow(namespace, (name,), optional=True)

    def follow(self, holder: Any, path: Path, optional: bool = False) -> Iterator[Any]:
        """The bindings along a path, for as long as it leads through modules."""
        name, *rest = path
        value = holder.variables.get(name, UNSET) if type(holder) is Namespace else read(holder, name)
        inner = self.namespace(vars(value)) if is_module(value) else None
        if inner is None or self.is_named(inner) or is_library(inner.name):
            yield Binding(holder, name, value, optional)
            yield from _submodules(value, rest)
            if rest and type(value) is FunctionType and read(value, rest[0]) is UNSET:
                yield from self._unset_attribute(value, rest[0])
            return
        yield Binding(holder, name, inner, optional)
        if rest and (rest[0] in inner.variables or "__getattr__" not in inner.variables):
            yield from self.follow(inner, tuple(rest), optional)
        if not rest or rest[0] == "__dict__" or "__getattr__" in inner.variables:
            yield value

    def _unset_attribute(self, function: FunctionType, name: str) -> Iterator[Binding]:
        """A function may give itself an attribute at its first call."""
        if not name.startswith("__") and not self._is_imported(function):
            yield Binding(function, name, UNSET)

    # Functions

    def reduce_function(self, function: FunctionType) -> Any:
        if self._is_imported(function):
            return self._by_name(function)
        home, uses = self.namespace(function.__globals__), uses_of(function.__code__)
        token = self.token(function) and (self.token(function), self.token(function.__code__))
        if is_library(home.name) and self.is_named(home) and _reads_only_code(home.variables, uses):
            # A decorator's wrapper then runs without its library.
            home = Namespace(dict(home.variables), token and (token, "globals"))
        labels = {name: getattr(function, name) for name in _LABELS}
        made = loading.function, (token, function.__code__, home, function.__closure__, labels)
        state = self._function_state(function, home)
        if (waiting := self.must_wait(function)) is not None:
            waiting.append(Call(loading.first, state))
            return made
        return _with_state(made, state)

    def _function_state(self, function: FunctionType, home: Namespace) -> Iterator[Any]:
        code = function.__code__
        uses = uses_of(code)
        yield Call(loading.complete, (function, list(vars(function))))
        for name in (*FUNCTION_FIELDS, *vars(function)):
            if (value := read(function, name)) is not None or name not in FUNCTION_FIELDS:
                yield Binding(function, name, value)
        if annotations := hints.annotations_of(function):
            is_plain = hints.Hint not in map(type, annotations.values())
            # The plain pickler is ten times as quick, and most steps have little else.
            quick = is_plain and Call(loading.plain, (pickle.dumps(annotations),))
            yield Binding(function, "__annotations__", quick or annotations)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            for path in [path for path in uses.cells if path[0] == name] or [(name,)]:
                yield from self.follow(cell, path)
        if not self.is_named(home):
            for path in uses.globals:
                yield from self.follow(home, path)
            for path in uses.hinted:
                yield from self.follow(home, path, optional=True)
        yield from self.note_code(function, uses)

    def reduce_cell(self, cell: CellType) -> Any:
        return loading.cell, (self.token(cell),)

    def reduce_cached(self, function: Any) -> Any:
        if self._is_imported(function):
            return self._by_name(function)
        wrapped = function.__wrapped__
        if type(wrapped) is FunctionType and id(wrapped) not in self._held_back:
            return self._cached_and_then_its_state(function, wrapped)
        return loading.cached_function, (self.cache_token(function), wrapped, function.cache_parameters())

    def _cached_and_then_its_state(self, function: Any, wrapped: FunctionType) -> Any:
        """The wrapped function may call the cached one, which must exist by then."""
        self._held_back.add(id(wrapped))
        arguments = self.cache_token(function), wrapped, function.cache_parameters()
        return _with_state(
            (loading.cached_function, arguments), chain(self._released(), self.cached_results(function))
        )

    def cached_results(self, function: Any) -> Iterable[Any]:
        return ()

    def cache_token(self, function: Any) -> Any:
        return None

    # Classes

    def reduce_class(self, cls: type) -> Any:
        if self._is_imported(cls):
            return self._by_name(cls)
        if classes.is_native(cls):
            return reducers.UNNAMED_TYPES.get(cls, NotImplemented)
        made = loading.script_class, (self.registry.token_of(cls), classes.outline_of(cls))
        return self.with_attributes(made, cls, list(classes.attributes_of(cls)), complete=True)

    def with_attributes(self, made: Any, cls: type, attributes: list[tuple[str, Any]], complete: bool) -> Any:
        return _with_state(made, self._class_state(cls, attributes, complete))

    def _class_state(self, cls: type, attributes: list[tuple[str, Any]], complete: bool) -> Iterator[Any]:
        """Methods are bound while still empty, as their globals may hold instances that need them to load."""
        methods = {name: value for name, value in attributes if type(value) is FunctionType}
        self._held_back.update(map(id, methods.values()))
        if complete:
            sent = dict(attributes)
            yield Call(loading.complete, (cls, [name for name in vars(cls) if name in sent]))
            if annotations := hints.annotations_of(cls):
                attributes = [*attributes, ("__annotations__", annotations)]
        yield from (Binding(cls, name, method) for name, method in methods.items())
        yield Call(loading.first, self._released())
        for name, value in attributes:
            if name not in methods:
                yield Binding(cls, name, tuple(map(hints.Hint, value)) if name == "__orig_bases__" else value)
        if isinstance(cls, enum.EnumType):
            members: Any = cls.__members__.values()
            for member in members:
                yield from (Binding(member, *item) for item in vars(member).items() if item[0][-1] != "_")
        for subclass in classes.virtual_subclasses(cls):
            yield Call(loading.register, (cls, subclass))

    def _released(self) -> Iterator[Any]:
        while self._later:
            yield self._later.pop(0)

    # The parts of a pickle

    def reduce_binding(self, binding: Binding) -> Any:
        place = id(binding.holder), binding.name
        if place in self._bound:
            return loading.first, ()
        self._bound.add(place)
        return loading.bind, self.bind_arguments(binding)

    def bind_arguments(self, binding: Binding) -> tuple[Any, ...]:
        return binding[:3]

    def reduce_call(self, call: Call) -> Any:
        return call.function, tuple(call.arguments)

    def reduce_hint(self, hint: hints.Hint) -> Any:
        if hints.is_plain(hint.value):
            return loading.first, (hint.value,)
        if not self.is_trial and id(hint.value) not in self._hints:
            self._hints[id(hint.value)] = hint.value, self._can_send(hint)
        _, can_send = self._hints.get(id(hint.value), (None, False))
        return loading.first, (hint.value if can_send else hint.text(),)

    def reduce_alias(self, alias: Any) -> Any:
        if not self.is_trial:
            return hints.alias, (alias.__name__, hints.Hint(hints.value_of(alias)))
        if (id(alias), "") in self._bound:
            raise pickle.PicklingError("an alias that names itself cannot be made again")
        self._bound.add((id(alias), ""))
        return hints.alias, (alias.__name__, hints.value_of(alias))

    def _can_send(self, hint: hints.Hint) -> bool:
        trial = self.trial()
        try:
            trial.plain_bytes(hint.value)
        except Exception:
            return False
        return hint.needs_libraries or all(
            is_standard(name) or not is_library(name) for name in trial.modules
        )

    def trial(self) -> "CodePickler":
        trial = CodePickler()
        trial.is_trial = True
        return trial

    def _is_imported(self, item: Any) -> bool:
        if not self.registry.is_script and isinstance(item, type) and item in self.registry.class_tokens:
            return False
        module = getattr(item, "__module__", None)
        return self.travels_by_name(module) and has_its_name(item, self.registry.loaded_module(str(module)))

    def _by_name(self, item: Any) -> Any:
        self.modules.add(item.__module__)
        # In an inline run, the script and a task each have their own copy of an own module.
        return (
            NotImplemented
            if is_library(item.__module__)
            else (loading.named, (item.__module__, item.__qualname__))
        )

    def reduce_sentinel(self, value: Any) -> Any:
        if not self.registry.is_script or getattr(value, "__dict__", None):
            return NotImplemented
        token = new_token()
        reduction = type(value) is object and reducers.library_sentinel(value)
        self.registry.objects[token] = value
        return self.registry.reductions.setdefault(
            id(value), reduction or (loading.sentinel, (token, type(value), {}, True))
        )


Reducer = Callable[[CodePickler, Any], Any]
_METHODS = {
    FunctionType: "reduce_function",
    type: "reduce_class",
    ModuleType: "reduce_module",
    CellType: "reduce_cell",
    CACHED_FUNCTION: "reduce_cached",
    Binding: "reduce_binding",
    Call: "reduce_call",
    Namespace: "reduce_namespace",
    hints.Hint: "reduce_hint",
    **({hints.ALIAS: "reduce_alias"} if hints.ALIAS else {}),
}


def _reducer_for(kind: type) -> Reducer | None:
    if method := next((name for base, name in _METHODS.items() if issubclass(kind, base)), None):
        return lambda pickler, value: getattr(pickler, method)(value)
    if classes.is_marker(kind):
        return CodePickler.reduce_sentinel
    if reducers.trips_pickle(kind):
        return lambda _, value: reducers.reduce_instance(value)
    constants, reducer = reducers.library_constants(kind), _REDUCERS.get(kind)
    if not constants and not reducer:
        return None
    return lambda _, value: constants.get(id(value)) or (reducer(value) if reducer else NotImplemented)


_COMMON_REDUCERS = {
    kind: _reducer_for(kind) for kind in (*_METHODS, CodeType, GenericAlias, BuiltinFunctionType)
}


def has_changed(value: Any, reduction: Any) -> bool:
    """An object passes for a sentinel only while it holds what it held at first."""
    return reduction[0] is loading.sentinel and getattr(value, "__dict__", {}) != reduction[1][2]


def _with_state(made: Any, state: Iterable[Any]) -> Any:
    return (*made, Call(loading.first, state), None, None, loading.first)


def _submodules(value: Any, names: list[str]) -> Iterator[ModuleType]:
    """Importing `xml` does not import `xml.etree`."""
    for name in names:
        value = vars(value).get(name) if type(value) is ModuleType else None
        if type(value) is ModuleType:
            yield value


def _reads_only_code(variables: dict[str, Any], uses: Uses) -> bool:
    kinds = (ModuleType, type, FunctionType, BuiltinFunctionType)
    values = [variables[path[0]] for path in uses.globals if path[0] in variables]
    return (
        not uses.written_globals and "globals" not in uses.names and all(isinstance(v, kinds) for v in values)
    )
