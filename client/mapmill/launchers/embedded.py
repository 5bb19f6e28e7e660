"""A master and a worker in one child process, which ends when this process does.

The child reads its settings from a pipe and then waits for that pipe to close. The kernel closes it
however the script ends. This module imports little, so that the child starts while the client still loads.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

from mapmill.launchers.base import Launcher
from mapmill.launchers.scratch import Scratch
from mapmill_common.errors import ClusterError

_STOP_SECONDS = 10
_LOG_TAIL_BYTES = 4000
_parent_pipes: set[int] = set()


class Embedded(Launcher):
    master_may_restart = False

    def __init__(
        self,
        slots: int | None,
        memory_bytes: int | None,
        listen: str | None = None,
        secret: str | None = None,
    ) -> None:
        """`listen` and `secret` admit external workers, which cannot see the client's files."""
        self.secret = secret
        self.shares_disk = listen is None
        self._scratch = Scratch.create()
        self.store_folder = self._scratch.store
        self._lock = threading.Lock()
        self._handshake: dict[str, str] = {}
        # If the child shared the script's stderr, its reader would see noise, and wait for the child too.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        child_end, self._parent_pipe = os.pipe()
        _parent_pipes.add(self._parent_pipe)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mapmill.launchers.embedded_main"],
                stdin=child_end,
                stdout=subprocess.PIPE,
                stderr=self._log,
                cwd="/",
                env=_environment(),
                start_new_session=True,  # Ctrl-C is for the script alone
            )
            settings = {
                "scratch": self._scratch,
                "listen": listen or f"unix:{self._scratch.socket}",
                "secret": secret,
                "slots": slots,
                "memory_bytes": memory_bytes,
            }
            os.write(self._parent_pipe, json.dumps(settings).encode() + b"\n")
        except BaseException:
            _close_pipe(self._parent_pipe)
            self._log.close()
            self._scratch.remove()
            raise
        finally:
            os.close(child_end)

    def address(self) -> str:
        assert self._process.stdout
        with self._lock:
            while not self._handshake:
                line = self._process.stdout.readline()
                if not line:
                    self._process.wait()
                    raise ClusterError(self.failure())
                if line.startswith(b"{"):  # a site customization may print too
                    self._handshake = json.loads(line)
        if "error" in self._handshake:
            raise ClusterError(self._handshake["error"])
        return self._handshake["address"]

    def failure(self) -> str | None:
        status = self._process.poll()
        if status is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        log = self._log.fileno()
        tail = os.pread(log, _LOG_TAIL_BYTES, max(0, os.fstat(log).st_size - _LOG_TAIL_BYTES))
        return f"the embedded cluster's process {how}\n{tail.decode(errors='replace')}".rstrip()

    def stop(self) -> None:
        _close_pipe(self._parent_pipe)
        try:
            with suppress(subprocess.TimeoutExpired):
                # `communicate` wakes when the child's stdout closes, where `wait` would poll.
                self._process.communicate(timeout=_STOP_SECONDS)
        finally:
            if self._process.poll() is None:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.communicate()
            self._log.close()
            self._scratch.remove()  # a child that was killed has not removed the folder


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if path := environment.get("PYTHONPATH"):  # the child works in another folder
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
    return environment


def _close_pipe(parent_pipe: int) -> None:
    _parent_pipes.remove(parent_pipe)
    os.close(parent_pipe)


def _close_inherited_pipes() -> None:
    """A fork of the script must not keep the script's clusters alive."""
    for parent_pipe in list(_parent_pipes):
        _close_pipe(parent_pipe)


os.register_at_fork(after_in_child=_close_inherited_pipes)
