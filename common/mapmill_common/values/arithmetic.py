"""The engine's own arithmetic, which no setting of the script or of a function may change."""

import decimal
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mapmill_common.values.decimals import DEFAULTS


@contextmanager
def fixed_arithmetic(exact: bool = False) -> Iterator[None]:
    """Do not yield or pull batches in this context, or users' functions would lose their own settings."""
    digits = decimal.MAX_PREC if exact else DEFAULTS.prec
    with decimal.localcontext(DEFAULTS, prec=digits), np.errstate(all="ignore"):
        yield
