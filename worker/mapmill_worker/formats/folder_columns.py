"""The columns that `name=value` folders stand for, as Hive and Spark write them."""

import os
from typing import Any
from urllib.parse import unquote

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def folder_columns(path: bytes) -> dict[str, str | None]:
    if b"=" not in path:
        return {}
    # The path is normalized, since day=1/../a.csv is not in the folder day=1.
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
    """Add the folders' columns, in place, to each dict among the records that lacks them."""
    for name, value in folder_columns(path).items():
        for record in records:
            if type(record) is dict:
                record.setdefault(name, value)
    return records
