"""Locks that keep an expired upload from being deleted while a client begins to use it again.

The housekeeper looks at an upload's age and then deletes it. The file service renews an upload and then tells
the client that it is there. Each holds the upload's lock over both steps.
"""

import threading
from contextlib import AbstractContextManager
from weakref import WeakValueDictionary


class UploadLocks:
    def __init__(self) -> None:
        self._table_lock = threading.Lock()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def of(self, path: str) -> AbstractContextManager[object]:
        with self._table_lock:
            return self._locks.setdefault(path, threading.Lock())
