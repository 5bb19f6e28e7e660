"""A worker that serves one master and leaves when that master does."""

import threading
from collections.abc import Callable
from contextlib import closing

import grpc

from mapmill_common.proto.master_pb2 import DescribeRequest
from mapmill_common.rpc.connection import Connection
from mapmill_worker.supervisor.worker import Supervisor, WorkerSettings

_POLL_SECONDS = 0.2


def work_for_master(
    address: str, secret: str, slots: int, timeout_seconds: float, on_connected: Callable[[], None]
) -> None:
    """Raises MasterAway if no master turns up in time, and SecretRefused if it has another secret."""
    with closing(Connection(address, secret, timeout_seconds, timeout_seconds)) as connection:
        cluster_id = connection.cluster_id
        on_connected()
        worker = Supervisor(WorkerSettings(address, secret, None, slots, None))
        left = threading.Event()

        def leave_with_master() -> None:
            while not left.wait(_POLL_SECONDS) and _master_is_alive(connection, cluster_id):
                pass
            worker.stop()

        watcher = threading.Thread(target=leave_with_master, name="mapmill-external-worker", daemon=True)
        watcher.start()
        try:
            worker.run()
        finally:
            left.set()
            watcher.join()


def _master_is_alive(connection: Connection, cluster_id: str) -> bool:
    try:
        return bool(connection.master.Describe(DescribeRequest(), timeout=5.0).cluster_id == cluster_id)
    except grpc.RpcError as error:
        return error.code() == grpc.StatusCode.DEADLINE_EXCEEDED  # a slow master is busy, not gone
