"""The attempts that are running, and a bounded memory of those that have ended."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from typing import NamedTuple

from mapmill_common.proto.job_pb2 import Stage
from mapmill_common.proto.task_pb2 import Report
from mapmill_master.scheduler.clock import Clock
from mapmill_master.scheduler.outbox import Outbox, Stop
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.workers import Worker

NUMBERS_PER_START = 1 << 40
"""Each start of the master has its own range of attempt numbers, so they are unique without a journal."""
HISTORY_ATTEMPTS = 2_000


class AttemptOutcome(StrEnum):
    WON = "won"
    FAILED = "failed"
    LOST = "lost"  # its worker was lost
    STOPPED = "stopped"  # another attempt won, its input was lost, or its job ended
    HANDED_BACK = "handed_back"


@dataclass(slots=True)
class SlotUse:
    """The attempts of one assignment run one after another, and so fill one slot."""

    attempts: int = 0


@dataclass(slots=True, eq=False)
class RunningAttempt:
    number: int
    job: JobRun
    stage: StageRun
    task: int
    worker: Worker
    slot: SlotUse
    started_at: float  # on the clock's `awake` scale
    is_retry: bool
    is_backup: bool
    sent_at_commit: int
    missing_since: float | None = None


class AttemptRecord(NamedTuple):
    worker_id: str
    worker_name: str
    job_id: str
    stage: int
    task: int
    started_at: float
    ended_at: float | None
    outcome: AttemptOutcome | None  # None, like `ended_at`, while the attempt runs
    is_retry: bool
    is_backup: bool


Observer = Callable[[AttemptRecord, Stage, Report | None], None]


class AttemptTable:
    def __init__(self, start_count: int, clock: Clock, outbox: Outbox) -> None:
        self._clock = clock
        self._outbox = outbox
        self.first_number = start_count * NUMBERS_PER_START + 1
        self._numbers = count(self.first_number)
        self.running: dict[int, RunningAttempt] = {}
        self.history: deque[AttemptRecord] = deque(maxlen=HISTORY_ATTEMPTS)
        self.outcomes: Counter[AttemptOutcome] = Counter()
        self.started = self.retries = self.backups = 0
        self.observer: Observer | None = None

    def of_task(self, stage: StageRun, task: int) -> list[RunningAttempt]:
        return [self.running[number] for number in stage.running.get(task, ())]

    def start(
        self, job: JobRun, stage: StageRun, task: int, worker: Worker, slot: SlotUse, number: int = 0
    ) -> int:
        """Record a new attempt, or adopt attempt `number` from before a restart. Returns the number."""
        number = number or next(self._numbers)
        rivals = stage.running.setdefault(task, [])
        is_retry = stage.retries.pop(task, None) is not None or task in stage.entry.lost_outputs
        now, commit = self._clock.awake, self._outbox.release_commit
        attempt = RunningAttempt(number, job, stage, task, worker, slot, now, is_retry, bool(rivals), commit)
        rivals.append(number)
        self.running[number], worker.attempts[number] = attempt, None
        if not slot.attempts:
            worker.busy_slots += 1
            job.slots += 1
        slot.attempts += 1
        stage.entry.attempts += 1
        self.started += 1
        self.retries += is_retry
        self.backups += attempt.is_backup
        return number

    def end(self, attempt: RunningAttempt, outcome: AttemptOutcome, report: Report | None = None) -> None:
        stage, worker = attempt.stage, attempt.worker
        del self.running[attempt.number], worker.attempts[attempt.number]
        stage.running[attempt.task].remove(attempt.number)
        if not stage.running[attempt.task]:
            del stage.running[attempt.task]
        attempt.slot.attempts -= 1
        if not attempt.slot.attempts:
            worker.busy_slots -= 1
            attempt.job.slots -= 1
        attempt.job.unreported_attempts += report is None
        self.outcomes[outcome] += 1
        record = self.record_of(attempt, outcome, report)
        if outcome is AttemptOutcome.HANDED_BACK:
            stage.entry.attempts -= 1
        else:
            self.history.append(record)
        if self.observer is not None:
            self.observer(record, stage.spec, report)

    def stop(self, attempts: list[RunningAttempt]) -> None:
        numbers: dict[str, list[int]] = {}
        for attempt in attempts:
            self.end(attempt, AttemptOutcome.STOPPED)
            numbers.setdefault(attempt.worker.id, []).append(attempt.number)
        for worker_id, stopped in numbers.items():
            self._outbox.decide(Stop(worker_id, stopped))

    def stop_stages(self, stages: list[StageRun]) -> None:
        self.stop([each for stage in stages for task in stage.running for each in self.of_task(stage, task)])

    def record_of(
        self, attempt: RunningAttempt, outcome: AttemptOutcome | None = None, report: Report | None = None
    ) -> AttemptRecord:
        now, worker, stage = self._clock.now, attempt.worker, attempt.stage
        seconds = report.seconds if report and report.seconds else self._clock.awake - attempt.started_at
        ended_at = now if outcome else None
        where = worker.id, worker.info.name, attempt.job.id, stage.index, attempt.task
        return AttemptRecord(*where, now - seconds, ended_at, outcome, attempt.is_retry, attempt.is_backup)
