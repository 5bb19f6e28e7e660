"""Tell the user's own code from libraries, which the workers have installed."""

import os
import site
import sys
import sysconfig
from functools import cache
from types import ModuleType
from typing import Any

import cloudpickle

_OURS = {"mapmill", "mapmill_common", "mapmill_master", "mapmill_worker", "mincemeat"}

_libraries: set[str] = set()
_by_value: set[str] = set()

set_aside: dict[str, ModuleType] = {}
"""The script's modules, while an inline task has its job's in `sys.modules`."""


def is_module(value: Any) -> bool:
    """Unlike `isinstance`, it neither asks nor believes a proxy."""
    return issubclass(type(value), ModuleType)


def variables_of(module: Any) -> dict[str, Any]:
    """Unlike `vars`, it does not load a lazy module. What is no module has no variables."""
    return object.__getattribute__(module, "__dict__") if is_module(module) else {}


def script_module(name: str) -> ModuleType | None:
    module = set_aside.get(name) or sys.modules.get(name)
    return module if is_module(module) else None


def is_own_place(name: str, place: str) -> bool:
    """Whether a module's file or a package's folder lies outside all that is installed."""
    return name.partition(".")[0] not in _OURS and not place.startswith(_installed_folders())


def is_library(name: str | None) -> bool:
    """The script, its own modules and modules that nothing can import are no libraries."""
    if not isinstance(name, str) or name == "__main__":
        return False
    if name in _libraries:
        return True
    module = script_module(name)
    if module is not None and _is_installed(name, module):
        _libraries.add(name)
    return name in _libraries


def forget_libraries() -> None:
    """Start again if the script has since told cloudpickle to send another module by value."""
    if _by_value != (registered := cloudpickle.list_registry_pickle_by_value()):
        _libraries.clear()
        _by_value.clear()
        _by_value.update(registered)


def _is_installed(name: str, module: ModuleType) -> bool:
    if travels_by_value(name):
        return False
    variables = variables_of(module)
    if isinstance(file := variables.get("__file__"), str):
        return not is_own_place(name, file) or file.endswith((".so", ".pyd", ".pyc"))
    if folders := variables.get("__path__"):
        return not any(is_own_place(name, folder) for folder in folders)
    parent = name.rpartition(".")[0]
    return variables.get("__spec__") is not None or is_library(parent)


def is_importable_own(name: str) -> bool:
    """Whether workers get this module as source, and import it."""
    if is_library(name):
        return False
    top = name.partition(".")[0]
    module, package = script_module(name), script_module(top)
    if module is None or package is None or top == "__main__" or travels_by_value(name):
        return False
    file, folders = vars(module).get("__file__"), tuple(vars(package).get("__path__", ()))
    if not isinstance(file, str):
        return "__path__" in vars(module)
    return file.endswith(".py") and (module is package or file.startswith(folders))


def travels_by_value(name: str) -> bool:
    return name in _by_value or ("." in name and travels_by_value(name.rpartition(".")[0]))


def is_standard(name: str | None) -> bool:
    return str(name).partition(".")[0] in sys.stdlib_module_names and is_library(name)


def has_its_name(item: Any, module: ModuleType | None) -> bool:
    """Whether the module has this very class or function under its qualified name."""
    return look_up(module, str(getattr(item, "__qualname__", ""))) is item


def look_up(found: Any, qualified_name: str) -> Any:
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    return found


@cache
def _installed_folders() -> tuple[str, ...]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders = [*standard, *site.getsitepackages(), site.USER_SITE]
    return tuple(os.path.join(folder, "") for folder in folders if folder)
