"""Has the script replaced a value that importing its module makes?

Nothing records an assignment, so this reads the script's code. The worker also checks the value's type.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from mapmill.capture.modules import loaded_own_modules
from mapmill_common.capture.bytecode import uses_of
from mapmill_common.capture.ownership import is_library, script_module
from mapmill_common.capture.remade import Place

_Code = tuple[CodeType, str]
"""With the name of its module."""


def is_rebound(place: Place, captured: set[CodeType]) -> bool:
    """Whether the script sets a variable on the way to the value, or calls a function that does.

    What the step's function calls is `captured`. That is meant for the workers, so it does not count.
    """
    labels = {label[0] if type(label) is tuple else label for label in place.labels}
    functions = defaultdict(list)
    for name, found in _functions(loaded_own_modules().values()):
        functions[name].append(found)
    seen = {*_running(), *(found for _, found in _functions(filter(None, [script_module("__main__")])))}
    waiting = list(seen)
    while waiting:
        code, module = waiting.pop()
        uses = uses_of(code)
        by_text = (
            {text.rpartition(".")[2] for text in uses.texts} if uses.names & {"setattr", "patch"} else set()
        )
        if labels & (uses.written_parts | by_text):
            return True
        if module == place.module and place.labels[0] in uses.written_globals and code.co_name != "<module>":
            return True
        called = {
            found for name in uses.names for found in functions[name] if found[0] not in captured
        } - seen
        seen |= called
        waiting += called
    return False


def _running() -> Iterator[_Code]:
    frame: Any = sys._getframe()
    while frame:
        if not is_library(module := str(frame.f_globals.get("__name__"))):
            yield frame.f_code, module
        frame = frame.f_back


def _functions(modules: Iterable[ModuleType]) -> Iterator[tuple[str, _Code]]:
    for module in modules:
        for name, value in list(vars(module).items()):
            if type(value) is FunctionType and value.__globals__ is vars(module):
                yield name, (value.__code__, module.__name__)
