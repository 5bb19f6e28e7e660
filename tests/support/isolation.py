"""Ray and the AWS libraries look for outside hosts whatever their settings say, so their tests get none."""

import psutil
import pytest

from tests.support.harness import require

ISOLATED = [pytest.mark.slow, pytest.mark.isolated]


def require_only_loopback():
    links = [name for name, link in psutil.net_if_stats().items() if link.isup]
    require(links == ["lo"], "needs a network with nothing but loopback, as `make test-slow` makes")
