"""Small input files, uploaded many to a pack, since a file in the store costs far more than its bytes."""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from mapmill.session.uploads import Upload, Uploads, identity_of, is_stable, readable
from mapmill_common.limits import SMALL_FILE_BYTES
from mapmill_common.store.ranges import changed

_USUAL_PACK_BYTES = 2 << 20
_LARGEST_PACK_BYTES = 8 << 20
_BYTES_PER_NAME = 512


class Packed(NamedTuple):
    pack: str
    offset: int
    size: int


class _Pack(NamedTuple):
    upload: Upload
    identities: list[tuple[int, ...]]
    places: list[Packed]


class Packs:
    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._known: dict[tuple[str, ...], _Pack] = {}

    def put(self, sizes: Mapping[str, int]) -> dict[str, Packed]:
        """Upload the files, and give each one's place in its pack."""
        places: dict[str, Packed] = {}
        for paths in _grouped(sizes):
            places.update(zip(paths, (self._unchanged(paths) or self._send(paths)).places, strict=True))
        return places

    def _unchanged(self, paths: tuple[str, ...]) -> _Pack | None:
        pack = self._known.get(paths)
        with suppress(FileNotFoundError, PermissionError):  # `_send` will report the file
            if pack and [identity_of(os.stat(path)) for path in paths] == pack.identities:
                return pack if self._uploads.holds(pack.upload) else None
        return None

    def _send(self, paths: tuple[str, ...]) -> _Pack:
        content, spans, identities, stable = bytearray(), [], [], True
        for path in paths:
            with readable(path) as file:
                status = os.fstat(file.fileno())
                stable = stable and is_stable(status)
                data = file.read(min(status.st_size, SMALL_FILE_BYTES))
                identities.append(identity_of(status))
                if len(data) != status.st_size or identity_of(os.fstat(file.fileno())) != identities[-1]:
                    raise changed(path)
            spans.append((len(content), len(data)))
            content += data
        upload = Upload(self._uploads.put_bytes(bytes(content)), len(content))
        pack = _Pack(upload, identities, [Packed(upload.path, *span) for span in spans])
        if stable:
            self._known[paths] = pack
        return pack


def _grouped(sizes: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    """A file's own name and size decide whether it ends a pack, so a new file changes only one pack."""
    paths, total = [], 0
    for path, size in sizes.items():
        paths.append(path)
        total += size
        chance = zlib.crc32(os.fsencode(path)) % _USUAL_PACK_BYTES
        if chance < size + _BYTES_PER_NAME or total >= _LARGEST_PACK_BYTES:
            yield tuple(paths)
            paths, total = [], 0
    if paths:
        yield tuple(paths)
