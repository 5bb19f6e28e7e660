"""Which cluster an action runs on."""

import os
import threading

from mapmill import settings
from mapmill.launchers.base import ExistingCluster
from mapmill.launchers.embedded import Embedded
from mapmill.session import exit_and_fork
from mapmill.session.session import Session, scope
from mapmill_common.context import inside_function
from mapmill_common.errors import UsageError

_lock = threading.Lock()
_defaults: dict[tuple[str, str | None] | None, Session] = {}  # by address and secret; None is embedded


def chosen_session() -> Session | None:
    """The session that a `with` block or MAPMILL_MASTER names, if either does."""
    return current_session() if scope.current() or settings.master_address() else None


def current_session() -> Session:
    """The session of the `with` block, or else of MAPMILL_MASTER, or else of an embedded cluster."""
    check_outside_function()
    return scope.current() or _default_session()


def _default_session() -> Session:
    """Outside any `with` block, each setting of the environment has one session, made at first use."""
    address = settings.master_address()
    key = (address, settings.given_secret()) if address else None
    with _lock:
        if key in _defaults and not _defaults[key].usable:
            _defaults.pop(key).close()  # raises if a write was lost with the cluster
        if key not in _defaults:
            check_can_start()
            if key:
                _defaults[key] = Session(ExistingCluster(*key)).check_reachable()
            else:
                _defaults[key] = Session(Embedded(*settings.worker_size()))
        return _defaults[key]


def _forget_defaults() -> None:
    global _lock, _defaults
    _lock, _defaults = threading.Lock(), {}


os.register_at_fork(after_in_child=_forget_defaults)


def check_can_start() -> None:
    check_outside_function()
    exit_and_fork.check_not_forked()


def check_outside_function() -> None:
    if inside_function():
        raise UsageError(
            "an action cannot run inside a function. To combine two datasets, use `join`; or call `to_dict` "
            "on the small one beforehand, and use that dict in the function"
        )
