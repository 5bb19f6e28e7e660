"""A worker that follows the protocol. Its functions pick random keys, so no two attempts agree."""

from mapmill_common.layout import output_path
from mapmill_common.limits import FINE_BUCKETS
from mapmill_common.proto.master_pb2 import HeartbeatRequest, ReportTaskRequest, WorkerInfo
from mapmill_common.proto.task_pb2 import Output, Report
from tests.master.jobs import failed, handed_back, missed
from tests.simulator.world import Process, Stream

RECORD_BYTES = 300_000
POISON = 255


class Worker(Process):
    def __init__(self, world, name):
        super().__init__(world)
        self.id = self.name = name
        self.slowness = 8 if world.random.random() < 0.1 else 1
        self.slots = [Slot(self) for _ in range(world.random.choice([1, 1, 2]))]
        self.held = {}
        self.stream = None
        self.after(0, self.beat)

    def beat(self):
        master = self.world.master
        is_first = self.stream is None or self.stream.master is not master
        if not master.is_dead:
            beat = HeartbeatRequest(attempts=self.held.values())
            if is_first:
                self.stream = Stream(self, master)
                beat.info.CopyFrom(WorkerInfo(id=self.id, name=self.name, slots=len(self.slots)))
            self.stream.send(master, master.heartbeat, beat, is_first)
            for slot in self.slots:
                slot.watch(is_first)
        self.after(1.0, self.beat)

    def stop(self, stream, numbers):
        for number in numbers if stream is self.stream else ():
            self.held.pop(number, None)

    def dismissed(self, stream):
        if stream is self.stream:
            self.id += "+"
            self.held.clear()
            self.stream = None

    def break_link(self):
        if self.stream:
            self.stream.send(self.stream.master, self.stream.master.hang_up)
        self.stream = None


class Slot:
    def __init__(self, worker):
        self.worker, self.world = worker, worker.world
        self.call = 0
        self.deadline = 0.0
        """When to repeat the open call. None while it works."""
        self.reports = []
        self.reading = []
        """The files behind the task that it runs."""
        self.stalls_until = 0.0

    def watch(self, is_new_stream):
        if self.deadline is not None and (is_new_stream or self.world.now > self.deadline):
            self.worker.after(0.01, self.call_again, self.call)

    def call_again(self, call):
        if call != self.call:
            return
        world, master = self.world, self.world.master
        self.call += 1
        self.deadline = world.now + (1.0 if self.reports or world.now < world.calm_at else 7.0)
        if self.reports:
            request = ReportTaskRequest(worker_id=self.worker.id, reports=self.reports, pull=True)
            world.send(master, master.report, self, self.call, request)
        else:
            # As gRPC would, tell the master that the last poll was given up; its answer may be on the way.
            for caller in list(master.scheduler._placement.waiting):
                if caller.arguments[0] is self:
                    master.scheduler.pull_abandoned(caller)
            world.send(master, master.pull, self, self.call, self.worker.id)

    def answered(self, call, assignment):
        if call != self.call:
            return
        self.call += 1
        for report in self.reports:
            self.worker.held.pop(report.attempt.number, None)
        self.reports, self.deadline = [], None
        self.worker.held.update((task.attempt.number, task.attempt) for task in assignment.tasks)
        self.run(assignment.plan, list(assignment.tasks), 0.0)

    def run(self, plan, tasks, spent):
        if not tasks or spent > 0.05:
            self.reports += map(handed_back, tasks)
            self.call_again(self.call)
            return
        usual = float(plan.stage.description)
        seconds = usual * (0.5 + self.world.random.random()) * self.worker.slowness
        found = self.read(plan, tasks[0])
        self.reading = [] if isinstance(found, str) else found[1]
        self.worker.after(seconds, self.finish, plan, tasks, found, seconds, spent)

    def read(self, plan, task):
        """The records and the paths that they came from, or the one path that is missing."""
        store, records, paths = self.world.store, [], []
        for part in task.rows.ranges:
            if path := part.blob.path:
                if path not in store:
                    return path
                paths.append(path)
            records += ([record for _, record in store[path]] if path else part.blob.data)[
                part.start : part.end
            ]
        partition = task.partition
        buckets = range(partition.first_bucket, partition.end_bucket)
        for source in (*partition.inputs, *partition.right_inputs):
            for index, number in enumerate(source.attempts):
                if number:
                    if (path := output_path(plan.folder, source.stage, index, number)) not in store:
                        return path
                    paths.append(path)
                    records += (record for bucket, record in store[path] if bucket in buckets)
        return records, paths

    def finish(self, plan, tasks, found, seconds, spent):
        task = tasks[0]
        if self.world.now < self.stalls_until and not self.is_worst_moment(task.attempt):
            self.worker.after(0.05, self.finish, plan, tasks, found, seconds, spent)
            return
        self.reading, self.stalls_until = [], 0.0
        if isinstance(found, str):
            self.world.seen["reports of lost input"] += 1
            report = missed(task, found)
        elif POISON in found[0]:
            report = failed(task, "poison")
        elif self.world.passing_failures and self.world.mishap("passing failures"):
            self.world.passing_failures -= 1
            report = failed(task)
        else:
            report = Report(attempt=task.attempt, seconds=seconds, output=self.write(plan, task, *found))
        # An order to stop can cross with the report.
        if task.attempt.number in self.worker.held or self.world.random.random() < 0.5:
            self.reports.append(report)
        self.run(plan, tasks[1:], spent + seconds)

    def is_worst_moment(self, name):
        """The attempt's stage has begun afresh, on other input."""
        job = self.world.master.scheduler.jobs.get(name.job_id)
        stage = job and job.active.get(name.stage)
        is_stale = bool(stage) and stage.entry.generation != name.generation
        self.world.seen["attempts that end on stale input"] += is_stale
        return is_stale

    def write(self, plan, task, records, paths):
        world, name = self.world, task.attempt
        if task.HasField("limit"):
            records = records[: task.limit]
        output = Output(rows=len(records), bytes=len(records) * RECORD_BYTES)
        output.counters[str(name.stage)] = len(records)
        buckets = [0] * len(records)
        if plan.stage.HasField("to_shuffle"):
            count = plan.stage.to_shuffle.partitions or FINE_BUCKETS
            buckets = [int(world.random.random() * count) for _ in records]
            output.buckets.extend(sorted(set(buckets)))
            output.bucket_bytes.extend(buckets.count(bucket) * RECORD_BYTES for bucket in output.buckets)
        if records or plan.stage.HasField("to_parts"):
            path = output_path(plan.folder, name.stage, name.task, name.number)
            world.store[path] = list(zip(buckets, records, strict=True))
        world.sources[name.number] = [tuple(map(int, path.rpartition("/")[2].split("-"))) for path in paths]
        return output
