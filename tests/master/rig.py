"""The real scheduler and journal, driven by hand. Invariants are checked after every event."""

import sqlite3
from itertools import count

from mapmill_common.layout import job_folder, output_path
from mapmill_common.proto import master_pb2 as pb
from mapmill_master.admission.validation import validate
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.scheduler.outbox import Reply, Stop
from mapmill_master.storage.journal import Journal
from tests.master.invariants import check_invariants
from tests.master.jobs import done


class Rig:
    def __init__(self, *workers, embedded=False):
        self.database = sqlite3.connect(":memory:", isolation_level=None)
        self.embedded = embedded
        self.now = 1_000_000.0
        self.commits = True
        self.decisions = []
        self.answers = {}
        self._callers = count()
        self.restart()
        for worker in workers:
            self.join(worker)

    def restart(self):
        self.journal = Journal(self.database, "cluster")
        self.scheduler = Scheduler("cluster", self.journal.start_count, self.now, self.embedded)
        self.event(self.scheduler.restore, self.journal.entries())

    def event(self, handler, *arguments):
        outbox = self.scheduler.outbox
        self.scheduler.clock.advance(self.now)
        result = handler(*arguments)
        check_invariants(self.scheduler)
        if outbox.has_writes and self.commits:
            self.journal.commit(outbox.begin_commit())
            outbox.end_commit()
        for decision in outbox.take():
            if isinstance(decision, Reply):
                self.answers[decision.caller] = decision.answer
            else:
                self.decisions.append(decision)
        return result

    def wait(self, seconds, silent=()):
        """Let time pass, in which workers go on holding what they were given."""
        for _ in range(round(seconds * 2)):
            self.now += 0.5
            for worker in list(self.scheduler.workers.alive.values()):
                if worker.id not in silent:
                    self.beat(worker.id, attempts=[{"number": number} for number in worker.attempts])
            self.event(self.scheduler.tick)

    def submit(self, job):
        validate(job, self.embedded)
        self.event(self.scheduler.submit, job)

    def join(self, worker, holding=(), slots=1, python_version="3.11", cached=()):
        info = pb.WorkerInfo(id=worker, name=f"host-{worker}", slots=slots, python_version=python_version)
        beat = pb.HeartbeatRequest(info=info, attempts=[task.attempt for task in holding], cached=cached)
        self.event(self.scheduler.heartbeat, worker, beat, True)

    def beat(self, worker, **fields):
        self.event(self.scheduler.heartbeat, worker, pb.HeartbeatRequest(**fields), False)

    def lose(self, worker):
        self.event(self.scheduler.worker_lost, worker)

    def poll(self, worker):
        """Begin a long poll, whose answer will be `answers[caller]`."""
        caller = next(self._callers)
        self.event(self.scheduler.pull, caller, worker)
        return caller

    def assignment(self, worker):
        caller = self.poll(worker)
        self.scheduler.pull_abandoned(caller)
        return self.answers.pop(caller, None)

    def pull(self, worker):
        """The one task that the worker gets now, if any."""
        if assignment := self.assignment(worker):
            (task,) = assignment.tasks
            return task
        return None

    def report(self, worker, *reports, **fields):
        caller = next(self._callers)
        request = pb.ReportTaskRequest(worker_id=worker, reports=reports, **fields)
        self.event(self.scheduler.report, caller, request)
        return self.answers.pop(caller, None)

    def run(self, worker, count=None, **output):
        """Finish this many tasks one by one, or all that there are."""
        tasks = []
        while len(tasks) != count and (task := self.pull(worker)):
            tasks.append(task)
            self.report(worker, done(task, **output))
        return tasks

    def status(self, job_id="job"):
        return self.scheduler.status(job_id)

    def state(self, job_id="job"):
        return pb.JobStatus.State.Name(self.status(job_id).state)

    def decided(self, kind):
        return [decision for decision in self.decisions if isinstance(decision, kind)]

    def stopped(self):
        return [number for stop in self.decided(Stop) for number in stop.numbers]


def path_of(task):
    name = task.attempt
    return output_path(job_folder("cluster", name.job_id), name.stage, name.task, name.number)


def result_paths(status):
    return [file.blob.path for file in status.results]
