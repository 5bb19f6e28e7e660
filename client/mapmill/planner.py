"""Turn a dataset's branches into a job's stages."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from xxhash import xxh3_64_intdigest

from mapmill import plan
from mapmill.capture.code import job_code
from mapmill.capture.functions import Captured
from mapmill.capture.modules import Package
from mapmill.cluster import Cluster
from mapmill.options import current_options
from mapmill_common.capture.settings import Settings
from mapmill_common.errors import UsageError
from mapmill_common.limits import MAX_NAME_CHARACTERS
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.splits import LARGE_TASK_BYTES, can_cut

# A file that cannot be cut is first moved into blocks once it is this share of the input.
_WHOLE_FILE_SHARE = 4
# Fused steps nest, so a longer run of them would pass Python's recursion limit.
_STEPS_PER_STAGE = 100


class Planner:
    """Plans one job. What several steps read is computed once."""

    def __init__(self, cluster: Cluster, leading_only: bool = False) -> None:
        self._cluster = cluster
        self._leading_only = leading_only
        self._stages: list[pb.Stage] = []
        self._inputs: dict[plan.Source, pb.Stage] = {}
        self._shuffled: dict[tuple[plan.Branch, bytes], int] = {}
        self._functions: dict[tuple[int, tuple[int, int]], pb.Function] = {}
        self._lookalikes: Counter[tuple[int, ...]] = Counter()
        self._settings: list[Settings] = []
        self._pickles = False
        self._packages: dict[str, Package] = {}

    def add(self, branches: plan.Branches, output: pb.Stage) -> list[int]:
        """Add the stages that lead to each branch's output."""
        self._packages.update(plan.lineage_of(branches).packages)
        for source in _sources_in_order(branches):
            if source not in self._inputs:
                direct = self._leading_only and any(branch.source is source for branch in branches)
                self._inputs[source] = self._input(source, direct)
        return [self._add_branch(branch, output) for branch in branches]

    def add_stage(self, stage: pb.Stage) -> int:
        self._stages.append(stage)
        return len(self._stages) - 1

    def job(self, result_stages: Sequence[int]) -> pb.Job:
        job = pb.Job(stages=self._stages, result_stages=result_stages)
        if self._pickles:
            cluster = self._cluster
            job.code.CopyFrom(job_code(self._packages, self._settings, cluster.shares_disk, cluster.blob))
        return job

    def _add_branch(self, branch: plan.Branch, output: pb.Stage) -> int:
        stage = pb.Stage()
        stage.CopyFrom(self._inputs[branch.source])
        steps = branch.steps
        while len(steps) > _STEPS_PER_STAGE:
            stored = self._add_steps(stage, steps[:_STEPS_PER_STAGE], pb.Stage(to_store={}))
            stage, steps = (
                pb.Stage(description="stored", stored={"stages": [stored]}),
                steps[_STEPS_PER_STAGE:],
            )
        return self._add_steps(stage, steps, output)

    def _add_steps(self, stage: pb.Stage, steps: Sequence[plan.Step], output: pb.Stage) -> int:
        words = [stage.description]
        for step in steps:
            stage.steps.append(self._step(step))
            words.append(f"{step.kind}({step.function.name})" if step.function else step.kind)
        stage.MergeFrom(output)
        description = " > ".join(filter(None, [*words, output.description]))
        is_short = len(description) <= MAX_NAME_CHARACTERS
        stage.description = description if is_short else textwrap.shorten(description, MAX_NAME_CHARACTERS)
        return self.add_stage(stage)

    def _step(self, step: plan.Step) -> pb.Step:
        if step.function is None:
            return pb.Step(top=step.size)
        function = self._function(step.function, step.position)
        if step.kind == "map_batches":
            return pb.Step(map_batches=pb.MapBatches(function=function, size=step.size))
        return pb.Step(**{step.kind: function})  # type: ignore[arg-type]

    def _function(self, function: Captured, position: tuple[int, int]) -> pb.Function:
        if (id(function), position) not in self._functions:
            self._pickles = True
            if function.settings not in self._settings[-1:]:
                self._settings.append(function.settings)
            # No stage's number goes in, so a step draws the same numbers in each job that has it.
            look = function.digest, *position
            self._lookalikes[look] += 1
            self._functions[id(function), position] = pb.Function(
                pickle=self._cluster.blob(function.pickle),
                settings=len(self._settings),
                stream=xxh3_64_intdigest(repr((look, self._lookalikes[look])).encode()),
            )
        return self._functions[id(function), position]

    def _input(self, source: plan.Source, direct: bool) -> pb.Stage:
        """A stage with only its input set."""
        match source:
            case plan.Files():
                return self._files(source, direct)
            case plan.Pairs():
                return self._pairs(source)
            case plan.Query():
                return self._query(source)
            case plan.Shuffle():
                return self._shuffle(source)
            case plan.Result(job):
                if job.cluster.link.connection.cluster_id != self._cluster.link.connection.cluster_id:
                    raise UsageError("a stored result can be used only on the cluster that computed it")
                self._pickles = True
                return pb.Stage(description="stored", stored=pb.StoredInput(job_id=job.id))
            case plan.Numbered(branches):
                stages = [self._add_branch(branch, pb.Stage(to_store={})) for branch in branches]
                return pb.Stage(description="enumerate", stored={"stages": stages}, steps=[{"enumerate": {}}])

    def _files(self, source: plan.Files, direct: bool) -> pb.Stage:
        found = source.paths.files(self._cluster.stores)
        found.format.CopyFrom(source.format)
        kind = source.format.WhichOneof("kind") or "text"
        name = "read_files" if kind == "whole" else f"read_{kind}"
        stage = pb.Stage(description=name, files=found)
        sizes = [file.size for file in found.files]
        largest = current_options().split_size or min(sum(sizes) // _WHOLE_FILE_SHARE, LARGE_TASK_BYTES)
        large = (found.files[at] for at, size in enumerate(sizes) if size > largest)
        if direct or kind == "whole" or all(can_cut(file.name, source.format) for file in large):
            return stage
        stage.to_store.keep_origins = True
        return pb.Stage(description="records", stored={"stages": [self.add_stage(stage)]})

    def _pairs(self, source: plan.Pairs) -> pb.Stage:
        self._pickles = True
        content = source.content
        blob = (
            pb.Blob(data=content)
            if isinstance(content, bytes)
            else pb.Blob(path=self._cluster.upload_file(content.name, source.upload_name))
        )
        file = pb.StoredFile(blob=blob, rows=source.rows, bytes=source.logical_bytes)
        return pb.Stage(description="from_pairs", stored=pb.StoredInput(files=[file], splits=source.splits))

    def _query(self, source: plan.Query) -> pb.Stage:
        from mapmill.sql import check_reachable

        check_reachable(source.query.url, self._cluster.shares_disk)
        self._pickles = True
        ranges = pb.Stage(
            description="read_sql ranges", files={}, steps=[{"sql_ranges": source.query}], to_store={}
        )
        rows = pb.Stage(description="read_sql", steps=[{"sql_rows": source.query}], to_store={})
        rows.stored.stages.append(self.add_stage(ranges))
        # Stored, so that the functions run in parallel, and retries of them do not query again.
        return pb.Stage(description="rows", stored={"stages": [self.add_stage(rows)]})

    def _shuffle(self, source: plan.Shuffle) -> pb.Stage:
        stage = pb.Stage(description=source.name, shuffle=source.operation)
        output = pb.Stage(description="shuffle", to_shuffle=source.output)
        for name, function in source.functions.items():
            holder = output.to_shuffle if name in ("combine", "partition_by") else stage.shuffle.reduce
            getattr(holder, name).CopyFrom(self._function(function, (source.depth, 0)))
        stage.shuffle.stages.extend(self._shuffled_branch(branch, output) for branch in source.input)
        if source.right_input:
            stage.shuffle.join.right_stages.extend(
                self._shuffled_branch(b, output) for b in source.right_input
            )
        return stage

    def _shuffled_branch(self, branch: plan.Branch, output: pb.Stage) -> int:
        key = branch, output.SerializeToString()
        if key not in self._shuffled:
            self._shuffled[key] = self._add_branch(branch, output)
        return self._shuffled[key]


def _sources_in_order(branches: plan.Branches) -> Iterator[plan.Source]:
    """Each source after those that it reads. Without recursion, as a loop can chain a thousand shuffles."""
    seen: set[plan.Source] = set()
    stack = [(branch.source, False) for branch in reversed(branches)]
    while stack:
        source, ready = stack.pop()
        if ready:
            yield source
        elif source not in seen:
            seen.add(source)
            inputs = (*getattr(source, "input", ()), *getattr(source, "right_input", ()))
            stack += [(source, True), *((branch.source, False) for branch in reversed(inputs))]


def explanation(job: pb.Job) -> str:
    lines = []
    for number, stage in enumerate(job.stages):
        read = [*stage.stored.stages, *stage.shuffle.stages, *stage.shuffle.join.right_stages]
        after = f"  (after {', '.join(map(str, read))})" if read else ""
        lines.append(f"stage {number}: {stage.description}{after}")
    return "\n".join(lines)
