"""Recognise tables, such as Delta Lake's, in which a log says which of the files still count.

Their folders keep replaced and unfinished files, so reading all of them would bring deleted rows back.
"""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from mapmill_common.errors import InputError, StoreError
from mapmill_common.store.base import FileInfo, Store

_MARKERS = {
    "a Delta Lake table": r"_delta_log",
    "a Hudi table": r"\.hoodie|\.hoodie_partition_metadata.*",
    # Numbers of over seven digits need a suffix, since `delta_20240101_20240102` is more likely dates.
    "a transactional Hive table": r"(?:delete_)?delta_(?:\d{7}_\d{7}|\d{7,}_\d{7,}(?:_\d{4}|_v\d{7,})+)",
    "the output of Spark's structured streaming": r"_spark_metadata",
}
_ANY_MARKER = re.compile("|".join(f"({marker})" for marker in _MARKERS.values()))
_PAIMON_FOLDERS = {"manifest", "schema", "snapshot"}
_ICEBERG_LOG = re.compile(r"(v\d+|\d{5,}-.+?)(\.gz)?\.metadata\.json(\.gz)?|version-hint\.text")
_PART_OF_A_TABLE = re.compile(r"[^=]+=.*|bucket-\d+")


def base_name(info: FileInfo) -> str:
    """The last part of a listed path. The S3 folder `a//` has an empty name, which is given as "/"."""
    return info.path.rpartition("/")[2] or "/"


def table_of(
    store: Store, folder: str, known: dict[str, str | None] | None, children: list[FileInfo] | None = None
) -> str | None:
    """The kind of table that a folder belongs to. `known` caches the answers; None skips the check."""
    if known is None:
        return None
    folder = os.path.normpath(folder) if folder and store.local_path(folder) else folder.rstrip("/")
    if folder not in known:
        parent, name = posixpath.split(folder)
        table = _table_at(store, folder, _listing(store, folder) if children is None else children)
        if not table and _PART_OF_A_TABLE.fullmatch(name):
            table = table_of(store, parent, known)
        if not table and name == "data":
            table = _iceberg_at(store, parent)
        known[folder] = table
    return known[folder]


def refusal(file: str, table: str) -> InputError:
    return InputError(
        f"{file} is part of {table}. Only the log there says which files and rows still count, and mapmill "
        "does not read such logs; export the table with its own library, or list its current files by name"
    )


def _table_at(store: Store, folder: str, children: Iterable[FileInfo]) -> str | None:
    folders = set()
    for child in children:
        if child.is_folder:
            folders.add(base_name(child))
        elif "/.hoodie" not in child.path:
            continue
        if marker := _ANY_MARKER.fullmatch(base_name(child)):
            return f"{list(_MARKERS)[(marker.lastindex or 1) - 1]} (it has {marker[0]})"
    if folders >= _PAIMON_FOLDERS:
        return "a Paimon table (it has snapshot and manifest folders)"
    return _iceberg_at(store, folder) if "metadata" in folders else None


def _iceberg_at(store: Store, folder: str) -> str | None:
    for name in map(base_name, _listing(store, posixpath.join(folder, "metadata"))):
        if _ICEBERG_LOG.fullmatch(name):
            return f"an Iceberg table (it has metadata/{name})"
    return None


def _listing(store: Store, folder: str) -> list[FileInfo]:
    with suppress(PermissionError, StoreError):  # A user may be allowed to see only what they asked for.
        return list(store.list(folder))
    return []
