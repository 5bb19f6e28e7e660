"""Dicts from columns, in bulk."""

from collections.abc import Callable
from functools import cache
from typing import Any


def dicts_of(names: list[str], columns: list[list[Any]]) -> list[dict[str, Any]]:
    return _dict_maker(len(names))(dict.fromkeys(names), zip(*columns, strict=True), *names)


@cache
def _dict_maker(width: int) -> Callable[..., list[dict[str, Any]]]:
    """Several times as fast as dict(zip()), since no dict has to grow. No text of the user's is compiled."""
    names, values = ([f"{letter}{i}" for i in range(width)] for letter in "nv")
    source = f"""
def make(template, rows, {", ".join(names)}):
    made = []
    for {", ".join(values)}, in rows:
        row = template.copy()
        {"; ".join(map("row[{}] = {}".format, names, values))}
        made.append(row)
    return made"""
    scope: dict[str, Any] = {}
    exec(source, scope)
    return scope["make"]  # type: ignore[no-any-return]
