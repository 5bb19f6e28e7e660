"""A worker's /metrics, for Prometheus, and /healthz."""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, MetricsHandler

from mapmill_common.proto.task_pb2 import Failure, Report
from mapmill_common.rpc.http_server import DURATION_BUCKETS, WebServer
from mapmill_worker.messages import TaskResult
from mapmill_worker.supervisor.resources import LoadMeter
from mapmill_worker.supervisor.slot import Slot

_OUTCOMES = ("succeeded", "stopped", *(name.lower() for name in Failure.Reason.keys()))  # noqa: SIM118


class Metrics:
    def __init__(
        self, address: str, slots: Sequence[Slot], load: LoadMeter, is_connected: Callable[[], bool]
    ) -> None:
        registry = CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "mapmill_worker", "registry": registry}

        def gauge(name: str, meaning: str, read: Callable[[], float]) -> None:
            Gauge(name, meaning, **shared).set_function(read)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, **shared)

        gauge("connected", "1 while the master answers the heartbeat.", is_connected)
        gauge("slots", "Slots in all.", lambda: len(slots))
        gauge("busy_slots", "Slots that hold a task.", lambda: sum(slot.busy for slot in slots))
        gauge("cpu_cores", "Cores in use, executors included.", lambda: load.latest.cpu_cores)
        gauge("resident_bytes", "Memory in use, executors included.", lambda: load.latest.resident_bytes)
        self._tasks = counter("tasks", "Attempts that ended here.", "outcome")
        for outcome in _OUTCOMES:
            self._tasks.labels(outcome)
        self._durations = Histogram(
            "task_duration_seconds", "How long attempts ran.", buckets=DURATION_BUCKETS, **shared
        )
        self._read_records = counter("read_records", "Records that successful attempts read.")
        self._read_bytes = counter("read_bytes", "Bytes that successful attempts read.")
        self._shuffled_records = counter("shuffled_records", "Pairs written to a shuffle.")
        self._shuffled_bytes = counter("shuffled_bytes", "Logical size of the pairs written to a shuffle.")
        self._spilled_bytes = counter("spilled_bytes", "Bytes that did not fit the memory budget.")
        self._local_bytes = counter("local_bytes", "Remote input that was read from the disk cache.")
        self._remote_bytes = counter("remote_bytes", "Remote input that was fetched; shuffles do not count.")
        self._server = _listen(address, registry, is_connected)

    def observe(self, report: Report, result: TaskResult | None) -> None:
        if report.HasField("failure"):
            self._tasks.labels(Failure.Reason.Name(report.failure.reason).lower()).inc()
        else:
            self._tasks.labels("stopped" if report.handed_back else "succeeded").inc()
        self._durations.observe(report.seconds)
        stats = report.output.stats
        self._read_records.inc(stats.records_read)
        self._read_bytes.inc(stats.bytes_read)
        self._spilled_bytes.inc(stats.bytes_spilled)
        if result:
            self._local_bytes.inc(result.local_bytes)
            self._remote_bytes.inc(result.remote_bytes)
        if result and result.shuffled:
            self._shuffled_records.inc(report.output.rows)
            self._shuffled_bytes.inc(report.output.bytes)

    def close(self) -> None:
        self._server.close()


def _listen(address: str, metrics: CollectorRegistry, is_connected: Callable[[], bool]) -> WebServer:
    class MetricsAndHealth(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path != "/healthz":
                self.send_error(HTTPStatus.NOT_FOUND)
            elif is_connected():
                self.send_response(HTTPStatus.OK)
                self.end_headers()
                self.wfile.write(b"ok\n")
            else:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "not connected to the master")

    return WebServer(address, MetricsAndHealth)
