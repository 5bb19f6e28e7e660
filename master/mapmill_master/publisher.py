"""Publish a job's parts at its destination.

Jobs take turns at a destination. In its turn a job checks that the destination is free, journals that it is
publishing, and publishes. So only a job that found it free can, after a restart, claim what stands there.
"""

import asyncio
import posixpath
from weakref import WeakValueDictionary

from mapmill_common.store.base import Part, Store
from mapmill_common.store.locations import Stores
from mapmill_common.store.publishing import SUCCESS
from mapmill_master.driver import Driver
from mapmill_master.scheduler.outbox import Publish

_COMPARE_BYTES = 1 << 20


class Publisher:
    def __init__(self, driver: Driver, stores: Stores) -> None:
        self._driver = driver
        self._stores = stores
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def publish(self, order: Publish) -> None:
        turn = self._turns.setdefault(posixpath.normpath(order.destination.folder), asyncio.Lock())
        async with turn:
            lost: list[str] = []
            error = None
            try:
                lost = await self._publish(order)
            except Exception as failure:  # whatever a store raises ends this job, and not the master
                error = str(failure) or repr(failure)
            with self._driver as scheduler:
                if lost:
                    scheduler.parts_lost(order.job_id, lost)
                else:
                    scheduler.published(order.job_id, error)
            await self._driver.once_durable(None)

    async def _publish(self, order: Publish) -> list[str]:
        """Gives the parts that must be recomputed first, if any."""
        store, folder = self._stores.resolve(order.destination.folder)
        overwrite = order.destination.overwrite
        parts = [Part(part.part_name, self._stores.shared, part.blob.path) for part in order.parts]
        if lost := await asyncio.to_thread(self._lost_parts, order):
            return lost
        if order.resumed and await asyncio.to_thread(_holds, store, folder, parts):
            await asyncio.to_thread(store.finish_publishing, folder, parts)
            return []
        await asyncio.to_thread(store.check_destination, folder, overwrite)
        with self._driver as scheduler:
            is_wanted = scheduler.begin_publishing(order.job_id)
        if await self._driver.once_durable(is_wanted):
            await asyncio.to_thread(store.publish, folder, parts, overwrite)
        return []

    def _lost_parts(self, order: Publish) -> list[str]:
        folders = {posixpath.dirname(part.blob.path) for part in order.parts}
        sizes = {info.path: info.size for folder in folders for info in self._stores.shared.list(folder)}
        return [part.blob.path for part in order.parts if sizes.get(part.blob.path) != part.bytes]


def _holds(store: Store, folder: str, parts: list[Part]) -> bool:
    paths = {posixpath.basename(info.path): info.path for info in store.list(folder)}
    return paths.keys() == {SUCCESS, *(part.name for part in parts)} and all(
        _same_bytes(store, paths[part.name], part) for part in parts
    )


def _same_bytes(store: Store, path: str, part: Part) -> bool:
    with store.open(path) as theirs, part.store.open(part.path) as ours:
        while piece := ours.read(_COMPARE_BYTES):
            if theirs.read(len(piece)) != piece:
                return False
        return not theirs.read(1)
