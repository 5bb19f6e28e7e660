"""The whole job for each kind of result."""

from mapmill.planning.nodes import Plan
from mapmill.planning.stages import Planner
from mapmill.planning.targets import Target
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import PartFormat, SinkSpec


def stored(plan: Plan, target: Target, limit: int | None = None) -> pb.Job:
    planner = Planner(target, leading_only=limit is not None)
    job = planner.job(planner.add(plan, pb.Stage(to_store={})))
    if limit is not None:
        job.limit = limit
    return job


def counted(plan: Plan, target: Target) -> pb.Job:
    planner = Planner(target)
    return planner.job(planner.add(plan, pb.Stage(description="count", to_nothing={})))


def to_folder(plan: Plan, target: Target, parts: PartFormat, destination: pb.Destination) -> pb.Job:
    planner = Planner(target)
    output = pb.Stage(description=f"write_{PartFormat.Kind.Name(parts.kind).lower()}", to_parts=parts)
    if parts.kind in (PartFormat.CSV, PartFormat.PARQUET):
        output.stored.layout = pb.StoredInput.AS_WRITTEN
        job = _write_after_schema(planner, plan, pb.StoredOutput(parts=parts), output)
    else:
        job = planner.job(planner.add(plan, output))
    job.destination.CopyFrom(destination)
    return job


def to_sink(plan: Plan, target: Target, sink: SinkSpec, name: str) -> pb.Job:
    output = pb.Stage(description=name, stored=pb.StoredInput(layout="SINGLE_TASK"), to_sink=sink)
    return _write_after_schema(Planner(target), plan, pb.StoredOutput(sink=sink), output)


def _write_after_schema(planner: Planner, plan: Plan, stored: pb.StoredOutput, output: pb.Stage) -> pb.Job:
    """Store the pairs before writing them: a table's columns are known only once every pair is seen."""
    output.stored.stages.extend(planner.add(plan, pb.Stage(to_store=stored)))
    return planner.job([planner.add_stage(output)])
