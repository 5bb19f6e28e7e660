"""Which code surely only reads. What it reads need not be checked between tasks, nor copied between steps.

Each answer errs on the side of "may change", which costs time and nothing else.
"""

import dis
from collections.abc import Collection, Iterable
from functools import lru_cache
from types import CodeType

from mapmill_common.capture.bytecode import instructions, nested

_LOOKS = {"get", "keys", "values", "items", "index", "count", "isdisjoint", "copy"}
_READING_METHODS = _LOOKS | {
    name for kind in (str, bytes, int, float) for name in dir(kind) if name[0] != "_"
}
_CHANGING_NAMES = {
    *(name for kind in (list, dict, set) for name in dir(kind) if name not in _LOOKS and name[0] != "_"),
    *("next", "getattr", "setattr", "delattr", "vars", "eval", "exec", "__setitem__", "__setattr__"),
}
_STORES = ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF", "DELETE_")
_NAMED_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT", "LOAD_ATTR")
_HARMLESS_MODULES = {
    "builtins", "types", "typing", "collections.abc", "dataclasses", "reprlib", "enum", "abc",
    "math", "statistics", "re", "json", "datetime", "decimal", "_thread",
}  # fmt: skip


@lru_cache(maxsize=4096)
def methods_that_may_change(function_code: CodeType) -> frozenset[str] | None:
    """The methods that it calls, apart from known readers. None if the code itself may change an object."""
    called = set()
    for code in nested(function_code):
        if not _CHANGING_NAMES.isdisjoint(code.co_names):
            return None
        for step in instructions(code):
            fills_new_object = step.opname == "STORE_ATTR" and code.co_name == "__init__"
            is_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
            if is_in_place or (step.opname.startswith(_STORES) and not fills_new_object):
                return None
            if step.opname == "LOAD_METHOD" or (step.opname == "LOAD_ATTR" and "NULL|self" in step.argrepr):
                called.add(step.argval)
    return frozenset(called - _READING_METHODS)


@lru_cache(maxsize=4096)
def names_by_use(function_code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The variables and attributes that are looked into, and those that are used in any other way."""
    looked_into: set[str] = set()
    handled: set[str] = set()
    for code in nested(function_code):
        steps = instructions(code)
        for at, step in enumerate(steps):
            if step.opname.startswith(_NAMED_LOADS):
                (looked_into if _is_looked_into(steps, at) else handled).add(step.argval)
    return frozenset(looked_into), frozenset(handled)


def _is_looked_into(steps: list[dis.Instruction], at: int) -> bool:
    """As in `x in table`, `table.get(x)`, `len(table)` and `table[x]`."""
    following = steps[at + 1]
    if following.opname in ("LOAD_METHOD", "LOAD_ATTR"):
        return following.argval in _LOOKS
    if following.opname in ("PRECALL", "CALL"):
        return following.arg == 1 and (steps[at - 1].opname, steps[at - 1].argval) == ("LOAD_GLOBAL", "len")
    if not following.opname.startswith("LOAD"):
        return following.opname in ("CONTAINS_OP", "GET_ITER")
    above = 0  # How many values lie on top of the table on the stack.
    for step in steps[at + 1 :]:
        if above == 1 and (step.opname == "BINARY_SUBSCR" or step.argrepr == "[]"):
            return True
        above += dis.stack_effect(step.opcode, step.arg)
        if above < 1 or step.opname in ("COPY", "SWAP") or "JUMP" in step.opname:
            break
    return False


def only_looked_into(codes: Iterable[CodeType]) -> tuple[str, ...]:
    uses = list(map(names_by_use, codes))
    return tuple(sorted({name for each, _ in uses for name in each}.difference(*(each for _, each in uses))))


def changes_nothing(codes: Collection[CodeType], libraries: Iterable[str]) -> bool:
    """`codes` has all of the user's code that a step may run, its classes' methods too."""
    own = {code.co_name for code in codes}
    calls = (methods_that_may_change(code) for code in codes)
    return _HARMLESS_MODULES.issuperset(libraries) and all(each is not None and each <= own for each in calls)
