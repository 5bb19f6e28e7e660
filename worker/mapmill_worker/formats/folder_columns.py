"""The columns that `name=value` folders stand for, as Hive and Spark write them."""

import os
from typing import Any
from urllib.parse import unquote

_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def folder_columns(path: bytes) -> dict[str, str | None]:
    if b"=" not in path:
        return {}
    pairs = (folder.partition("=") for folder in os.path.dirname(path).decode(errors="replace").split("/"))
    return {
        unquote(name): None if value == _NULL_FOLDER else unquote(value)
        for name, mark, value in pairs
        if name and mark
    }


def with_folder_columns(records: list[Any], path: bytes) -> list[Any]:
    """Each dict among the records gains the columns that it lacks."""
    for name, value in folder_columns(path).items():
        for record in records:
            if type(record) is dict:
                record.setdefault(name, value)
    return records
