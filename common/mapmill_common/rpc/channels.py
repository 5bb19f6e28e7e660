"""The two ends of a gRPC link: mutual TLS on TCP, and the folder's permissions alone on a Unix socket."""

import re

import grpc

from mapmill_common.errors import ClusterError, UsageError
from mapmill_common.limits import MAX_MESSAGE_BYTES
from mapmill_common.rpc.secret import check_reach

CLUSTER_ID_KEY = "mapmill-cluster"
ERRNO_KEY = "mapmill-errno"
STALLED = "the master"
"""Begins the text of an UNAVAILABLE that the master itself sent, to say why it cannot answer."""
UNIX = "unix:"

_Options = list[tuple[str, int | str]]
_BOTH_ENDS: _Options = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS: _Options = [
    *_BOTH_ENDS,
    # With port reuse, two masters could share a port without an error.
    ("grpc.so_reuseport", 0),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.http2.max_ping_strikes", 0),
]
_CHANNEL_OPTIONS: _Options = [
    *_BOTH_ENDS,
    # Only pings tell a cut link from a quiet stream.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    # Despite its name, this is how long connecting may take.
    ("grpc.min_reconnect_backoff_ms", 5_000),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # Without this option, each streaming call starts a thread.
    ("SingleThreadedUnaryStream", 1),
]
_HOST_PORT = re.compile(r"(\[[\w:.%]+\]|[\w.-]+):(\d{1,5})", re.ASCII)


def split_address(address: str) -> tuple[str, int]:
    match = _HOST_PORT.fullmatch(address)
    if not match or int(match[2]) > 65535:
        raise UsageError(f"{address!r} is not an address: write HOST:PORT, like 127.0.0.1:50051")
    return match[1], int(match[2])


def bind(server: grpc.Server | grpc.aio.Server, listen: str, secret: str | None) -> str:
    """Make the server listen, and give the address that it got."""
    try:
        if listen.startswith(UNIX):
            server.add_insecure_port(listen)
            return listen
        from mapmill_common.rpc import tls

        host, _ = split_address(listen)
        authority, certificate, key = tls.make_pems(_usable(secret, listen))
        credentials = grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
        port = server.add_secure_port(listen, credentials)
    except RuntimeError as error:
        raise ClusterError(f"cannot listen on {listen}: it is in use, or is not this machine's") from error
    return f"{host}:{port}"


def open_channel(address: str, secret: str | None) -> grpc.Channel:
    if address.startswith(UNIX):
        return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
    from mapmill_common.rpc import tls

    split_address(address)
    authority, certificate, key = tls.make_pems(_usable(secret, address))
    options = [*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", tls.SERVER_NAME)]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(authority, key, certificate), options)


def _usable(secret: str | None, address: str) -> str:
    if secret is None:
        raise ClusterError(
            f"the master at {address} needs the cluster's secret: set MAPMILL_SECRET to what "
            "`mapmill secret` prints where the master runs"
        )
    check_reach(secret, address)
    return secret
