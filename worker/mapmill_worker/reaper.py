"""A temporary folder and a process group that are cleaned up however their owner ends, even by SIGKILL.

A shell waits on a pipe that only the owner can write to, and cleans up when the pipe closes. This needs no
help from the executor, which may be stuck in a C call, and no feature of a particular kernel.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress

_SCRIPT = """
trap '' HUP INT TERM
while read -r line; do group=$line; done
if [ -n "$group" ]; then kill -s KILL -- "-$group"; fi
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"""


class Reaper:
    def __init__(self, purpose: str) -> None:
        self.folder = tempfile.mkdtemp(prefix=f"mapmill-{purpose}-")
        self._leader: subprocess.Popen[bytes] | None = None
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "mapmill-reaper", self.folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": f"{os.environ.get('PATH', '')}:{os.defpath}"},
            start_new_session=True,
        )

    def watch(self, leader: subprocess.Popen[bytes]) -> None:
        """Take charge of the process group that this process leads."""
        assert self._shell.stdin is not None
        self._leader = leader
        self._shell.stdin.write(b"%d\n" % leader.pid)

    def reap(self) -> None:
        """Kill the process group and remove the folder now, without waiting for the shell."""
        assert self._shell.stdin is not None
        if self._shell.stdin.closed:
            return
        if self._leader is not None:
            with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for a dead group
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.wait()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._shell.kill()
        self._shell.wait()
        self._shell.stdin.close()
