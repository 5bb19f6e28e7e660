"""The interpreter's settings that can change what a function gives: how to read each, and how to set it."""

import calendar
import csv
import decimal
import gc
import locale
import os
import socket
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

Settings = dict[str, Any]
_CONTEXT_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
# These are "C" until a script chooses otherwise. LC_CTYPE is not, as Python takes it from the machine.
_LOCALE_PARTS = (locale.LC_COLLATE, locale.LC_MONETARY, locale.LC_NUMERIC, locale.LC_TIME)
READS_LOCALE = {
    "locale", "atof", "atoi", "strxfrm", "strcoll", "strftime", "strptime",
    "month_name", "month_abbr", "day_name", "day_abbr",
}  # fmt: skip


class Setting(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], Any]
    calls: str
    """The names in code that may change it."""
    travels: bool = True
    """Whether functions get the script's value. If not, the setting is only put back after a task."""


def _context(context: decimal.Context) -> tuple[Any, ...]:
    """The fields and the traps, which `__reduce__` gives ten times as fast as a loop."""
    *fields, _, traps = context.__reduce__()[1]
    return *fields, traps


def _set_context(context: decimal.Context, values: tuple[Any, ...]) -> None:
    for name, value in zip(_CONTEXT_FIELDS, values, strict=False):
        setattr(context, name, value)
    context.traps = {signal: signal in values[-1] for signal in context.traps}


def _environment() -> dict[bytes, bytes]:
    """The private dict of bytes is a hundred times as quick to copy as the public mapping."""
    return os.environ._data.copy()  # type: ignore[attr-defined,no-any-return]


def _set_environment(wanted: dict[bytes, bytes]) -> None:
    now = _environment()
    for name in now.keys() - wanted.keys():
        del os.environb[name]
    os.environb.update(wanted.items() - now.items())
    if now.get(b"TZ") != wanted.get(b"TZ"):
        time.tzset()


def _folder() -> str | None:
    with suppress(OSError):
        return os.getcwd()
    return None


def _set_folder(folder: str | None) -> None:
    with suppress(OSError):  # It has been deleted since, which only a function that uses it need notice.
        os.chdir(folder or "")


@lru_cache(maxsize=8)
def _locales(whole: str) -> tuple[str, ...]:
    """`whole` names them all, so the parts need asking for only when it is new."""
    return tuple(map(locale.setlocale, _LOCALE_PARTS))


def _set_locales(names: tuple[str, ...]) -> None:
    with suppress(locale.Error):  # Only a step that would notice is refused for it.
        for part, name in zip(_LOCALE_PARTS, names, strict=True):
            locale.setlocale(part, name)


def _filters() -> list[Any]:
    return list(starmap(_portable_filter, warnings.filters))


@lru_cache(maxsize=256)
def _portable_filter(action: str, message: Any, category: type, module: Any, line: int) -> tuple[Any, ...]:
    """The category goes by name, since it may be of a library that the workers lack."""
    return action, message, (category.__module__, category.__qualname__), module, line


def _set_filters(rules: list[Any]) -> None:
    warnings.resetwarnings()
    filters: Any = warnings.filters
    for action, message, (home, name), module, line in rules:
        if isinstance(category := getattr(sys.modules.get(home), name, None), type):
            filters.append((action, message, category, module, line))


def _numpy(call: str) -> Callable[..., Any]:
    """A script that has not loaded NumPy has its defaults, and need not load it for this."""

    def use(options: dict[str, Any] | None = None) -> Any:
        function = getattr(sys.modules.get("numpy"), call, None)
        return function and (function(**options) if options else function())

    return use


_all_print_options = _numpy("get_printoptions")


def _print_options() -> dict[str, Any] | None:
    options: dict[str, Any] | None = _all_print_options()
    if options:
        options.pop("override_repr", None)
    return options


def _set_items(items: list[Any], wanted: list[Any]) -> None:
    items[:] = wanted


def _set_streams(streams: tuple[Any, ...]) -> None:
    sys.stdin, sys.stdout, sys.stderr = streams


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


TABLE = {
    "decimal": Setting(
        lambda: _context(decimal.getcontext()),
        lambda values: _set_context(decimal.getcontext(), values),
        "getcontext setcontext localcontext",
    ),
    "decimal default": Setting(
        lambda: _context(decimal.DefaultContext),
        lambda values: _set_context(decimal.DefaultContext, values),
        "DefaultContext",
    ),
    "environment": Setting(_environment, _set_environment, "environ environb load_dotenv"),
    "folder": Setting(_folder, _set_folder, "chdir"),
    "arguments": Setting(lambda: sys.argv.copy(), lambda wanted: _set_items(sys.argv, wanted), "argv"),
    "locale": Setting(lambda: _locales(locale.setlocale(locale.LC_ALL)), _set_locales, "setlocale"),
    "recursion": Setting(sys.getrecursionlimit, sys.setrecursionlimit, "setrecursionlimit"),
    "digits": Setting(sys.get_int_max_str_digits, sys.set_int_max_str_digits, "set_int_max_str_digits"),
    "warnings": Setting(_filters, _set_filters, "simplefilter filterwarnings catch_warnings"),
    "numpy errors": Setting(_numpy("geterr"), _numpy("seterr"), "seterr errstate"),
    "numpy printing": Setting(_print_options, _numpy("set_printoptions"), "set_printoptions printoptions"),
    "csv": Setting(csv.field_size_limit, csv.field_size_limit, "field_size_limit"),
    "weekday": Setting(calendar.firstweekday, calendar.setfirstweekday, "setfirstweekday"),
    "socket": Setting(socket.getdefaulttimeout, socket.setdefaulttimeout, "setdefaulttimeout"),
    "path": Setting(lambda: sys.path.copy(), lambda wanted: _set_items(sys.path, wanted), "", travels=False),
    "streams": Setting(lambda: (sys.stdin, sys.stdout, sys.stderr), _set_streams, "", travels=False),
    "collector": Setting(gc.isenabled, lambda on: gc.enable() if on else gc.disable(), "", travels=False),
    "umask": Setting(_umask, os.umask, "", travels=False),
}
WITH_BLOCKS = {"localcontext", "catch_warnings", "errstate", "printoptions"}
OF_THIS_MACHINE = ("environment", "folder", "arguments")
"""These may hold secrets, and paths that mean nothing elsewhere, so they reach only an embedded cluster."""
TRAVELLING = [name for name, setting in TABLE.items() if setting.travels]


def current(names: Iterable[str] = TABLE) -> Settings:
    return {name: TABLE[name].get() for name in names}


def apply(wanted: Settings) -> None:
    for name, value in wanted.items():
        if TABLE[name].get() != value:
            TABLE[name].set(value)
