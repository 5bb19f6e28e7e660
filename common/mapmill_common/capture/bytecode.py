"""What a function's code uses, read from its instructions."""

import dis
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

from xxhash import xxh3_64_intdigest

Path = tuple[str, ...]
"""A variable and the attributes that are taken from it, as ("pricing", "RATE")."""

_GLOBAL = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_CELL = {"LOAD_DEREF", "STORE_DEREF", "DELETE_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "DELETE_ATTR"}
_WRITES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF", "DELETE_DEREF", "STORE_ATTR", "DELETE_ATTR"}
_IMPORTERS = ("import_module", "__import__", "resolve_name")
_FILLERS = {"EXTENDED_ARG", "PUSH_NULL", "NOP"}


@dataclass
class Uses:
    """What one code object and those nested in it use. The dicts are sets that keep their order."""

    globals: dict[Path, None] = field(default_factory=dict)
    hinted: dict[Path, None] = field(default_factory=dict)
    """Globals that only hints read, which Python 3.14 evaluates on demand."""
    cells: dict[Path, None] = field(default_factory=dict)
    imports: dict[tuple[int, str, Path], None] = field(default_factory=dict)
    """The number of leading dots, the module, and the names taken from it."""
    imports_any: bool = False
    """It imports by a name that it works out as it runs."""
    compared: dict[tuple[Path, bool], None] = field(default_factory=dict)
    """Paths beside a comparison, and whether that is `is`."""
    handled: set[Path] = field(default_factory=set)
    """Paths that are used in any other way."""
    written: set[str] = field(default_factory=set)
    """Globals, cells and attributes that are set or deleted, other than those of `self`."""
    written_globals: set[str] = field(default_factory=set)
    stores: set[Path] = field(default_factory=set)
    """The paths to the attributes, and to the items under a constant text, that are set."""
    returned: set[str] = field(default_factory=set)
    """Globals and cells that are returned as they are."""
    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    digest: int = 0
    """The same for the same logic, wherever in a file it stands."""


@lru_cache(maxsize=4096)
def uses_of(function_code: CodeType) -> Uses:
    uses = Uses()
    for code in nested(function_code):
        _read(code, uses)
        constants = [item for item in code.co_consts if isinstance(item, str | int | float)]
        logic = code.co_code + ascii((code.co_name, code.co_names, constants)).encode()
        uses.digest = xxh3_64_intdigest(logic, uses.digest)
    return uses


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(maxsize=64)
def instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _FILLERS]


def _read(code: CodeType, uses: Uses) -> None:
    steps = instructions(code)
    uses.names.update(code.co_names)
    uses.texts.update(constant for constant in code.co_consts if isinstance(constant, str))
    globals_read = uses.hinted if code.co_name == "__annotate__" else uses.globals
    is_class_body = not code.co_flags & inspect.CO_OPTIMIZED
    set_in_body = {"__name__", "__annotations__"}
    for at, step in enumerate(steps):
        if step.opname in _WRITES and not (step.opname in _ATTRIBUTE and _gives_self(steps[at - 1])):
            uses.written.add(step.argval)
        if step.opname == "STORE_ATTR":
            uses.stores.add((*_path_before(steps, at), step.argval))
        if step.opname == "STORE_SUBSCR" and steps[at - 1].opname == "LOAD_CONST":
            uses.stores.add((*_path_before(steps, at - 1), str(steps[at - 1].argval)))
        if step.opname == "RETURN_VALUE" and steps[at - 1].opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            uses.returned.add(steps[at - 1].argval)
        if step.opname == "STORE_GLOBAL":
            uses.written_globals.add(step.argval)
        if "LOAD" in step.opname and "CONST" not in step.opname and step.argval in _IMPORTERS:
            given, then = (steps[at + 1 : at + 3] * 2)[:2]
            if given.opname == "LOAD_CONST" and then.opname in ("PRECALL", "CALL"):
                uses.imports[0, str(given.argval), ()] = None
            else:
                uses.imports_any = True
        if step.opname == "STORE_NAME":
            set_in_body.add(step.argval)
        elif step.opname == "IMPORT_NAME":
            dots, names = steps[at - 2].argval, steps[at - 1].argval
            uses.imports[dots, step.argval, names if isinstance(names, tuple) else ()] = None
        elif step.opname in _CELL or (
            step.opname in _GLOBAL and not (is_class_body and step.argval in set_in_body)
        ):
            path = _path(steps, at)
            (uses.cells if step.opname in _CELL else globals_read)[path] = None
            if comparison := _comparison(steps, at, at + len(path)):
                uses.compared[path, comparison == "IS_OP"] = None
            else:
                uses.handled.add(path)


def _gives_self(step: dis.Instruction) -> bool:
    return "LOAD_FAST" in step.opname and _last_loaded(step) == "self"


def _last_loaded(step: dis.Instruction) -> str:
    """From Python 3.13, one instruction may load two variables."""
    return str(step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval)


def _path_before(steps: list[dis.Instruction], at: int) -> Path:
    last = steps[at - 1]
    return (
        (*_path_before(steps, at - 1), last.argval) if last.opname == "LOAD_ATTR" else (_last_loaded(last),)
    )


def _path(steps: list[dis.Instruction], at: int) -> Path:
    path = [steps[at].argval]
    while steps[at].opname.startswith("LOAD") and steps[at + 1].opname in _ATTRIBUTE:
        at += 1
        path.append(steps[at].argval)
    return tuple(path)


def _comparison(steps: list[dis.Instruction], start: int, end: int) -> str | None:
    """The comparison that has this path as an operand, if the other operand is plain or comes first."""
    following = steps[end : end + 2]
    if following and "LOAD_FAST" in following[0].opname:
        following = following[1:]
    kind = following[0].opname if following else ""
    return kind if kind in ("IS_OP", "COMPARE_OP") and steps[start].opname.startswith("LOAD") else None
