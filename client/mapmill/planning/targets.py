"""What planning asks of the cluster that a job is for."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

from mapmill_common.errors import UsageError
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.store.base import Store
from mapmill_common.store.locations import Stores


class Target(Protocol):
    shares_disk: bool

    @property
    def cluster_id(self) -> str | None: ...

    @property
    def stores(self) -> Stores: ...

    def blob(self, data: bytes) -> Blob: ...

    def upload_file(self, local_path: str, own_name: str | None = None) -> str: ...


class DryRun(Stores):
    """The target of `explain()`. It uploads nothing, and needs a cluster only to list `shared://` files."""

    shares_disk = True
    cluster_id = None

    def __init__(self, open_shared: Callable[[], Store]) -> None:
        self._open_shared = open_shared
        self.stores = self

    @cached_property
    def shared(self) -> Store:  # type: ignore[override]
        return self._open_shared()

    def blob(self, data: bytes) -> Blob:
        return Blob()

    def upload_file(self, local_path: str, own_name: str | None = None) -> str:
        return ""


def check_local_only(target: Target, local_only_reason: str) -> None:
    if local_only_reason and not target.shares_disk:
        raise UsageError(local_only_reason)
