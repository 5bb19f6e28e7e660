"""The embedded cluster on threads of this process, where a debugger and mocks reach the functions."""

import threading
from concurrent.futures import Future

from mapmill.launchers.base import Launcher
from mapmill.launchers.master_and_worker import MasterAndWorker
from mapmill.launchers.scratch import Scratch


class Inline(Launcher):
    shares_disk = True
    in_process = True
    master_may_restart = False

    def __init__(self, slots: int, memory_bytes: int | None) -> None:
        self._scratch = Scratch.create()
        self.store_folder = self._scratch.store
        self._address: Future[str] = Future()
        self._failure: str | None = None
        try:
            listen = f"unix:{self._scratch.socket}"
            self._cluster = MasterAndWorker(self._scratch, listen, None, slots, memory_bytes, in_process=True)
        except BaseException:
            self._scratch.remove()
            raise
        self._thread = threading.Thread(target=self._run, name="mapmill-inline", daemon=True)
        self._thread.start()

    def address(self) -> str:
        return self._address.result()

    def failure(self) -> str | None:
        return self._failure

    def stop(self) -> None:
        self._cluster.worker.stop()
        self._thread.join()
        self._scratch.remove()

    def _run(self) -> None:
        try:
            self._cluster.run(self._address.set_result)
        except Exception as error:
            self._failure = f"the inline cluster failed: {error!r}"
            if not self._address.done():
                self._address.set_exception(error)
