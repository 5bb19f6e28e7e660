"""Put the parts of a committed output where other programs look for them. See s3_publishing.py."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mapmill_common.errors import OutputError, RequestFailed, StoreError
from mapmill_common.store.base import PublishingInterrupted
from mapmill_common.store.publishing import PART_NAME, SUCCESS
from mapmill_common.store.s3.bucket import Bucket
from mapmill_common.store.s3.client import PARALLEL_REQUESTS
from mapmill_common.store.s3.commits import (
    HIDDEN,
    STAGED,
    Commit,
    lost_parts,
    read_commit,
    staged_files,
    staged_key,
    staging,
    write_commit,
)

LEASE_SECONDS = 30.0
_ABANDONED_SECONDS = 24 * 3600

_Step = set[Callable[[], None]]
"""Requests that may run side by side. Those that are done leave the set."""


class Lease(NamedTuple):
    """Our last write of the commit."""

    etag: str
    began_at: float


class _Replaced(Exception):
    """A later publisher has taken the folder."""


class Settler:
    def __init__(
        self, bucket: Bucket, folder: str, commit: Commit, lease: Lease | None, before: Commit | None
    ) -> None:
        """`before` is the commit that this one replaced."""
        self._bucket = bucket
        self._folder = folder
        self._commit = commit
        self._lease = lease
        self._before = before
        self._steps: list[_Step] = [
            {self._disarm_earlier_publisher},
            {self._delete_success},
            {partial(self._copy_out, name) for name in commit.parts},
            {self._delete_old_parts},
            {partial(self._copy_out, SUCCESS)},
        ]

    def settle(self) -> None:
        """After an interruption, it goes on from where it was."""
        try:
            if self._lease is None:
                self._regain_lease()
            if not self._commit.settled:
                for step in self._steps:
                    self._run(step)
                self._renew(replace(self._commit, settled=True))
        except _Replaced:
            pass  # The output was published, and has been overwritten since.
        except (StoreError, OSError) as error:
            self._lease = None
            raise PublishingInterrupted(str(error), True, self.settle) from error
        self._sweep()

    def _disarm_earlier_publisher(self) -> None:
        """Should it only have been frozen, it then has nothing left to copy over our parts."""
        if self._before and not self._before.settled:
            self._bucket.delete_under(staging(self._folder, self._before.token))

    def _delete_success(self) -> None:
        # Looking first lets keys that may not delete write a new folder.
        if self._bucket.head(self._folder + SUCCESS):
            self._bucket.delete([self._folder + SUCCESS])

    def _copy_out(self, name: str) -> None:
        source = staged_key(self._folder, self._commit.token, name)
        self._bucket.copy(self._bucket.name, source, self._folder + name)

    def _delete_old_parts(self) -> None:
        present = {info.path.removeprefix(self._folder) for info in self._bucket.scan(self._folder)}
        old = sorted(filter(PART_NAME.fullmatch, present.difference(self._commit.parts)))
        self._bucket.delete([self._folder + name for name in old])

    def _sweep(self) -> None:
        """Remove our staged copies, and those that earlier publishers have left."""
        spent = tuple(
            staging(self._folder, commit.token) for commit in (self._commit, self._before) if commit
        )
        abandoned = time.time() - _ABANDONED_SECONDS
        with suppress(StoreError, OSError):  # The output is whole either way.
            hidden = self._bucket.scan(self._folder + HIDDEN, deep=True)
            staged = [info for info in hidden if info.path.endswith(STAGED)]
            keys = [
                info.path for info in staged if info.path.startswith(spent) or info.modified_at < abandoned
            ]
            standing, _ = read_commit(self._bucket, self._folder)
            if standing and not standing.settled:  # However old its copies are, they are the output.
                keys = [key for key in keys if not key.startswith(staging(self._folder, standing.token))]
            self._bucket.delete(keys)

    def _run(self, step: _Step) -> None:
        def make(request: Callable[[], None]) -> None:
            request()
            step.remove(request)

        self._keep_lease()
        pool = ThreadPoolExecutor(PARALLEL_REQUESTS)
        try:
            pending = {pool.submit(make, request) for request in list(step)}
            while pending:
                done, pending = wait(pending, LEASE_SECONDS / 10, "FIRST_EXCEPTION")
                self._keep_lease()
                for request in done:
                    request.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _keep_lease(self) -> None:
        if self._lease is None or time.monotonic() - self._lease.began_at > LEASE_SECONDS / 10:
            self._renew(self._commit)

    def _regain_lease(self) -> None:
        self._commit, etag = self._read_own_commit()
        if not self._commit.settled:
            is_whole = staged_files(self._bucket, self._folder, self._commit) is not None
            self._lease = Lease(etag, 0.0)
            self._renew(self._commit)
            if not is_whole:  # The renewal has shown that no later publisher removed them.
                raise OutputError(lost_parts(self._bucket, self._folder))

    def _renew(self, commit: Commit) -> None:
        assert self._lease
        began = time.monotonic()
        write = partial(write_commit, self._bucket, self._folder, commit)
        # A write that was repeated because its answer got lost is refused by its own first try.
        etag = write(self._lease.etag) or write(self._read_own_commit()[1])
        if etag is None:
            raise RequestFailed(f"{self._bucket.url(self._folder)}: the server refuses to renew the commit")
        self._commit, self._lease = commit, Lease(etag, began)

    def _read_own_commit(self) -> tuple[Commit, str]:
        found, etag = read_commit(self._bucket, self._folder)
        if found is None or etag is None:
            raise OutputError(f"{self._bucket.url(self._folder)} was deleted while it was written")
        if found.token != self._commit.token:
            raise _Replaced
        return found, etag
