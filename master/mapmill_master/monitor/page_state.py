"""What the live page shows.

Anyone who reaches the port can read this, so each field is picked by name. Records, keys, paths, counters,
logs and error texts must never be among them.
"""

from typing import Any

from mapmill_common.proto.master_pb2 import JobStatus, StageStatus, WorkerStatus
from mapmill_master.monitor.metrics import outcome_name
from mapmill_master.monitor.view import MasterView
from mapmill_master.scheduler.state.attempts import AttemptOutcome, AttemptRecord

_ENDED_JOBS_SHOWN = 50
_LOST_WORKERS_SHOWN_SECONDS = 600
_LATE_SECONDS = 2.5

Fields = dict[str, Any]


def page_state(view: MasterView, wanted_job: str) -> Fields:
    """The page's data. It details `wanted_job`, or else the newest job, preferring unfinished ones."""
    jobs = sorted(view.jobs(_ENDED_JOBS_SHOWN), key=lambda job: (bool(job.ended_at), -job.submitted_at))
    selected = next((job for job in jobs if job.id == wanted_job), jobs[0] if jobs else JobStatus())
    all_attempts = view.ended_attempts() + view.running_attempts()
    attempts = [attempt for attempt in all_attempts if attempt.job_id == selected.id]
    workers, totals = view.workers(), view.totals()
    took_part = {attempt.worker_id for attempt in attempts}
    lost = [
        _pick(worker.info, "id name slots") | {"lost_at": worker.lost_at}
        for worker in reversed(view.lost_workers())
        if worker.info.id in took_part or view.clock.now - worker.lost_at < _LOST_WORKERS_SHOWN_SECONDS
    ]
    return {
        "now": view.clock.now,
        "totals": {
            "workers": len(workers),
            "workers_lost": totals.workers_lost,
            "slots": sum(worker.info.slots for worker in workers),
            "busy_slots": sum(worker.busy_slots for worker in workers),
            "queued": totals.tasks_queued,
            "done": totals.attempts_ended[AttemptOutcome.WON],
            "failed": totals.attempts_ended[AttemptOutcome.FAILED],
            "retried": totals.retries_started,
        },
        "jobs": [_job(job) for job in jobs],
        "selected": selected.id,
        "stages": [_stage(stage) for stage in selected.stages],
        "attempts": [_attempt(attempt) for attempt in attempts],
        "workers": [_worker(worker) for worker in workers] + lost,
    }


def _pick(message: object, names: str) -> Fields:
    return {name: getattr(message, name) for name in names.split()}


def _job(job: JobStatus) -> Fields:
    state = JobStatus.State.Name(job.state).lower()
    return _pick(job, "id name waiting_for submitted_at ended_at") | {"state": state}


def _stage(stage: StageStatus) -> Fields:
    return (
        _pick(stage, "description tasks done running attempts failed_attempts lost_attempts")
        | _pick(stage, "records_written bytes_written task_seconds slowest_task_seconds")
        | _pick(stage.stats, "records_read bytes_read bytes_spilled")
    )


def _attempt(attempt: AttemptRecord) -> Fields:
    fields = _pick(attempt, "worker_id worker_name stage task started_at ended_at is_backup")
    return fields | {"outcome": outcome_name(attempt.outcome)}


def _worker(worker: WorkerStatus) -> Fields:
    is_late = worker.heartbeat_age_seconds > _LATE_SECONDS
    return (
        _pick(worker.info, "id name slots memory_bytes")
        | _pick(worker.load, "cpu_cores resident_bytes")
        | _pick(worker, "busy_slots heartbeat_age_seconds tasks_done tasks_failed")
        | {"health": "late" if is_late else "resting" if worker.resting else "healthy"}
    )
