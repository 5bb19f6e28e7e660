"""What follows from each way that an attempt can end.

| Ending                    | Budget               | Then                                            |
|---------------------------|----------------------|-------------------------------------------------|
| output                    |                      | it wins, and its rivals are stopped             |
| handed back, or never got | none                 | the task is queued again                        |
| exception, crash, timeout | Options.max_attempts | it is retried, on another worker if one is free |
| fatal                     |                      | the job fails                                   |
| its worker was lost       | MAX_LOST_WORKERS     | it is retried                                   |
| its input was lost        | MAX_LOSSES           | the writer and all downstream of it run again   |
"""

from mapmill_common.layout import output_path, writer_of
from mapmill_common.proto.task_pb2 import Failure, Report
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Audit, Outbox
from mapmill_master.scheduler.policy.lifecycle import Lifecycle
from mapmill_master.scheduler.state.attempts import Attempt, Ledger, Outcome
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import Roster
from mapmill_master.scheduler.status import shorten, task_name

MAX_LOST_WORKERS = 10
MAX_LOSSES = 5


class Recovery:
    def __init__(
        self, lifecycle: Lifecycle, roster: Roster, ledger: Ledger, clock: Clock, outbox: Outbox
    ) -> None:
        self._lifecycle = lifecycle
        self._roster = roster
        self._ledger = ledger
        self._clock = clock
        self._outbox = outbox

    def reported(self, attempt: Attempt, report: Report) -> None:
        outcome = report.WhichOneof("outcome")
        if outcome == "output":
            self._ledger.end(attempt, Outcome.WON, report)
            self._credit(attempt)
            self.win(attempt.stage, attempt.task, report)
        elif outcome == "failure":
            self._failed(attempt, report)
        else:
            self.hand_back(attempt, report)

    def _credit(self, attempt: Attempt) -> None:
        worker, stage = attempt.worker, attempt.stage
        worker.tasks_done += 1
        worker.strikes = max(0, worker.strikes - 1)
        for rival in stage.running.get(attempt.task, ()):
            rival.worker.outrun += rival.number < attempt.number
        setbacks = stage.setbacks.pop(attempt.task, None)
        if setbacks and worker.id not in setbacks.failed_on:
            for worker_id in setbacks.failed_on:
                self._roster.strike(worker_id)

    def win(self, stage: StageRun, task: int, report: Report) -> None:
        stage.win(task, report.attempt.number, report.seconds, report.output)
        if task in stage.running:
            self._ledger.stop(list(stage.running[task]))
        stage.job.note_win(stage, task)
        self._lifecycle.progress(stage.job)

    def hand_back(self, attempt: Attempt, report: Report | None = None) -> None:
        self._ledger.end(attempt, Outcome.HANDED_BACK, report)
        self._try_again(attempt)

    def lost_with_worker(self, attempt: Attempt) -> None:
        self._ledger.end(attempt, Outcome.LOST)
        attempt.stage.entry.lost_attempts += 1
        setbacks = attempt.stage.setbacks_of(attempt.task)
        setbacks.lost_workers += 1
        if setbacks.lost_workers < MAX_LOST_WORKERS:
            self._try_again(attempt)
        elif attempt.task not in attempt.stage.running:
            self._give_up(
                attempt,
                f"was running on {setbacks.lost_workers} workers when they were lost, the last being "
                f"{attempt.worker.info.name}. It probably kills them, as by using up their machine's memory.",
            )

    def _failed(self, attempt: Attempt, report: Report) -> None:
        stage, failure = attempt.stage, report.failure
        self._ledger.end(attempt, Outcome.FAILED, report)
        stage.entry.failed_attempts += 1
        if failure.reason == Failure.LOST_INPUT and (writer := _writer(stage.job, failure.lost_path)):
            self._try_again(attempt)
            self._audit(writer[0])
            self.files_lost(stage.job, [failure.lost_path], failure.message)
            return
        attempt.worker.tasks_failed += 1
        setbacks = stage.setbacks_of(attempt.task)
        setbacks.failures += 1
        setbacks.failed_on.add(attempt.worker.id)
        if failure.reason == Failure.LOST_INPUT:
            self._give_up(
                attempt,
                f"needs {failure.lost_path}, which this job cannot recompute: it is an upload or an earlier "
                f"job's result, and has expired or is damaged.\n{failure.message}",
            )
        elif failure.reason == Failure.FATAL:
            self._give_up(attempt, f"failed:\n{failure.message}")
        elif setbacks.failures < stage.job.spec.options.max_attempts:
            self._try_again(attempt)
        elif attempt.task not in stage.running:  # else its rival may still win
            times = f" {setbacks.failures} times" if setbacks.failures > 1 else ""
            self._give_up(attempt, f"failed{times}:\n{failure.message}")

    def _try_again(self, attempt: Attempt) -> None:
        if attempt.task not in attempt.stage.running:
            attempt.stage.requeue(attempt.task, self._clock.awake)
            self._lifecycle.has_new_work = True

    def _give_up(self, attempt: Attempt, reason: str) -> None:
        stage, task = attempt.stage, attempt.task
        error = shorten(f"{task_name(stage, task)} {reason}")
        if stage.window is None:
            self._lifecycle.fail(stage.job, error)
        else:
            self._ledger.stop(list(stage.running.get(task, ())))
            stage.doomed[task] = error
            self._lifecycle.progress(stage.job)

    def _audit(self, stage: StageRun) -> None:
        folder = stage.job.folder
        paths = [
            output_path(folder, stage.index, task, win.number) for task, win in stage.wins.items() if win.rows
        ]
        if len(paths) > 1:
            self._outbox.decide(Audit(stage.job.id, paths))

    def files_lost(self, job: JobRun, paths: list[str], problem: str) -> None:
        """A path that is no winner's file any more is old news."""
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
        # Later stages go first, while their winners still stand.
        for stage in sorted(lost, key=lambda stage: -stage.index):
            downstream = job.downstream_of(stage)
            self._ledger.stop_stages(downstream)
            job.reopen(stage, lost[stage], downstream)
            self._lifecycle.has_new_work = True
        self._lifecycle.progress(job)


def _writer(job: JobRun, path: str) -> tuple[StageRun, int] | None:
    name = writer_of(job.folder, path)
    if name is None or name.stage >= len(job.stages):
        return None
    stage = job.stages[name.stage]
    win = stage.wins.get(name.task)
    return (stage, name.task) if win and win.number == name.number else None
