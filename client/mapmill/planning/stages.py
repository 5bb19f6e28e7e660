"""Turn a dataset's plan into a job's stages."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from mapmill.capture.code import job_code
from mapmill.capture.functions import Captured
from mapmill.capture.modules import Package
from mapmill.options import current_options
from mapmill.planning import nodes
from mapmill.planning.targets import Target, check_local_only
from mapmill_common.capture.settings import Settings
from mapmill_common.errors import UsageError
from mapmill_common.limits import MAX_NAME_CHARACTERS
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.splits import LARGE_TASK_BYTES, can_cut

# A file that cannot be split is first read into blocks if it exceeds 1/N of the input.
_WHOLE_FILE_SHARE = 4
# Fused steps nest, so a longer run of them would pass Python's recursion limit.
_STEPS_PER_STAGE = 100
# A node that calls no function is computed again for each reader, unless it has more branches than this.
_MOST_COPIED_BRANCHES = 16
_MAP_SIDE = ("combine", "partition_by")


class Branch(NamedTuple):
    """An unfinished stage: its input and its steps so far. After `union`, a node has several branches."""

    start: pb.Stage
    steps: tuple[pb.Step, ...] = ()
    labels: tuple[str, ...] = ()
    calls_functions: bool = False
    """The branch runs user code, so running it twice could give different pairs."""

    def then(self, step: pb.Step, label: str) -> "Branch":
        return self._replace(steps=(*self.steps, step), labels=(*self.labels, label))


class Planner:
    """Plans one job. A function's output that several steps read is computed once."""

    def __init__(self, target: Target, leading_only: bool = False) -> None:
        self._target = target
        self._leading_only = leading_only
        self._stages: list[pb.Stage] = []
        self._branches: dict[nodes.Node, list[Branch]] = {}
        self._shuffled: dict[tuple[nodes.Node, bytes], list[int]] = {}
        self._blobs: dict[int, pb.Blob] = {}
        self._occurrences: Counter[tuple[int, ...]] = Counter()
        self._settings: list[Settings] = []
        self._pickles = False
        self._packages: Mapping[str, Package] = {}

    def add(self, whole: nodes.Plan, output: pb.Stage) -> list[int]:
        """Add the stages that lead to the output. Gives the number of each branch's last stage."""
        self._packages = whole.lineage.packages
        ordered = list(nodes.in_order(whole.node))
        readers = _readers(ordered)
        streamed = _streamed_to(whole.node) if self._leading_only else set()
        for node in ordered:
            branches = self._branches_of(node, node in streamed)
            if len(readers[node]) > 1 and not _can_repeat(branches):
                branches = [self._stored(branches)]
            self._branches[node] = branches
        return self._add_node(whole.node, output)

    def add_stage(self, stage: pb.Stage) -> int:
        self._stages.append(stage)
        return len(self._stages) - 1

    def job(self, result_stages: Sequence[int]) -> pb.Job:
        job = pb.Job(stages=self._stages, result_stages=result_stages)
        if self._pickles:
            target = self._target
            job.code.CopyFrom(job_code(self._packages, self._settings, target.shares_disk, target.blob))
        return job

    def _add_node(self, node: nodes.Node, output: pb.Stage) -> list[int]:
        return [self._add_branch(branch, output) for branch in self._branches[node]]

    def _add_branch(self, branch: Branch, output: pb.Stage) -> int:
        stage = pb.Stage(steps=branch.steps)
        stage.MergeFrom(branch.start)
        stage.MergeFrom(output)
        description = " > ".join(filter(None, [branch.start.description, *branch.labels, output.description]))
        is_short = len(description) <= MAX_NAME_CHARACTERS
        stage.description = description if is_short else textwrap.shorten(description, MAX_NAME_CHARACTERS)
        return self.add_stage(stage)

    def _stored(self, branches: list[Branch]) -> Branch:
        """Store the pairs. Several branches are split anew, or each fork would double the tasks."""
        stages = [self._add_branch(branch, pb.Stage(to_store={})) for branch in branches]
        layout = pb.StoredInput.AS_WRITTEN if len(stages) == 1 else pb.StoredInput.BALANCED
        return Branch(pb.Stage(description="stored", stored=pb.StoredInput(stages=stages, layout=layout)))

    def _branches_of(self, node: nodes.Node, direct: bool) -> list[Branch]:
        match node:
            case nodes.Step():
                return [self._then(branch, node, at) for at, branch in enumerate(self._branches[node.input])]
            case nodes.Union():
                return self._branches[node.input] + self._branches[node.right_input]
            case nodes.Files():
                return [Branch(self._files(node, direct))]
            case nodes.Pairs():
                return [Branch(self._pairs(node))]
            case nodes.ConnectorRead():
                return [Branch(self._connector_read(node))]
            case nodes.Shuffle():
                return [Branch(self._shuffle(node), calls_functions="function" in node.functions)]
            case nodes.Result(job_id, cluster_id):
                if self._target.cluster_id not in (cluster_id, None):
                    raise UsageError("a stored result can be used only on the cluster that computed it")
                self._pickles = True
                return [Branch(pb.Stage(description="stored", stored=pb.StoredInput(job_id=job_id)))]
            case nodes.Enumerate():
                stages = self._add_node(node.input, pb.Stage(to_store={}))
                start = pb.Stage(description="enumerate", stored={"stages": stages})
                return [Branch(start, (pb.Step(enumerate={}),))]

    def _then(self, branch: Branch, step: nodes.Step, number: int) -> Branch:
        if len(branch.steps) == _STEPS_PER_STAGE:
            branch = self._stored([branch])
        if step.function is None:
            return branch.then(pb.Step(top=step.size), step.kind)
        function = self._function(step.function, number)
        given = pb.MapBatches(function=function, size=step.size) if step.kind == "map_batches" else function
        added = pb.Step(**{step.kind: given})  # type: ignore[arg-type]
        return branch.then(added, f"{step.kind}({step.function.name})")._replace(calls_functions=True)

    def _function(self, function: Captured, branch: int = 0) -> pb.Function:
        self._pickles = True
        if function.settings not in self._settings[-1:]:
            self._settings.append(function.settings)
        if id(function) not in self._blobs:
            self._blobs[id(function)] = self._target.blob(function.pickle)
        # The random stream ignores stage numbers, so `rng()` gives a step the same draws in every job.
        identity = function.digest, function.depth, branch
        self._occurrences[identity] += 1
        return pb.Function(
            pickle=self._blobs[id(function)],
            settings=len(self._settings),
            stream=xxh3_64_intdigest(repr((identity, self._occurrences[identity])).encode()),
        )

    def _files(self, source: nodes.Files, direct: bool) -> pb.Stage:
        found = source.paths.files(self._target.stores)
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

    def _pairs(self, source: nodes.Pairs) -> pb.Stage:
        self._pickles = True
        if isinstance(source.content, bytes):
            blob = pb.Blob(data=source.content)
        else:
            blob = pb.Blob(path=self._target.upload_file(source.content.name, source.upload_name))
        file = pb.StoredFile(blob=blob, rows=source.rows, bytes=source.logical_bytes)
        return pb.Stage(description="from_pairs", stored=pb.StoredInput(files=[file], splits=source.splits))

    def _connector_read(self, source: nodes.ConnectorRead) -> pb.Stage:
        check_local_only(self._target, source.local_only_reason)
        self._pickles = True
        listing = pb.Stage(files={}, steps=[pb.Step(source_splits=source.spec)], to_store={})
        listing.description = f"{source.name} splits"
        reading = pb.Stage(description=source.name, steps=[pb.Step(source_read=source.spec)], to_store={})
        reading.stored.stages.append(self.add_stage(listing))
        # The rows are stored, so that later functions run in parallel, and their retries do not query again.
        return pb.Stage(description="rows", stored={"stages": [self.add_stage(reading)]})

    def _shuffle(self, source: nodes.Shuffle) -> pb.Stage:
        stage = pb.Stage(description=source.name, shuffle=source.operation)
        output = pb.Stage(description="shuffle", to_shuffle=source.output)
        for name, function in source.functions.items():
            holder = output.to_shuffle if name in _MAP_SIDE else stage.shuffle.reduce
            getattr(holder, name).CopyFrom(self._function(function))
        stage.shuffle.stages.extend(self._shuffled_node(source.input, output))
        if source.right_input:
            stage.shuffle.join.right_stages.extend(self._shuffled_node(source.right_input, output))
        return stage

    def _shuffled_node(self, node: nodes.Node, output: pb.Stage) -> list[int]:
        key = node, output.SerializeToString()
        if key not in self._shuffled:
            self._shuffled[key] = self._add_node(node, output)
        return self._shuffled[key]


