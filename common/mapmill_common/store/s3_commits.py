"""Make an output folder appear whole in an object store, which has no rename.

1. The parts are staged under FOLDER/_mapmill/TOKEN/.
2. One conditional write of FOLDER/_mapmill/commit names them. This is the moment of publishing: before it,
   our readers see the old folder, and after it the new one, by reading the staged copies.
3. The folder is settled for other programs: `_SUCCESS` goes, the parts are copied to their names, old parts
   go, and `_SUCCESS` comes back. The commit is marked as settled, and the staged copies go.

So a publisher may die at any step. One that settles keeps rewriting the commit to show that it lives, and
the next one waits for it; a commit that has stood still for LEASE_SECONDS is taken over.
"""

import hashlib
import io
import json
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial

from mapmill_common.errors import OutputError, StoreError
from mapmill_common.store.base import FileInfo, Part
from mapmill_common.store.publishing import PART_NAME, SUCCESS
from mapmill_common.store.s3_bucket import PARALLEL_REQUESTS, Bucket

HIDDEN = "_mapmill"
LEASE_SECONDS = 30.0
_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Commit:
    token: str
    parts: tuple[str, ...]
    settled: bool = False
    renewal: str = ""
    """Random, so that each write has another ETag."""


def is_published_name(name: str) -> bool:
    return name == SUCCESS or bool(PART_NAME.fullmatch(name))


def staged_key(folder: str, token: str, name: str) -> str:
    # With this ending, no other program's glob for *.csv or *.parquet finds it.
    return f"{_staging(folder, token)}{name}.staged"


def staged_files(bucket: Bucket, folder: str, commit: Commit) -> list[FileInfo]:
    """What an unsettled commit has published, under the keys that it will have."""
    staged = {info.path: info for info in bucket.scan(_staging(folder, commit.token))}
    found = ((name, staged.get(staged_key(folder, commit.token, name))) for name in (*commit.parts, SUCCESS))
    return [info._replace(path=f"{folder}/{name}") for name, info in found if info]


def read_commit(bucket: Bucket, folder: str) -> tuple[Commit, str] | tuple[None, None]:
    """The folder's commit and its ETag."""
    try:
        content, etag = bucket.get(_commit_key(folder))
        fields = json.loads(content)
        return Commit(**fields | {"parts": tuple(fields["parts"])}), etag
    except FileNotFoundError:
        return None, None
    except (ValueError, TypeError, KeyError):
        raise StoreError(f"{bucket.url(_commit_key(folder))} is damaged: delete the folder") from None


def token_of(parts: Sequence[Part]) -> str:
    """The same when a restarted master publishes the same job again, which then goes on where it stopped."""
    sources = [(part.name, part.path) for part in parts]
    return hashlib.sha256(repr(sources).encode() if parts else os.urandom(16)).hexdigest()[:24]


def _commit_key(folder: str) -> str:
    return f"{folder}/{HIDDEN}/commit"


def _staging(folder: str, token: str) -> str:
    return f"{folder}/{HIDDEN}/{token}/"


class Publisher:
    def __init__(self, bucket: Bucket, folder: str, parts: Sequence[Part]) -> None:
        self._bucket = bucket
        self._folder = folder
        self._parts = parts
        self._commit = Commit(token_of(parts), tuple(part.name for part in parts))
        self._etag: str | None = None
        self._renewed_at: float | None = None

    def publish(self, check: Callable[[], None], copy_in: Callable[[Part, str], None]) -> None:
        """`check` raises if the folder may not be written as it is now; `copy_in` copies a part to a key."""
        found, self._etag = read_commit(self._bucket, self._folder)
        if found is None or found.token != self._commit.token:
            check()
            try:
                self._stage(copy_in)
                self._take_folder(check)
            except OutputError:
                self._bucket.delete_under(_staging(self._folder, self._commit.token))
                raise
            self._settle()
        elif not found.settled:
            self._renew()
            self._settle()
        self._sweep()

    def _stage(self, copy_in: Callable[[Part, str], None]) -> None:
        self._run([partial(copy_in, part, self._staged(part.name)) for part in self._parts])
        self._bucket.put(self._staged(SUCCESS), io.BytesIO())

    def _take_folder(self, check: Callable[[], None]) -> None:
        unchanged_since = time.monotonic()
        while True:
            found, etag = read_commit(self._bucket, self._folder)
            check()
            if etag != self._etag:
                self._etag, unchanged_since = etag, time.monotonic()
            free = found is None or found.settled or time.monotonic() - unchanged_since > LEASE_SECONDS
            if free and self._write_commit():
                break
            time.sleep(LEASE_SECONDS / 100)
        if found is not None:
            # Should that publisher only have been frozen, it now has nothing left to copy over our parts.
            self._bucket.delete_under(_staging(self._folder, found.token))

    def _settle(self) -> None:
        bucket, folder = self._bucket, self._folder
        keys = {name: f"{folder}/{name}" for name in self._commit.parts}
        present = {info.path.rpartition("/")[2] for info in bucket.scan(f"{folder}/")}
        old = [f"{folder}/{name}" for name in present - keys.keys() if PART_NAME.fullmatch(name)]
        self._run([partial(bucket.delete, [f"{folder}/{SUCCESS}"])])
        self._run([partial(bucket.copy, bucket.name, self._staged(name), key) for name, key in keys.items()])
        self._run([partial(bucket.delete, old)])
        self._run([partial(bucket.copy, bucket.name, self._staged(SUCCESS), f"{folder}/{SUCCESS}")])
        self._commit = replace(self._commit, settled=True)
        self._renew()

    def _sweep(self) -> None:
        """Remove our staged copies, and those of publishers that died long ago before their commit."""
        ours, abandoned = _staging(self._folder, self._commit.token), time.time() - _ABANDONED_SECONDS
        with suppress(StoreError):  # the output is whole either way
            hidden = self._bucket.scan(f"{self._folder}/{HIDDEN}/", deep=True)
            staged = [info for info in hidden if info.path.endswith(".staged")]
            self._bucket.delete(
                [i.path for i in staged if i.path.startswith(ours) or i.modified_at < abandoned]
            )

    def _run(self, requests: Sequence[Callable[[], None]]) -> None:
        """Make the requests side by side, and keep the lease meanwhile."""
        self._keep_lease()
        pool = ThreadPoolExecutor(PARALLEL_REQUESTS)
        try:
            pending = {pool.submit(request) for request in requests}
            while pending:
                done, pending = wait(pending, LEASE_SECONDS / 10, "FIRST_EXCEPTION")
                self._keep_lease()
                for request in done:
                    request.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _keep_lease(self) -> None:
        if self._renewed_at is not None and time.monotonic() - self._renewed_at > LEASE_SECONDS / 10:
            self._renew()

    def _renew(self) -> None:
        if not self._write_commit():
            raise OutputError(
                f"{self._bucket.url(self._folder)} was replaced or deleted while it was written"
            )

    def _write_commit(self) -> bool:
        began = time.monotonic()
        content = json.dumps(asdict(replace(self._commit, renewal=os.urandom(8).hex()))).encode()
        etag = self._bucket.swap(_commit_key(self._folder), self._etag, content)
        if etag is not None:
            self._etag, self._renewed_at = etag, began
        return etag is not None

    def _staged(self, name: str) -> str:
        return staged_key(self._folder, self._commit.token, name)
