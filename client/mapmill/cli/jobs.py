"""The commands that look at jobs and workers."""

from typing import Annotated

from cyclopts import Parameter

from mapmill.cli.flags import LOCAL, ClusterFlags, JsonFlag
from mapmill.cli.output import print_json
from mapmill.cluster import Cluster


def jobs(*, json: JsonFlag = False, target: ClusterFlags = LOCAL) -> None:
    """List the jobs, oldest first."""
    from mapmill.cli import reports

    with target.connect() as cluster:
        found = cluster.link.jobs()
    if json:
        print_json([reports.job_data(job) for job in found])
    else:
        reports.print_jobs(found)


def workers(*, json: JsonFlag = False, target: ClusterFlags = LOCAL) -> None:
    """List the workers, with their load."""
    from mapmill.cli import reports

    with target.connect() as cluster:
        found = cluster.link.workers()
    if json:
        print_json([reports.worker_data(worker) for worker in found])
    else:
        reports.print_workers(found)


def status(job: str | None = None, /, *, json: JsonFlag = False, target: ClusterFlags = LOCAL) -> int:
    """Show a job's stages, where their time went, and its error; or what the whole cluster is doing.

    FUNCTIONS and ENGINE are summed over the finished tasks. SKEW is the slowest task's time against the mean.
    The exit status is 1 if the job has failed.

    Args:
        job: The job's id, from `mapmill jobs`.
    """
    from mapmill.cli import reports

    with target.connect() as cluster:
        if job is None:
            _print_overview(cluster, json)
            return 0
        found = cluster.link.status(job)
    if json:
        print_json(reports.job_data(found))
    else:
        reports.print_job(found)
    return int(found.state == found.FAILED)


def logs(
    job: str, /, *, follow: Annotated[bool, Parameter(alias="-f")] = False, target: ClusterFlags = LOCAL
) -> None:
    """Print what a job's functions have printed.

    Args:
        job: The job's id, from `mapmill jobs`.
        follow: Go on until the job ends, with exit status 1 unless it succeeds. Ctrl-C leaves it running.
    """
    from mapmill.display.function_output import LogPrinter
    from mapmill.session.jobs import check_succeeded
    from mapmill_common.proto.master_pb2 import WatchJobRequest

    printer = LogPrinter(as_text=True)
    with target.connect() as cluster:
        for update in cluster.link.watch(WatchJobRequest(job_id=job, once=not follow)):
            printer.add(update.logs)
        printer.flush()
        if follow:
            check_succeeded(cluster.link.status(job))


def cancel(job: str, /, *, json: JsonFlag = False, target: ClusterFlags = LOCAL) -> None:
    """Stop a job. One that has ended stays as it is.

    Args:
        job: The job's id, from `mapmill jobs`.
    """
    from mapmill.cli import reports

    with target.connect() as cluster:
        found = cluster.job(job)
        found.cancel()
        if json:
            print_json(reports.job_data(found.status()))
        else:
            print(found.id, found.state)


def _print_overview(cluster: Cluster, json: bool) -> None:
    from mapmill.cli import reports

    alive, active = cluster.link.workers(), [job for job in cluster.link.jobs() if not job.ended_at]
    slots, busy = sum(worker.info.slots for worker in alive), sum(worker.busy_slots for worker in alive)
    if json:
        totals = {"master": cluster.address, "workers": len(alive), "slots": slots, "busy_slots": busy}
        print_json({**totals, "jobs": [reports.job_data(job) for job in active]})
        return
    print(f"master: {cluster.address}\nworkers: {len(alive)}\nbusy slots: {busy} of {slots}")
    print(f"unfinished jobs: {len(active)}")
    if active:
        print()
        reports.print_jobs(active)
