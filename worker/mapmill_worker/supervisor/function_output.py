"""What an executor has printed and the master has not yet been sent."""

import fcntl
import os
import struct
import termios

from mapmill_common.sizes import format_size

MAX_PENDING_BYTES = 1 << 20
_TAIL_BYTES = 2_000


class OutputPipe:
    """The reading end of an executor's standard output or standard error."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.tail = b""
        """The latest output, which may say why the executor died."""
        self._pending = bytearray()
        self._dropped_bytes = 0

    def drain(self) -> bool:
        """Read what the pipe holds now, and no more, however fast it is refilled. False if it is empty."""
        (size,) = struct.unpack("i", fcntl.ioctl(self.descriptor, termios.FIONREAD, bytes(4)))
        if not size:
            return False
        text = os.read(self.descriptor, size)
        room = 0 if self._dropped_bytes else MAX_PENDING_BYTES - len(self._pending)
        self._pending += text[:room]
        self._dropped_bytes += max(0, len(text) - room)
        self.tail = (self.tail + text)[-_TAIL_BYTES:]
        return True

    def take(self, everything: bool) -> bytes:
        """Unless `everything`, a partial last line waits one turn, so that slots' lines do not mix."""
        if self._dropped_bytes:
            note = f"\n[mapmill: {format_size(self._dropped_bytes)} left out: too much was printed at once]\n"
            self._pending += note.encode()
            self._dropped_bytes = 0
        end = len(self._pending) if everything else self._pending.rfind(b"\n") + 1 or len(self._pending)
        text = bytes(self._pending[:end])
        del self._pending[:end]
        return text
