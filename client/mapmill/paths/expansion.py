"""Files, folders and globs, on the client's disk or in a store."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import TypeAlias

from mapmill.display.text import printable
from mapmill.paths.globs import WILDCARD, GlobWalk
from mapmill_common.errors import InputError, UsageError
from mapmill_common.proto.job_pb2 import FileInput
from mapmill_common.store.base import FileInfo
from mapmill_common.store.locations import Stores, is_plain

PathLike: TypeAlias = str | os.PathLike[str]
PathsLike: TypeAlias = PathLike | Iterable[PathLike]

_NOT_UTF8 = re.compile("[\ud800-\udfff]")
"""Python decodes each byte of a file name that is not UTF-8 as a lone surrogate."""
_NAMES_SHOWN = 5
_NAME_ENCODING = sys.getfilesystemencoding()

_File: TypeAlias = tuple[bytes, str, FileInfo]
"""A file's name, its location and what its store says of it."""


class NoMatch(InputError):
    """A path or a glob leads to no file."""


def location(path: PathLike, working_folder: str | None = None) -> str:
    text = _text(path)
    place = os.path.join(working_folder or os.getcwd(), text) if is_plain(text) else text
    if _NOT_UTF8.search(place):
        raise UsageError(_not_utf8(place))
    return place


def _not_utf8(path: str) -> str:
    return f"the path {printable(repr(os.fsencode(path))[1:])} is not valid UTF-8; rename the file or folder"


def _text(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike) or not (text := os.fsdecode(path)) or "\0" in text:
        raise UsageError(f"a path is a str or a Path, and not empty; got {path!r}")
    if is_plain(text) and (scheme := re.match(r"[a-z][a-z0-9+]+://", text, re.IGNORECASE)):
        raise UsageError(f"{scheme[0]} is not supported; use a plain path, shared:// or s3://")
    if scheme := re.match(r"(s3|shared):/(?!/)", text):
        raise UsageError(
            f"{text!r} lacks a slash, as Path() and os.path.normpath() drop one; "
            f"give a str that starts with {scheme[1]}://"
        )
    return os.path.expanduser(text) if text.startswith("~/") else text


class Paths:
    """Input paths, resolved against the current working folder now, and expanded at each action.

    With `any_table`, folders of Delta Lake and similar tables are read, not refused. With `like_hadoop`,
    no glob finds a hidden name.
    """

    def __init__(self, paths: PathsLike, any_table: bool = False, like_hadoop: bool = False) -> None:
        several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | io.IOBase)
        self._given = [_text(path) for path in (paths if several else [paths])]  # type: ignore[arg-type,union-attr]
        self._working_folder = os.getcwd()
        self._any_table = any_table
        self._like_hadoop = like_hadoop
        if not self._given:
            raise InputError("no input paths were given")

    def files(self, stores: Stores) -> FileInput:
        tables: dict[str, dict[str, str | None]] = {}
        missed: list[str] = []
        try:
            matches = [self._expand(given, stores, tables, missed) for given in self._given]
        except OSError as error:
            if error.filename is None:
                raise
            raise InputError(f"cannot read {printable(str(error.filename))}: {error.strerror}") from None
        found = sorted(matches[0] if len(matches) == 1 else _deduplicated(matches), key=itemgetter(0))
        files = FileInput()
        add = files.files.add
        for name, place, info in found:
            if not place.isascii() and _NOT_UTF8.search(place):
                raise InputError(_not_utf8(os.fsdecode(name)))
            add(location=place, name=name, size=info.size, version=info.version)
        if missed and (unread := set(missed) - {os.fsdecode(name) for name, _, _ in found}) and sys.stderr:
            print(f"mapmill: {_passed_over(unread)}", file=sys.stderr)
        return files

    def _expand(
        self, given: str, stores: Stores, tables: dict[str, dict[str, str | None]], missed: list[str]
    ) -> list[_File]:
        start, pattern = given, []
        store, path = stores.resolve(location(given, self._working_folder))
        info = store.stat(path)
        if info is None and (wildcard := WILDCARD.search(given)):
            cut = given.rfind("/", 0, wildcard.start()) + 1
            start, pattern = given[:cut], given[cut:].split("/")
            store, path = stores.resolve(location(start or ".", self._working_folder))
            info = store.stat(path)
        known = None if self._any_table else tables.setdefault(_store_name(given), {})
        search = GlobWalk(store, known, self._like_hadoop)
        matches = dict(search.walk(info, start, pattern)) if info else {}
        hidden = [] if self._like_hadoop else search.missed(matches)
        missed += hidden
        plain = is_plain(given)
        relative = plain and not os.path.isabs(given)
        if not matches:
            where = f" (in {self._working_folder})" if relative else ""
            raise NoMatch(
                f"no input file matches {given}{where}" + (f"; {_passed_over(hidden)}" if hidden else "")
            )
        files, folder = [], os.path.join(self._working_folder, "") if relative else ""
        for name, match in matches.items():
            if plain and not match.size and not os.path.isfile(folder + name):
                raise InputError(
                    f"{name} is a pipe or a device, which tasks cannot share; save it to a file first"
                )
            files.append((name.encode(_NAME_ENCODING, "surrogateescape"), folder + name, match))
        return files


def _store_name(path: str) -> str:
    return "" if is_plain(path) else "/".join(path.split("/")[:3])


def _deduplicated(matches: list[list[_File]]) -> Iterator[_File]:
    """A file that several paths lead to keeps the name that the first gives it.

    A link to a file counts as a file of its own, since caches of data sets link equal files to one copy.
    """
    real_folder = cache(os.path.realpath)

    def identity(place: str) -> tuple[str, str]:
        folder, _, name = place.rpartition("/")
        return real_folder(folder or "/") if is_plain(place) else folder, name

    seen: set[tuple[str, str]] = set()
    for files in matches:
        identities = [identity(place) for _, place, _ in files]
        yield from (file for file, own in zip(files, identities, strict=True) if own not in seen)
        seen.update(identities)


def _passed_over(names: Iterable[str]) -> str:
    names = sorted(set(names))
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    shown = printable(", ".join(names[:_NAMES_SHOWN]))
    return (
        f"passed over {shown}{more}, as names that start with _ are hidden; "
        'name them outright, or for files use a glob with their ending, such as "*.csv"'
    )
