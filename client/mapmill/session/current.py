"""Which cluster an action runs on."""

import os
import threading

from mapmill import settings
from mapmill.launchers.base import Running
from mapmill.launchers.embedded import Embedded
from mapmill.session import exit_and_fork
from mapmill.session.session import Session, scope
from mapmill_common.context import inside_function
from mapmill_common.errors import UsageError


def chosen_session() -> Session | None:
    """That of the cluster which a `with` block or MAPMILL_MASTER names."""
    return current_session() if scope.current() or settings.master_address() else None


def current_session() -> Session:
    """That of the `with` block, or else of MAPMILL_MASTER, or else of a cluster that ends with the script."""
    check_outside_function()
    return scope.current() or _defaults.session()


class _Defaults:
    """The clusters outside any `with` block: one for each setting of the environment, made at first use."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._sessions: dict[tuple[str, str | None] | None, Session] = {}

    def session(self) -> Session:
        address = settings.master_address()
        key = (address, settings.given_secret()) if address else None
        with self._lock:
            if key in self._sessions and not self._sessions[key].usable:
                self._sessions.pop(key).close()  # raises if a write was lost with it
            if key not in self._sessions:
                check_can_start()
                if key:
                    self._sessions[key] = Session(Running(*key)).check_reachable()
                else:
                    self._sessions[key] = Session(Embedded(*settings.worker_size()))
            return self._sessions[key]


_defaults = _Defaults()


def check_can_start() -> None:
    check_outside_function()
    exit_and_fork.check_not_forked()


def check_outside_function() -> None:
    if inside_function():
        raise UsageError(
            "an action cannot run inside a function. To combine two datasets, use `join`; or call `to_dict` "
            "on the small one beforehand, and use that dict in the function"
        )
