"""What the command line says of jobs and workers."""

import time
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from mapmill.cli.output import clock, duration, print_table
from mapmill.display.text import printable
from mapmill.session.jobs import state_of
from mapmill_common.proto.master_pb2 import JobStatus, StageStatus, WorkerStatus
from mapmill_common.sizes import format_size

_LONGEST_KEY = 40
_SKIPPED_SHOWN = 5
_WORK_HEADERS = "STEPS", ">TASKS", ">RUNNING", ">FAILED", ">LOST", ">RECORDS IN", ">RECORDS OUT", ">WRITTEN"
_COST_HEADERS = ">FUNCTIONS", ">ENGINE", ">SPILLED", ">SKEW", "HEAVIEST KEY"


def job_data(job: JobStatus) -> dict[str, Any]:
    data: dict[str, Any] = _plain(job) | {"state": state_of(job)}
    del data["results"]  # places in the store, which only the engine can read
    return data


def worker_data(worker: WorkerStatus) -> dict[str, Any]:
    data = _plain(worker)
    return {**data.pop("info"), **data.pop("load"), **data}


def print_jobs(jobs: Sequence[JobStatus]) -> None:
    print_table(
        ["JOB", "NAME", "STATE", ">TASKS", "SUBMITTED", ">TIME"],
        [
            [job.id, job.name, _state(job), _tasks(job.stages), clock(job.submitted_at), _elapsed(job)]
            for job in jobs
        ],
    )


def print_workers(workers: Sequence[WorkerStatus]) -> None:
    print_table(
        ["WORKER", "STATE", ">BUSY", ">CPU", ">MEMORY", ">DONE", ">FAILED", ">HEARTBEAT", "PYTHON"],
        [
            [
                worker.info.name,
                "resting" if worker.resting else "alive",
                f"{worker.busy_slots}/{worker.info.slots}",
                f"{worker.load.cpu_cores:.0%}",
                format_size(worker.load.resident_bytes),
                worker.tasks_done,
                worker.tasks_failed,
                duration(worker.heartbeat_age_seconds),
                worker.info.python_version,
            ]
            for worker in workers
        ],
    )


def print_job(job: JobStatus) -> None:
    print(printable(f"{job.id}  {job.name}  {_state(job)}  {_elapsed(job)}"))
    for headers, cells in (_WORK_HEADERS, _work), (_COST_HEADERS, _costs):
        print()
        # Stages count from 0, as they do in errors, in `explain` and on the live page.
        print_table([">STAGE", *headers], [[at, *cells(stage)] for at, stage in enumerate(job.stages)])
    if job.counters:
        print()
        print_table(["COUNTER", ">VALUE"], sorted(job.counters.items()))
    if job.skipped:
        print()
        print_table(
            ["SKIPPED FROM", ">LINE", "RECORD", "ERROR"],
            [[skip.path, skip.line or "", skip.record, skip.error] for skip in job.skipped[:_SKIPPED_SHOWN]],
        )
        if len(job.skipped) > _SKIPPED_SHOWN:
            print(f"and {len(job.skipped) - _SKIPPED_SHOWN:,} more, which --json lists")
    for text in filter(None, [*job.warnings, job.error]):
        print(printable(f"\n{text}", keep="\n\t"))


def _work(stage: StageStatus) -> list[object]:
    return [
        stage.description,
        _tasks([stage]),
        stage.running,
        stage.failed_attempts,
        stage.lost_attempts,
        f"{stage.stats.records_read:,}",
        f"{stage.records_written:,}",
        format_size(stage.bytes_written),
    ]


def _costs(stage: StageStatus) -> list[object]:
    stats, key = stage.stats, stage.stats.heaviest_key
    key = key if len(key) <= _LONGEST_KEY else f"{key[:_LONGEST_KEY]}..."
    return [
        duration(stats.function_seconds),
        duration(max(0.0, stage.task_seconds - stats.function_seconds)),
        format_size(stats.bytes_spilled),
        f"{stage.slowest_task_seconds * stage.done / stage.task_seconds:.1f}x" if stage.task_seconds else "",
        f"{key} ({stats.heaviest_key_rows:,} values)" if stats.heaviest_key_rows else "",
    ]


def _state(job: JobStatus) -> str:
    notes = [job.waiting_for, f"{job.skipped_count:,} skipped" if job.skipped_count else ""]
    return state_of(job) + "".join(f" ({note})" for note in notes if note)


def _tasks(stages: Sequence[StageStatus]) -> str:
    return f"{sum(stage.done for stage in stages)}/{sum(stage.tasks for stage in stages)}"


def _elapsed(job: JobStatus) -> str:
    return duration(max(0.0, (job.ended_at or time.time()) - job.submitted_at))


def _plain(value: Any) -> Any:
    """Every field, with numbers as numbers: protobuf's own JSON would quote 64-bit integers."""
    if isinstance(value, Message):
        return {field.name: _plain(getattr(value, field.name)) for field in value.DESCRIPTOR.fields}
    if isinstance(value, str | bytes | int | float):
        return value
    return dict(sorted(value.items())) if hasattr(value, "items") else [_plain(item) for item in value]
