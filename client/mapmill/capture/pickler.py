"""Pickle a step's function with the bindings that it can reach, those of the script's own modules too."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import resolve_name
from types import BuiltinFunctionType, CellType, FunctionType, SimpleNamespace
from typing import Any

from xxhash import xxh3_64_intdigest

from mapmill.capture.constants import as_constant, can_have_constants
from mapmill.capture.facts import CodeFacts
from mapmill.capture.hidden_uses import code_within, library_with, reached_by_name, read_by_import
from mapmill.capture.loadability import check_loads, writes_to_a_file
from mapmill.capture.modules import is_installed
from mapmill.capture.sentinels import Comparison, comparison_in, note
from mapmill_common.capture import classes, loading, step
from mapmill_common.capture.bytecode import Path, Uses, uses_of
from mapmill_common.capture.holders import UNSET, is_bookkeeping
from mapmill_common.capture.ownership import (
    has_its_name,
    is_importable_own,
    is_library,
    is_module,
    script_module,
)
from mapmill_common.capture.pickler import Binding, Call, CodePickler, Namespace
from mapmill_common.capture.registry import new_token
from mapmill_common.capture.remade import Place, Refused, remade
from mapmill_common.context import rng

_SCALARS = (type(None), bool, int, float, str, bytes)
_PLAIN_DATA = (*_SCALARS, list, dict, set, tuple, frozenset)
# Functions that call functions nest in the pickle. Past this depth they wait, to stay within the stack.
_DEEPEST_BINDINGS = 24
_SETTINGS = (dict, SimpleNamespace)
_LARGEST_CACHED_RESULT = 64 << 10
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@dataclass
class Exceptions:
    """What earlier tries at the pickle have found out."""

    remade: dict[int, Place] = field(default_factory=dict)
    refused: dict[tuple[int, str], Refused] = field(default_factory=dict)
    """By `place_of` a binding."""
    unchecked: set[type] = field(default_factory=set)
    has_mocks: bool = False
    written: set[str] = field(default_factory=set)
    """Attributes that the step sets, so that what has them is no constant."""


class StepPickler(CodePickler):
    def __init__(self, exceptions: Exceptions, depth: int = 0) -> None:
        super().__init__()
        self.exceptions = exceptions
        self.holders: list[Any] = []
        self.classes: dict[type, None] = {}
        self.values: dict[Any, Any] = {}
        self.compared: list[Comparison] = []
        self.facts = CodeFacts()
        self.digest = 0
        self.open_bindings: list[Binding] = []
        """The bindings that are being pickled, outermost first. After an error, they lead to its cause."""
        self.is_optional = False
        """Whether the pickler has moved on to what the function may well never use."""
        self.constant_fields: set[str] = set()
        self._depth = depth
        self._has_constants: dict[type, bool] = dict.fromkeys(
            (Binding, Call, Namespace, FunctionType, type), False
        )
        self._hidden: list[Any] = []
        self._has_own_function = self._has_mocks = False
        self._postponed: list[Call] = []
        self._extras: set[int] = set()
        self._is_for_a_token = False

    def step_bytes(self, function: Any, upstream: Iterable[type]) -> bytes:
        rest = Call(loading.first, self._rest(list(upstream)))
        whole = Call(
            step.captured_step, (function, rest, Call(step.facts, self.facts.for_executors(self.modules)))
        )
        if self.exceptions.has_mocks:
            whole = Call(step.last, (Call(step.use_the_scripts_classes, ()), whole))
        return self.plain_bytes(whole)

    def variable(self) -> str:
        """The name of the variable that is being pickled."""
        return name_of(self.open_bindings[-1]) if self.open_bindings else "the function"

    def reducer_override(self, value: Any) -> Any:
        if place := self.exceptions.remade.get(id(value)):
            self.modules.add(place.module)
            self._hidden += code_within(value)
            return remade, (place,)
        if (mocking := sys.modules.get("unittest.mock")) and issubclass(type(value), mocking.NonCallableMock):
            self._has_mocks = True
            step.mocks[token := new_token()] = value
            self.holders.append(value)
            return step.mock, (token, self.variable())
        kind = type(value)
        if kind is BuiltinFunctionType and value.__module__:
            self.modules.add(value.__module__)
            self.facts.has_native_methods |= value is getattr  # Such a method pickles as a call of it.
        if kind not in self._has_constants:
            self._has_constants[kind] = not issubclass(kind, type) and can_have_constants(kind)
        if self._has_constants[kind] and getattr(value, "__dict__", None):
            constant = as_constant(value, self.exceptions.written)
            self.constant_fields.update(vars(value) if constant else ())
            return constant or NotImplemented
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and kind is not FunctionType and not issubclass(kind, type):
            self._check_object(value)
        return reduced

    def _check_object(self, value: Any) -> None:
        kind = type(value)
        if type(kind.__reduce__) is FunctionType and "__wrapped__" in getattr(value, "__dict__", ()):
            self._hidden.append(value.__wrapped__)  # A library's wrapper may pickle as no more than its name.
        is_of_module = self._has_own_function or any(map(is_of_own_module, self.open_bindings))
        if (is_of_module and kind not in self.exceptions.unchecked) or writes_to_a_file(value):
            check_loads(value)

    def needs_another_try(self) -> bool:
        """Only now is it known whether the step has mocks, or may change what passed for a constant."""
        known = self.exceptions
        written = (
            {"*"} if self.facts.names & {"setattr", "delattr"} else self.facts.written & self.constant_fields
        )
        is_news = (self.constant_fields and written) or (self._has_mocks and not known.has_mocks)
        known.written |= written
        known.has_mocks |= self._has_mocks
        return bool(is_news)

    def cached_results(self, function: Any) -> Iterator[Any]:
        """A cached getter's settings object goes along, since the script may have changed it."""
        code = getattr(function.__wrapped__, "__code__", None)
        takes_nothing = code and not (code.co_argcount or code.co_kwonlyargcount or code.co_flags & _VARIADIC)
        if takes_nothing and function.cache_info().currsize:
            value = function()
            with suppress(Exception):
                is_settings = type(value) in _SETTINGS or not is_library(type(value).__module__)
                if is_settings and len(CodePickler().plain_bytes(value)) < _LARGEST_CACHED_RESULT:
                    yield Call(loading.prime, (function, value))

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
            results = list(alone.cached_results(function))
            seen = alone.step_bytes((function.__wrapped__, [list(call.arguments)[1] for call in results]), ())
            # A step that gets one of its variables back from the cache must get its own copy.
            returns_a_variable = any(uses_of(code).returned for code in alone.facts.codes)
            return self.token(function), xxh3_64_intdigest(seen), returns_a_variable and self._depth
        except Exception:  # This pickler will meet the same error, and can then name the variable.
            return None

    def travels_by_name(self, module: str | None) -> bool:
        return is_library(module)

    def reduce_function(self, function: FunctionType) -> Any:
        self._has_own_function = self._has_own_function or is_importable_own(str(function.__module__))
        return super().reduce_function(function)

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
        if module is None or not is_importable_own(cls.__module__):
            return super().reduce_class(cls)
        names = (name for name, value in vars(module).items() if value is cls)
        if not (variable := cls.__qualname__ if has_its_name(cls, module) else next(names, None)):
            return super().reduce_class(cls)
        found = self.namespace(vars(module)), variable, self.registry.token_of(cls)
        attributes = list(classes.attributes_of(cls))
        if classes.is_library_made(cls):
            attributes = [item for item in attributes if _is_the_users(*item)]
            self._hidden += code_within(cls)
            return self.with_attributes((loading.own_class, (*found, None)), cls, attributes, complete=False)
        made = loading.own_class, (*found, classes.outline_of(cls))
        return self.with_attributes(made, cls, attributes, complete=True)

    def bind_arguments(self, binding: Binding) -> tuple[Any, ...]:
        holder, name, value, _ = binding
        if self.exceptions.refused:
            value = self.exceptions.refused.get(place_of(binding), value)
        if type(value) is str:
            self.facts.texts.add(value)
        elif value is rng:
            self.facts.names.add("rng")
        if value is not None and not is_bookkeeping(name):
            note(self.values, name, value)
        if type(value) in _SCALARS and value == value:
            return holder, name, value
        is_data = not (callable(value) or value is UNSET or type(value) is Namespace or is_module(value))
        if is_data and is_of_own_module(binding) and (library := library_with(name, value, sys.modules)):
            return holder, name, Call(loading.named, (library, name))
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
        self.facts.add(function.__code__)
        note(self.values, "", function.__code__)
        if not self.is_optional:
            self.digest += uses.digest
        looks_up = any(path[:2] == ("sys", "modules") for path in (*uses.globals, *uses.cells))
        self.facts.imports_any |= looks_up and "__name__" not in uses.names
        self.compared += (comparison_in(function, uses, *compared) for compared in uses.compared)
        for dots, name, taken in uses.imports:
            yield from self._imported("." * dots + name, home.variables.get("__package__"), taken)
        for name in {name for text in uses.texts if "@" in text for name in re.findall(r"@(\w+)", text)}:
            yield from self.follow(home, (name,), optional=True)  # As `DataFrame.query` reads them.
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
            if module is None and not is_installed(name):
                self.facts.imports_later = True
                for other, variable in read_by_import(name):
                    yield from self.follow(self.namespace(vars(other)), (variable,), optional=True)
            return
        if not taken:
            yield from (module, script_module(name.partition(".")[0]))
        for variable in taken:
            if variable in vars(module):
                yield from self.follow(self.namespace(vars(module)), (variable,))

    def _rest(self, upstream: list[type]) -> Iterator[Any]:
        """What must be pickled after the function. Each round may reveal more, and so ends in another."""
        done = {id(cls) for cls in self.classes}
        if self._postponed:
            found: list[Any] = self._postponed.copy()
            self._postponed.clear()
        else:
            self.is_optional = True
            found = [*upstream, *self._hidden, *reached_by_name(self.facts, list(self.classes), self.modules)]
            found = [item for item in found if id(item) not in done and id(item) not in self._extras]
            self._extras.update(map(id, found))
        if found:
            yield from (found, Call(loading.first, self._rest(upstream)))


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
    """Whether an attribute of a class that a library has made is the user's, and not the library's."""
    function = getattr(value, "__func__", None) or getattr(value, "fget", value)
    if type(function) is FunctionType:
        return (
            not is_library(function.__globals__.get("__name__")) and "<" not in function.__code__.co_filename
        )
    return (
        type(value) in _PLAIN_DATA or type(value).__module__ in ("decimal", "datetime")
    ) and not name.startswith(("_", "model_"))
