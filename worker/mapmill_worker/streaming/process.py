"""One run of a command. A single loop serves its three pipes, so a full one never holds up another."""

import errno
import fcntl
import os
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, cast

from mapmill_common.errors import InputError
from mapmill_common.proto.streaming_pb2 import Command
from mapmill_common.records.batch import BATCH_BYTES
from mapmill_worker.attempt import Attempt
from mapmill_worker.failures import CommandFailed
from mapmill_worker.reaper import Reaper
from mapmill_worker.streaming.reporter import Reporter
from mapmill_worker.streaming.surroundings import environment, input_of, link_shipped_files

IDLE_SECONDS = 600.0
_LONGEST_WAIT_SECONDS = 1e6  # poll() counts milliseconds in 32 bits
_PIPE_BYTES = 1 << 20
# Waking for each small write of the command's costs more than its lines do, so a large pipe gets to fill.
_SMALL_READ_BYTES = 32 << 10
_FILL_SECONDS = 0.002


def piped(command: Command, blocks: Iterator[bytes], attempt: Attempt) -> Iterator[bytes]:
    """What the command writes when it is given the blocks. It may stop reading; its exit status decides."""
    idle = command.idle_seconds if command.HasField("idle_seconds") else IDLE_SECONDS
    patience = min(idle, _LONGEST_WAIT_SECONDS) if idle > 0 else None
    reporter = Reporter(attempt.warnings)
    with ExitStack() as cleanup:
        # The reaper ends the command and its children even when this executor is killed.
        reaper = Reaper("command")
        cleanup.callback(reaper.reap)
        link_shipped_files(reaper.folder, attempt)
        process = _start(list(command.argv), reaper.folder, environment(command, reaper.folder, attempt))
        reaper.watch(process)
        pipes = cast(list[IO[bytes]], [process.stdin, process.stdout, process.stderr])
        stdin, stdout, stderr = map(cleanup.enter_context, pipes)
        try:
            yield from _exchange(blocks, stdin, stdout, stderr, reporter, patience)
            problem = _problem(process.wait(patience), command)
        except subprocess.TimeoutExpired:
            problem = f"neither read nor wrote for {idle:g} s, which is the limit in mapreduce.task.timeout"
    last_words = reporter.finish()
    if problem:
        message = f"the command `{shlex.join(map(os.fsdecode, command.argv))}` {problem}"
        message += f"\nInput: {input_of(attempt)}"
        raise CommandFailed(
            message + (f"\nIts standard error ended with:\n{last_words}" if last_words else "")
        )


def _start(argv: list[bytes], folder: str, variables: dict[bytes, bytes]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    start = partial(
        subprocess.Popen, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=variables
    )
    try:
        return start(argv, process_group=0)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # a script with no #! line, which execvp gives to the shell
            return start([b"/bin/sh", b"-c", b'"$0" "$@"', *argv], process_group=0)
        if error.errno not in (errno.ENOENT, errno.EACCES, errno.ENOTDIR):
            raise
        name = os.fsdecode(argv[0])
        if error.errno == errno.ENOENT and os.path.isfile(path := os.path.join(folder, name)):
            with open(path, "rb") as script:
                line = script.readline(200).removesuffix(b"\n").decode(errors="replace")
            hint = "; save it with Unix line ends" if line.endswith("\r") else ""
            raise InputError(f"cannot run {name}: the worker has no interpreter {line!r}{hint}") from None
        raise InputError(
            f"cannot run {name}: {error.strerror}. Ship it with -files, or install it on the workers"
        ) from None


def _exchange(
    blocks: Iterator[bytes],
    stdin: IO[bytes],
    stdout: IO[bytes],
    stderr: IO[bytes],
    reporter: Reporter,
    patience: float | None,
) -> Iterator[bytes]:
    roomy = all(map(_enlarge, (stdin, stdout)))
    os.set_blocking(stdin.fileno(), False)
    selector = selectors.PollSelector()
    selector.register(stdin, selectors.EVENT_WRITE)
    selector.register(stdout, selectors.EVENT_READ)
    selector.register(stderr, selectors.EVENT_READ)
    unsent, received = memoryview(b""), bytearray()
    while selector.get_map():
        if not (ready := selector.select(patience)):
            raise subprocess.TimeoutExpired("", patience or 0)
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
