"""Run one attempt: input, steps, output."""

from functools import lru_cache, partial
from time import perf_counter

from mapmill_common.blocks.files import BlockReader
from mapmill_common.context import RunningTask, running_task
from mapmill_common.pickling import collecting_needs
from mapmill_common.proto.job_pb2 import Blob
from mapmill_common.proto.task_pb2 import Output, Report, StagePlan, Task
from mapmill_common.store.locations import Stores
from mapmill_common.values.unfit_origin import locating_unfit_values
from mapmill_worker.attempt import Attempt
from mapmill_worker.input_files import InputFiles
from mapmill_worker.spill import SpillSpace
from mapmill_worker.task.failures import failure
from mapmill_worker.task.inputs import read_input
from mapmill_worker.task.outputs import write_output
from mapmill_worker.task.steps import run_steps
from mapmill_worker.user_code.process import UserProcess
from mapmill_worker.user_code.turns import Turns

# Every reduce task needs the index of every map output, and those files never change.
_INDEXES_KEPT = 1024


class TaskRunner:
    def __init__(self, stores: Stores, memory_bytes: int, spill_folder: str, in_process: bool) -> None:
        self._stores = stores
        self._new_space = partial(SpillSpace, spill_folder, memory_bytes)
        self._in_process = in_process
        self.process = UserProcess(stores.shared, spill_folder, in_process)
        self._job_id = ""
        self._open_blob = partial(BlockReader.open, stores.shared)
        self._open_path = lru_cache(_INDEXES_KEPT)(lambda path: self._open_blob(Blob(path=path)))

    def run(self, plan: StagePlan, task: Task) -> Report:
        started = perf_counter()
        try:
            report = Report(output=self._output(plan, task))
        except BaseException as error:  # a function may well call sys.exit
            self._open_path.cache_clear()
            report = Report(failure=failure(error, self._stores))
        report.attempt.CopyFrom(task.attempt)
        report.seconds = perf_counter() - started
        return report

    def _output(self, plan: StagePlan, task: Task) -> Output:
        if plan.job_id != self._job_id:
            self._job_id = plan.job_id
            self._open_path.cache_clear()
        running = RunningTask()
        with collecting_needs(), running_task(running, whole_process=not self._in_process):
            return self.process.run(plan, task, lambda turns: self._attempt(plan, task, running, turns))

    def _attempt(self, plan: StagePlan, task: Task, running: RunningTask, turns: Turns) -> Output:
        running.generator = turns.generator
        space, files = self._new_space(), InputFiles(self._stores)
        attempt = Attempt(plan, task, self._stores, files, space, turns, self._open_blocks, running.counters)
        try:
            with locating_unfit_values(read_input(attempt)) as batches:
                output = write_output(run_steps(batches, attempt), attempt)
        finally:
            files.close()
            files.check_unchanged()
        attempt.stats.bytes_spilled = space.bytes_on_disk
        output.stats.CopyFrom(attempt.stats)
        output.counters.update(attempt.counters)
        output.warnings.update(attempt.warnings)
        output.skipped.extend(attempt.skipped)
        return output

    def _open_blocks(self, blob: Blob) -> BlockReader:
        return self._open_path(blob.path) if blob.HasField("path") else self._open_blob(blob)
