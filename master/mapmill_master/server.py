"""Put a master together, and run it until it is told to stop."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import grpc

from mapmill_common.proto import files_pb2_grpc, master_pb2, master_pb2_grpc
from mapmill_common.rpc.channels import SERVER_OPTIONS, bind
from mapmill_common.store.locations import Stores, open_store
from mapmill_master.driver import Driver
from mapmill_master.monitor.view import MasterView
from mapmill_master.rpc import file_service
from mapmill_master.rpc.master_service import MasterService
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.storage.housekeeper import Housekeeper
from mapmill_master.storage.upload_locks import UploadLocks

SERVICE_NAME = master_pb2.DESCRIPTOR.services_by_name["Master"].full_name


@dataclass(frozen=True)
class MasterSettings:
    listen: str  # HOST:PORT, where port 0 picks a free one, or unix:PATH
    secret: str | None
    state: str | None  # the journal's folder; with None the state is in memory only
    shared: str
    http: str | None = None
    embedded: bool = False


async def serve(settings: MasterSettings, on_ready: Callable[[str], None], stop: asyncio.Event) -> None:
    async with AsyncExitStack() as stack:
        stores = Stores(open_store(settings.shared))
        driver = _open_driver(settings, stack)
        upload_locks = UploadLocks()
        housekeeper = Housekeeper(driver, stores, upload_locks)
        driver.on_store_decision = housekeeper.carry_out
        if _share_a_disk(settings.state, stores.shared.local_path("")):
            driver.on_disk_full = housekeeper.make_room
        stack.callback(housekeeper.close)
        stack.push_async_callback(driver.close)

        server = grpc.aio.server(options=SERVER_OPTIONS)
        service = MasterService(driver, stores, settings.embedded)
        driver.on_notice = service.add_notice
        master_pb2_grpc.add_MasterServicer_to_server(service, server)
        files = file_service.FileService(stores.shared, service.cluster_id, upload_locks)
        files_pb2_grpc.add_FilesServicer_to_server(files, server)
        if not settings.embedded:  # no tool can find an embedded master, and imports delay its script
            await _add_health_and_reflection(server)
        address = bind(server, settings.listen, settings.secret)
        await server.start()
        stack.push_async_callback(server.stop, None)
        stack.callback(setattr, driver, "is_closing", True)

        if settings.http:
            from mapmill_master.monitor.server import start_monitor

            monitor = start_monitor(settings.http, MasterView(driver.scheduler), stores.shared)
            stack.callback(monitor.close)

        for work in (driver.keep_time(), housekeeper.clean_periodically(), service.drop_old_logs()):
            driver.spawn(work)
        on_ready(address)
        stopped = asyncio.create_task(stop.wait())
        stack.callback(stopped.cancel)
        endings: list[asyncio.Future[Any]] = [stopped, driver.crash]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        if driver.crash.done():
            driver.crash.result()


def _share_a_disk(state: str | None, store: str | None) -> bool:
    if state is None or store is None:
        return False
    while not os.path.exists(store):  # the store's folder is made with its first file
        store = os.path.dirname(store)
    return os.stat(state).st_dev == os.stat(store).st_dev


def _open_driver(settings: MasterSettings, stack: AsyncExitStack) -> Driver:
    new_cluster_id = os.urandom(8).hex()
    if settings.state is None:
        return Driver(Scheduler(new_cluster_id, 0, time.time(), settings.embedded), None)
    from mapmill_master.storage.journal import StateFolder

    state = StateFolder(settings.state, new_cluster_id)
    stack.callback(state.close)
    journal = state.journal
    scheduler = Scheduler(journal.cluster_id, journal.start_count, time.time(), settings.embedded)
    scheduler.restore(journal.entries())
    return Driver(scheduler, state.commit)


async def _add_health_and_reflection(server: grpc.aio.Server) -> None:
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc
    from grpc_reflection.v1alpha import reflection

    names = (SERVICE_NAME, file_service.SERVICE_NAME)
    checker = health.aio.HealthServicer()
    for name in names:
        await checker.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    reflection.enable_server_reflection((*names, health.SERVICE_NAME, reflection.SERVICE_NAME), server)
