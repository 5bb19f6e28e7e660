"""What a client needs to know of a cluster, however it was started."""

from abc import ABC, abstractmethod

from mapmill import settings


class Launcher(ABC):
    secret: str | None = None
    shares_disk = False
    """The workers see this process's files under the same paths."""
    store_folder: str | None = None
    """The cluster's store, where this process can open it directly."""
    outlives_client = False
    in_process = False
    master_may_restart = True
    """A master that has gone away may come back, and is worth waiting for."""

    @abstractmethod
    def address(self) -> str:
        """Where the master listens. Blocks until a starting master is ready."""

    def failure(self) -> str | None:
        """Why the cluster has failed permanently, or None if it has not."""
        return None

    @abstractmethod
    def stop(self) -> None:
        """End and remove all that was started."""


class ExistingCluster(Launcher):
    """A cluster that somebody else has started."""

    outlives_client = True

    def __init__(self, address: str, secret: str | None) -> None:
        self._address = address
        self.secret = secret or settings.known_secret()

    def address(self) -> str:
        return self._address

    def stop(self) -> None:
        """The cluster keeps running, since this process did not start it."""
