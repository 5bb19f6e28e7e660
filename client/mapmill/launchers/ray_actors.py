"""The master and a worker as Ray actors. Ray restarts one by running its constructor again."""

import os
import threading

import ray

from mapmill_common.errors import MapmillError


class MasterActor:
    def __init__(self, address: str, secret: str, state: str, shared: str) -> None:
        from mapmill.launchers.master_thread import MasterThread
        from mapmill_master.server import MasterSettings

        self._master = MasterThread(MasterSettings(address, secret, state, shared))
        self._master.ended.add_done_callback(lambda _: os._exit(1))  # so that Ray starts another

    def address(self) -> str:
        return self._master.address


class WorkerActor:
    def __init__(self, address: str, secret: str, shared: str, only_on_node: str | None) -> None:
        """With `only_on_node`, workers on other Ray nodes reach the store through the master."""
        from mapmill_worker.supervisor.resources import slots_and_memory
        from mapmill_worker.supervisor.worker import Supervisor, WorkerSettings

        sees_store = only_on_node in (None, ray.get_runtime_context().get_node_id())
        _, one_cores_share = slots_and_memory(None, None)
        settings = WorkerSettings(address, secret, shared if sees_store else None, 1, one_cores_share)
        self._worker = Supervisor(settings)
        self._refusal = ""
        self._thread = threading.Thread(target=self._run, name="mapmill-worker", daemon=True)
        self._thread.start()

    def refusal(self) -> str:
        """Block until the worker has ended, and give the error that ended it."""
        self._thread.join()
        return self._refusal

    def _run(self) -> None:
        try:
            self._worker.run()
        except MapmillError as error:  # a restarted worker would fail in the same way
            self._refusal = str(error)
        finally:
            if not self._refusal:
                os._exit(1)
