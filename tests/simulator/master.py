"""One start of the master: the real scheduler and journal, with simulated time between their steps."""

from mapmill_common.layout import job_folder
from mapmill_common.proto.job_pb2 import Job
from mapmill_master.admission.validation import validate
from mapmill_master.refusals import Unknown
from mapmill_master.scheduler.core import Scheduler
from mapmill_master.scheduler.outbox import Announce, Audit, Dismiss, Publish, Reply, Stop, Sweep
from mapmill_master.storage.journal import Journal
from tests.master.invariants import check_invariants
from tests.simulator.world import Process

TICK_SECONDS = 0.9


class Caller:
    """Goes with a call through the scheduler, and says what to do with the answer."""

    def __init__(self, action, *arguments):
        self.action, self.arguments = action, arguments


class Master(Process):
    def __init__(self, world, database, auditor):
        super().__init__(world)
        self.auditor = auditor
        self.journal = Journal(database, "cluster")
        self.scheduler = Scheduler("cluster", self.journal.start_count, world.now)
        self.scheduler.restore(self.journal.entries())
        self.streams = {}
        self._checked = None
        auditor.restarted(self.scheduler)
        self.after(0, self.tick)

    def event(self, handler, *arguments):
        scheduler = self.scheduler
        outbox, attempts = scheduler.outbox, scheduler.attempts
        scheduler.clock.advance(self.world.now)
        result = handler(*arguments)
        # Most ticks and heartbeats start, end and write nothing.
        progress = (
            attempts.started,
            sum(attempts.outcomes.values()),
            outbox.has_writes and len(outbox._writes),
        )
        if progress != self._checked:
            self._checked = progress
            check_invariants(scheduler)
            if outbox.has_writes:
                self.auditor.check_wins(scheduler)
        if outbox.has_writes and not outbox.is_committing:
            seconds = self.world.random.random() * (1.0 if self.world.mishap("slow commits") else 0.02)
            self.after(seconds, self.commit, outbox.begin_commit())
        for decision in outbox.take():
            self.carry_out(decision)
        return result

    def commit(self, writes):
        self.journal.commit(writes)
        # The master may also die between the commit and the answers.
        self.after(0.005, self.event, self.scheduler.outbox.end_commit)

    def once_durable(self, caller, answer=None):
        self.event(self.scheduler.outbox.decide, Reply(caller, answer))

    def carry_out(self, decision):
        world = self.world
        match decision:
            case Reply(caller, answer):
                caller.action(*caller.arguments, answer)
            case Stop(worker_id, numbers) if stream := self.streams.get(worker_id):
                stream.send(stream.worker, stream.worker.stop, numbers)
            case Dismiss(worker_id) if stream := self.streams.get(worker_id):
                world.seen["silent workers given up"] += 1
                self.hang_up(stream)
                stream.send(stream.worker, stream.worker.dismissed)
            case Sweep(job_id, keep):
                folder = job_folder("cluster", job_id) + "/"
                for path in [path for path in world.store if path.startswith(folder)]:
                    if path.removeprefix(folder) not in keep:
                        del world.store[path]
            case Audit(job_id, paths) if lost := [path for path in paths if path not in world.store]:
                self.after(world.latency(), self.event, self.scheduler.files_lost, job_id, lost, "missing")
            case Publish():
                self.after(world.latency(), self.check_parts, decision)
            case Announce(job_id):
                self.auditor.ended(self.scheduler.status(job_id))

    def tick(self):
        self.event(self.scheduler.tick)
        self.after(TICK_SECONDS, self.tick)

    def submit(self, data):
        job = Job.FromString(data)
        validate(job, embedded=False)
        self.event(self.scheduler.submit, job)
        self.once_durable(Caller(self.auditor.acknowledged), job.id)

    def cancel(self, job_id):
        self.event(self.scheduler.cancel, job_id)

    def heartbeat(self, stream, beat, is_first):
        if is_first:
            if replaced := self.streams.get(stream.worker_id):
                replaced.send(replaced.worker, replaced.worker.dismissed)
            self.streams[stream.worker_id] = stream
        if self.streams.get(stream.worker_id) is stream:
            self.event(self.scheduler.heartbeat, stream.worker_id, beat, is_first)

    def hang_up(self, stream):
        if self.streams.get(stream.worker_id) is stream:
            del self.streams[stream.worker_id]
            self.event(self.scheduler.worker_lost, stream.worker_id)

    def pull(self, slot, call, worker_id):
        try:
            self.event(self.scheduler.pull, Caller(self.answer, slot, call, ()), worker_id)
        except Unknown:
            slot.worker.after(0.3, slot.call_again, call)

    def report(self, slot, call, request):
        self.event(self.scheduler.report, Caller(self.answer, slot, call, request.reports), request)

    def answer(self, slot, call, reports, assignment):
        self.auditor.answered(reports, assignment)
        self.world.send(slot.worker, slot.answered, call, assignment)

    def check_parts(self, order):
        world = self.world
        if lost := [part.blob.path for part in order.parts if part.blob.path not in world.store]:
            self.event(self.scheduler.parts_lost, order.job_id, lost)
        elif self.event(self.scheduler.begin_publishing, order.job_id):
            self.once_durable(
                Caller(self.publish, order), [world.store[part.blob.path] for part in order.parts]
            )

    def publish(self, order, parts):
        assert order.resumed or order.job_id not in self.world.published, "a job forgot that it had published"
        self.world.published[order.job_id] = parts
        self.after(self.world.random.random() * 0.3, self.event, self.scheduler.published, order.job_id, None)
