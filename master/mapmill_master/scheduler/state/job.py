"""An unfinished job: which of its stages can run, and when its result is whole.

A stage is planned when the result needs it and all its inputs have finished. When a file is lost, its task is
reopened and every stage downstream goes back to being unplanned, so a planned stage always has whole input.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from mapmill_common.layout import output_path
from mapmill_common.proto.formats_pb2 import PartFormat
from mapmill_common.proto.job_pb2 import Blob, StoredFile
from mapmill_common.proto.journal_pb2 import JobEntry, UnfinishedJob
from mapmill_master.graph import has_chosen_task_count, inputs_of, result_stages
from mapmill_master.scheduler.outbox import Key, Outbox
from mapmill_master.scheduler.state import planning
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.splitting.base import check_task_count

WINDOW_GROWTH = 4


@dataclass(slots=True)
class Prefix:
    """The leading finished tasks of a job with a limit."""

    stage: int = 0
    """A position among the result stages."""
    tasks: int = 0
    rows: int = 0
    skipped: int = 0


class JobRun:
    def __init__(self, entry: UnfinishedJob, folder: str, outbox: Outbox) -> None:
        self.entry = entry
        self.spec = spec = entry.job
        self.id = spec.id
        self.folder = folder
        self.priority = spec.options.priority
        self.python_version = spec.code.python_version
        self.limit = spec.limit if spec.HasField("limit") else None
        self._outbox = outbox
        self.stages = [StageRun(self, index, stage, outbox) for index, stage in enumerate(spec.stages)]
        for stage in self.stages:
            stage.inputs = [self.stages[index] for index in inputs_of(stage.spec)]
            stage.unfinished_inputs = {source.index for source in stage.inputs}
            for index in stage.unfinished_inputs:
                self.stages[index].readers.append(stage)
        self.results = [self.stages[index] for index in result_stages(spec)]
        self.active: dict[int, StageRun] = {}
        """The stages that are planned and unfinished."""
        self.slots = 0
        self.last_served = 0
        self.has_ended = False
        self.has_strays = False
        """Some attempt may still write a file."""
        self.is_released = False
        self.awaits_publishing = False
        self.past_cancelling = False
        self.all_skipped: StageRun | None = None
        """A finished stage that skipping has left with nothing."""
        self.prefix = Prefix()
        self._task_count = 0
        self._skipped = 0
        self._window = 1
        self._plannable: deque[StageRun] = deque()

    def save(self) -> None:
        self._outbox.write(Key(self.id), JobEntry(unfinished=self.entry).SerializeToString())

    def start(self) -> None:
        """Call once, after any stages have been restored."""
        for stage in self.results:
            if self.limit is None:
                self._want(stage)
            elif not stage.readers:
                stage.window = 0
        self._count_skipped()

    def advance(self) -> bool:
        """Plan what can be planned. Gives whether more tasks may start than before."""
        opened = self._plan()
        return opened if self.limit is None else self._follow_limit(self.limit) or opened

    def _want(self, result: StageRun) -> None:
        wanted, stack = [], [result]
        while stack:
            stage = stack.pop()
            if not stage.wanted:
                stage.wanted = True
                wanted.append(stage)
                stack += stage.inputs
        self._plannable += sorted((s for s in wanted if not s.unfinished_inputs), key=lambda s: s.index)

    def _plan(self) -> bool:
        opened = bool(self._plannable)
        while self._plannable:
            stage = self._plannable.popleft()
            stage.begin(planning.split(stage))
            self._task_count += stage.count
            check_task_count(self._task_count)
            self.active[stage.index] = stage
            self._check_finished(stage)
        return opened

    def _follow_limit(self, limit: int) -> bool:
        prefix, opened = self.prefix, False
        while prefix.rows < limit and prefix.stage < len(self.results):
            stage = self.results[prefix.stage]
            self._want(stage)
            opened |= self._plan()
            if stage.splits is None:
                break
            if win := stage.wins.get(prefix.tasks):
                prefix.rows += win.rows
                prefix.skipped += 0 if stage.window is None else win.skipped
                prefix.tasks += 1
                if prefix.tasks == stage.count:
                    prefix.stage, prefix.tasks = prefix.stage + 1, 0
                continue
            if stage.window is not None and prefix.tasks >= stage.window:
                stage.window = prefix.tasks + self._window
                self._window = min(self._window * WINDOW_GROWTH, 1 << 32)
                opened = True
            break
        return opened

    def note_win(self, stage: StageRun, task: int) -> None:
        if stage.window is None:
            self._skipped += stage.wins[task].skipped
        self._check_finished(stage)

    def _check_finished(self, stage: StageRun) -> None:
        if stage.is_finished:
            del self.active[stage.index]
            stage.plan = stage.homes = None
            if stage.tally.is_all_skipped:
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
        self.prefix = Prefix()
        self._count_skipped()

    def _count_skipped(self) -> None:
        self._skipped = sum(stage.tally.skipped for stage in self.stages if stage.window is None)

    @property
    def skipped(self) -> int:
        return self._skipped + self.prefix.skipped

    @property
    def stored_bytes(self) -> int:
        return sum(stage.tally.size for stage in self.stages)

    @property
    def is_whole(self) -> bool:
        if self.limit is None:
            return not self.active
        return self.prefix.rows >= self.limit or self.prefix.stage == len(self.results)

    @property
    def needed_failure(self) -> str | None:
        """The error of a doomed task that the result has turned out to need."""
        if self.limit is None or self.is_whole:
            return None
        return self.results[self.prefix.stage].doomed.get(self.prefix.tasks)

    def result_tasks(self) -> Iterator[tuple[StageRun, int]]:
        for position, stage in enumerate(self.results):
            if self.limit is not None and position == self.prefix.stage:
                yield from ((stage, task) for task in range(self.prefix.tasks))
                return
            yield from ((stage, task) for task in range(stage.count))

    def forget_surplus(self) -> None:
        """Which tasks past the limit had finished is chance, so they count for nothing."""
        needed = {(stage.index, task) for stage, task in self.result_tasks()}
        for stage in self.results:
            if stage.window is not None:
                stage.keep_only(
                    {task: win for task, win in stage.wins.items() if (stage.index, task) in needed}
                )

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
        """The stored pairs of the leading finished tasks but the first `passed`, and how many tasks lead."""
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
        blob = Blob(path=output_path(self.folder, stage.index, task, win.number))
        return StoredFile(blob=blob, rows=win.rows, bytes=win.size, part_name=part_name)

    def _numbered_tasks(self) -> list[tuple[StageRun, int]]:
        """An empty part counts where its number means something, or as the only one, to hold the header."""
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
        """Break the cycles, so that an ended job's memory is freed now and not at some later collection."""
        for stage in self.stages:
            stage.inputs, stage.readers, stage.homes = [], [], None
        self.stages, self.results, self.active = [], [], {}
        self.all_skipped = None
        self._plannable.clear()
