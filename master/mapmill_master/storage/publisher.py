"""Publish a job's parts at its destination.

Jobs take turns at a destination. In its turn a job checks that the destination is free, journals that it is
publishing, and publishes. So only a job that found it free can, after a restart, claim what stands there.

A job succeeds if its output is published, and fails only if it is not. So while a store cannot say which,
the job waits.
"""

import asyncio
import logging
import posixpath
import time
from collections.abc import Callable
from functools import partial
from weakref import WeakValueDictionary

from mapmill_common.errors import RequestFailed
from mapmill_common.store.base import Part, PublishingInterrupted, Store
from mapmill_common.store.locations import Stores
from mapmill_common.store.publishing import SUCCESS
from mapmill_master.driver import Driver
from mapmill_master.scheduler.outbox import Publish

SETTLING_SECONDS = 60.0  # how long a job waits for other programs to see its published output
LATER_TRY_SECONDS = 300.0
"""The pause between tries after the job has ended. It outlasts an S3 lease, so other jobs get a turn."""
_LATER_TRIES = 288
_FIRST_PAUSE_SECONDS = 0.05
_QUIET_SECONDS = 0.4
_LONGEST_PAUSE_SECONDS = 5.0
_COMPARE_BYTES = 1 << 20
_log = logging.getLogger("mapmill.master")


class OutputPublisher:
    def __init__(self, driver: Driver, stores: Stores) -> None:
        self._driver = driver
        self._stores = stores
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def publish(self, decision: Publish) -> None:
        turn = self._turns.setdefault(posixpath.normpath(decision.destination.folder), asyncio.Lock())
        async with turn:
            lost: list[str] = []
            error = None
            try:
                lost = await self._publish(decision)
            except Exception as failure:  # whatever a store raises ends this job, and not the master
                error = str(failure) or repr(failure)
            with self._driver as scheduler:
                if lost:
                    scheduler.parts_lost(decision.job_id, lost)
                else:
                    scheduler.published(decision.job_id, error)
            await self._driver.once_durable(None)

    async def _publish(self, decision: Publish) -> list[str]:
        """Publish the parts, or return the paths of lost parts that must be recomputed first."""
        location, overwrite = decision.destination.folder, decision.destination.overwrite
        parts = [Part(part.part_name, self._stores.shared, part.blob.path) for part in decision.parts]
        finish = partial(_finish_if_held, self._stores, location, parts)
        if decision.resumed and await self._retry_until_known(decision, finish):
            return []
        if lost := await asyncio.to_thread(self._lost_parts, decision):
            return lost
        store, folder = self._stores.resolve(location)
        await asyncio.to_thread(store.check_destination, folder, overwrite)
        with self._driver as scheduler:
            is_wanted = scheduler.begin_publishing(decision.job_id)
        if await self._driver.once_durable(is_wanted):
            await self._retry_until_known(decision, partial(store.publish, folder, parts, overwrite))
        return []

    async def _retry_until_known(self, decision: Publish, work: Callable[[], bool | None]) -> bool:
        """Run and resume `work` until the store says whether the output is published, and return that."""
        folder, pause = decision.destination.folder, _FIRST_PAUSE_SECONDS
        deadline, has_said_why = None, False
        while True:
            try:
                return await asyncio.to_thread(work) is not False
            except PublishingInterrupted as interruption:
                work, problem = interruption.resume, str(interruption)
                if interruption.is_published and deadline is None:
                    deadline = time.monotonic() + SETTLING_SECONDS
            if deadline is not None and time.monotonic() >= deadline:
                self._tell(
                    decision,
                    f"{folder} is published, and mapmill reads it, but other programs may not see the new "
                    f"parts and {SUCCESS} until a later try works or the folder is written again: {problem}",
                )
                self._driver.spawn(_settle_later(work))
                return True
            if pause >= _QUIET_SECONDS and not has_said_why:
                has_said_why = True
                self._tell(decision, f"waiting for the store, to finish publishing {folder}: {problem}")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _tell(self, decision: Publish, text: str) -> None:
        _log.warning("job %s: %s", decision.job_id, text)
        self._driver.on_notice(decision.job_id, text)

    def _lost_parts(self, decision: Publish) -> list[str]:
        folders = {posixpath.dirname(part.blob.path) for part in decision.parts}
        sizes = {info.path: info.size for folder in folders for info in self._stores.shared.list(folder)}
        return [part.blob.path for part in decision.parts if sizes.get(part.blob.path) != part.bytes]


async def _settle_later(resume: Callable[[], object]) -> None:
    for _ in range(_LATER_TRIES):
        await asyncio.sleep(LATER_TRY_SECONDS)
        try:
            await asyncio.to_thread(resume)
            return
        except PublishingInterrupted as interruption:
            resume = interruption.resume
        except Exception as error:  # The job has ended, so the error is only logged.
            _log.warning("cannot finish publishing: %s", error)
            return


def _finish_if_held(stores: Stores, location: str, parts: list[Part]) -> bool:
    """After a restart: if the destination already holds exactly these parts, finish up and return True."""
    try:
        store, folder = stores.resolve(location)
        is_held = _holds(store, folder, parts)
        if is_held:
            store.finish_publishing(folder, parts)
    except FileNotFoundError:  # A part is lost. The comparison is repeated once it is recomputed.
        return False
    except RequestFailed as error:
        again = partial(_finish_if_held, stores, location, parts)
        raise PublishingInterrupted(str(error), False, again) from error
    return is_held


def _holds(store: Store, folder: str, parts: list[Part]) -> bool:
    paths = {posixpath.basename(info.path): info.path for info in store.list(folder)}
    has_same_names = paths.keys() == {SUCCESS, *(part.name for part in parts)}
    return has_same_names and all(_same_bytes(store, paths[part.name], part) for part in parts)


def _same_bytes(store: Store, path: str, part: Part) -> bool:
    with store.open(path) as theirs, part.store.open(part.path) as ours:
        while piece := ours.read(_COMPARE_BYTES):
            if theirs.read(len(piece)) != piece:
                return False
        return not theirs.read(1)
