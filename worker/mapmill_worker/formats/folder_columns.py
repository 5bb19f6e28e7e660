"""The columns that `name=value` folders stand for, as Hive and Spark write them."""

import os
from typing import Any
from urllib.parse import unquote

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def folder_columns(path: bytes) -> dict[str, str | None]:
    if b"=" not in path:
        return {}
    # The file day=1/../a.csv is in no such folder.
    folders = os.path.normpath(os.path.dirname(path)).decode(errors="replace").split("/")
    return {
        _unescaped(name): None if value == _NULL_FOLDER else _unescaped(value)
        for name, mark, value in (folder.partition("=") for folder in folders)
        if name and mark
    }


def _unescaped(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:  # The sign in 10%deal starts no escape, though it may look like one.
        return text


def with_folder_columns(records: list[Any], path: bytes) -> list[Any]:
    """Each dict among the records gains the columns that it lacks."""
    for name, value in folder_columns(path).items():
        for record in records:
            if type(record) is dict:
                record.setdefault(name, value)
    return records
