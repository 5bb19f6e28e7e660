"""Wait until files, and the folders that name them, are on disk."""

import os
from collections.abc import Iterable
from contextlib import suppress


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_folders(folders: Iterable[str], top: str) -> None:
    """These folders and those above them up to `top`, since a new folder is itself a name in its parent."""
    done = set()
    for folder in folders:
        while folder not in done:
            done.add(folder)
            with suppress(PermissionError):  # A folder that this user may not read is none that we made.
                sync(folder)
            if folder != top:
                folder = os.path.dirname(folder)
