"""Check that a user's function has the form that its step calls it in."""

import functools
import inspect
import reprlib
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any, NamedTuple

from mapmill_common.errors import UsageError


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
