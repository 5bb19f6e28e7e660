"""The ways to get a cluster. Each imports only what it needs, so that an embedded one starts at once."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mapmill import settings
from mapmill.arguments import flag, text, whole_number
from mapmill.launchers.base import ExistingCluster
from mapmill.launchers.embedded import Embedded
from mapmill.session import exit_and_fork
from mapmill.session.current import check_can_start
from mapmill.session.session import Session
from mapmill_common.errors import UsageError

if TYPE_CHECKING:
    from mapmill.dataset import Job


class Cluster(Session):
    """A master and its workers. Inside `with cluster:` actions run there, and leaving the block closes it."""

    def job(self, job_id: str) -> Job:
        """A job that was submitted earlier, by any client."""
        from mapmill.dataset import Job

        return Job(self, self.link.status(text("job_id", job_id, "20240501-093000-1a2b3c4d5e")))


def connect(address: str, secret: str | None = None) -> Cluster:
    """Reach the master at HOST:PORT.

    The secret defaults to MAPMILL_SECRET, or else to the one that `mapmill master` stored on this machine.
    """
    check_can_start()
    text("address", address, settings.DEFAULT_ADDRESS)
    if secret is not None and not isinstance(secret, str):
        raise UsageError(f'secret must be text, not {type(secret).__name__}; a port goes in "HOST:PORT"')
    return Cluster(ExistingCluster(address, secret)).check_reachable()


def local(workers: int | None = None, memory: int | str | None = None, inline: bool = False) -> Cluster:
    """Start a cluster on this machine.

    workers: how many executors run side by side. Default: MAPMILL_SLOTS, or one for each core; inline, one.
    memory: the engine's budget in each executor, like "512MB", and 256 MB or more. Default: MAPMILL_MEMORY.
    inline: run functions in this process, where `breakpoint()` and mocks work.
    """
    check_can_start()
    slots, memory_bytes = settings.worker_size(workers, memory)
    if flag("inline", inline):
        exit_and_fork.note_grpc_in_use()
        from mapmill.launchers.inline import Inline

        return Cluster(Inline(workers or 1, memory_bytes))
    return Cluster(Embedded(slots, memory_bytes))


def on_ray(
    address: str | None = None, workers: int | None = None, shared: str | os.PathLike[str] | None = None
) -> Cluster:
    """Start a master and workers as actors on a running Ray cluster. Closing the result removes them.

    address: as for `ray.init`. Default: the cluster that this process or this machine is part of.
    workers: how many, each with one slot and one of Ray's CPUs. Default: one for each CPU of the cluster.
    shared: a folder or s3:// prefix that all nodes reach. Without it, files go through the master.
    """
    check_can_start()
    count = None if workers is None else whole_number("workers", workers, 1)
    if address is not None:
        text("address", address, "auto")
    if shared is not None:
        shared = text(
            "shared", os.fspath(shared) if isinstance(shared, os.PathLike) else shared, "/mnt/shared"
        )
    exit_and_fork.note_grpc_in_use()
    from mapmill.launchers.ray_cluster import RayCluster

    return Cluster(RayCluster(address, count, shared))
