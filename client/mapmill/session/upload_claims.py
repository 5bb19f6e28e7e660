"""Delete the uploads that no job needs, from a store that is private to this script.

The master keeps an upload for a day, since it cannot know what a client is about to submit. A cluster's
only client does know. The planning thread claims an upload before checking whether it is in the store.
The claim passes to that thread's next job, until the job ends. The latest job keeps its claims longer,
as the next action often needs the same uploads. A deleted upload is sent again when it is needed.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from weakref import WeakKeyDictionary

from mapmill_common.store.base import Store

# Each submission adds one job and checks this many, so that jobs which nobody waits for cannot pile up.
_JOBS_ASKED_ABOUT = 4


class UploadClaims:
    def __init__(self, store: Store, has_ended: Callable[[str], bool]) -> None:
        self._store = store
        self._has_ended = has_ended
        self._lock = threading.Lock()
        self._uploads: set[str] = set()
        self._planning: WeakKeyDictionary[threading.Thread, set[str]] = WeakKeyDictionary()
        self._running: dict[str, set[str]] = {}
        self._latest: set[str] = set()

    def claim(self, path: str) -> None:
        with self._lock:
            self._planning.setdefault(threading.current_thread(), set()).add(path)
            self._uploads.add(path)

    def submitted(self, job_id: str) -> None:
        """Pass this thread's claims to the job, which the master must know by now."""
        with self._lock:
            earlier = list(islice(self._running, _JOBS_ASKED_ABOUT))
            for other in earlier:
                self._running[other] = self._running.pop(other)  # Move to the back of the queue.
            self._latest = self._planning.pop(threading.current_thread(), set())
            if self._latest:
                self._running[job_id] = self._latest
        self.ended(*filter(self._has_ended, earlier))

    def ended(self, *job_ids: str) -> None:
        with self._lock:
            for job_id in job_ids:
                self._running.pop(job_id, None)
            claimed = self._latest.union(*self._planning.values(), *self._running.values())
            for path in self._uploads - claimed:
                self._uploads.remove(path)
                with suppress(OSError):  # The file is removed later, with the cluster's folder.
                    self._store.delete(path)
