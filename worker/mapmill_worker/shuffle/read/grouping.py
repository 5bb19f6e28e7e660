"""Sorted rows as (key, values) pairs, which is what a reducer takes."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from mapmill_common.blocks.rows import Rows, all_values
from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.buffers import from_numpy
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.unfit_values import UnfitValue
from mapmill_common.errors import InputError
from mapmill_common.values.unfit_origin import with_location
from mapmill_worker.attempt import Attempt
from mapmill_worker.shuffle.read.disk_values import DiskValues
from mapmill_worker.shuffle.sort.groups import Groups, LargeGroup, whole_groups


def grouped(pieces: Iterable[Rows], attempt: Attempt, in_memory: bool = False) -> Iterator[Batch]:
    """Batches in which each value is a key's list of values, or its DiskValues."""
    for groups in whole_groups(pieces, attempt.space):
        attempt.note_heaviest_key(groups.sizes(), groups.key_of)
        if isinstance(groups, LargeGroup):
            on_disk = DiskValues(groups.spill, (0, groups.spill.rows))
            yield Batch(groups.first["key"], [list(on_disk) if in_memory else on_disk])
        else:
            try:
                values = to_python(all_values(groups.rows))
            except UnfitValue as error:
                raise InputError(with_location(error, _pairs(groups))) from None
            lists = [values[start:end] for start, end in pairwise(groups.bounds().tolist())]
            yield Batch(groups.keys(), lists)


def _pairs(groups: Groups) -> Batch:
    owners = np.arange(len(groups.starts)).repeat(groups.sizes())
    return Batch(groups.keys().take(from_numpy(owners)), all_values(groups.rows))
