"""Answers HTTP requests on threads, and visits the master's event loop only to copy what they need."""

import asyncio
import ipaddress
import json
import socket
from collections.abc import Callable
from concurrent.futures import CancelledError
from http import HTTPStatus
from importlib import resources
from typing import TypeVar
from urllib.parse import parse_qs, urlsplit

from prometheus_client import MetricsHandler

from mapmill_common.rpc.channels import split_address
from mapmill_common.rpc.http_server import WebServer
from mapmill_common.store.base import Store
from mapmill_master.monitor.metrics import MasterMetrics, disk_of
from mapmill_master.monitor.page_state import page_state
from mapmill_master.monitor.view import MasterView

T = TypeVar("T")

_LOOP_TIMEOUT_SECONDS = 4.0
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def start_monitor(address: str, view: MasterView, store: Store) -> WebServer:
    """Start the HTTP server. Call this on the master's event loop."""
    loop = asyncio.get_running_loop()

    def on_loop(read: Callable[[], T]) -> T:
        async def visit() -> T:
            return read()

        return asyncio.run_coroutine_threadsafe(visit(), loop).result(_LOOP_TIMEOUT_SECONDS)

    store_folder = store.local_path("")
    metrics = MasterMetrics(lambda: on_loop(lambda: (view.totals(), view.workers())), store_folder)
    view.observe(metrics.observe)
    files = {f"/{file.name}": file for file in (resources.files(__package__) / "static").iterdir()}
    files["/"] = files["/index.html"]
    own_names = {"localhost", socket.gethostname().lower(), split_address(address)[0].lower()}

    class MonitorHandler(MetricsHandler):
        registry = metrics.registry
        timeout = 10

        def do_GET(self) -> None:
            try:
                self._route(*self.path.partition("?")[::2])
            except (TimeoutError, CancelledError):
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, "the scheduler does not answer\n")

        def _route(self, path: str, query: str) -> None:
            if path == "/metrics":
                super().do_GET()
            elif path == "/healthz":
                self._answer(HTTPStatus.OK, on_loop(lambda: "ok\n"))
            elif not _is_own_host(self.headers.get("Host", ""), own_names):
                advice = "open this page by the master's IP address, its host name or localhost\n"
                self._answer(HTTPStatus.FORBIDDEN, advice)
            elif path == "/state.json":
                state = on_loop(lambda: page_state(view, parse_qs(query).get("job", [""])[0]))
                disk = disk_of(store_folder)
                state["store"] = disk._asdict() if disk else None
                self._answer(HTTPStatus.OK, json.dumps(state), "application/json")
            elif file := files.get(path):
                self._answer(HTTPStatus.OK, file.read_text("utf-8"), _TYPES[file.name.rpartition(".")[2]])
            else:
                self._answer(HTTPStatus.NOT_FOUND, "not found\n")

        def _answer(self, status: HTTPStatus, text: str, kind: str = "text/plain") -> None:
            body = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            for name, value in _HEADERS.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    return WebServer(address, MonitorHandler)


def _is_own_host(header: str, own_names: set[str]) -> bool:
    """Whether the Host header is an IP address or the master's own name. This stops DNS rebinding."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host in own_names or ipaddress.ip_address(host) is not None
    except ValueError:
        return False
