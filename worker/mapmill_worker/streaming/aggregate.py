"""Hadoop's aggregate package: lines of `Type:id<TAB>value` become one line of `id<TAB>result`."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from decimal import Decimal
from itertools import chain, groupby
from operator import itemgetter

from mapmill_common.encoding.batch import BATCH_BYTES, Batch
from mapmill_common.errors import InputError
from mapmill_common.values.decimals import DEFAULTS

Values = Iterable[bytes]


def aggregated(bundles: Iterable[Batch], final: bool) -> Generator[bytes]:
    """Unless `final`, the lines keep their types and can be aggregated again."""
    pairs = chain.from_iterable(zip(b.keys.to_pylist(), b.values.to_pylist(), strict=True) for b in bundles)
    block = bytearray()
    for key, group in groupby(pairs, itemgetter(0)):
        kind, colon, name = key.partition(b":")
        if not colon or kind.lower() not in _BY_NAME:
            raise InputError(
                f"aggregate needs keys like LongValueSum:id, not {key!r}. Types: {', '.join(_TYPES)}"
            )
        combine, report = _BY_NAME[kind.lower()]
        start = key + b"\t"
        values = chain.from_iterable(lines[len(start) :].split(b"\n" + start) for _, lines in group)
        try:
            if final:
                block += b"%b\t%b\n" % (name, report(combine(values)))
            else:
                block += start + (b"\n" + start).join(combine(values)) + b"\n"
        except ValueError as error:
            raise InputError(f"aggregate cannot use a value of the key {key!r}: {error}") from None
        if len(block) >= BATCH_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)


def _of_integers(function: Callable[[Iterable[int]], int]) -> Callable[[Values], list[bytes]]:
    return lambda values: [b"%d" % function(map(int, values))]


def _histogram(values: Values) -> list[bytes]:
    """A value is an item, or an item, a tab and its count."""
    counts: Counter[bytes] = Counter()
    for value, times in Counter(values).items():
        item, tab, count = value.rpartition(b"\t")
        counts[item if tab else value] += times * (int(count) if tab else 1)
    return [b"%b\t%d" % entry for entry in counts.items()]


def _histogram_report(entries: list[bytes]) -> bytes:
    counts = sorted(int(entry.rpartition(b"\t")[2]) for entry in entries)
    whole = b"%d\t%d\t%d\t%d" % (len(counts), counts[0], statistics.median_high(counts), counts[-1])
    return b"\t".join([whole, _double(statistics.fmean(counts)), _double(statistics.pstdev(counts))])


def _double(number: float) -> bytes:
    """The number as Java prints it."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN").encode()
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number).encode()
    digits, exponent = f"{Decimal(repr(number)).normalize(DEFAULTS):E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}".encode()


_only = itemgetter(0)
# Each type's function to combine values, and its function to format the combined values.
_TYPES: dict[str, tuple[Callable[[Values], list[bytes]], Callable[[list[bytes]], bytes]]] = {
    "LongValueSum": (_of_integers(sum), _only),
    "LongValueMax": (_of_integers(max), _only),
    "LongValueMin": (_of_integers(min), _only),
    "StringValueMax": (lambda values: [max(values)], _only),
    "StringValueMin": (lambda values: [min(values)], _only),
    "DoubleValueSum": (lambda values: [_double(sum(map(float, values)))], _only),
    "UniqValueCount": (lambda values: list(dict.fromkeys(values)), lambda unique: b"%d" % len(unique)),
    "ValueHistogram": (_histogram, _histogram_report),
}
_BY_NAME = {name.lower().encode(): functions for name, functions in _TYPES.items()}
