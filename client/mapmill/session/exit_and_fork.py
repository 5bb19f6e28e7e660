"""What becomes of open clusters when the script forks or exits."""

import atexit
import os
import sys
from typing import Protocol

from mapmill_common.errors import ClusterError


class Closable(Protocol):
    def close(self, wait: bool = True) -> None: ...


_open: dict[Closable, None] = {}
_grpc_process_id: int | None = None


def close_at_exit(cluster: Closable) -> None:
    # Exit handlers run last to first. Register again, to close clusters before loaded libraries shut down.
    atexit.unregister(_close_all)
    atexit.register(_close_all)
    _open[cluster] = None


def forget(cluster: Closable) -> None:
    _open.pop(cluster, None)


def note_grpc_in_use() -> None:
    global _grpc_process_id
    _grpc_process_id = os.getpid()


def check_not_forked(owner_id: int | None = None) -> None:
    """gRPC's threads do not survive a fork, and a call in the new process would hang."""
    if {owner_id, _grpc_process_id} - {None, os.getpid()}:
        raise ClusterError(
            "this process was forked from one that already used a cluster, and gRPC cannot work in it. "
            'Use threads, or start processes with multiprocessing.get_context("spawn")'
        )


def _close_all() -> None:
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1")
    for cluster in reversed(list(_open)):
        try:
            cluster.close(wait=not interrupted)
        except KeyboardInterrupt:
            interrupted = True
            _exit_with(130)
        except Exception as error:
            lines = [f"mapmill: a write did not finish: {error}", *getattr(error, "__notes__", ())]
            print(*lines, sep="\n", file=sys.stderr)
            _exit_with(1)


def _exit_with(status: int) -> None:
    """Change the exit status from an exit handler.

    `sys.exit` has no effect here, and `os._exit` would skip other handlers and lose what the script's open
    files still buffer. So the C library is asked to call `_exit` once Python has shut down.
    """
    import ctypes

    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(status), None)
