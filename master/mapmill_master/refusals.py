"""Why the master turns a call down."""

from mapmill_common.errors import ClusterError, MapmillError


class Refusal(MapmillError):
    """The request is malformed, or cannot run on this cluster."""


class PastLimit(Refusal):
    """The request is past a stated limit."""


class Unknown(Refusal):
    """The request names a job or a worker that the master does not know."""


class Stalled(Refusal):
    """The journal cannot be written, so nothing can be answered. The caller should try again."""


class DiskFull(ClusterError):
    """The journal's disk has no room left."""


def check_limit(count: int, limit: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise PastLimit(f"{count:,} {what} is past the limit of {limit:,}{advice and '; '}{advice}")
