"""What all the user's code that one step can run says about that step."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from mapmill.capture.read_only import changes_nothing, only_looked_into
from mapmill_common.capture import settings
from mapmill_common.capture.bytecode import nested, uses_of
from mapmill_common.capture.ownership import is_library

_WRITES_BY_NAME = {"setattr", "delattr", "globals", "vars", "exec", "__dict__"}
_CHANGED_BY = {call: name for name, setting in settings.TABLE.items() for call in setting.calls.split()}


@dataclass
class CodeFacts:
    codes: set[CodeType] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    names_in_generators: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    imports_any: bool = False  # The code imports by a name that it works out as it runs.
    imports_later: bool = False  # It imports an own module that the script has not.
    has_native_methods: bool = False  # A variable holds one, such as `kept.append`.

    def add(self, code: CodeType) -> None:
        uses = uses_of(code)
        self.codes.add(code)
        self.names |= uses.names
        self.texts |= uses.texts
        self.written |= uses.written
        self.imports_any |= uses.imports_any
        if any(each.co_flags & inspect.CO_GENERATOR for each in nested(code)):
            self.names_in_generators |= uses.names

    def for_executors(self, modules: Iterable[str]) -> Iterable[Any]:
        """The fields of a `CapturedStep` after its function. They are worked out when first asked for."""
        names = self.names
        is_unknown = self.imports_later or self.imports_any or names & _WRITES_BY_NAME
        only_read = () if is_unknown or names & {"eval", "getattr"} else only_looked_into(self.codes)
        # A `with` block ends before the next step's turn, unless a generator pauses in it.
        calls = names.difference(only_read, settings.WITH_BLOCKS - self.names_in_generators)
        libraries = {name for name in modules if is_library(name) and not name.startswith("mapmill")}
        is_plain = bool(self.codes) and not is_unknown and not self.has_native_methods
        yield ("*",) if is_unknown else tuple(sorted(self.written))
        yield tuple(sorted({_CHANGED_BY[name] for name in calls & _CHANGED_BY.keys()}))
        yield from ("rng" in names, not names.isdisjoint(settings.READS_LOCALE), "addHandler" in names)
        yield from (only_read, is_plain and changes_nothing(self.codes, libraries))
