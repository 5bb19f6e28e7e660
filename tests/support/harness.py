"""Real masters, workers and scripts as processes, which tests can kill, pause and restart."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from mapmill.cluster import connect
from mapmill_common.proto.master_pb2 import ListWorkersRequest
from mapmill_common.rpc.secret import new_secret

MAPMILL = [sys.executable, "-m", "mapmill"]
PATIENCE_SECONDS = 60


def require(condition, reason):
    """Skip a test whose program or service is missing. CI must have them all, so there it fails."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def wait_until(condition, what="", timeout=PATIENCE_SECONDS):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s in vain for {what or condition}")
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**variables):
    """This process's environment without its mapmill settings, and with these."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MAPMILL_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def write_script(folder, source, name="job.py"):
    path = Path(folder, name)
    path.write_text(textwrap.dedent(source))
    return path


def run(command, cwd=None, **variables):
    """Run a command to its end, with its output as text."""
    return subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS * 2,
    )


def run_script(folder, source, **variables):
    return run([sys.executable, write_script(folder, source)], cwd=folder, **variables)


def read_folder(folder):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def is_gone(process):
    """Whether a psutil.Process has ended. An orphan stays a zombie where nothing reaps it."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """A command in the background, with both of its streams in a log file."""

    def __init__(self, command, log_path, cwd=None, **variables):
        self.command = [str(word) for word in command]
        self.log_path = Path(log_path)
        self._cwd, self._environment = cwd, environment(**variables)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.destroy()

    @property
    def pid(self):
        return self.popen.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def start(self):
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                cwd=self._cwd,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            if self.popen.poll() is None:
                return psutil.Process(self.pid).children(recursive=True)
        return []

    def wait(self):
        return self.popen.wait(PATIENCE_SECONDS)

    def kill(self):
        """SIGKILL for this process alone; what it started must notice by itself."""
        self.popen.kill()
        return self.wait()

    def terminate(self):
        self.popen.terminate()
        return self.wait()

    def restart(self):
        self.kill()
        self.start()

    def pause(self):
        """Freeze it together with what it started, as a stalled machine would."""
        self._signal_all(signal.SIGSTOP)

    def resume(self):
        self._signal_all(signal.SIGCONT)

    def destroy(self):
        self._signal_all(signal.SIGKILL)
        self.wait()

    def _signal_all(self, number):
        descendants = self.descendants()
        self.popen.send_signal(number)
        for process in descendants:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class RealCluster:
    """`mapmill master` and `mapmill worker` on free loopback ports, with all their files in one folder.

    Inside `with RealCluster(tmp_path, workers=2) as real:`, use `with real.connect():` for actions.
    """

    def __init__(self, folder, workers=0, store=None, **variables):
        """`store` replaces the shared folder, and `variables` go to the master and every worker."""
        self.folder = Path(folder, "cluster")
        self.state, self.shared = self.folder / "state", self.folder / "shared"
        self.scratch = self.folder / "tmp"
        for made in (self.shared, self.scratch):
            made.mkdir(parents=True, exist_ok=True)
        self.store = store or self.shared
        self.secret = new_secret()
        self.address, self.http = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.variables = {"MAPMILL_MASTER": self.address, "MAPMILL_SECRET": self.secret, **variables}
        self.workers = []
        flags = ["--listen", self.address, "--http", self.http, "--state", self.state, "--shared", self.store]
        self.master = self._start("master", ["master", *flags])
        try:
            for _ in range(workers):
                self.add_worker()
            self.wait_for_master()
            self.wait_for_workers(workers)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def add_worker(self, *flags, slots=1, shared=True, **variables):
        """Start a worker, without waiting for it. With `shared=False` its files go through the master."""
        flags = ["--slots", slots, *(["--shared", self.store] if shared else []), *flags]
        self.workers.append(self._start(f"worker-{len(self.workers)}", ["worker", *flags], **variables))
        return self.workers[-1]

    def wait_for_master(self):
        def listening():
            assert self.master.popen.poll() is None, self.master.log
            host, port = self.address.split(":")
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) == 0

        wait_until(listening, "the master to listen")

    def wait_for_workers(self, count):
        cluster = self.connect()
        try:
            link = cluster.link
            wait_until(
                lambda: len(link.call(link.master.ListWorkers, ListWorkersRequest()).workers) == count,
                f"{count} workers",
            )
        finally:
            cluster.close()

    def connect(self):
        return connect(self.address, self.secret)

    def command(self, *arguments, cwd=None):
        """Run `mapmill ARGUMENTS` against this cluster."""
        return run([*MAPMILL, *arguments], cwd=cwd, **self.variables)

    def json(self, *arguments):
        done = self.command(*arguments, "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def close(self):
        for process in [*self.workers, self.master]:
            process.destroy()
            print(f"--- {process.log_path.name}\n{process.log[-4000:]}")  # shown when a test fails

    def _start(self, name, arguments, **variables):
        variables = {"TMPDIR": self.scratch, **self.variables, **variables}
        return Process([*MAPMILL, *arguments], self.folder / f"{name}.log", self.folder, **variables)
