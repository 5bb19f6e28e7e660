"""The master's Prometheus metrics. Labels come from closed sets, never from jobs or workers."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mapmill_common.proto.job_pb2 import Stage
from mapmill_common.proto.master_pb2 import JobStatus, WorkerStatus
from mapmill_common.proto.task_pb2 import Report
from mapmill_common.rpc.http_server import DURATION_BUCKETS
from mapmill_master.monitor.view import ClusterTotals
from mapmill_master.scheduler.state.attempts import AttemptOutcome, AttemptRecord


class Disk(NamedTuple):
    size: int
    free: int


def disk_of(folder: str | None) -> Disk | None:
    """The size and free space of the store's disk, or None if the store is not a local folder."""
    if folder is not None:
        with suppress(OSError):
            usage = shutil.disk_usage(folder)
            # Blocks that are kept for root are left out, as `df` does.
            return Disk(usage.used + usage.free, usage.free)
    return None


def outcome_name(outcome: AttemptOutcome | None) -> str:
    return "running" if outcome is None else "succeeded" if outcome is AttemptOutcome.WON else outcome.value


class MasterMetrics(Collector):
    """Finished work is counted as attempts end. The rest is read from the scheduler at each scrape."""

    def __init__(
        self, read: Callable[[], tuple[ClusterTotals, list[WorkerStatus]]], store_folder: str | None
    ) -> None:
        self._read = read
        self._store_folder = store_folder
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str) -> Counter:
            return Counter(f"mapmill_{name}", meaning, registry=registry)

        self._durations = Histogram(
            "mapmill_task_duration_seconds",
            "How long successful attempts ran.",
            buckets=DURATION_BUCKETS,
            registry=registry,
        )
        self._read_records = counter("read_records", "Records that successful attempts read.")
        self._read_bytes = counter("read_bytes", "Bytes that successful attempts read.")
        self._shuffled_records = counter("shuffled_records", "Pairs written to a shuffle.")
        self._shuffled_bytes = counter("shuffled_bytes", "Logical size of the pairs written to a shuffle.")
        self._spilled_bytes = counter("spilled_bytes", "Bytes that did not fit the memory budget.")

    def observe(self, attempt: AttemptRecord, stage: Stage, report: Report | None) -> None:
        if attempt.outcome is AttemptOutcome.WON and report is not None:
            output = report.output
            self._durations.observe(report.seconds)
            self._read_records.inc(output.stats.records_read)
            self._read_bytes.inc(output.stats.bytes_read)
            self._spilled_bytes.inc(output.stats.bytes_spilled)
            if stage.HasField("to_shuffle"):
                self._shuffled_records.inc(output.pairs or output.rows)
                self._shuffled_bytes.inc(output.bytes)

    def collect(self) -> Iterator[Metric]:
        totals, workers = self._read()
        yield from _of_workers(workers)
        yield from _of_work(totals)
        if disk := disk_of(self._store_folder):
            yield GaugeMetricFamily("mapmill_store_size_bytes", "Size of the store's disk.", disk.size)
            yield GaugeMetricFamily("mapmill_store_free_bytes", "Free space on the store's disk.", disk.free)


def _of_workers(workers: list[WorkerStatus]) -> Iterator[Metric]:
    longest_silence = max((w.heartbeat_age_seconds for w in workers), default=0)
    for name, meaning, value in (
        ("workers", "Workers that are alive.", len(workers)),
        ("resting_workers", "Workers that get no tasks for a while.", sum(w.resting for w in workers)),
        ("slots", "Slots of all workers.", sum(w.info.slots for w in workers)),
        ("busy_slots", "Slots that hold a task.", sum(w.busy_slots for w in workers)),
        ("oldest_heartbeat_age_seconds", "The longest that any worker has been silent.", longest_silence),
    ):
        yield GaugeMetricFamily(f"mapmill_{name}", meaning, value)


def _of_work(totals: ClusterTotals) -> Iterator[Metric]:
    jobs = {name.lower(): totals.jobs[state] for name, state in JobStatus.State.items()}
    meaning = "Jobs that are queued or running, and those that have ended since the master started."
    yield _filled(GaugeMetricFamily("mapmill_jobs", meaning, labels=["state"]), jobs)
    tasks = {"queued": totals.tasks_queued, "running": totals.tasks_running}
    yield _filled(GaugeMetricFamily("mapmill_tasks", "Tasks whose input is ready.", labels=["state"]), tasks)
    ended = {outcome_name(outcome): totals.attempts_ended[outcome] for outcome in AttemptOutcome}
    yield _filled(CounterMetricFamily("mapmill_attempts", "Attempts that ended.", labels=["outcome"]), ended)
    for name, meaning, value in (
        ("workers_lost", "Workers that died or fell silent.", totals.workers_lost),
        ("task_retries", "Attempts started after a failure or a loss.", totals.retries_started),
        ("task_backups", "Attempts started beside a slow one.", totals.backups_started),
    ):
        yield CounterMetricFamily(f"mapmill_{name}", meaning, value)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, int]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family
