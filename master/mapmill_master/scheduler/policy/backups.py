"""Which tasks have run for so long that a second attempt may well finish first."""

from mapmill_master.scheduler.state.attempts import AttemptTable, RunningAttempt
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.stage import StageRun

SLOWNESS = 1.5
SLACK_SECONDS = 1.0
"""Extra time for a cold executor or a busy machine. A task shorter than this never gets a backup."""
MAX_BACKUPS = 2


def stragglers(job: JobRun, stage: StageRun, attempts: AttemptTable, now: float) -> list[RunningAttempt]:
    is_unsafe = stage.spec.HasField("to_sink") and not stage.spec.to_sink.backups_are_safe
    if job.spec.options.no_backups or is_unsafe or stage.has_work:
        return []
    # Until half of the tasks have finished, the finished tasks are only the quick ones.
    if not stage.recent or stage.splits is None or len(stage.wins) < len(stage.running):
        return []
    middle = len(stage.recent) // 2
    usual_seconds = sorted(seconds for seconds, _ in stage.recent)[middle]
    usual_size = max(1, sorted(size for _, size in stage.recent)[middle])
    found = []
    for task in stage.running:
        attempt, *rivals = attempts.of_task(stage, task)
        expected = usual_seconds * max(1.0, stage.splits.sizes[task] / usual_size)
        is_late = now - attempt.started_at > SLOWNESS * expected + SLACK_SECONDS
        backups = stage.retry_states[task].backups if task in stage.retry_states else 0
        if is_late and not rivals and backups < MAX_BACKUPS:
            found.append(attempt)
    return found
