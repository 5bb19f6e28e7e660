"""A relay on loopback before the S3 server, which a test tells what to do with each request."""

import http.client
import os
import socket
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

import pytest


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes


def refusal(status, code=None):
    body = f"<Error><Code>{code or status}</Code><Message>from the relay</Message></Error>".encode()
    return Answer(status, {"Content-Length": len(body)}, body)


class Request(NamedTuple):
    server: str
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def key(self):
        return unquote(self.target.partition("?")[0][1:].partition("/")[2])

    @property
    def is_conditional(self):
        return self.method == "PUT" and not {"If-Match", "If-None-Match"}.isdisjoint(self.headers)

    @property
    def is_deletion(self):
        return self.method == "DELETE" or self.target.endswith("?delete")

    def forward(self):
        with closing(http.client.HTTPConnection(self.server)) as server:
            server.request(self.method, self.target, self.body, self.headers)
            answer = server.getresponse()
            headers, body = dict(answer.getheaders()), answer.read()
        if headers.pop("Transfer-Encoding", None):
            headers["Content-Length"] = len(body)
        return Answer(answer.status, headers, body)


def with_flat_keys(request):
    """A rule that keeps any key apart from any other, as Amazon's S3 does. SeaweedFS takes keys for paths.

    A "~" goes before each slash. That breaks the signature, so it works only in the public bucket `flat`.
    """
    path, _, query = request.target.partition("?")
    key = path.removeprefix("/flat").removeprefix("/").replace("/", "~/")
    fields = dict(parse_qsl(query, keep_blank_values=True))
    if "prefix" in fields:
        fields["prefix"] = fields["prefix"].replace("/", "~/")
    headers = {name: value for name, value in request.headers.items() if name != "Authorization"}
    answer = request._replace(target=f"/flat/{key}?{urlencode(fields)}", headers=headers).forward()
    if "list-type" not in fields:
        return answer
    body = answer.body.replace(b"~/", b"/").replace(b"~%2F", b"%2F")
    return Answer(answer.status, answer.headers | {"Content-Length": len(body)}, body)


class Relay:
    def __init__(self):
        self.requests = []
        self.rule = Request.forward
        """Gives the answer to a request, or None to drop the connection."""


@contextmanager
def s3_relay():
    """This process, and the children that it starts meanwhile, reach S3 through the relay."""
    relay, server = Relay(), os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(server, self.command, self.path, dict(self.headers), body)
            relay.requests.append(request)
            answer = relay.rule(request)
            self.close_connection = True
            if answer:
                self.send_response_only(answer.status)
                for name, value in (answer.headers | {"Connection": "close"}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else answer.body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as listener, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{listener.server_port}")
        try:
            yield relay
        finally:
            listener.shutdown()
