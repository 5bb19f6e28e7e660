"""The command step: values go in as lines, and the lines that come back are cut into keys."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

from mapmill_common.encoding.batch import Batch
from mapmill_common.proto.streaming_pb2 import Command
from mapmill_worker.attempt import Attempt
from mapmill_worker.formats.lines import whole_lines
from mapmill_worker.formats.text.reader import byte_lines
from mapmill_worker.formats.text.writer import raw_lines
from mapmill_worker.streaming.aggregate import aggregated
from mapmill_worker.streaming.bundles import bundles
from mapmill_worker.streaming.fields import keyed
from mapmill_worker.streaming.process import piped


def run_command(
    command: Command, batches: Iterator[Batch], attempt: Attempt, for_shuffle: bool
) -> Iterator[Batch]:
    batches = filter(len, batches)
    first = next(batches, None)
    batches = chain([first], batches) if first else batches
    # As in Hadoop, a reducer that gets no lines still runs, but its output is dropped.
    counts = first is not None or not attempt.task.HasField("partition")
    with closing(_output(command, batches, attempt)) as output:
        blocks = (block for block in whole_lines(output) if counts)
        if for_shuffle:
            yield from bundles(blocks, command.output)
        else:
            yield from (keyed(byte_lines(block), command.output) for block in blocks)


def _output(command: Command, batches: Iterable[Batch], attempt: Attempt) -> Generator[bytes]:
    if command.aggregate:
        return aggregated(batches, final=command.aggregate == Command.REDUCE)
    blocks = (bytes(raw_lines(batch)) for batch in batches)
    return piped(command, blocks, attempt) if command.argv else blocks
