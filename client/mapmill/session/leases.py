"""Keep stored results for as long as the client refers to them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from mapmill_common.proto.master_pb2 import KeepJobsRequest

RENEW_SECONDS = 10.0
# Changes wait this long, so that a loop of small jobs neither wakes the thread nor calls the master for each.
_RELEASE_SECONDS = 0.1


class Leases:
    """Callers only put on a SimpleQueue, which is safe even in a finalizer. One thread does the rest."""

    def __init__(self, send: Callable[[KeepJobsRequest], object]) -> None:
        self._send = send
        self._changes: SimpleQueue[tuple[str, bool] | None] = SimpleQueue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mapmill-leases", daemon=True)
        self._thread.start()

    def keep(self, job_id: str) -> None:
        self._changes.put((job_id, True))

    def release(self, job_id: str) -> None:
        self._changes.put((job_id, False))

    def close(self) -> None:
        """Release every remaining lease."""
        self._changes.put(None)
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        kept: set[str] = set()
        renew_at = time.monotonic() + RENEW_SECONDS
        while True:
            changes = []
            with suppress(Empty):
                changes.append(self._changes.get(timeout=max(0, renew_at - time.monotonic())))
                self._closing.wait(_RELEASE_SECONDS)
                while True:
                    changes.append(self._changes.get_nowait())
            held = set(kept)
            for job_id, keep in filter(None, changes):
                (kept.add if keep else kept.discard)(job_id)
                held |= kept & {job_id}
            if None in changes:
                self._send_if_any(KeepJobsRequest(release=held))
                return
            if held != kept or time.monotonic() >= renew_at:
                self._send_if_any(KeepJobsRequest(keep=kept, release=held - kept))
                renew_at = time.monotonic() + RENEW_SECONDS

    def _send_if_any(self, request: KeepJobsRequest) -> None:
        # A lost release is made up for by expiry, and a lost renewal by the next one.
        if request.keep or request.release:
            self._send(request)