def _can_repeat(branches: list[Branch]) -> bool:
    return len(branches) <= _MOST_COPIED_BRANCHES and not any(each.calls_functions for each in branches)


def _readers(ordered: list[nodes.Node]) -> dict[nodes.Node, set[object]]:
    """The different ways in which each node is read. Shuffles with the same output count as one."""
    readers: dict[nodes.Node, set[object]] = {node: set() for node in ordered}
    for node in ordered:
        for side, read in enumerate(nodes.inputs_of(node)):
            if isinstance(node, nodes.Shuffle) and node.functions.keys().isdisjoint(_MAP_SIDE):
                readers[read].add(node.output.SerializeToString())
            else:
                readers[read].add((node, side))
    return readers


def _streamed_to(last: nodes.Node) -> set[nodes.Node]:
    """The nodes whose pairs reach `last` without a shuffle."""
    found, waiting = set(), [last]
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += nodes.inputs_of(node) if isinstance(node, nodes.Step | nodes.Union) else ()
    return found


def explanation(job: pb.Job) -> str:
    lines = []
    for number, stage in enumerate(job.stages):
        read = [*stage.stored.stages, *stage.shuffle.stages, *stage.shuffle.join.right_stages]
        after = f"  (after {', '.join(map(str, read))})" if read else ""
        lines.append(f"stage {number}: {stage.description}{after}")
    return "\n".join(lines)
