"""A slot: one thread that pulls tasks, feeds them to its executor and reports what became of them."""

import math
import time
from collections import deque
from collections.abc import Callable

from mapmill_common.errors import ClusterError
from mapmill_common.proto.task_pb2 import Assignment, Failure, Report, Task
from mapmill_worker.messages import TaskRequest, TaskResult
from mapmill_worker.supervisor.executor_handles import DiedIdle, ExecutorDied, ExecutorHandle
from mapmill_worker.supervisor.heartbeat import Registration

HOLD_SECONDS = 0.05
"""How long a slot may keep unstarted tasks and unsent reports, which other slots may be waiting for."""
_PRINT_SECONDS = 0.1
_CHECK_SECONDS = 0.025
_GRACE_SECONDS = 0.05
"""How long an unwanted task may go on before its executor is killed. A restart takes far longer."""
_MAX_FAILED_STARTS = 3


class Slot:
    def __init__(
        self,
        start_executor: Callable[[], ExecutorHandle],
        observe: Callable[[Report, TaskResult | None], None],
    ) -> None:
        self.busy = False
        self._start_executor = start_executor
        self._observe = observe
        self._executor = start_executor()
        self._waiting: deque[Task] = deque()
        self._finished: list[Report] = []
        self._cached: set[str] = set()
        self._job_id = ""
        self._other_jobs: tuple[str, ...] = ()
        self._unsent_plan: bytes | None = None

    def serve(self, registration: Registration) -> None:
        """Work until the worker leaves or is given up."""
        assignment = Assignment()
        while assignment.tasks or registration.active:
            if assignment.tasks:
                self.busy = True
                assignment = self._work(registration, assignment)
                self.busy = False
            elif self._await_executor(registration):
                assignment = registration.pull()

    def restart_executor(self) -> None:
        self._executor.kill()
        self._executor = self._start_executor()

    def close(self) -> None:
        self._executor.kill()

    def _await_executor(self, registration: Registration) -> bool:
        """Replace an executor that died between tasks, and wait until one is ready."""
        failed_starts = 0
        while registration.active:
            try:
                self._executor.wait(0 if self._executor.ready else _CHECK_SECONDS)
                if self._executor.ready:
                    return True
            except ExecutorDied as death:
                failed_starts += not self._executor.ready
                if failed_starts == _MAX_FAILED_STARTS:
                    raise ClusterError(f"the worker cannot start an executor: {death}") from None
                self.restart_executor()
        return False

    def _work(self, registration: Registration, assignment: Assignment) -> Assignment:
        """Run one assignment, and give the next."""
        self._waiting.extend(assignment.tasks)
        self._job_id = assignment.plan.job_id
        self._other_jobs = tuple(assignment.other_jobs)
        self._unsent_plan = assignment.plan.SerializeToString()
        timeout = assignment.plan.options.task_timeout_seconds or math.inf
        intact = self._await_executor(registration)
        release_at = time.monotonic() + HOLD_SECONDS
        while intact and self._waiting and registration.active:
            task = self._waiting.popleft()
            if registration.holds(task.attempt):
                intact = self._attempt(registration, task, timeout, release_at)
                if time.monotonic() >= release_at:
                    break
        if not intact:
            self._executor.kill()
        following = self._report(registration, done=True, pull=intact)
        if not intact and not registration.leaving:
            self.restart_executor()
        return following

    def _attempt(self, registration: Registration, task: Task, timeout: float, report_at: float) -> bool:
        """Run one task. False if the executor is dead, or must die, afterwards."""
        self._executor.send(TaskRequest(self._unsent_plan, task.SerializeToString(), self._other_jobs))
        self._unsent_plan = None
        began = time.monotonic()
        deadline, give_up_at = began + timeout, math.inf
        try:
            while (result := self._executor.wait(_CHECK_SECONDS)) is None:
                now = time.monotonic()
                if not (registration.active and registration.holds(task.attempt)):
                    give_up_at = min(give_up_at, now + _GRACE_SECONDS)
                if now >= give_up_at:
                    return self._abandon(task, began)
                if now >= deadline:
                    message = f"the task ran longer than task_timeout, which is {timeout:g} s"
                    return self._abandon(task, began, Failure(reason=Failure.TIMEOUT, message=message))
                if now >= report_at:
                    self._report(registration, done=False, pull=False)
                    # While the master is away nobody reads the executor's pipes, which may hold the task up.
                    deadline += time.monotonic() - now
                    report_at = time.monotonic() + _PRINT_SECONDS
        except DiedIdle:
            return self._abandon(task, began)
        except ExecutorDied as death:
            return self._abandon(task, began, Failure(reason=Failure.CRASH, message=str(death)))
        self._cached |= result.cached
        self._finish(Report.FromString(result.report), began, result)
        return True

    def _abandon(self, task: Task, began: float, failure: Failure | None = None) -> bool:
        """End an attempt that has no result: as a failure, or else by handing the task back."""
        handed_back = Report(attempt=task.attempt, handed_back=True)
        self._finish(handed_back if failure is None else Report(attempt=task.attempt, failure=failure), began)
        return False

    def _finish(self, report: Report, began: float, result: TaskResult | None = None) -> None:
        report.seconds = report.seconds or time.monotonic() - began
        self._finished.append(report)
        self._observe(report, result)

    def _report(self, registration: Registration, done: bool, pull: bool) -> Assignment:
        """Send the logs and the finished attempts' reports, and hand back the tasks that have not begun."""
        logs = self._executor.take_logs(self._job_id, everything=done or bool(self._finished))
        reports = self._finished + [Report(attempt=task.attempt, handed_back=True) for task in self._waiting]
        cached, self._cached, self._finished = self._cached, set(), []
        self._waiting.clear()
        return registration.report(reports, logs, cached, pull)
