"""Names for the remote data that a worker holds on its own disk, so that tasks can follow it."""

CHUNK_BYTES = 1 << 20


def chunk_name(location: str, version: str, offset: int) -> str:
    """The chunk that holds this byte. A stored blob goes by its path, with no version."""
    return f"{location}@{version}#{offset // CHUNK_BYTES}"


def range_name(location: str, version: str, size: int, start: int, end: int) -> str:
    """The one chunk that stands for the bytes [start, end) of a file of this size.

    Neighbouring ranges share the chunks at their ends. The end of the file is read in every format.
    """
    return chunk_name(location, version, max(0, end - 1) if end >= size else (start + end) // 2)


def rows_name(path: str, first_row: int) -> str:
    """One name for the chunks behind a range of stored rows, since the master does not know rows' offsets."""
    return f"{path}@row#{first_row}"
