"""Checks on what users pass, made at the call rather than in a failed job."""

import functools
import inspect
import operator
import reprlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, NamedTuple

from mapmill_common.errors import UsageError

INT32_MAX = 2**31 - 1


class _Form(NamedTuple):
    parameters: tuple[str, ...]
    instead_of_yield: str | None = None
    """Advice for a function that yields where it must not. None if yielding is allowed."""


_FORMS = {
    "map": _Form(("key", "value")),
    "map_values": _Form(("value",), "return the new value; to yield pairs, use map"),
    "key_by": _Form(("value",), "return the new key; to yield pairs, use map"),
    "filter": _Form(("key", "value"), "return True or False; to yield pairs, use map"),
    "map_batches": _Form(("keys", "values"), "end with `return keys, values`"),
    "reduce": _Form(("key", "values")),
    "combine": _Form(("key", "values"), "return one value in the place of several"),
    "sort_values": _Form(("value",), "return what to sort the value by"),
    "partition_by": _Form(("key",), "return the part of the key that picks the partition"),
    "fold": _Form(("total", "value")),
}
_BUILTIN_REDUCERS = ((sum, "sum"), (min, "min"), (max, "max"), (len, "count"))
# Types that take one argument, but for which `inspect.signature` fails in some versions of Python.
_ONE_PARAMETER_TYPES = (list, tuple, set, frozenset, dict, bool, float)
_ARROW_TABLES = ("Table", "RecordBatch", "RecordBatchReader")


def whole_number(name: str, value: Any, least: int, most: int = INT32_MAX) -> int:
    with suppress(TypeError):
        if not _is_bool(value) and least <= (number := operator.index(value)) <= most:
            return number
    raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: object, advice: str = "") -> bool:
    """Accept only a bool, because a mistake such as "no" or a function would count as true."""
    if not _is_bool(value):
        raise UsageError(f"{name} must be True or False, not {value!r}" + (advice and f"; {advice}"))
    return bool(value)


def text(name: str, value: object, example: str) -> str:
    if not isinstance(value, str) or not value:
        raise UsageError(f'{name} must be text, such as "{example}", not {reprlib.repr(value)}')
    return value


def text_encoding(encoding: object) -> str | None:
    if encoding is None:
        return None
    name = text("encoding", encoding, "utf-8")
    try:
        "".encode(name)  # Unlike `codecs.lookup`, this refuses codecs such as base64.
    except (LookupError, ValueError):
        raise UsageError(f"encoding={name!r} is not an encoding that Python knows") from None
    return name


def pairs_in(data: Any) -> Iterable[Any]:
    """The items of what `from_pairs` was given."""
    if rows := _how_to_get_rows(type(data)):
        raise UsageError(
            f"from_pairs takes pairs, not a {type(data).__name__}. "
            f"For a pair from each row, write from_pairs(enumerate({rows}))"
        )
    if not isinstance(data, str | bytes | bytearray | type):
        if callable(getattr(data, "items", None)):
            return data.items()  # type: ignore[no-any-return]
        if hasattr(data, "keys") and hasattr(data, "__getitem__"):
            return ((key, data[key]) for key in data.keys())  # noqa: SIM118
        if isinstance(data, Iterable) or hasattr(data, "__getitem__"):
            return data  # type: ignore[no-any-return]
    raise UsageError(f"from_pairs takes a mapping or an iterable of pairs, not {type(data).__name__}")


def check_function(fn: Any, role: str) -> None:
    """Refuse only what is sure to be wrong. `role` is the step or the argument that takes the function."""
    parameters, instead_of_yield = _FORMS[role]
    call = f"fn({', '.join(parameters)})"
    if not callable(fn):
        raise UsageError(f"{role} takes a function, called as {call}, not {reprlib.repr(fn)}")
    for builtin, name in _BUILTIN_REDUCERS:
        if fn is builtin and role in ("reduce", "combine"):
            raise UsageError(f"{role} calls its function as {call}; for the built-in, write reduce({name!r})")
    body = _body(fn)
    if inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body):
        raise UsageError(f"{role} takes a plain function, not an async one; call asyncio.run() inside it")
    name = getattr(body, "__qualname__", "this one").rpartition("<locals>.")[2]
    if instead_of_yield and inspect.isgeneratorfunction(body):
        raise UsageError(f"{name} yields, but the function of {role} must {instead_of_yield}")
    if problem := _signature_mismatch(body, len(parameters)):
        raise UsageError(f"{role} calls its function as {call}, but {name} {problem}")


def _is_bool(value: object) -> bool:
    kind = type(value)
    return kind is bool or (kind.__module__ == "numpy" and kind.__name__ in ("bool", "bool_"))


def _how_to_get_rows(kind: type) -> str | None:
    """The code that gives a data frame's rows. Classes are matched by name, to import no library."""
    for base in kind.__mro__:
        match base.__module__.partition(".")[0], base.__name__:
            case "pandas", "DataFrame":
                return 'frame.to_dict("records")'
            case "polars", "DataFrame":
                return "frame.iter_rows(named=True)"
            case "polars", "LazyFrame":
                return "frame.collect().iter_rows(named=True)"
            case "pyarrow", name if name in _ARROW_TABLES:
                return "reader.read_all().to_pylist()" if name.endswith("Reader") else "table.to_pylist()"
    return None


def _body(fn: Any) -> Any:
    """The function that calling `fn` runs. Decorators are not unwrapped: they may change the signature."""
    if type(fn) is functools.partial:
        return functools.partial(_body(fn.func), *fn.args, **fn.keywords)
    if type(fn) is type(functools.cache(len)):
        return _body(fn.__wrapped__)
    if isinstance(inspect.getattr_static(type(fn), "__call__", None), FunctionType):
        return MethodType(type(fn).__call__, fn)
    return fn


def _signature_mismatch(body: Any, count: int) -> str | None:
    if count > 1 and any(body is kind for kind in _ONE_PARAMETER_TYPES):
        return "takes one argument"
    if not _signature_is_certain(body):
        return None
    if (
        type(body) is FunctionType
        and body.__code__.co_argcount == count
        and not body.__code__.co_kwonlyargcount
    ):
        return None  # The usual case, which needs no slow look at the signature.
    try:
        signature = inspect.signature(body, follow_wrapped=False)
    except (ValueError, TypeError, NameError):  # NameError: a type hint cannot be evaluated.
        return None
    try:
        signature.bind(*range(count))
    except TypeError:
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        return f"takes {inspect.Signature(bare)}"
    return None


def _signature_is_certain(body: Any) -> bool:
    if type(body) is functools.partial:
        return _signature_is_certain(body.func)
    if isinstance(body, MethodType):
        return _signature_is_certain(body.__func__)
    if isinstance(body, BuiltinFunctionType | MethodDescriptorType):
        return getattr(body, "__objclass__", body).__module__ == "builtins"
    return isinstance(body, FunctionType) and not hasattr(body, "__signature__")
