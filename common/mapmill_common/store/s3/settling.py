"""Put the parts of a committed output where other programs look for them. See publishing.py."""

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
from mapmill_common.store.s3.client import PARALLEL_REQUESTS
from mapmill_common.store.s3.commits import HIDDEN, STAGED, Commit, OutputFolder

LEASE_SECONDS = 30.0
_ABANDONED_SECONDS = 24 * 3600

_Step = set[Callable[[], None]]
"""Requests that may run in parallel. A finished request leaves the set, so a resumed step skips it."""


class Lease(NamedTuple):
    """This publisher's last write of the commit."""

    etag: str
    began_at: float


class _Replaced(Exception):
    """A later publisher has taken the folder."""


class Settler:
    def __init__(
        self, folder: OutputFolder, commit: Commit, lease: Lease | None, before: Commit | None
    ) -> None:
        """`before` is the commit that this one replaced."""
        self._bucket = folder.bucket
        self._folder, self._prefix = folder, folder.prefix
        self._commit = commit
        self._lease = lease
        self._before = before
        self._steps: list[_Step] = [
            {self._fence_earlier_publisher},
            {self._delete_success},
            {partial(self._copy_out, name) for name in commit.parts},
            {self._delete_old_parts},
            {partial(self._copy_out, SUCCESS)},
        ]

    def settle(self) -> None:
        """Called again after an interruption, this resumes where it stopped."""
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

    def _fence_earlier_publisher(self) -> None:
        """Delete the earlier publisher's staged copies: if it was only frozen, it could copy over ours."""
        if self._before and not self._before.settled:
            self._bucket.delete_under(self._folder.staging(self._before.token))

    def _delete_success(self) -> None:
        # Looking first lets credentials that may not delete write a new folder.
        if self._bucket.head(self._prefix + SUCCESS):
            self._bucket.delete([self._prefix + SUCCESS])

    def _copy_out(self, name: str) -> None:
        source = self._folder.staged_key(self._commit.token, name)
        self._bucket.copy(self._bucket.name, source, self._prefix + name)

    def _delete_old_parts(self) -> None:
        present = {info.path.removeprefix(self._prefix) for info in self._bucket.scan(self._prefix)}
        old = sorted(filter(PART_NAME.fullmatch, present.difference(self._commit.parts)))
        self._bucket.delete([self._prefix + name for name in old])

    def _sweep(self) -> None:
        """Remove the staged copies of this publisher and of earlier ones."""
        spent = tuple(self._folder.staging(commit.token) for commit in (self._commit, self._before) if commit)
        abandoned = time.time() - _ABANDONED_SECONDS
        with suppress(StoreError, OSError):  # The output is whole either way.
            hidden = self._bucket.scan(self._prefix + HIDDEN, deep=True)
            staged = [info for info in hidden if info.path.endswith(STAGED)]
            keys = [
                info.path for info in staged if info.path.startswith(spent) or info.modified_at < abandoned
            ]
            standing, _ = self._folder.read_commit()
            if standing and not standing.settled:  # An unsettled commit's copies are the output.
                keys = [key for key in keys if not key.startswith(self._folder.staging(standing.token))]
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
            is_whole = self._folder.staged_files(self._commit) is not None
            self._lease = Lease(etag, 0.0)
            self._renew(self._commit)
            if not is_whole:  # The renewal has shown that no later publisher removed the copies.
                raise OutputError(self._folder.lost_parts_message())

    def _renew(self, commit: Commit) -> None:
        assert self._lease
        began = time.monotonic()
        write = partial(self._folder.write_commit, commit)
        # A write that was repeated because its answer got lost is refused by its own first try.
        etag = write(self._lease.etag) or write(self._read_own_commit()[1])
        if etag is None:
            raise RequestFailed(f"{self._folder.url()}: the server refuses to renew the commit")
        self._commit, self._lease = commit, Lease(etag, began)

    def _read_own_commit(self) -> tuple[Commit, str]:
        found, etag = self._folder.read_commit()
        if found is None or etag is None:
            raise OutputError(f"{self._folder.url()} was deleted while it was written")
        if found.token != self._commit.token:
            raise _Replaced
        return found, etag
