"""Ray Data, in batches since its row-by-row steps are far slower, and Ray's core for bare tasks."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.data.aggregate import Sum
from ray.data.datasource import BlockBasedFileDatasink

from benchmarks.field.workloads import TINY, Work, nothing, sort_key, words
from benchmarks.network import require_loopback_only


def count_batch(batch: pa.Table) -> pa.Table:
    totals: dict[str, int] = defaultdict(int)
    for line in batch.column(0).to_pylist():
        for word, one in words(line):
            totals[word] += one
    return pa.table({"word": list(totals), "count": list(totals.values())})


def counted(lines: Any) -> Any:
    return lines.map_batches(count_batch, batch_size=None, batch_format="pyarrow")


def added_in_driver(counts: Any) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for batch in counts.iter_batches(batch_size=None, batch_format="pyarrow"):
        totals.update(dict(zip(batch["word"].to_pylist(), batch["count"].to_pylist(), strict=True)))
    return totals


def add_keys(batch: pa.Table) -> pa.Table:
    return batch.append_column("key", pa.array(map(sort_key, batch["text"].to_pylist()), pa.string()))


class TextSink(BlockBasedFileDatasink):  # type: ignore[misc]
    """Ray has no writer for plain lines."""

    def write_block_to_file(self, block: Any, file: Any) -> None:
        file.write("\n".join([*block.to_arrow()["text"].to_pylist(), ""]).encode())


class Ray:
    def start(self, cores: int) -> Any:
        require_loopback_only()
        running = ray.init(address="local", num_cpus=cores, include_dashboard=False, logging_level="ERROR")
        self.settings = ray.data.DataContext.get_current()
        self.settings.enable_progress_bars = False
        self.settings.default_hash_shuffle_parallelism = 4 * cores  # the default of 200 is for large clusters
        self.remote_nothing = ray.remote(nothing)
        return running

    def wordcount(self, work: Work) -> Any:
        counts = counted(ray.data.read_text(work.files("text")))
        return added_in_driver(counts.groupby("word").aggregate(Sum("count", alias_name="count")))

    def sort(self, work: Work) -> Path:
        self.settings.execution_options.preserve_order = True
        lines = ray.data.read_text(work.files("records"))
        keyed = lines.map_batches(add_keys, batch_size=None, batch_format="pyarrow")
        keyed.sort("key").write_datasink(TextSink(str(work.out), file_format="txt"))
        return work.out

    def tiny(self, work: Work) -> Any:
        return added_in_driver(counted(ray.data.from_items(TINY, override_num_blocks=work.splits)))

    def tasks(self, work: Work) -> Any:
        return ray.get([self.remote_nothing.remote(number) for number in range(work.tasks)])


class ByHand(Ray):
    """No shuffle: the script adds up the batches' totals itself, as it does for the process pool."""

    def wordcount(self, work: Work) -> Any:
        return added_in_driver(counted(ray.data.read_text(work.files("text"))))
