"""The server's address, and its defaults."""

from mapmill.arguments import whole_number

DEFAULT_PORT = 11235
LOOPBACK = "127.0.0.1"


def address_of(host: str, port: int) -> str:
    whole_number("port", port, 1, 65535)
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host or LOOPBACK}:{port}"
