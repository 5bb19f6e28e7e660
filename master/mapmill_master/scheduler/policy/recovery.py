"""What follows from each way that an attempt can end.

Each attempt writes its own immutable file, and only a task's one winner is ever read. So a task can always
run again. If a winner's file is lost, the new file may differ, so every stage downstream starts again too.

| Ending                    | Budget               | Then                                            |
|---------------------------|----------------------|-------------------------------------------------|
| output                    |                      | it wins, and its rivals are stopped             |
| handed back, or not sent  | none                 | the task is queued again                        |
| exception, crash, timeout | Options.max_attempts | it is retried, on another worker if one is free |
| fatal                     |                      | the job fails                                   |
| its worker was lost       | MAX_LOST_WORKERS     | it is retried                                   |
| its input was lost        | MAX_LOSSES           | the writer and all downstream of it run again   |
"""

from dataclasses import dataclass

from mapmill_common.layout import writer_of
from mapmill_common.proto.task_pb2 import Failure, Report
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Audit, Outbox
from mapmill_master.scheduler.policy.lifecycle import Lifecycle
from mapmill_master.scheduler.state.attempts import AttemptOutcome, AttemptTable, RunningAttempt
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import WorkerRegistry
from mapmill_master.scheduler.status import shorten, task_name

MAX_LOST_WORKERS = 10
MAX_LOSSES = 5


@dataclass
class Recovery:
    _lifecycle: Lifecycle
    _workers: WorkerRegistry
    _attempts: AttemptTable
    _clock: Clock
    _outbox: Outbox

    def reported(self, attempt: RunningAttempt, report: Report) -> None:
        outcome = report.WhichOneof("outcome")
        if outcome == "output":
            self._attempts.end(attempt, AttemptOutcome.WON, report)
            self._score_workers(attempt)
            self.win(attempt.job, attempt.stage, attempt.task, report)
        elif outcome == "failure":
            self._failed(attempt, report)
        else:
            self.hand_back(attempt, report)

    def _score_workers(self, attempt: RunningAttempt) -> None:
        worker, stage = attempt.worker, attempt.stage
        worker.tasks_done += 1
        worker.strikes = max(0, worker.strikes - 1)
        for rival in stage.running.get(attempt.task, ()):
            self._attempts.running[rival].worker.races_lost += rival < attempt.number
        retry = stage.retry_states.pop(attempt.task, None)
        if retry and worker.id not in retry.failed_on:
            for worker_id in retry.failed_on:
                self._workers.strike(worker_id)

    def win(self, job: JobRun, stage: StageRun, task: int, report: Report) -> None:
        stage.win(task, report.attempt.number, report.seconds, report.output)
        if task in stage.running:
            self._attempts.stop(self._attempts.of_task(stage, task))
        job.note_win(stage, task)
        self._lifecycle.progress(job)

    def hand_back(self, attempt: RunningAttempt, report: Report | None = None) -> None:
        self._attempts.end(attempt, AttemptOutcome.HANDED_BACK, report)
        self._try_again(attempt)

    def lost_with_worker(self, attempt: RunningAttempt) -> None:
        self._attempts.end(attempt, AttemptOutcome.LOST)
        attempt.stage.entry.lost_attempts += 1
        retry = attempt.stage.retry_state(attempt.task)
        retry.lost_workers += 1
        if retry.lost_workers < MAX_LOST_WORKERS:
            self._try_again(attempt)
        elif attempt.task not in attempt.stage.running:
            self._give_up(
                attempt,
                f"was running on {retry.lost_workers} workers when they were lost, the last being "
                f"{attempt.worker.info.name}. It probably kills them, as by using up their machine's memory.",
            )

    def _failed(self, attempt: RunningAttempt, report: Report) -> None:
        job, stage, failure = attempt.job, attempt.stage, report.failure
        self._attempts.end(attempt, AttemptOutcome.FAILED, report)
        stage.entry.failed_attempts += 1
        if failure.reason == Failure.LOST_INPUT and (writer := _writer(job, failure.lost_path)):
            self._try_again(attempt)
            if len(paths := [win.path for win in writer[0].wins.values() if win.rows]) > 1:
                self._outbox.decide(Audit(job.id, paths))
            self.files_lost(job, [failure.lost_path], failure.message)
            return
        attempt.worker.tasks_failed += 1
        retry = stage.retry_state(attempt.task)
        retry.failures += 1
        retry.failed_on.add(attempt.worker.id)
        if failure.reason == Failure.LOST_INPUT:
            self._give_up(
                attempt,
                f"needs {failure.lost_path}, which this job cannot recompute: it is an upload or an earlier "
                f"job's result, and has expired or is damaged.\n{failure.message}",
            )
        elif failure.reason == Failure.FATAL:
            self._give_up(attempt, f"failed:\n{failure.message}")
        elif retry.failures < job.spec.options.max_attempts:
            self._try_again(attempt)
        elif attempt.task not in stage.running:  # otherwise another attempt at the task may still win
            times = f" {retry.failures} times" if retry.failures > 1 else ""
            self._give_up(attempt, f"failed{times}:\n{failure.message}")

    def _try_again(self, attempt: RunningAttempt) -> None:
        if attempt.task not in attempt.stage.running:
            attempt.stage.requeue(attempt.task, self._clock.awake)
            self._lifecycle.has_new_work = True

    def _give_up(self, attempt: RunningAttempt, reason: str) -> None:
        stage, task = attempt.stage, attempt.task
        self._attempts.stop(self._attempts.of_task(stage, task))
        attempt.job.note_failure(stage, task, shorten(f"{task_name(stage, task)} {reason}"))
        self._lifecycle.progress(attempt.job)

    def files_lost(self, job: JobRun, paths: list[str], problem: str) -> None:
        """Rerun the tasks that wrote these files. A path that belongs to no current winner is ignored."""
        lost: dict[StageRun, list[int]] = {}
        for stage, task in filter(None, (_writer(job, path) for path in dict.fromkeys(paths))):
            if stage.entry.losses.get(task, 0) >= MAX_LOSSES:
                self._lifecycle.fail(
                    job,
                    f"the output of {task_name(stage, task)} was lost {MAX_LOSSES + 1} times. Check that the "
                    f"store is sound, and that the master and all workers share the same one.\n{problem}",
                )
                return
            lost.setdefault(stage, []).append(task)
        # Later stages go first, because reopening an earlier stage clears their wins.
        for stage in sorted(lost, key=lambda stage: -stage.index):
            downstream = job.downstream_of(stage)
            self._attempts.stop_stages(downstream)
            job.reopen(stage, lost[stage], downstream)
            self._lifecycle.has_new_work = True
        self._lifecycle.progress(job)


def _writer(job: JobRun, path: str) -> tuple[StageRun, int] | None:
    name = writer_of(job.folder, path)
    if name is None or name.stage >= len(job.stages):
        return None
    stage = job.stages[name.stage]
    win = stage.wins.get(name.task)
    return (stage, name.task) if win and win.path == path else None
