"""Submit a plan as a job, for each kind of result."""

from mapmill.cluster import Cluster, current_cluster
from mapmill.paths.expansion import PathLike, location
from mapmill.planning import nodes as plan
from mapmill.planning.stages import Planner, explanation
from mapmill.session.jobs import Job
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import PartFormat, SqlTable


def store(whole: plan.Plan, limit: int | None = None, leased: bool = True) -> plan.Result:
    cluster = current_cluster()
    planner = Planner(cluster, leading_only=limit is not None)
    job = planner.job(planner.add(whole, pb.Stage(to_store={})))
    job.leased = leased
    if limit is not None:
        job.limit = limit
    submitted = cluster.submit(job)
    submitted.lineage = whole.lineage
    return plan.Result(submitted)


def count(whole: plan.Plan) -> int:
    cluster = current_cluster()
    planner = Planner(cluster)
    job = _submit(cluster, planner.job(planner.add(whole, pb.Stage(description="count", to_nothing={}))))
    return job.status().result_rows


def write_parts(whole: plan.Plan, parts: PartFormat, folder: PathLike, overwrite: bool, wait: bool) -> Job:
    cluster = current_cluster()
    planner = Planner(cluster)
    output = pb.Stage(description=f"write_{PartFormat.Kind.Name(parts.kind).lower()}", to_parts=parts)
    if parts.kind in (PartFormat.CSV, PartFormat.PARQUET):
        stages = [_after_describing(planner, whole, pb.StoredOutput(parts=parts), output)]
    else:
        stages = planner.add(whole, output)
    job = planner.job(stages)
    job.destination.CopyFrom(pb.Destination(folder=location(folder), overwrite=overwrite))
    return _submit(cluster, job, wait)


def write_table(whole: plan.Plan, table: SqlTable) -> Job:
    from mapmill.sql import check_reachable

    cluster = current_cluster()
    check_reachable(table.url, cluster.shares_disk)
    planner = Planner(cluster)
    output = pb.Stage(description="write_sql", to_sql=table)
    return _submit(
        cluster, planner.job([_after_describing(planner, whole, pb.StoredOutput(sql=table), output)])
    )


def explain(whole: plan.Plan) -> str:
    planner = Planner(current_cluster())
    return explanation(planner.job(planner.add(whole, pb.Stage(to_store={}))))


def _after_describing(planner: Planner, whole: plan.Plan, stored: pb.StoredOutput, output: pb.Stage) -> int:
    """A table's columns are known only once every pair has been seen."""
    output.stored.stages.extend(planner.add(whole, pb.Stage(to_store=stored)))
    output.stored.layout = (
        pb.StoredInput.SINGLE_TASK if output.HasField("to_sql") else pb.StoredInput.AS_WRITTEN
    )
    return planner.add_stage(output)


def _submit(cluster: Cluster, job: pb.Job, wait: bool = True) -> Job:
    job.leased = wait
    submitted = cluster.submit(job)
    return submitted.wait() if wait else submitted
