"""A slot's handle on its executor: a child process, or the slot's own thread when the user is debugging."""

import os
import pickle
import selectors
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection as Socket
from socket import socketpair

from mapmill_common.proto.task_pb2 import LogChunk
from mapmill_worker.environment import executor_environment
from mapmill_worker.messages import Setup, TaskRequest, TaskResult
from mapmill_worker.reaper import Reaper
from mapmill_worker.supervisor.function_output import OutputPipe

_SIGNAL_CAUSES: dict[int, str] = {
    signal.SIGKILL: "probably because the machine or container ran out of memory",
    signal.SIGSEGV: "a segfault in native code",
}


class ExecutorDied(Exception):
    """The executor's process ended. The message says how."""


class DiedIdle(ExecutorDied):
    """The executor died between tasks, and never read the last request."""


class ExecutorProcess:
    """One executor process, from its start to its death. For the slot's thread only."""

    def __init__(self, setup: Setup) -> None:
        self.ready = False
        self._reaper = Reaper("spill")
        ours, theirs = socketpair()
        python = [sys.executable, "-P", "-u", "-X", "faulthandler"]
        with theirs:
            self._process = subprocess.Popen(
                [*python, "-m", "mapmill_worker.executor", str(theirs.fileno()), self._reaper.folder],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=executor_environment(os.environb),
                start_new_session=True,
            )
        self._reaper.watch(self._process)
        assert self._process.stdout is not None and self._process.stderr is not None
        self._socket = Socket(ours.detach())
        self._stdout = OutputPipe(self._process.stdout.fileno())
        self._stderr = OutputPipe(self._process.stderr.fileno())
        self._files = (self._socket, self._process.stdout, self._process.stderr)
        self._selector = selectors.PollSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        for printed in (self._stdout, self._stderr):
            self._selector.register(printed.descriptor, selectors.EVENT_READ, printed)
        self._has_worked = self._request_unread = False
        self.send(setup)

    def send(self, message: Setup | TaskRequest) -> None:
        self._stderr.tail = b""
        try:
            self._socket.send_bytes(pickle.dumps(message))
        except OSError:  # `wait` will say how the executor died
            self._request_unread = True

    def wait(self, seconds: float) -> TaskResult | None:
        """The last request's result. None comes after `seconds` at the latest, and often sooner."""
        answered = False
        for key, _ in self._selector.select(seconds):
            if key.data is None:
                answered = True
            elif not key.data.drain():
                self._selector.unregister(key.fd)  # the function closed this stream
        if not answered:
            if self._process.poll() is not None and not self._socket.poll():
                raise self._death()
            return None
        try:
            result: TaskResult | None = self._socket.recv()
        except (EOFError, OSError) as error:
            # A socket that is closed with something unread in it resets its other end.
            self._request_unread |= isinstance(error, ConnectionResetError)
            raise self._death() from None
        self.ready = True
        self._has_worked |= result is not None
        return result

    def take_logs(self, job_id: str, everything: bool) -> list[LogChunk]:
        self._drain()
        texts = (self._stdout.take(everything), self._stderr.take(everything))
        return [LogChunk(job_id=job_id, stderr=bool(i), text=text) for i, text in enumerate(texts) if text]

    def kill(self) -> None:
        """End the process and its children, and remove its spill folder."""
        self._reaper.reap()
        self._drain()
        for file in self._files:
            file.close()

    def _drain(self) -> None:
        if not self._socket.closed:
            self._stdout.drain()
            self._stderr.drain()

    def _death(self) -> ExecutorDied:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1.0)
        status = self._process.returncode
        self.kill()
        stderr_tail = self._stderr.tail.decode(errors="replace").strip()
        # A new executor's death counts as a crash, or a request that kills it would be retried for ever.
        kind = DiedIdle if self._request_unread and self._has_worked else ExecutorDied
        return kind(_cause(status) + (f". Its last words:\n{stderr_tail}" if stderr_tail else ""))


class InlineExecutor:
    """Runs tasks on the slot's thread, where nothing can time them out or stop them."""

    ready = True

    def __init__(self, setup: Setup) -> None:
        from mapmill_worker.executor import Executor

        self._reaper = Reaper("spill")
        self._executor = Executor(setup, self._reaper.folder, in_process=True)
        self._request: TaskRequest | None = None

    def send(self, request: TaskRequest) -> None:
        self._request = request

    def wait(self, seconds: float) -> TaskResult | None:
        request, self._request = self._request, None
        return request and self._executor.run(request)

    def take_logs(self, job_id: str, everything: bool) -> list[LogChunk]:
        return []

    def kill(self) -> None:
        self._reaper.reap()


ExecutorHandle = ExecutorProcess | InlineExecutor


def _cause(status: int | None) -> str:
    if status is None:
        return "the executor closed its link to the worker"
    if status >= 0:
        return f"the executor ended with exit status {status}, as when a function calls os._exit"
    name = signal.Signals(-status).name if -status in list(signal.Signals) else f"signal {-status}"
    return f"the executor was killed by {name}, {_SIGNAL_CAUSES.get(-status) or signal.strsignal(-status)}"
