"""Freeze a function, with all that it can see, at the moment its step is called."""

import re
from typing import Any, NamedTuple

from mapmill.capture import modules, remaking, sentinels
from mapmill.capture.lineage import Lineage
from mapmill.capture.pickler import Exceptions, StepPickler
from mapmill_common.capture import settings
from mapmill_common.capture.ownership import forget_libraries
from mapmill_common.capture.remade import ADVICE
from mapmill_common.errors import UsageError


class Captured(NamedTuple):
    name: str
    pickle: bytes
    settings: settings.Settings
    lineage: Lineage
    """What this function adds to its dataset's lineage."""
    digest: int
    """A digest of its code."""
    depth: int
    """The depth of its input. With the digest, it tells steps apart for their random draws."""
    holders: list[Any]
    """The holders' tokens are their ids, which stay unique only while they live."""


def capture(function: Any, step: str, upstream: Lineage) -> Captured:
    name = re.sub(r"\W", "", str(getattr(function, "__name__", type(function).__name__)))[:40]
    forget_libraries()
    exceptions = Exceptions()
    while True:
        pickler = StepPickler(exceptions, upstream.depth)
        try:
            data = pickler.step_bytes(function, upstream.classes)
            if not pickler.needs_another_try():
                break
        except Exception as error:
            if remaking.work_around(pickler, function, error):
                continue
            if isinstance(error, UsageError):
                raise
            cause = f"it uses {pickler.variable()}: " if pickler.open_bindings else ""
            raise UsageError(
                f"the function {name} given to {step} cannot be sent to the workers: {cause}{error}. {ADVICE}"
            ) from error
    sentinels.check(pickler.compared, upstream)
    lineage = Lineage(modules.snapshot(pickler.modules), pickler.classes, pickler.values)
    taken = settings.current(settings.TRAVELLING)
    return Captured(name, data, taken, lineage, pickler.digest, upstream.depth, pickler.holders)
