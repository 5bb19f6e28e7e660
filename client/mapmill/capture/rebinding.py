"""Has the script replaced a value that importing its module makes?

Nothing records an assignment, so this reads the script's code. The worker also checks the value's type.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mapmill.capture.modules import loaded_own_modules
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library, is_module, script_module
from mapmill_common.capture.parts import parts_of
from mapmill_common.capture.remade import Place

_Code = tuple[CodeType, Mapping[str, Any]]
"""With the variables that it sees."""


def is_rebound(place: Place, variables: dict[str, Any], captured: set[CodeType]) -> bool:
    """Whether the script sets a variable on the way to the value, or one that the import makes it from.

    `variables` are the module's. Code that the step's function calls is `captured`. That code is meant for
    the workers, so its assignments do not count.
    """
    owners: list[Any] = [variables]
    for label in place.labels[:-1]:
        owners.append((variables if len(owners) == 1 else parts_of(owners[-1]) or {}).get(label))
    names = [label[0] if type(label) is tuple else label for label in place.labels]
    on_the_way = set(zip(map(id, owners), names, strict=True))
    ingredients = _ingredients(variables.get("__file__"), names[0])
    for code, seen in _run_by_the_script(captured):
        uses = uses_of(code)
        for *path, name in uses.stores:
            owner = _evaluated(path, seen)
            if (id(vars(owner) if is_module(owner) else owner), name) in on_the_way:
                return True
            if is_module(owner) and vars(owner) is not variables and name in ingredients:
                return True
        texts = {text.rpartition(".")[2] for text in uses.texts}
        if uses.names & {"setattr", "patch"} and names[0] in texts:
            return True
        is_its_function = seen.get("__name__") == place.module and code.co_name != "<module>"
        if is_its_function and names[0] in uses.written_globals:
            return True
    return False


def _evaluated(path: list[str], seen: Mapping[str, Any]) -> Any:
    found = seen.get(path[0])
    for name in path[1:]:
        found = (parts_of(found) or {}).get(name)
    return found


def _ingredients(file: str | None, variable: str) -> set[str]:
    """The names in the module's own assignment to the variable."""
    with suppress(OSError, SyntaxError, ValueError):
        for statement in ast.parse(Path(file or "").read_bytes()).body:
            names = [getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(statement)]
            if isinstance(statement, ast.Assign | ast.AnnAssign) and variable in names[:2]:
                return {name for name in names if not name.startswith("__")}
    return set()


def _run_by_the_script(captured: set[CodeType]) -> Iterator[_Code]:
    """The script's code, and the functions of own modules that it names, and so on."""
    functions = defaultdict(list)
    for name, found in _functions(loaded_own_modules().values()):
        functions[name].append(found)
    waiting = [*_running(), *(found for _, found in _functions(filter(None, [script_module("__main__")])))]
    while waiting:
        yield (found := waiting.pop())
        called = (each for name in uses_of(found[0]).names for each in functions.pop(name, ()))
        waiting += (each for each in called if each[0] not in captured)


def _running() -> Iterator[_Code]:
    frame: Any = sys._getframe()
    while frame:
        if not is_library(frame.f_globals.get("__name__")):
            yield frame.f_code, {**frame.f_globals, **frame.f_locals}
        frame = frame.f_back


def _functions(modules: Iterable[ModuleType]) -> Iterator[tuple[str, _Code]]:
    for module in modules:
        for name, value in list(vars(module).items()):
            if type(value) is FunctionType and value.__globals__ is vars(module):
                yield name, (value.__code__, vars(module))
