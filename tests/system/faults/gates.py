"""Let a test hold a task at a chosen point, and see where and how often it ran."""

import os
import time

from tests.support.harness import wait_until


class Gate:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()

        # It is local, so that it travels whole and the workers need nothing from the tests.
        def wait():
            (folder / f"arrival-{os.getppid()}-{os.getpid()}-{time.time_ns()}").touch()
            while not (folder / "open").exists():
                time.sleep(0.01)

        self.wait = wait

    def arrivals(self):
        """The worker's and the executor's process id for each, oldest first."""
        names = (tuple(map(int, path.name.split("-")[1:])) for path in self._folder.glob("arrival-*"))
        return [name[:2] for name in sorted(names, key=lambda name: name[2])]

    def await_arrival(self):
        return wait_until(self.arrivals, "a task to reach the gate")[0]

    def open(self):
        (self._folder / "open").touch()
