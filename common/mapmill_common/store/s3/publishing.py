"""Make an output folder appear whole in an object store, which has no rename.

1. Stage: the parts are copied to FOLDER/_mapmill/TOKEN/, and each kind of request in step 3 is tried out.
2. Commit: one conditional write of FOLDER/_mapmill/commit names the parts. Before that write, mapmill's
   readers see the old output; after it, they read the new one from the staged copies.
3. Settle (settling.py): the parts are copied to where other programs look, and the staged copies deleted.

So a publisher may die at any step. A failure before the commit is an OutputError and leaves the folder as it
was; one after it is a PublishingInterrupted. A failed write of the commit may still have been carried out, so
the commit is read back; until that works, the PublishingInterrupted says that the outcome is unknown.
A settling publisher holds a lease by rewriting the commit. The next waits, or takes over once that expires.
"""

import io
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from mapmill_common.errors import OutputError, RequestFailed, StoreError
from mapmill_common.store.base import Part, PublishingInterrupted
from mapmill_common.store.publishing import SUCCESS
from mapmill_common.store.s3 import settling
from mapmill_common.store.s3.client import PARALLEL_REQUESTS
from mapmill_common.store.s3.commits import Commit, OutputFolder, token_of
from mapmill_common.store.s3.settling import Settler

_COMMIT_TRIES = 3


class Publisher:
    def __init__(
        self,
        folder: OutputFolder,
        parts: Sequence[Part],
        check: Callable[[], bool],
        copy_in: Callable[[Part, str], None],
    ) -> None:
        """`check` raises if the folder may not be written as it is now, and says whether it exists.

        `copy_in` copies a part to a key.
        """
        self._bucket = folder.bucket
        self._folder = folder
        self._parts = parts
        self._check = check
        self._copy_in = copy_in
        self._commit = Commit(token_of(parts), tuple(part.name for part in parts))
        self._began_staging = self._may_delete = False
        self._before: Commit | None = None
        """The commit that this publisher is to replace."""
        self._etag: str | None = None
        self._unchanged_since = time.monotonic()
        self._failed_writes: list[StoreError] = []
        """The errors from our tries to write over `_before`."""
        self._in_doubt = False
        """Whether our last write of the commit has yet to be read back."""

    def publish(self) -> None:
        try:
            settler = self._take_folder()
        except (OutputError, StoreError, OSError) as error:
            if self._in_doubt and isinstance(error, RequestFailed):
                raise PublishingInterrupted(str(error), False, self.publish) from error
            self._discard()
            if isinstance(error, OutputError):
                raise
            raise OutputError(f"cannot write {self._folder.url()}: {error}") from error
        settler.settle()

    def _take_folder(self) -> Settler:
        while True:
            found, etag = self._folder.read_commit()
            self._in_doubt = False
            if found and found.token == self._commit.token:
                return Settler(self._folder, found, None, self._before)
            if etag != self._etag:
                self._before, self._etag, self._unchanged_since = found, etag, time.monotonic()
                self._failed_writes.clear()
            if len(self._failed_writes) >= _COMMIT_TRIES:
                raise self._failed_writes[-1]
            # A failed write may arrive late, and the check would then refuse our own output.
            if not self._failed_writes and not self._get_ready():
                continue
            began = time.monotonic()
            if etag := self._write_commit():
                lease = settling.Lease(etag, began)
                return Settler(self._folder, self._commit, lease, self._before)

    def _get_ready(self) -> bool:
        """Whether to write the commit now. If not, time has passed, and the folder needs another look."""
        if self._check() and not self._may_delete:
            # Delete a missing object, so that a lack of that right shows while the old output is whole.
            self._bucket.delete([f"{self._folder.prefix}part-00000.{self._commit.token}"])
            self._may_delete = True
        if not self._began_staging:
            self._stage()
            return False
        is_abandoned = time.monotonic() - self._unchanged_since > settling.LEASE_SECONDS
        if self._before is None or self._before.settled or is_abandoned:
            return True
        time.sleep(settling.LEASE_SECONDS / 100)
        return False

    def _stage(self) -> None:
        self._began_staging = True
        # `_SUCCESS` is made by a copy, so that a server which refuses copies fails before the commit.
        self._bucket.put(self._staged("empty"), io.BytesIO())
        self._bucket.copy(self._bucket.name, self._staged("empty"), self._staged(SUCCESS))
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            list(pool.map(self._copy_in, self._parts, [self._staged(part.name) for part in self._parts]))

    def _write_commit(self) -> str | None:
        self._in_doubt = True
        try:
            etag = self._folder.write_commit(self._commit, self._etag)
        except RequestFailed as error:
            self._failed_writes.append(error)
            return None
        if etag is None:
            self._failed_writes.append(StoreError("the server refuses a conditional write that should pass"))
        return etag

    def _discard(self) -> None:
        # A write that got no answer could still arrive, and a commit without parts would hide the old ones.
        may_arrive = any(type(error) is RequestFailed for error in self._failed_writes)
        if self._began_staging and not may_arrive:
            with suppress(StoreError, OSError):  # A later publisher removes what is left.
                self._bucket.delete_under(self._folder.staging(self._commit.token))

    def _staged(self, name: str) -> str:
        return self._folder.staged_key(self._commit.token, name)
