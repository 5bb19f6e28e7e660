"""Keep stored results for as long as the client refers to them."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from mapmill_common.proto.master_pb2 import KeepJobsRequest

RENEW_SECONDS = 10.0
# Releases wait this long, so that a loop of small jobs releases many results in one call.
_RELEASE_SECONDS = 0.1


class Leases:
    """Callers only put on a SimpleQueue, which is safe even in a finalizer. One thread does the rest."""

    def __init__(self, send: Callable[[KeepJobsRequest], object]) -> None:
        self._send = send
        self._changes: SimpleQueue[tuple[str, bool] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="mapmill-leases", daemon=True)
        self._thread.start()

    def keep(self, job_id: str) -> None:
        self._changes.put((job_id, True))

    def release(self, job_id: str) -> None:
        self._changes.put((job_id, False))

    def close(self) -> None:
        """Release every remaining lease."""
        self._changes.put(None)
        self._thread.join()

    def _run(self) -> None:
        kept: set[str] = set()
        released: set[str] = set()
        renew_at, release_at = time.monotonic() + RENEW_SECONDS, math.inf
        while True:
            with suppress(Empty):
                change = self._changes.get(timeout=max(0, min(renew_at, release_at) - time.monotonic()))
                if change is None:
                    self._send_if_any(KeepJobsRequest(release=kept | released))
                    return
                job_id, keep = change
                if keep:
                    kept.add(job_id)
                elif job_id in kept:
                    kept.remove(job_id)
                    released.add(job_id)
                    release_at = min(release_at, time.monotonic() + _RELEASE_SECONDS)
            if time.monotonic() >= min(renew_at, release_at):
                self._send_if_any(KeepJobsRequest(keep=kept, release=released - kept))
                released.clear()
                renew_at, release_at = time.monotonic() + RENEW_SECONDS, math.inf

    def _send_if_any(self, request: KeepJobsRequest) -> None:
        # A lost release is made up for by expiry, and a lost renewal by the next one.
        if request.keep or request.release:
            self._send(request)
