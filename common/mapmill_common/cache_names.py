"""Names for the remote data that a worker holds on its own disk, so that tasks can follow it."""

from mapmill_common.splits import TASK_BYTES


def chunk_name(location: str, version: str, offset: int) -> str:
    """The chunk that holds this byte. A stored blob goes by its path, with no version."""
    return f"{location}@{version}#{offset // TASK_BYTES}"


def range_names(location: str, version: str, start: int, end: int) -> list[str]:
    """One name for each chunk that the bytes [start, end) touch."""
    offsets = range(start - start % TASK_BYTES, max(end, start + 1), TASK_BYTES)
    return [chunk_name(location, version, offset) for offset in offsets]


def blob_name(path: str) -> str:
    """Stands for every chunk of a stored blob, since the master does not know where its rows lie."""
    return f"{path}@#"


def lookup_name(name: str) -> str:
    """What the master looks a chunk up by."""
    stem = name.rstrip("0123456789")
    return stem if stem.endswith("@#") else name
