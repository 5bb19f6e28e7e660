"""`on_ray`, apart from the modules that import Ray, which is large and optional."""

import os

from mapmill.arguments import text, whole_number
from mapmill.cluster import Cluster, check_can_start
from mapmill.session import exit_and_fork as lifetime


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
    lifetime.note_grpc_in_use()
    from mapmill.launchers.ray_cluster import RayCluster

    return Cluster(RayCluster(address, count, shared))
