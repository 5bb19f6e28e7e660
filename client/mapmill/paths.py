"""Files, folders and globs, on the client's disk or in a store."""

import io
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from operator import itemgetter
from typing import TypeAlias

from mapmill_common.errors import InputError, UsageError
from mapmill_common.proto.job_pb2 import FileInput
from mapmill_common.store.base import FileInfo, Store
from mapmill_common.store.locations import Stores, is_plain

PathLike: TypeAlias = str | os.PathLike[str]
PathsLike: TypeAlias = PathLike | Iterable[PathLike]

_WILDCARD = re.compile(r"[*?[]")
_PARTITION_FOLDER = re.compile(r"[^=]+=.*")


def location(path: PathLike, working_folder: str | None = None) -> str:
    text = _text(path)
    return os.path.join(working_folder or os.getcwd(), text) if is_plain(text) else text


def _text(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
        raise UsageError(f"a path is a str or a Path, and not empty; got {path!r}")
    if is_plain(text) and (scheme := re.match(r"[a-z][a-z0-9+]+://", text)):
        raise UsageError(f"{scheme[0]} is not supported; use a plain path, shared:// or s3://")
    return os.path.expanduser(text) if text.startswith("~/") else text


class Paths:
    """Fixed to the working folder now, and expanded at each action."""

    def __init__(self, paths: PathsLike) -> None:
        several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | io.IOBase)
        self._given = [_text(path) for path in (paths if several else [paths])]  # type: ignore[arg-type,union-attr]
        self._working_folder = os.getcwd()
        if not self._given:
            raise InputError("no input paths were given")

    def files(self, stores: Stores) -> FileInput:
        found = sorted(
            (file for given in self._given for file in self._expand(given, stores)), key=itemgetter(0)
        )
        files = FileInput()
        add = files.files.add
        for name, place, info in found:
            add(location=place, name=name, size=info.size, version=info.version)
        return files

    def _expand(self, given: str, stores: Stores) -> list[tuple[bytes, str, FileInfo]]:
        """Each file's name, its location and what its store says of it."""
        start, pattern = given, []
        store, path = stores.resolve(location(given, self._working_folder))
        info = store.stat(path)
        if info is None and (wildcard := _WILDCARD.search(given)):
            cut = given.rfind("/", 0, wildcard.start()) + 1
            start, pattern = given[:cut], given[cut:].split("/")
            store, path = stores.resolve(location(start or ".", self._working_folder))
            info = store.stat(path)
        matches = dict(_walk(store, info, start, pattern, frozenset())) if info else {}
        plain = is_plain(given)
        relative = plain and not os.path.isabs(given)
        if not matches:
            where = f" (in {self._working_folder})" if relative else ""
            raise InputError(f"no input file matches {given}{where}")
        files, folder = [], os.path.join(self._working_folder, "") if relative else ""
        for name, match in matches.items():
            if plain and not match.size and not os.path.isfile(folder + name):
                raise InputError(
                    f"{name} is a pipe or a device, which tasks cannot share; save it to a file first"
                )
            files.append((os.fsencode(name), folder + name, match))
        return files


def _walk(
    store: Store, info: FileInfo, name: str, pattern: list[str], above: frozenset[str]
) -> Iterator[tuple[str, FileInfo]]:
    """The files at or under `info` that the rest of the pattern matches, with the names that users see."""
    if not info.is_folder:
        if pattern in ([], ["**"]):
            yield name, info
        return
    first, rest = pattern[:1], pattern[1:]
    if first == [""]:
        yield from _walk(store, info, name, rest, above)
    elif first and not _WILDCARD.search(first[0]):
        if child := store.stat(posixpath.join(info.path, first[0])):
            yield from _walk(store, child, posixpath.join(name, first[0]), rest, above)
    elif (real := os.path.realpath(store.local_path(info.path) or info.path)) not in above:  # a link may loop
        if first == ["**"] and rest:
            yield from _walk(store, info, name, rest, above)
        prefix, left = posixpath.join(name, ""), pattern if first == ["**"] else rest
        for child in store.list(info.path):
            base = child.path.rstrip("/").rpartition("/")[2]
            if base.startswith((".", "_")) and not (child.is_folder and _PARTITION_FOLDER.fullmatch(base)):
                continue
            if first and not fnmatchcase(base, first[0]):
                continue
            if left or child.is_folder:
                yield from _walk(store, child, prefix + base, left, above | {real})
            else:
                yield prefix + base, child
