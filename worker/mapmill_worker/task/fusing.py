"""Run consecutive steps pair by pair, with no batches between them, and track which record is in hand."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import length_hint
from time import perf_counter
from typing import Any

from mapmill_common.encoding.batch import Batch
from mapmill_common.encoding.columns import to_python
from mapmill_common.encoding.gather import gather
from mapmill_worker.attempt import Attempt
from mapmill_worker.task.copies import Copier, checked_and_copied
from mapmill_worker.task.failures import RecordFailed, is_bad_record, skipped_record
from mapmill_worker.user_code.pair_steps import Pairs, PairStep

_SLICE_CELLS = 8192
_FEWEST_ROWS = 128


def run_fused(
    batches: Iterable[Batch],
    steps: Sequence[PairStep],
    attempt: Attempt,
    for_shuffle: bool = False,
    skips: bool = False,
    limit: int | None = None,
) -> Iterator[Batch]:
    """The steps' output, as batches from `gather`. With `skips`, a record whose steps fail is left out."""
    feed, copier = _Feed(batches), Copier()
    # Steps that change nothing cannot tell a copy from its original.
    copying = [not all(step.changes_nothing for step in steps[at:]) for at in range(1, len(steps))]

    def apply(steps: Sequence[PairStep], pairs: Pairs) -> Pairs:
        for step, needs_copies in zip(steps[:-1], copying, strict=True):
            pairs = checked_and_copied(step, step.run(pairs), copier if needs_copies else None)
        return steps[-1].run(pairs)

    def each_alone() -> Pairs:
        """Run each record separately, so that a skipped record leaves no pairs and no counts behind."""
        reach, reached = attempt.stats.reaches.add(), 0

        def watch(step: PairStep, number: int) -> PairStep:
            def note(pair: Any) -> Any:
                nonlocal reached
                reached = max(reached, number)
                return pair

            return step._replace(run=lambda pairs: step.run(map(note, pairs)))

        watched = [watch(step, number) for number, step in enumerate(steps, 1)]
        watching = True  # until a kept record has reached the last step
        for pair in feed.pairs():
            counters = attempt.counters.copy() if attempt.counters else ()
            reached = 0
            try:
                results = list(gather(apply(watched if watching else steps, iter([pair])), for_shuffle))
            except Exception as error:
                if not is_bad_record(error):
                    raise
                reach.skipped = max(reach.skipped, reached)
                attempt.counters.clear()
                attempt.counters.update(counters)
                attempt.skip(skipped_record(error, feed.record(), attempt.stores))
            else:
                if watching:
                    reach.kept = max(reach.kept, reached)
                    watching = reach.kept < len(steps)
                for batch in results:
                    yield from zip(batch.keys, batch.values, strict=True)

    pairs = each_alone() if skips else apply(steps, feed.pairs())
    gathered = gather(pairs if limit is None else islice(pairs, limit), for_shuffle)
    while True:
        started, feed.seconds = perf_counter(), 0.0
        try:
            batch = next(gathered, None)
        except BaseException as error:
            if feed.in_hand:
                raise RecordFailed(error, feed.record()) from None
            raise
        attempt.stats.function_seconds += perf_counter() - started - feed.seconds
        if batch is None:
            return
        yield batch


class _Feed:
    """The input pairs. The current row is worked out from a list iterator, so tracking it costs nothing."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = iter(batches)
        self._batch = Batch([], [])
        self._rest: Iterator[Any] = iter([])
        self.in_hand = False
        self.seconds = 0.0

    def pairs(self) -> Pairs:
        return chain.from_iterable(self._each_batch())

    def record(self) -> Batch:
        row = len(self._batch) - length_hint(self._rest) - 1
        return self._batch.cut(row, row + 1)

    def _each_batch(self) -> Iterator[Pairs]:
        started = perf_counter()
        for batch in chain.from_iterable(map(_in_slices, self._batches)):
            self._batch = Batch(to_python(batch.keys), to_python(batch.values), batch.origin)
            self._rest = iter(self._batch.values)
            self.seconds += perf_counter() - started
            self.in_hand = True
            yield zip(self._batch.keys, self._rest, strict=False)
            self.in_hand = False
            started = perf_counter()
        self.seconds += perf_counter() - started


def _in_slices(batch: Batch) -> Iterable[Batch]:
    """Columns become objects a slice at a time, so that the steps find them in the processor's cache."""
    if isinstance(batch.values, list):
        return [batch]
    step = max(_FEWEST_ROWS, _SLICE_CELLS // (1 + batch.values.type.num_fields))
    return (batch.cut(start, start + step) for start in range(0, len(batch), step))
