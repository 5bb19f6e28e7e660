"""Which store a location names."""

from mapmill_common.errors import StoreError
from mapmill_common.store.base import Store
from mapmill_common.store.folder import FolderStore

SHARED = "shared://"
S3 = "s3://"


def is_plain(location: str) -> bool:
    return not location.startswith((SHARED, S3))


def open_store(location: str) -> Store:
    """The store that `--shared` names."""
    return _open_s3(*_split_s3(location)) if location.startswith(S3) else FolderStore(location)


def _split_s3(location: str) -> tuple[str, str]:
    bucket, _, path = location.removeprefix(S3).partition("/")
    if not bucket:
        raise StoreError(f"{location!r} names no bucket: write s3://bucket/path")
    return bucket, path


def _open_s3(bucket: str, root: str | None = None) -> Store:
    from mapmill_common.store.s3.store import S3Store

    return S3Store(bucket, root)


class Stores:
    """The cluster's store, and the others that a location can name."""

    disk: Store = FolderStore(None)

    def __init__(self, shared: Store) -> None:
        self.shared = shared

    def resolve(self, location: str) -> tuple[Store, str]:
        """The store and the path in it for `shared://a/b`, `s3://bucket/a/b` or an absolute path."""
        if location.startswith(SHARED):
            return self.shared, location.removeprefix(SHARED)
        if location.startswith(S3):
            bucket, path = _split_s3(location)
            return _open_s3(bucket), path
        if location.startswith("/"):
            return self.disk, location
        raise StoreError(f"{location!r} is not a location: use shared://, s3:// or an absolute path")
