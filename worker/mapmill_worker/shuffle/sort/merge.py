"""A stable external merge sort of any number of rows.

Each window is sorted in memory, which makes it a run. Several runs wait in a spill, and are merged FAN_IN at
a time until one merge can take them all. The merge moves slices, not single rows. It holds a head of each
run, and takes the smallest of the heads' last keys as a bound. No unread row can come before that bound, so
the rows up to it are cut from every head, sorted together and yielded. Then the heads are refilled.

Windows and heads have fixed sizes. The memory budget decides only whether the spill is on disk, so the
pieces that come out, and with them float sums and later batches, are the same for every budget.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import methodcaller

from mapmill_common.blocks.files import BLOCK_BYTES
from mapmill_common.blocks.rows import Rows, compared, concat, key_form, weight, with_codes
from mapmill_worker.shuffle.sort.in_memory import sort_rows
from mapmill_worker.spill import Spill, SpillSpace

WINDOW_BYTES = 32 << 20
FAN_IN = 32
_AS_PYTHON = methodcaller("as_py")


def sorted_rows(windows: Iterable[Rows], space: SpillSpace) -> Iterator[Rows]:
    """If the windows differ in `key_form`, all pieces get key codes, so that they can be compared."""
    runs = map(sort_rows, windows)
    held = list(islice(runs, 2))
    if len(held) < 2:  # a single run needs no spill
        yield from held
        return
    spill = Spill(space)
    forms = set(map(key_form, held))
    spans = [spill.write([run]) for run in held]
    del held
    for run in runs:
        forms.add(key_form(run))
        spans.append(spill.write([run]))
        del run
    streams = [map(with_codes, spill.read(*span)) if len(forms) > 1 else spill.read(*span) for span in spans]
    while len(streams) > FAN_IN:
        spill = Spill(space)
        groups = [streams[start : start + FAN_IN] for start in range(0, len(streams), FAN_IN)]
        streams = [spill.read(*spill.write(_merge(group))) for group in groups]
    yield from _merge(streams)


def _merge(streams: list[Iterator[Rows]]) -> Iterator[Rows]:
    heads = [(stream, head) for stream in streams if (head := _refilled(stream, None))]
    while heads:
        bound, holder = min((compared(head)[-1].as_py(), run) for run, (_, head) in enumerate(heads))
        ready, rest = [], []
        for run, (stream, head) in enumerate(heads):
            # For stability, runs after the bound's holder keep keys equal to the bound for a later step.
            cut = (bisect_right if run <= holder else bisect_left)(compared(head), bound, key=_AS_PYTHON)
            if cut:
                ready.append(head[:cut])
            if following := _refilled(stream, head[cut:]):
                rest.append((stream, following))
        heads = rest
        yield sort_rows(concat(ready)) if len(ready) > 1 else ready[0]


def _refilled(stream: Iterator[Rows], head: Rows | None) -> Rows | None:
    if head and weight(head) >= BLOCK_BYTES // 2:
        return head
    more = next(stream, None)
    return concat([head, more]) if head and more else head or more
