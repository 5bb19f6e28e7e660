"""The project's Compose cluster, with one slot for each core."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import mapmill as mm
from benchmarks.reporting import CORES


@contextmanager
def on_compose() -> Iterator["mm.Cluster"]:
    """Actions run there only inside `with cluster.as_current()`."""
    from tests.system.deploy.compose import Compose, compose_command

    if not compose_command():
        raise SystemExit("this needs Docker and Compose")
    with Compose() as project:
        project.up(CORES)
        with closing(project.connect()) as cluster:
            yield cluster
