"""A TCP relay that can be cut, which stands for the network between plain processes."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        # Counts, since a worker's fault and the master's may cut one relay at the same time.
        self._stalls = self._refusals = 0
        self._changed = threading.Condition()
        self._closed = False
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def stalled(self):
        """Hold all traffic and tell neither end, as a pulled cable does."""
        self._change(stalls=1)
        yield
        self._change(stalls=-1)

    @contextmanager
    def refusing(self):
        """End every connection, and each new one, as a firewall does."""
        self._change(refusals=1)
        _shut(*self._sockets)
        yield
        self._change(refusals=-1)

    def close(self):
        self._closed = True
        self._change(refusals=1)
        _shut(*self._sockets)
        # Closing a listener does not wake accept() on every system; a connection does.
        with suppress(ConnectionError):
            socket.create_connection(("127.0.0.1", self._port)).close()

    def _change(self, stalls=0, refusals=0):
        with self._changed:
            self._stalls += stalls
            self._refusals += refusals
            self._changed.notify_all()

    def _await_flow(self):
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not self._stalls)

    def _accept(self):
        with self._listener:
            while not self._closed:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, near):
        with near, suppress(ConnectionError), socket.socket() as far:
            self._await_flow()
            self._sockets.add(near)
            try:
                if self._refusals:
                    return
                far.connect(self._target)
                back = threading.Thread(target=self._copy, args=[far, near], daemon=True)
                back.start()
                self._copy(near, far)
                back.join()
            finally:
                self._sockets.discard(near)

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._await_flow()
                sink.sendall(data)
        self._await_flow()
        _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
