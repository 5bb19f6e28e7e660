"""The interface that every store has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from mapmill_common.errors import StoreError


class FileInfo(NamedTuple):
    path: str
    size: int
    version: str
    """What a job pins to detect a change: a modification time and an inode, or an ETag."""
    is_folder: bool = False
    modified_at: float = 0.0
    stamp: int = 0
    """The cache's check for changes. It also shows a write that keeps the version, as `cp -p` can.

    A job does not pin the stamp, because a new mode or hard link changes it too.
    """


Fetch = Callable[[int, int], bytes]
"""Reads a range of one file, given a start and a size."""


class Part(NamedTuple):
    """A finished file that is to be published under `name`."""

    name: str
    store: "Store"
    path: str


class PublishingInterrupted(StoreError):
    """The store failed too late for the folder to be left as it was. `resume` goes on, or raises again."""

    def __init__(self, reason: str, is_published: bool, resume: Callable[[], Any]) -> None:
        super().__init__(reason)
        self.is_published = is_published
        """False means that the outcome is not known yet."""
        self.resume = resume


class Store(ABC):
    """Files by `/`-separated path. A missing file is a FileNotFoundError; a refused path a StoreError."""

    def local_path(self, path: str) -> str | None:
        """Where the file is on this machine, if it is."""
        return None

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None:
        """The file or folder at the path, if there is one."""

    @abstractmethod
    def list(self, folder: str) -> Iterator[FileInfo]:
        """The files and folders directly in a folder, in any order; none if it is missing."""

    @abstractmethod
    def open(self, path: str, version: str = "") -> BinaryIO:
        """A seekable reader. A store that keeps copies serves one only for the `version` given."""

    def ranges(self, path: str, version: str) -> tuple[FileInfo, Fetch]:
        """For a cache: the file's current state, and a function that reads it. Only in network stores."""
        raise NotImplementedError

    @abstractmethod
    def read(self, path: str, start: int, size: int) -> bytes:
        """Up to `size` bytes in one request. A negative `start` counts from the end, as in a slice."""

    def read_pinned(self, path: str, size: int, version: str) -> bytes | None:
        """A small file's content, if the store can read it quickly and it has the pinned size and version."""
        return None

    def reader(self, path: str) -> Callable[[int, int], bytes]:
        """`read`, for many reads of one file."""
        return partial(self.read, path)

    @abstractmethod
    def create(self, path: str, synced: bool = False) -> AbstractContextManager[BinaryIO]:
        """A writer whose file appears whole when the block ends, or not at all. It makes parent folders.

        After a loss of power, a `synced` file is whole or missing; any other may hold the wrong bytes.
        """

    def sync_names(self, paths: Iterable[str]) -> None:  # noqa: B027
        """Make sure that these `synced` files are not missing after a loss of power."""

    def touch(self, path: str) -> None:
        """Set a file's `modified_at` to now. Remote and cached views of a store cannot."""
        raise NotImplementedError

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds. A missing one is no error."""

    @abstractmethod
    def check_destination(self, folder: str, overwrite: bool) -> None:
        """Raise the OutputError that `publish` would raise now."""

    @abstractmethod
    def publish(self, folder: str, parts: Sequence[Part], overwrite: bool) -> None:
        """Make the folder appear with the parts and `_SUCCESS`, whole or not at all.

        After any error but PublishingInterrupted, it has not appeared.
        """

    def finish_publishing(self, folder: str, parts: Sequence[Part]) -> None:  # noqa: B027
        """Finish the work of a publisher that died after the folder had appeared."""
