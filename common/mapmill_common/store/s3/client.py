"""The boto3 client: whose credentials it uses, and how often it tries a request."""

import functools
import os
import random
from typing import Any, NamedTuple

from mapmill_common.errors import StoreError

try:
    import boto3
    from botocore import UNSIGNED, exceptions
    from botocore.config import Config
except ImportError as error:
    raise StoreError("s3:// needs boto3: pip install 'mapmill[s3]', wherever mapmill runs") from error

PARALLEL_REQUESTS = 8
_TRIES = 6
_TRANSIENT_STATUSES = (408, 409, 429, 500, 502, 503, 504)
"""409 is S3's answer to a write that crossed another one."""
_TRANSIENT_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError)
_FIRST_PAUSE_SECONDS = 0.05
_FIRST_THROTTLED_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 20.0


class S3Client(NamedTuple):
    s3: Any
    tries: int
    has_keys: bool


def current_client() -> S3Client:
    return _client(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@functools.lru_cache(maxsize=4)
def _client(aws_variables: frozenset[tuple[str, str]]) -> S3Client:
    """Making a client takes a tenth of a second, so it is kept while the AWS variables stay the same."""
    retries: dict[str, Any] = {"mode": os.environ.get("AWS_RETRY_MODE", "standard")}
    if "AWS_MAX_ATTEMPTS" not in os.environ:
        retries["total_max_attempts"] = _TRIES
    config = Config(retries=retries, connect_timeout=10, max_pool_connections=4 * PARALLEL_REQUESTS)
    session = boto3.Session()
    has_keys = session.get_credentials() is not None
    if not has_keys:  # A public bucket answers requests that have no signature.
        config = config.merge(Config(signature_version=UNSIGNED))
    s3 = session.client("s3", config=config)
    tries = s3.meta.config.retries["total_max_attempts"]
    s3.meta.events.register_last("needs-retry.s3", functools.partial(_pause_before_retry, tries))
    return S3Client(s3, tries, has_keys)


def _pause_before_retry(
    tries: int, attempts: int, response: Any, caught_exception: Exception | None, **_: object
) -> float | None:
    """The seconds to wait before a retry, or None. Used only where botocore's own rule gives up.

    That rule never repeats a 409. It also draws all of a client's retries from one quota, so after a bad
    minute a long-lived master would give each request a single try.
    """
    if attempts >= tries:
        return None
    if response is None:
        return pause(attempts) if isinstance(caught_exception, _TRANSIENT_ERRORS) else None
    status, code = response[0].status_code, response[1].get("Error", {}).get("Code")
    if status == 429 or code == "SlowDown":
        return pause(attempts, _FIRST_THROTTLED_PAUSE_SECONDS)
    return pause(attempts) if status in _TRANSIENT_STATUSES or code == "RequestTimeout" else None


def pause(tries_made: int, first_seconds: float = _FIRST_PAUSE_SECONDS) -> float:
    # The global random generator belongs to the user's functions.
    share = random.SystemRandom().random()
    return share * min(first_seconds * (1 << tries_made - 1), _LONGEST_PAUSE_SECONDS)
