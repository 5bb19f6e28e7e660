"""Programs that die of SIGKILL at a chosen step of publishing. The product has no hook for this.

A step is one of Python's audit events, which come before every call that changes a file or a folder.

    python kill_switch.py command STEP ARGUMENTS...    run `mapmill ARGUMENTS...`
    python kill_switch.py each-step FOLDER WAY         publish in FOLDER/0, FOLDER/1, and so on
"""

import os
import runpy
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from mapmill_common.store import publishing
from mapmill_common.store.base import Part
from mapmill_common.store.folder import FolderStore

_CHANGES = ("open", "os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir", "ctypes.dlopen")


def die_at(step):
    steps, publish = count(), publishing.publish

    def hook(event, _):
        if event in _CHANGES:
            frame = sys._getframe()
            while frame and frame.f_code is not publish.__code__:
                frame = frame.f_back
            if frame and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


def parts_in(folder):
    return [Part(path.name, FolderStore(None), str(path)) for path in sorted(folder.iterdir())]


def publish_until_a_run_survives(folder, way):
    """Each run gets a copy of FOLDER/before, and publishes FOLDER/parts as `out` in it."""
    if way == "no exchange":
        publishing._rename = lambda *_: False
    elif way == "no links":
        publishing._linked = lambda *_: False
    for step in count():
        parent = shutil.copytree(folder / "before", folder / str(step))
        if not os.fork():
            die_at(step)
            publishing.publish(str(parent / "out"), parts_in(folder / "parts"), overwrite=way != "new")
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    if sys.argv.pop(1) == "command":
        die_at(int(sys.argv.pop(1)))
        runpy.run_module("mapmill", run_name="__main__")
    else:
        publish_until_a_run_survives(Path(sys.argv[1]), sys.argv[2])
