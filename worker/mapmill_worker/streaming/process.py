"""One run of a command. A single loop serves its three pipes, so a full one never holds up another."""

import errno
import fcntl
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from typing import IO, cast

from mapmill_common.encoding.batch import BATCH_BYTES
from mapmill_common.errors import InputError
from mapmill_common.proto.streaming_pb2 import Command
from mapmill_worker.attempt import Attempt, CommandFailed
from mapmill_worker.reaper import Reaper
from mapmill_worker.streaming.environment import environment, input_of, link_shipped_files
from mapmill_worker.streaming.reporter import Reporter

IDLE_SECONDS = 600.0
_LONGEST_WAIT_SECONDS = 1e6  # poll() counts milliseconds in 32 bits
_PIPE_BYTES = 1 << 20
# Waking for each small write costs more than its lines do, so a small read is followed by a pause.
_SMALL_READ_BYTES = 32 << 10
_FILL_SECONDS = 0.002


def piped(command: Command, blocks: Iterator[bytes], attempt: Attempt) -> Generator[bytes]:
    """The command's output for these input blocks. It may stop reading early; only its exit status counts."""
    idle = command.idle_seconds if command.HasField("idle_seconds") else IDLE_SECONDS
    timeout = min(idle, _LONGEST_WAIT_SECONDS) if idle > 0 else None
    reporter = Reporter(attempt.warnings)
    with ExitStack() as cleanup:
        # The reaper ends the command and its children even when this executor is killed.
        reaper = Reaper("command")
        cleanup.callback(reaper.reap)
        link_shipped_files(reaper.folder, attempt)
        process = _start(list(command.argv), reaper.folder, environment(command, reaper.folder, attempt))
        reaper.watch(process)
        opened = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        pipes = list(map(cleanup.enter_context, opened))
        try:
            yield from _exchange(blocks, pipes, reporter, timeout)
            problem = _problem(process.wait(timeout), command)
        except subprocess.TimeoutExpired:
            problem = f"neither read nor wrote for {idle:g} s, which is the limit in mapreduce.task.timeout"
    stderr_tail = reporter.finish()
    if problem:
        message = f"the command `{shlex.join(map(os.fsdecode, command.argv))}` {problem}"
        message += f"\nInput: {input_of(attempt)}"
        message += f"\nIts standard error ended with:\n{stderr_tail}" if stderr_tail else ""
        raise CommandFailed(message)


def _start(argv: list[bytes], folder: str, variables: dict[bytes, bytes]) -> subprocess.Popen[bytes]:
    # Popen's own search would pass over a script that cannot start, and run another program of that name.
    name = os.fsdecode(argv[0])
    program = shutil.which(
        os.path.join(folder, name) if "/" in name else name, path=os.fsdecode(variables[b"PATH"])
    )
    if program is None:
        raise InputError(f"the worker has no program {name}; ship it with -files, or install it there")

    def start(*words: str | bytes) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            words, 0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=variables, process_group=0
        )

    try:
        return start(program, *argv[1:])
    except FileNotFoundError:
        with open(program, "rb") as script:
            line = script.readline(200).removesuffix(b"\n").decode(errors="replace")
        hint = "; save it with Unix line ends" if line.endswith("\r") else ""
        raise InputError(f"cannot run {name}: the worker has no interpreter {line!r}{hint}") from None
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        return start("/bin/sh", program, *argv[1:])  # as execvp does for a script with no #! line


def _exchange(
    blocks: Iterator[bytes], pipes: list[IO[bytes]], reporter: Reporter, timeout: float | None
) -> Iterator[bytes]:
    stdin, stdout, stderr = pipes
    roomy = all(map(_enlarge, (stdin, stdout)))
    os.set_blocking(stdin.fileno(), False)
    selector = selectors.PollSelector()
    selector.register(stdin, selectors.EVENT_WRITE)
    selector.register(stdout, selectors.EVENT_READ)
    selector.register(stderr, selectors.EVENT_READ)
    unsent, received = memoryview(b""), bytearray()
    while selector.get_map():
        if not (ready := selector.select(timeout)):
            raise subprocess.TimeoutExpired("", timeout or 0)
        for key, _ in ready:
            if key.fileobj is stdin:
                unsent = unsent or memoryview(next(blocks, b""))
                try:
                    is_open = bool(unsent)
                    unsent = unsent[stdin.write(unsent) or 0 :]
                except BrokenPipeError:
                    is_open = False
            else:
                data = os.read(key.fd, _PIPE_BYTES)
                is_open = bool(data)
                (received.extend if key.fileobj is stdout else reporter.add)(data)
                if roomy and len(ready) == 1 and key.fileobj is stdout and 0 < len(data) < _SMALL_READ_BYTES:
                    time.sleep(_FILL_SECONDS)
            if not is_open:
                cast(IO[bytes], selector.unregister(key.fd).fileobj).close()
        # Cut by size alone, so that batches do not depend on how the pipe happened to fill.
        while len(received) >= BATCH_BYTES:
            yield bytes(received[:BATCH_BYTES])
            del received[:BATCH_BYTES]
    yield bytes(received)


def _enlarge(pipe: IO[bytes]) -> bool:
    with suppress(AttributeError, OSError):  # only Linux can, and only within the user's allowance
        return bool(fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES))
    return False


def _problem(status: int, command: Command) -> str:
    if not status or command.ignore_exit_status:
        return ""
    if status > 0:
        return f"ended with exit status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
