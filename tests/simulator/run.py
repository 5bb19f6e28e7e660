"""One simulation: some jobs, some seconds of faults, and then calm, in which every job must end."""

import sqlite3
from collections import Counter

from tests.simulator.auditor import Auditor
from tests.simulator.master import Master
from tests.simulator.worker import Worker
from tests.simulator.workload import random_job
from tests.simulator.world import Process, World

PATIENCE_SECONDS = 120


class SimulationFailed(AssertionError):
    pass


def simulate(seeds, trace=False):
    """Gives how often each kind of event was seen."""
    seen = Counter()
    for seed in seeds:
        try:
            Run(World(seed, seen, trace)).run()
        except Exception as error:
            raise SimulationFailed(
                f"seed {seed}: {error!r}; see it again with "
                f"python -m tests.simulator --seeds 1 --first {seed} --trace"
            ) from error
    return seen


class Run(Process):
    """The hand of fate, which is itself never paused or killed."""

    def __init__(self, world):
        super().__init__(world)
        self.random = random = world.random
        self.database = sqlite3.connect(":memory:", isolation_level=None)
        self.auditor = Auditor(world)
        self.master = world.master = Master(world, self.database, self.auditor)
        self.workers = [Worker(world, f"w{n}") for n in range(random.randint(1, 3))]
        self.births = len(self.workers)
        # Faults stay within the budgets, so that a healthy job has no excuse.
        world.passing_failures = 2
        world.calm_at = random.uniform(0.5, 4)
        for n in range(random.choice([1, 1, 2])):
            self.auditor.expected[f"j{n}"] = random_job(random, f"j{n}")
            self.after(random.random() * 0.3, self.submit, f"j{n}")
        faults = [self.kill_worker, self.pause_worker, self.break_link, self.pause_master]
        faults += [self.kill_master, self.lose_file, self.lose_file_behind_a_reader] * 3
        for fault in random.choices([*faults, self.cancel], k=random.randint(1, 5)):
            self.after(random.random() ** 2 * world.calm_at, self.strike, fault)

    def run(self):
        world, auditor = self.world, self.auditor
        try:
            while len(auditor.finals) < len(auditor.expected):
                assert world.now < world.calm_at + PATIENCE_SECONDS, "no progress after the faults stopped"
                world.step()
            self.check_the_end()
        finally:
            self.database.close()

    def check_the_end(self):
        """A last start must remember every ending, and its first round must leave only results."""
        self.master.is_dead = True
        self.auditor.crashed(self.master.scheduler)
        master = Master(self.world, self.database, self.auditor)
        for job_id in self.auditor.expected:
            master.event(master.scheduler.lifecycle.sweep, job_id)
        self.auditor.check_store()
        assert len(list(master.journal.entries())) == len(self.auditor.expected), "the journal kept too much"

    def submit(self, job_id):
        if job_id not in self.auditor.acknowledged_jobs:
            self.world.send(
                self.master, self.master.submit, self.auditor.expected[job_id].job.SerializeToString()
            )
            self.after(0.5, self.submit, job_id)

    def strike(self, fault):
        if fault() is not False:
            self.world.seen[f"faults: {fault.__name__.replace('_', ' ')}"] += 1

    def kill_worker(self):
        worker = self.workers.pop(self.random.randrange(len(self.workers)))
        worker.break_link()
        worker.is_dead = True
        self.births += 1
        self.workers.append(Worker(self.world, f"w{self.births}"))

    def pause_worker(self):
        self.random.choice(self.workers).paused_until = self.world.now + self.random.choice([0.5, 3, 8])

    def break_link(self):
        self.random.choice(self.workers).break_link()

    def pause_master(self):
        self.master.paused_until = self.world.now + self.random.choice([0.5, 7])

    def kill_master(self):
        if self.master.is_dead:
            return False
        is_worst_moment = self.master.scheduler.outbox.is_committing
        if not is_worst_moment and self.random.random() < 0.9:
            self.after(0.015, self.strike, self.kill_master)
            return False
        self.master.is_dead = True
        self.auditor.crashed(self.master.scheduler)
        self.after(self.random.random() * 0.5, self.start_master)
        return True

    def start_master(self):
        self.master = self.world.master = Master(self.world, self.database, self.auditor)
        # As a client that watches again would learn.
        for job_id in self.auditor.expected.keys() - self.auditor.finals.keys():
            if job_id in self.master.scheduler.archive.statuses:
                self.auditor.ended(self.master.scheduler.status(job_id))

    def lose_file(self):
        store = self.world.store
        if not store:
            if self.world.now < self.world.calm_at:
                self.after(0.1, self.strike, self.lose_file)
            return False
        for path in self.random.sample(list(store), min(len(store), self.random.choice([1, 1, 3]))):
            self.auditor.destroyed[path] = store.pop(path)
        return True

    def lose_file_behind_a_reader(self):
        """A task has read a file and stalls. The file is lost and made again, and then the task reports."""
        slots = [slot for worker in self.workers for slot in worker.slots]
        readers = [slot for slot in slots if slot.reading]
        if len(slots) < 2 or not readers:
            if self.world.now < self.world.calm_at:
                self.after(0.05, self.strike, self.lose_file_behind_a_reader)
            return False
        reader, master = self.random.choice(readers), self.master
        reader.stalls_until = self.world.now + 3
        if (path := self.random.choice(reader.reading)) in self.world.store:
            self.auditor.destroyed[path] = self.world.store.pop(path)
            # As when the master looks the job's folder over.
            job_id = path.split("/")[-2]
            master.after(0, master.event, master.scheduler.files_lost, job_id, [path], "missing")
        if self.random.random() < 0.3:
            self.after(self.random.random() * 0.5, self.strike, self.kill_master)
        return True

    def cancel(self):
        job_id = self.random.choice(list(self.auditor.expected))
        self.auditor.expected[job_id].may_be_cancelled = True
        self.world.send(self.master, self.master.cancel, job_id)
