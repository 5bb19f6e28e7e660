"""One master and one worker, side by side in this process."""

from collections.abc import Callable

from mapmill.launchers.scratch import Scratch
from mapmill_worker.supervisor.worker import Supervisor, WorkerSettings

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


class MasterAndWorker:
    def __init__(
        self,
        scratch: Scratch,
        listen: str,
        secret: str | None,
        slots: int | None,
        memory_bytes: int | None,
        in_process: bool = False,
    ) -> None:
        """Starts the executors, which load their libraries while `run` loads the master's."""
        self._store, self._listen, self._secret = scratch.store, listen, secret
        host, _, port = listen.rpartition(":")
        self._address = f"{_LOOPBACK_FOR.get(host, host)}:{port}"
        self.worker = Supervisor(
            WorkerSettings(
                self._address,
                secret,
                scratch.store,
                slots,
                memory_bytes,
                in_process=in_process,
                temporary_store=True,
            )
        )

    def run(self, on_ready: Callable[[str], None]) -> None:
        """Serve until the worker is stopped, or either of the two fails."""
        try:
            from mapmill.launchers.master_thread import MasterThread
            from mapmill_master.server import MasterSettings

            embedded = self._listen.startswith("unix:")
            master = MasterThread(
                MasterSettings(self._listen, self._secret, None, self._store, embedded=embedded)
            )
        except BaseException:
            self.worker.stop()
            self.worker.run()  # ends the executors
            raise
        try:
            master.ended.add_done_callback(lambda _: self.worker.stop())
            on_ready(self._address)
            self.worker.run()
        finally:
            master.stop()
