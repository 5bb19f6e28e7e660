"""An unfinished job: which of its stages can run, and when its result is complete.

A stage is planned when the result needs it and all its inputs have finished. When a file is lost, its task is
reopened and every stage downstream becomes unplanned again, so a planned stage always has complete input.
"""

from collections import deque
from collections.abc import Iterator

from mapmill_common.proto.formats_pb2 import PartFormat
from mapmill_common.proto.job_pb2 import Blob, StoredFile
from mapmill_common.proto.journal_pb2 import JobEntry, UnfinishedJob
from mapmill_common.proto.task_pb2 import Task
from mapmill_master.graph import has_chosen_task_count, inputs_of, result_stages
from mapmill_master.scheduler.outbox import Key, Outbox
from mapmill_master.scheduler.state import planning
from mapmill_master.scheduler.state.job_state import TRANSITIONS, JobEvent, JobState
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.splitting.base import check_task_count


class JobRun:
    def __init__(self, entry: UnfinishedJob, folder: str, outbox: Outbox) -> None:
        self.entry = entry
        self.spec = spec = entry.job
        self.id = spec.id
        self.folder = folder
        self.priority = spec.options.priority
        self.python_version = spec.code.python_version
        self.state = JobState.RUNNING
        self._outbox = outbox
        self.stages = [StageRun(self.id, folder, n, stage, outbox) for n, stage in enumerate(spec.stages)]
        for stage in self.stages:
            stage.inputs = [self.stages[index] for index in inputs_of(stage.spec)]
            stage.unfinished_inputs = {source.index for source in stage.inputs}
            for index in stage.unfinished_inputs:
                self.stages[index].readers.append(stage)
        self.results = [self.stages[index] for index in result_stages(spec)]
        self.active: dict[int, StageRun] = {}  # the stages that are planned and unfinished
        self.slots = 0
        self.last_served = 0
        self.unreported_attempts = 0  # stopped or lost attempts, which may still write a file
        self.error: str | None = None  # why a task that the result needs failed for good
        self.all_skipped: StageRun | None = None  # a finished stage all of whose records were skipped
        self._task_count = 0
        self._skipped = 0
        self._plannable: deque[StageRun] = deque()

    def apply(self, event: JobEvent) -> bool:
        """Take the event's transition, and return whether the current state has one."""
        state = TRANSITIONS.get((self.state, event))
        self.state = state or self.state
        return state is not None

    def save(self) -> None:
        self._outbox.write(Key(self.id), JobEntry(unfinished=self.entry).SerializeToString())

    def start(self) -> None:
        """Ask for the result's stages. Call this after any stages have been restored."""
        if self.entry.outdated_splits:  # Every task has won, and only publishing is left.
            for stage in self.stages:
                stage.count = len(stage.wins)
            return
        for stage in self.results:
            self._want(stage)
        self._count_skipped()

    def start_over(self) -> None:
        for stage in self.stages:
            stage.entry.ClearField("bucket_ends")
            stage.reset()
        self.entry.outdated_splits = False
        self.save()
        self.start()

    def _want(self, result: StageRun) -> None:
        wanted, stack = [], [result]
        while stack:
            stage = stack.pop()
            if not stage.wanted:
                stage.wanted = True
                wanted.append(stage)
                stack += stage.inputs
        self._plannable += sorted((s for s in wanted if not s.unfinished_inputs), key=lambda s: s.index)

    def advance(self) -> bool:
        """Plan each stage that can be planned, and return whether more tasks may start than before."""
        opened = bool(self._plannable)
        while self._plannable:
            stage = self._plannable.popleft()
            stage.begin(planning.split(stage, self.spec.options.split_size))
            self._task_count += stage.count
            check_task_count(self._task_count)
            self.active[stage.index] = stage
            self._check_finished(stage)
        return opened

    def describe(self, stage: StageRun, index: int, task: Task) -> None:
        """Tell the task what to read."""
        assert stage.splits is not None
        stage.splits.describe(index, task)

    def note_failure(self, stage: StageRun, task: int, error: str) -> None:
        self.error = error

    def note_win(self, stage: StageRun, task: int) -> None:
        self._skipped += stage.wins[task].skipped
        self._check_finished(stage)

    def _check_finished(self, stage: StageRun) -> None:
        if stage.is_finished:
            del self.active[stage.index]
            stage.plan = stage.locality = None
            if stage.totals.is_all_skipped:
                self.all_skipped = stage
            for reader in stage.readers:
                reader.unfinished_inputs.discard(stage.index)
                if reader.wanted and not reader.unfinished_inputs:
                    self._plannable.append(reader)

    def downstream_of(self, source: StageRun) -> list[StageRun]:
        found: dict[int, StageRun] = {}
        stack = list(source.readers)
        while stack:
            stage = stack.pop()
            if stage.index not in found:
                found[stage.index] = stage
                stack += stage.readers
        return list(found.values())

    def reopen(self, source: StageRun, tasks: list[int], downstream: list[StageRun]) -> None:
        source.lose(tasks)
        if source.splits is not None:
            self.active[source.index] = source
        for stage in downstream:
            self._task_count -= stage.count
            self.active.pop(stage.index, None)
            stage.reset()
        for stage in (source, *downstream):
            for reader in stage.readers:
                reader.unfinished_inputs.add(stage.index)
        self._count_skipped()

    def _count_skipped(self) -> None:
        self._skipped = sum(stage.totals.skipped for stage in self.stages)

    @property
    def skipped(self) -> int:
        return self._skipped

    @property
    def stored_bytes(self) -> int:
        return sum(stage.totals.size for stage in self.stages)

    @property
    def is_complete(self) -> bool:
        return not self.active

    def result_tasks(self) -> Iterator[tuple[StageRun, int]]:
        return ((stage, task) for stage in self.results for task in range(stage.count))

    def result_files(self) -> list[StoredFile]:
        files = []
        for position, (stage, task) in enumerate(self._numbered_tasks()):
            win, spec = stage.wins[task], stage.spec
            is_part = spec.HasField("to_parts")
            keeps_empty = is_part and not spec.to_parts.skip_empty
            if (is_part or spec.HasField("to_store")) and (win.rows or keeps_empty):
                name = f"part-{position:05d}{spec.to_parts.suffix}" if is_part else ""
                files.append(self._file_of(stage, task, name))
        return files

    def early_results(self, passed: int) -> tuple[list[StoredFile], int]:
        """The files of the leading finished tasks after the first `passed`, and the new `passed`."""
        files, before = [], 0
        for stage in self.results:
            if not stage.spec.HasField("to_store"):
                break
            while win := stage.wins.get(passed - before):
                if win.rows:
                    files.append(self._file_of(stage, passed - before))
                passed += 1
            before += stage.count
            if not stage.count or passed < before:
                break
        return files, passed

    def _file_of(self, stage: StageRun, task: int, part_name: str = "") -> StoredFile:
        win = stage.wins[task]
        return StoredFile(blob=Blob(path=win.path), rows=win.rows, bytes=win.size, part_name=part_name)

    def _numbered_tasks(self) -> list[tuple[StageRun, int]]:
        """The tasks that get a part number. An empty task gets one if the job fixed the number of parts,
        or if every task is empty, so that one part can hold the header.
        """
        fixed = {
            stage.index
            for stage in self.results
            if stage.spec.to_parts.kind == PartFormat.RAW_LINES
            or has_chosen_task_count(self.spec, stage.spec)
        }
        tasks = list(self.result_tasks())
        counted = [(stage, task) for stage, task in tasks if stage.wins[task].rows or stage.index in fixed]
        return counted or tasks[:1]

    def dissolve(self) -> None:
        """Break reference cycles, so that an ended job's memory is freed without a garbage collection."""
        for stage in self.stages:
            stage.inputs, stage.readers = [], []
