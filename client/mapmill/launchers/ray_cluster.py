"""A master and workers on an existing Ray cluster, which gives the machines, placement and restarts."""

import os
import socket
import time
from contextlib import ExitStack, closing
from typing import Any

from mapmill.launchers.base import Launcher
from mapmill_common.errors import ClusterError, UsageError
from mapmill_common.proto.master_pb2 import ListWorkersRequest
from mapmill_common.rpc.connection import Connection
from mapmill_common.rpc.secret import new_secret
from mapmill_common.store.locations import is_plain
from mapmill_worker.reaper import Reaper

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from mapmill.launchers.ray_actors import MasterActor, WorkerActor
except ModuleNotFoundError as error:
    raise UsageError("on_ray needs Ray: pip install 'mapmill[ray]'") from error

_JOIN_SECONDS = 60.0


class RayCluster(Launcher):
    def __init__(self, address: str | None, workers: int | None, shared: str | None) -> None:
        self.secret = new_secret()
        self._undo = ExitStack()
        try:
            self._attach(address)
            self._start(workers, shared)
        except BaseException as error:
            self.stop()
            if isinstance(error, ray.exceptions.RayError):
                raise ClusterError(
                    f"mapmill, which every node needs installed, could not start on Ray: {error}"
                ) from error
            raise

    def address(self) -> str:
        return self._address

    def stop(self) -> None:
        self._undo.close()

    def _attach(self, address: str | None) -> None:
        if not ray.is_initialized():
            try:
                ray.init(address=address or "auto", logging_level="ERROR")
            except ConnectionError as error:
                raise ClusterError(
                    f"no Ray cluster was found; start one with `ray start`: {error}"
                ) from error
            self._undo.callback(ray.shutdown)
        if ray.util.client.ray.is_connected():
            raise UsageError(
                "on_ray keeps its master on the caller's node, so it cannot work through ray://. "
                "Run the script on a node of the cluster, as `ray job submit` does"
            )

    def _start(self, workers: int | None, shared: str | None) -> None:
        scratch = Reaper("ray")
        self._undo.callback(scratch.reap)
        node = ray.get_runtime_context().get_node_id()
        store = shared or os.path.join(scratch.folder, "store")
        if is_plain(store):
            store = self.store_folder = os.path.abspath(store)
        # A restarted master must listen where it did before, so the port is chosen here.
        self._address = _free_address(ray.util.get_node_ip_address())
        free_cores = int(ray.available_resources().get("CPU", 0))
        count = workers or max(1, int(ray.cluster_resources().get("CPU", 0)))

        pinned = NodeAffinitySchedulingStrategy(node, soft=False)
        state = os.path.join(scratch.folder, "state")
        master = self._actor(MasterActor, 0, pinned, state, store)
        actors = [
            self._actor(WorkerActor, 1, "SPREAD", store, None if shared else node) for _ in range(count)
        ]
        ray.get(master.address.remote())
        self._await_workers(actors, min(count, free_cores))

    def _actor(self, kind: type, cores: int, placement: object, *arguments: object) -> Any:
        restartable = ray.remote(
            num_cpus=cores, max_restarts=-1, max_task_retries=-1, scheduling_strategy=placement
        )
        actor = restartable(kind).remote(self._address, self.secret, *arguments)
        self._undo.callback(ray.kill, actor)
        return actor

    def _await_workers(self, actors: list[Any], count: int) -> None:
        """Wait for the workers that Ray has room for, so that an unreachable store is reported at once."""
        refusals = {_refusal_of(actor): actor for actor in actors}
        until = time.monotonic() + _JOIN_SECONDS
        with closing(Connection(self._address, self.secret)) as connection:
            while time.monotonic() < until:
                if len(connection.call(connection.master.ListWorkers, ListWorkersRequest()).workers) >= count:
                    return
                for refused in ray.wait(list(refusals), timeout=0.05)[0]:
                    actor = refusals.pop(refused)
                    try:
                        raise ClusterError(f"a worker could not join: {ray.get(refused)}")
                    except ray.exceptions.ActorUnavailableError:  # Ray is restarting it
                        refusals[_refusal_of(actor)] = actor


def _refusal_of(actor: Any) -> Any:
    """Without retries: the call is still open when the actor is removed, and Ray would log a retry."""
    return actor.refusal.options(max_task_retries=0).remote()


def _free_address(host: str) -> str:
    with socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        port = probe.getsockname()[1]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
