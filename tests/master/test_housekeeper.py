import asyncio
import os
import time

from mapmill_common.layout import upload_path
from mapmill_common.store.folder import FolderStore
from mapmill_common.store.locations import Stores
from mapmill_master.driver import Driver
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.storage.housekeeper import Housekeeper
from mapmill_master.storage.upload_locks import UploadLocks


def test_an_old_upload_that_a_client_asks_for_during_a_round_stays(tmp_path):
    folder = tmp_path / upload_path("cluster", "")
    folder.mkdir(parents=True)
    for name in ("unwanted", "wanted"):
        (folder / name).touch()
        os.utime(folder / name, (0, 0))

    class AskedAfterListing(FolderStore):
        def list(self, path):
            yield from super().list(path)
            if path.endswith("uploads"):
                self.touch(f"{path}/wanted")

    async def clean_store():
        driver = Driver(Scheduler("cluster", 0, time.time()), None)
        housekeeper = Housekeeper(driver, Stores(AskedAfterListing(tmp_path)), UploadLocks())
        await housekeeper.clean_store()
        housekeeper.close()

    asyncio.run(clean_store())
    assert os.listdir(folder) == ["wanted"]
