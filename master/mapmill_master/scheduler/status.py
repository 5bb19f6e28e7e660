"""A job's status and error messages, as clients see them."""

from collections import Counter

from mapmill_common.limits import MAX_ERROR_CHARACTERS
from mapmill_common.proto.master_pb2 import JobStatus
from mapmill_common.proto.task_pb2 import SkippedRecord
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.job_state import JobState
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import WorkerRegistry

_LARGEST_COUNTER = (1 << 63) - 1
_SKIPPED_CHARACTERS = 1_000


def shorten(text: str, characters: int = MAX_ERROR_CHARACTERS) -> str:
    """Cut out the middle of long text, because a traceback's last lines matter as much as its first."""
    if len(text) <= characters:
        return text
    half = characters // 2 - 25
    return f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"


def task_name(stage: StageRun, task: int) -> str:
    return f"task {task} of {_stage_name(stage)}"


def _stage_name(stage: StageRun) -> str:
    description = stage.spec.description
    return f"stage {stage.index}" + (f" ({description})" if description else "")


def state_of(job: JobRun) -> JobStatus.State:
    return JobStatus.RUNNING if any(stage.entry.attempts for stage in job.stages) else JobStatus.QUEUED


def status_of(job: JobRun) -> JobStatus:
    status = JobStatus(id=job.id, name=job.spec.name, submitted_at=job.entry.submitted_at)
    status.state = state_of(job)
    status.skipped_count = min(job.skipped, job.spec.options.skip_bad_records)
    counters: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    for stage in job.stages:
        entry, totals = stage.entry, stage.totals
        status.stages.add(
            description=stage.spec.description,
            tasks=stage.count,
            done=min(len(stage.wins), stage.count),
            running=len(stage.running),
            failed_attempts=entry.failed_attempts,
            stats=totals.stats,
            records_written=totals.pairs,
            bytes_written=totals.size,
            task_seconds=totals.seconds,
            slowest_task_seconds=totals.slowest_seconds,
            attempts=entry.attempts,
            lost_attempts=entry.lost_attempts,
        )
        counters.update(totals.counters)
        warnings.update(totals.warnings)
    status.warnings.extend(text.replace("{count}", f"{count:,}") for text, count in sorted(warnings.items()))
    for name, total in counters.items():
        status.counters[name] = max(-_LARGEST_COUNTER - 1, min(total, _LARGEST_COUNTER))
        if status.counters[name] != total:
            warning = f"the counter {name!r} is {total}, which is more than its 64 bits can show"
            status.warnings.append(warning)
    return status


def skipped_records(job: JobRun) -> list[SkippedRecord]:
    return [record for stage in job.stages if stage.totals.skipped for record in _skipped_in(stage)]


def _skipped_in(stage: StageRun) -> list[SkippedRecord]:
    wins = (win for _, win in sorted(stage.wins.items()) if win.skipped)
    records = [record for win in wins for record in win.entry().output.skipped]
    for record in records:
        record.record = shorten(record.record, _SKIPPED_CHARACTERS)
        record.error = shorten(record.error, _SKIPPED_CHARACTERS)
    return records


def too_many_skipped(job: JobRun) -> str:
    allowed = job.spec.options.skip_bad_records
    record = skipped_records(job)[allowed]
    return f"more records are bad than skip_bad_records={allowed} allows. One too many is{_shown(record)}"


def all_skipped(stage: StageRun) -> str:
    return (
        f"every record that reached a step of {_stage_name(stage)} was skipped as bad, which leaves nothing. "
        f"The last of {stage.totals.skipped:,} is{_shown(_skipped_in(stage)[-1])}"
    )


def _shown(record: SkippedRecord) -> str:
    place = f" at {record.path}, line {record.line}" if record.path else ""
    return f"{place}: {record.record}\n{record.error}"


def waiting_for(job: JobRun, workers: WorkerRegistry, has_free_slots: bool) -> str:
    if job.state is not JobState.RUNNING:
        return "the output is being published"
    if job.slots:
        return ""
    if not workers.alive:
        return "no workers are connected"
    if problem := workers.version_problem(job.python_version):
        return problem
    if has_free_slots and any(stage.retries for stage in job.active.values()):
        return "a failed task waits for a slot on another worker"
    return "" if has_free_slots else "all slots are busy"
