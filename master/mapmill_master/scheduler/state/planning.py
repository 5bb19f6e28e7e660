"""Turn a stage whose input is known into splits, and into the plan that its tasks share."""

from mapmill_common.proto.job_pb2 import Job
from mapmill_common.proto.task_pb2 import Partition, StageOutputs, StagePlan
from mapmill_master.scheduler.state.stage import StageRun
from mapmill_master.scheduler.state.wins import Win
from mapmill_master.splitting.base import Splits
from mapmill_master.splitting.buckets import PartitionSplits, group_buckets, partition_count
from mapmill_master.splitting.files import FileSplits
from mapmill_master.splitting.rows import RowFile, RowSplits


def split(stage: StageRun, split_size: int) -> Splits:
    spec = stage.spec
    if spec.HasField("files"):
        # A command is told which file it reads.
        pack = not (spec.steps and spec.steps[0].HasField("command"))
        return FileSplits(spec.files, split_size, pack)
    if spec.HasField("shuffle"):
        return _partitions(stage)
    files = [RowFile(file.blob, file.rows, file.bytes) for file in spec.stored.files]
    files += (RowFile(win.path, win.rows, win.size) for source in stage.inputs for win in _wins(source))
    return RowSplits(spec, files, split_size)


def plan_of(stage: StageRun, job: Job, folder: str) -> StagePlan:
    plan = StagePlan(
        job_id=job.id,
        stage_index=stage.index,
        stage=stage.spec,
        options=job.options,
        code=job.code,
        folder=folder,
        task_count=stage.count,
    )
    kind = stage.spec.WhichOneof("input")
    if kind in ("files", "stored"):
        getattr(plan.stage, kind).ClearField("files")
    described = (source for source in stage.inputs if source.spec.to_store.WhichOneof("describe_for"))
    summaries = (win.entry().output.summary for source in described for win in _wins(source))
    plan.summaries.extend(dict.fromkeys(filter(None, summaries)))
    return plan


def _wins(stage: StageRun) -> list[Win]:
    return [stage.wins[task] for task in range(stage.count)]


def _partitions(stage: StageRun) -> PartitionSplits:
    spec, sources = stage.spec, stage.inputs
    outputs = [
        StageOutputs(stage=source.index, attempts=[win.number if win.rows else 0 for win in _wins(source)])
        for source in sources
    ]
    left = len(spec.shuffle.stages)
    inputs = Partition(inputs=outputs[:left], right_inputs=outputs[left:])
    total = spec.shuffle.sort.total
    if fixed := sources[0].spec.to_shuffle.partitions:
        return PartitionSplits(inputs, range(1, fixed + 1), [], total)
    weights = [source.bucket_bytes for source in sources if source.bucket_bytes] or [[]]
    bucket_bytes = weights[0] if len(weights) == 1 else list(map(sum, zip(*weights, strict=True)))
    if not stage.entry.bucket_ends:
        if total:
            size, rows = sum(bucket_bytes), sum(source.totals.rows for source in sources)
            stage.entry.bucket_ends.extend([0] * partition_count(spec, size, rows))
        else:
            stage.entry.bucket_ends.extend(group_buckets(spec, bucket_bytes))
        stage.save()
    return PartitionSplits(inputs, stage.entry.bucket_ends[:], bucket_bytes, total)
