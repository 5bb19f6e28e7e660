"""Pairs into a part file, in any format. The bytes depend on the pairs' values alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import BinaryIO, Protocol

from mapmill_common.encoding.batch import Batch
from mapmill_common.proto.formats_pb2 import PartFormat, SinkSpec


class Describer(Protocol):
    def add(self, batch: Batch) -> None: ...

    def summary(self) -> bytes: ...


def describer(target: PartFormat | SinkSpec) -> Describer:
    """Notes what columns one task's pairs have. The writers take the summaries of all tasks."""
    from mapmill_common.schema.output_schema import Depth, Schema

    if isinstance(target, SinkSpec):
        return Schema(target.omit_keys, Depth.KIND)
    if target.kind == PartFormat.CSV:
        from mapmill_worker.formats.csv.writer import CsvSchema

        return CsvSchema(target.omit_keys)
    return Schema(target.omit_keys, Depth.NESTED_KINDS)


def write_part(
    batches: Iterable[Batch],
    out: BinaryIO,
    part_format: PartFormat,
    summaries: Sequence[bytes],
    warnings: Counter[str],
) -> None:
    """Write one part, and leave `out` open."""
    from mapmill_worker.formats.compression import compressing

    batches = filter(len, batches)
    with compressing(out, part_format.suffix) as out:
        match part_format.kind:
            case PartFormat.CSV:
                from mapmill_worker.formats.csv.writer import write_csv

                write_csv(batches, out, part_format, summaries, warnings)
            case PartFormat.JSONL:
                from mapmill_worker.formats.json.lines_writer import write_jsonl

                write_jsonl(batches, out, part_format.omit_keys)
            case PartFormat.PARQUET:
                from mapmill_worker.formats.parquet.writer import write_parquet

                write_parquet(batches, out, part_format.omit_keys, summaries)
            case PartFormat.RAW_LINES:
                from mapmill_worker.formats.text.writer import write_raw_lines

                write_raw_lines(batches, out)
            case _:
                from mapmill_worker.formats.text.writer import write_text

                write_text(batches, out, part_format.omit_keys)
