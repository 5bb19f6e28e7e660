"""A master that runs beside other work in this process."""

import asyncio
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from mapmill_master.server import MasterSettings, serve

# gRPC's asyncio layer serves one event loop in a process, so all masters share this one.
_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, name="mapmill-master", daemon=True).start()


class MasterThread:
    def __init__(self, settings: MasterSettings) -> None:
        """Returns once the master listens, or raises the error that stopped it from starting."""
        ready: Future[str] = Future()
        self._stop = asyncio.Event()
        self.ended = asyncio.run_coroutine_threadsafe(serve(settings, ready.set_result, self._stop), _loop)
        either: list[Future[Any]] = [ready, self.ended]
        wait(either, return_when=FIRST_COMPLETED)
        if not ready.done():
            self.ended.result()
        self.address = ready.result()

    def stop(self) -> None:
        """Stop the master, and raise its error if it has failed."""
        _loop.call_soon_threadsafe(self._stop.set)
        self.ended.result()
