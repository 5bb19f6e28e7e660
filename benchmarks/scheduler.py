"""How fast the real scheduler and journal place tasks: python -m benchmarks.scheduler

Simulated workers finish each task at once, but claim a second for it, so that no tasks are batched. Every map
reports all fine buckets, which is the most work that a report can make. One decision is one task placed, with
its report settled and journalled. The time includes the simulated workers' and the journal's.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import deque
from contextlib import closing

from benchmarks.targets import Target, report
from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.job_pb2 import Job, Stage
from mapmill_common.proto.master_pb2 import HeartbeatRequest, JobStatus, ReportTaskRequest, WorkerInfo
from mapmill_common.proto.task_pb2 import Assignment, Output
from mapmill_common.splits import TASK_BYTES
from mapmill_master.admission.validation import validate
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.scheduler.outbox import Reply
from mapmill_master.splitting.buckets import PARTITION_BYTES
from mapmill_master.storage.journal import StateFolder


def make_job(maps: int) -> Job:
    job = Job(id="benchmark", stages=[Stage(), Stage()])
    first, second = job.stages
    first.files.files.add(location="shared://input", size=maps * TASK_BYTES, version="1")
    first.to_shuffle.SetInParent()
    second.shuffle.stages.append(0)
    second.shuffle.reduce.function.builtin = "sum"
    second.to_store.SetInParent()
    job.options.split_size = TASK_BYTES
    validate(job, embedded=False)
    return job


def run(maps: int, reduces: int, workers: int, state: StateFolder) -> tuple[int, float]:
    """The number of tasks that ran, and the seconds of CPU that it took."""
    each = reduces * PARTITION_BYTES // (maps * FINE_BUCKETS)
    outputs = [
        Output(
            rows=1, bytes=each * FINE_BUCKETS, buckets=range(FINE_BUCKETS), bucket_bytes=[each] * FINE_BUCKETS
        ),
        Output(rows=1, bytes=1),
    ]
    began = time.process_time()
    scheduler = Scheduler("cluster", 0, now=0.0)
    outbox = scheduler.outbox
    for name in map(str, range(workers)):
        scheduler.heartbeat(name, HeartbeatRequest(info=WorkerInfo(id=name, slots=1)), is_first=True)
        scheduler.pull(name, name)
    scheduler.submit(make_job(maps))
    while scheduler.jobs or outbox.has_writes:
        state.commit(outbox.begin_commit())
        outbox.end_commit()
        replies = deque(decision for decision in outbox.take() if isinstance(decision, Reply))
        while replies:
            reply = replies.popleft()
            assert isinstance(reply.caller, str) and isinstance(reply.answer, Assignment)
            if not reply.answer.tasks:
                scheduler.pull(reply.caller, reply.caller)
                continue
            request = ReportTaskRequest(worker_id=reply.caller, pull=True)
            for task in reply.answer.tasks:
                report = request.reports.add(attempt=task.attempt, seconds=1)
                report.output.CopyFrom(outputs[task.attempt.stage])
            scheduler.report(reply.caller, request)
        scheduler.tick()
    status = scheduler.status("benchmark")
    assert status.state == JobStatus.SUCCEEDED and status.stages[0].done == maps
    return sum(stage.done for stage in status.stages), time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", type=int, default=100_000)
    parser.add_argument("--reduces", type=int, default=1_000)
    parser.add_argument("--workers", type=int, default=1_000)
    arguments = parser.parse_args()
    times = []
    for part in (10, 1):
        with tempfile.TemporaryDirectory() as folder, closing(StateFolder(folder, "cluster")) as state:
            tasks, seconds = run(arguments.maps // part, arguments.reduces // part, arguments.workers, state)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"{tasks:,} tasks: {seconds:.2f} s of CPU")
        times.append(seconds)
    report(
        Target("decisions a second", tasks / seconds, 10_000, "{:,.0f}", at_least=True),
        Target("peak memory", peak / 1e6, 500, "{:.0f} MB"),
        Target("time for ten times the tasks", times[1] / times[0], 12, "{:.1f} times"),
    )


if __name__ == "__main__":
    main()
