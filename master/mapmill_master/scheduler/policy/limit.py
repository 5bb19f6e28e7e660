"""Jobs with a limit, as for `take(n)`, which run only the tasks that their first pairs need.

The result is the *prefix*: the leading tasks that have all won, up to the task that reaches the limit. Each
result stage gets a task cap, which rises in growing steps while the prefix falls short. A task beyond the
prefix may have run by chance, so its failure, skipped records and counters do not count.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from mapmill_common.proto.task_pb2 import Task
from mapmill_master.scheduler.state.job import JobRun
from mapmill_master.scheduler.state.stage import StageRun

CAP_GROWTH = 4


@dataclass(slots=True)
class _Prefix:
    stage: int = 0  # a position among the result stages
    tasks: int = 0  # in that stage
    rows: int = 0
    skipped: int = 0  # in capped stages


class LimitedJobRun(JobRun):
    def start(self) -> None:
        self._prefix, self._cap_step = _Prefix(), 1
        self._capped = {stage for stage in self.results if not stage.readers}
        for stage in self._capped:
            stage.task_cap = 0
        self._count_skipped()

    def advance(self) -> bool:
        prefix, opened = self._prefix, super().advance()
        while not self.is_complete:
            stage = self.results[prefix.stage]
            self._want(stage)
            opened |= super().advance()
            if stage.splits is None:
                return opened
            if (win := stage.wins.get(prefix.tasks)) is None:
                self.error = self.error or stage.failed_for_good.get(prefix.tasks)
                return self._raise_cap(stage) or opened
            prefix.rows += win.rows
            prefix.skipped += win.skipped if stage in self._capped else 0
            prefix.tasks += 1
            if prefix.tasks == stage.count:
                prefix.stage, prefix.tasks = prefix.stage + 1, 0
        self._forget_surplus()
        return opened

    def _raise_cap(self, stage: StageRun) -> bool:
        if stage.task_cap is None or self._prefix.tasks < stage.task_cap:
            return False
        stage.task_cap = self._prefix.tasks + self._cap_step
        self._cap_step = min(self._cap_step * CAP_GROWTH, 1 << 32)
        return True

    def _forget_surplus(self) -> None:
        needed = set(self.result_tasks())
        for stage in self._capped:
            stage.keep_only({task: win for task, win in stage.wins.items() if (stage, task) in needed})
        self._count_skipped()

    def describe(self, stage: StageRun, index: int, task: Task) -> None:
        super().describe(stage, index, task)
        if stage in self._capped:
            task.limit = self.spec.limit

    def note_failure(self, stage: StageRun, task: int, error: str) -> None:
        stage.failed_for_good[task] = error
        if stage not in self._capped:
            self.error = error

    def reopen(self, source: StageRun, tasks: list[int], downstream: list[StageRun]) -> None:
        super().reopen(source, tasks, downstream)
        self._prefix = _Prefix()

    @property
    def skipped(self) -> int:
        return self._skipped - sum(stage.totals.skipped for stage in self._capped) + self._prefix.skipped

    @property
    def is_complete(self) -> bool:
        return self._prefix.rows >= self.spec.limit or self._prefix.stage == len(self.results)

    def result_tasks(self) -> Iterator[tuple[StageRun, int]]:
        before = sum(stage.count for stage in self.results[: self._prefix.stage])
        return islice(super().result_tasks(), before + self._prefix.tasks)
