"""How large the values of a Parquet page will be, in the encodings that can hide that."""

import struct
from collections.abc import Iterator

import numpy as np

from mapmill_common.encoding.buffers import Numbers
from mapmill_worker.formats.parquet.pages import signed_at, unsigned_at

_LENGTH = struct.Struct("<I")
_FEW_ENTRIES = 200


def longest_entry(dictionary: memoryview, count: int) -> int:
    """The length of a dictionary page's longest entry. Each is four bytes of length and then the bytes."""
    if count > _FEW_ENTRIES and (longest := _longest_text(dictionary)) is not None:
        return longest
    at = longest = 0
    for _ in range(count):
        (length,) = _LENGTH.unpack_from(dictionary, at)
        at += 4 + length
        if length > longest:
            longest = length
    return longest


def _longest_text(dictionary: memoryview) -> int | None:
    """Find the lengths by their last byte, a zero, which text seldom holds. None unless they join up."""
    is_zero = np.frombuffer(dictionary, np.uint8) == 0
    starts = (is_zero[3:-1] > is_zero[4:]).nonzero()[0]
    if not len(starts) or starts[0]:
        return None
    lengths = np.ndarray(len(dictionary) - 3, "<u4", dictionary, strides=(1,))[starts]
    ends = starts + 4 + lengths
    joins_up = ends[-1] == len(dictionary) and ends[:-1].tobytes() == starts[1:].tobytes()
    return int(lengths.max()) if joins_up else None


def prefix_lengths(data: memoryview) -> Numbers:
    """In DELTA_BYTE_ARRAY, how many bytes each value repeats from the one before.

    They are stored as differences, in blocks. A block has its least difference, and then groups of equally
    many numbers to add to that, each group with its own width in bits.
    """
    block_size, at = unsigned_at(data, 0)
    groups, at = unsigned_at(data, at)
    count, at = unsigned_at(data, at)
    first, at = signed_at(data, at)
    group_size = block_size // groups
    found: list[int] = []
    for _ in range(1, count, block_size):
        least, at = signed_at(data, at)
        widths, at = data[at : at + groups], at + groups
        for width in widths:
            found += at, width, least
            at += group_size * width // 8
    starts, bits, leasts = np.array(found, np.int64).reshape(-1, 3).T[:, :, None]
    places = 8 * starts + bits * np.arange(group_size)
    padded = bytes(data[:at]) + bytes(8)
    words: Numbers = np.ndarray(len(padded) - 7, "<i8", padded, strides=(1,))
    # The last block may name groups that are not stored.
    differences = (words[np.minimum(places >> 3, len(words) - 1)] >> (places & 7) & (1 << bits) - 1) + leasts
    return np.append(first, differences)[:count].cumsum().astype(np.int32)


def row_starts(levels: bytes, count: int, deepest: int) -> Iterator[tuple[int, int]]:
    """For each run of repetition levels, its values and how many of them start a row, as level 0 does."""
    width, at = deepest.bit_length(), 0
    while count > 0:
        header, at = unsigned_at(levels, at)
        size, is_packed = divmod(header, 2)
        values = min(count, 8 * size if is_packed else size)
        end = at + (size * width if is_packed else (width + 7) // 8)
        bits = int.from_bytes(levels[at:end], "little")
        if is_packed:
            for _ in range(width - 1):
                bits |= bits >> 1
            lowest_bits = ((1 << values * width) - 1) // ((1 << width) - 1)
            yield values, values - (bits & lowest_bits).bit_count()
        else:
            yield values, 0 if bits else values
        at, count = end, count - values
