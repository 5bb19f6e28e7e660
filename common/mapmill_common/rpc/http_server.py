"""The HTTP port of a master or a worker."""

import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from mapmill_common.errors import ClusterError
from mapmill_common.rpc.channels import split_address

DURATION_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
"""The bounds, in seconds, of the histograms of tasks' durations."""


class WebServer(ThreadingHTTPServer):
    """Serves on threads of its own from the moment it is made."""

    # HTTPServer's own server_bind looks up the host's name, which can take seconds.
    server_bind = TCPServer.server_bind
    request_queue_size = 64

    def __init__(self, address: str, handler: type[BaseHTTPRequestHandler]) -> None:
        host, port = split_address(address)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host.strip("[]"), port), handler)
        except OSError as error:
            raise ClusterError(
                f"cannot serve metrics on {address}: {error.strerror}. Choose another --http, or --http off"
            ) from error
        self.address = f"{host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a client that hangs up is no error
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
