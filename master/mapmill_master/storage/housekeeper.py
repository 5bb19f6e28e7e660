"""Carry out the scheduler's decisions about files, all inside this cluster's own folder in the store."""

import asyncio
import logging
import posixpath
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from mapmill_common.layout import job_folder, upload_path
from mapmill_common.store.base import FileInfo
from mapmill_common.store.locations import Stores
from mapmill_master.driver import Driver
from mapmill_master.scheduler.outbox import Audit, Decision, Publish, Sweep
from mapmill_master.storage.publisher import OutputPublisher
from mapmill_master.storage.upload_locks import UploadLocks

T = TypeVar("T")

CLEANING_SECONDS = 300.0  # how often the cluster's folder is searched for old uploads and stray files
_SWEEP_SECONDS = 0.2
"""A sweep that keeps a result waits this long, so as not to delay the job's answer to its client."""
_log = logging.getLogger("mapmill.master")


class Housekeeper:
    def __init__(self, driver: Driver, stores: Stores, locks: UploadLocks) -> None:
        self._driver = driver
        self._store = stores.shared
        self._locks = locks
        self._cluster_id = driver.scheduler.cluster_id
        self._publisher = OutputPublisher(driver, stores)
        self._thread = ThreadPoolExecutor(1, "housekeeper")
        self._sweeps: dict[str, Sweep] = {}

    def carry_out(self, decision: Decision) -> None:
        if isinstance(decision, Sweep) and not decision.keep:
            self._sweeps.pop(decision.job_id, None)
            self._thread.submit(_log_errors, partial(self._sweep, decision))
        elif isinstance(decision, Sweep):
            if not self._sweeps:
                asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._start_sweeps)
            self._sweeps[decision.job_id] = decision
        elif isinstance(decision, Audit):
            self._driver.spawn(self._audit(decision))
        elif isinstance(decision, Publish):
            self._driver.spawn(self._publisher.publish(decision))

    def _start_sweeps(self) -> None:
        while self._sweeps:
            _, decision = self._sweeps.popitem()
            self._thread.submit(_log_errors, partial(self._sweep, decision))

    def _sweep(self, decision: Sweep) -> None:
        folder = job_folder(self._cluster_id, decision.job_id)
        for path in self._unwanted(decision) if decision.keep else [folder]:
            self._store.delete(path)

    def _unwanted(self, decision: Sweep) -> list[str]:
        files = self._store.list(job_folder(self._cluster_id, decision.job_id))
        return [info.path for info in files if posixpath.basename(info.path) not in decision.keep]

    async def _audit(self, decision: Audit) -> None:
        folder = job_folder(self._cluster_id, decision.job_id)
        present = await self._in_thread(lambda: {info.path for info in self._store.list(folder)})
        if present is not None and (lost := [path for path in decision.paths if path not in present]):
            with self._driver as scheduler:
                scheduler.files_lost(decision.job_id, lost, f"{lost[0]} is missing")

    async def make_room(self) -> None:
        """Free space on a full disk that the journal shares with the store.

        Files are normally deleted after a journal commit, but that commit needs room, so they go first. If
        the master dies in between, the restored job finds its files lost, and computes them again.
        """
        self._start_sweeps()
        if not await self._sweep_early():
            with self._driver as scheduler:
                scheduler.disk_full()
            await self._sweep_early()

    async def _sweep_early(self) -> bool:
        """Carry out the sweeps that await a commit, and return whether anything was deleted."""
        held = [each for each in self._driver.scheduler.outbox.held() if isinstance(each, Sweep)]
        sweeps = [sweep for sweep in held if await self._in_thread(partial(self._unwanted, sweep))]
        for sweep in sweeps:
            await self._in_thread(partial(self._sweep, sweep))
        return bool(sweeps)

    async def clean_periodically(self) -> None:
        while True:
            await self.clean_store()
            await asyncio.sleep(CLEANING_SECONDS)

    async def clean_store(self) -> None:
        jobs, uploads = (name(self._cluster_id, "").rstrip("/") for name in (job_folder, upload_path))
        for info in await self._in_thread(lambda: list(self._store.list(jobs))) or ():
            with self._driver as scheduler:
                scheduler.lifecycle.sweep(posixpath.basename(info.path))
        for info in await self._in_thread(lambda: list(self._store.list(uploads))) or ():
            if self._driver.scheduler.archive.upload_has_expired(info.path, info.modified_at):
                await self._in_thread(partial(self._delete_unless_renewed, info))

    def _delete_unless_renewed(self, listed: FileInfo) -> None:
        """Delete an upload, unless a client has renewed it since the folder was listed."""
        with self._locks.of(listed.path):
            now = self._store.stat(listed.path)
            # S3 may give the same time to the second in one answer, and more finely in another.
            if now and now.modified_at < listed.modified_at + 1:
                self._store.delete(listed.path)

    async def _in_thread(self, work: Callable[[], T]) -> T | None:
        return await asyncio.get_running_loop().run_in_executor(self._thread, _log_errors, work)

    def close(self) -> None:
        self._start_sweeps()
        self._thread.shutdown()


def _log_errors(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except Exception as error:  # whatever a store raises, the next round tries again
        _log.warning("cannot tidy the store: %s", error)
        return None
