"""`mapmill master` and `mapmill worker`."""

import logging
import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mapmill import settings
from mapmill.arguments import whole_number
from mapmill.cli.flags import MasterFlag, StateFlag
from mapmill.cli.secret import cluster_secret
from mapmill.options import memory_budget
from mapmill_common.rpc.secret import is_loopback
from mapmill_common.sizes import parse_size

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_log = logging.getLogger("mapmill")


def master(
    *,
    listen: Annotated[str, Parameter(env_var="MAPMILL_LISTEN")] = settings.DEFAULT_ADDRESS,
    http: Annotated[str, Parameter(env_var="MAPMILL_HTTP")] = "127.0.0.1:8080",
    state: Annotated[Path | None, Parameter(env_var="MAPMILL_STATE")] = None,
    shared: Annotated[str | None, Parameter(env_var="MAPMILL_SHARED")] = None,
) -> None:
    """Run the master, which takes jobs and hands their tasks to workers.

    Workers and clients need its secret. That is MAPMILL_SECRET, or else one that it makes and keeps in the
    state folder; `mapmill secret` prints it. After a restart with the same folders, its jobs go on.

    Args:
        listen: HOST:PORT for workers and clients. Use 0.0.0.0:50051 to take them from other machines.
        http: HOST:PORT for the status page and /metrics, or "off".
        state: A folder on a local disk for the journal and the secret. Default: ~/.local/state/mapmill.
        shared: The store: a folder, or s3://bucket/prefix. Default: "shared" in the state folder.
    """
    import asyncio

    from mapmill_master.server import MasterSettings, serve

    folder = settings.state_folder(state)
    store = shared or str(folder / "shared")
    chosen = MasterSettings(listen, cluster_secret(folder), str(folder), store, _unless_off(http))

    async def serve_until_signal() -> None:
        stop = asyncio.Event()
        for number in _STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await serve(chosen, lambda address: _log.info("the master listens on %s", address), stop)

    log_to_stderr()
    asyncio.run(serve_until_signal())


def worker(
    *,
    master: MasterFlag = settings.DEFAULT_ADDRESS,
    shared: Annotated[str | None, Parameter(env_var="MAPMILL_SHARED")] = None,
    slots: Annotated[int | None, Parameter(env_var="MAPMILL_SLOTS")] = None,
    memory: Annotated[str | None, Parameter(env_var="MAPMILL_MEMORY")] = None,
    cache: Annotated[str | None, Parameter(env_var="MAPMILL_CACHE")] = None,
    http: Annotated[str, Parameter(env_var="MAPMILL_HTTP")] = "off",
    state: StateFlag = None,
) -> None:
    """Run a worker, which pulls tasks from the master.

    It waits for a master that is away. On SIGTERM it hands its tasks back and leaves at once.

    Args:
        shared: The master's store, as this machine sees it. Without it, files go through the master.
        slots: How many tasks run side by side. Default: one for each core.
        memory: The engine's budget for each slot, like 512MB; at least 256MB. Default: from the machine's.
        cache: Disk for copies of remote input, like 20GB, or 0. Default: a tenth of what is free, up to 4GB.
        http: HOST:PORT for /metrics, or "off".
    """
    from mapmill_worker.supervisor.worker import Supervisor, WorkerSettings

    if slots is not None:
        whole_number("--slots", slots, 1)
    # A worker on the master's machine may start first, and must then make the secret for both.
    secret = cluster_secret(state) if is_loopback(master) else settings.known_secret(state)
    log_to_stderr()
    memory_bytes, cache_bytes = memory_budget(memory), parse_size(cache) if cache else None
    metrics = _unless_off(http)
    chosen = WorkerSettings(master, secret, shared, slots, memory_bytes, metrics, cache_bytes=cache_bytes)
    supervisor = Supervisor(chosen)
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: supervisor.stop())
    supervisor.run()


def log_to_stderr(level: int = logging.INFO) -> None:
    logging.basicConfig(level=level, format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")


def _unless_off(http: str) -> str | None:
    return None if http == "off" else http
