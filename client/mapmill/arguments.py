"""Checks on what users pass, made at the call rather than in a failed job."""

import operator
from collections.abc import Collection
from typing import Any

from mapmill_common.errors import UsageError


def whole_number(name: str, value: Any, least: int, most: int = 2**31) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return operator.index(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
