"""Walk a store for the files that a folder or a glob stands for."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice

from mapmill.paths import table_logs
from mapmill.paths.table_logs import base_name
from mapmill_common.errors import StoreError
from mapmill_common.store.base import FileInfo, Store
from mapmill_common.store.locations import S3

WILDCARD = re.compile(r"[*?[]")
_PARTITION_FOLDER = re.compile(r"[^=]+=.*")
_NAMES_AN_ENDING = re.compile(r".*\.[^.*?][^.]*")
_TOOLS_FOLDER = re.compile(r"_temporary.*|_logs|__.*")
"""Folders of Hadoop, Python and macOS that hold no data, and so are skipped without a note."""
_HIDDEN_FILES_SEEN = 100
"""How many of a hidden folder's files are sampled to tell whether it holds data."""

_Match = tuple[str, FileInfo]


class GlobWalk:
    """The walk for one path or glob. `tables` caches `table_logs.table_of`; None turns that check off."""

    def __init__(self, store: Store, tables: dict[str, str | None] | None, like_hadoop: bool = False) -> None:
        self._store = store
        self._tables = tables
        self._like_hadoop = like_hadoop
        self._hidden: list[tuple[FileInfo, str, list[str]]] = []

    def walk(
        self, info: FileInfo, name: str, pattern: list[str], above: frozenset[str] = frozenset()
    ) -> Iterator[_Match]:
        """The files at or under `info` that the rest of the pattern matches, named as users see them."""
        if not info.is_folder:
            if pattern in ([], ["**"]):
                yield name, info
            return
        store, first, rest = self._store, pattern[:1], pattern[1:]
        if first == [""] and not (rest and name.startswith(S3)):  # In an S3 key, each slash counts.
            yield from self.walk(info, name, rest, above)
        elif first and not WILDCARD.search(first[0]):
            step = first[0] or "/"
            child = store.stat(posixpath.join(info.path, "") + step)
            if child and rest and not child.is_folder:  # In S3, a folder can have the name of a file.
                child = store.stat(f"{child.path}/") or child
            if child:
                yield from self.walk(child, posixpath.join(name, "") + step, rest, above)
        elif (real := _real_path(store, info)) not in above:  # a link may loop
            children = list(store.list(info.path))
            table = table_logs.table_of(store, info.path, self._tables, children)
            matches = self._among(children, posixpath.join(name, ""), pattern, above | {real})
            if first == ["**"] and rest:
                matches = chain(self.walk(info, name, rest, above), matches)
            if table and (match := next(matches, None)):
                raise table_logs.refusal(match[0], table)
            yield from matches

    def missed(self, found: Collection[str]) -> list[str]:
        """The names with a leading _ that were passed over, though they end like the files in `found`."""
        endings = cache(lambda: set(map(_ending, found)))
        missed = []
        for info, name, pattern in self._hidden:
            with suppress(OSError, StoreError):
                inside = islice(GlobWalk(self._store, None).walk(info, name, pattern), _HIDDEN_FILES_SEEN)
                own = {_ending(file) for file, _ in inside} - {""}
                if own and (not found or own & endings()):
                    missed.append(name)
        return missed

    def _among(
        self, children: list[FileInfo], prefix: str, pattern: list[str], above: frozenset[str]
    ) -> Iterator[_Match]:
        part = pattern[0] if pattern else ""
        left = pattern if part == "**" else pattern[1:]
        # As with a whole path, a name that exists, such as "logs [2024]", is no glob.
        is_name = "[" in part and any(base_name(child) == part for child in children)
        is_match = re.compile(rf"{re.escape(part)}\Z" if is_name else fnmatch.translate(part)).match
        for child in children:
            base = base_name(child)
            if part and not is_match(base):
                continue
            if base.startswith((".", "_")) and not self._is_requested(child, base, part):
                if base[0] == "_" and not (child.is_folder and _TOOLS_FOLDER.fullmatch(base)):
                    self._hidden.append((child, prefix + base, left))
            elif left or child.is_folder:
                yield from self.walk(child, prefix + base, left, above)
            else:
                yield prefix + base, child

    def _is_requested(self, child: FileInfo, base: str, part: str) -> bool:
        """Whether a hidden name counts. `part` is the piece of the glob that matched it, if any."""
        # An S3 listing can have folders named . and .., which are not meant to be hidden.
        if child.is_folder and (base in (".", "..") or _PARTITION_FOLDER.fullmatch(base)):
            return True
        if self._like_hadoop:
            return False
        return part.startswith(base[0]) or (
            base[0] == "_" and not child.is_folder and bool(_NAMES_AN_ENDING.fullmatch(part))
        )


def _real_path(store: Store, info: FileInfo) -> str:
    local = store.local_path(info.path)
    return os.path.realpath(local) if local else info.path


def _ending(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
