"""Simulated time, processes and links."""

import heapq
import random
from itertools import count


class Process:
    def __init__(self, world):
        self.world = world
        self.is_dead = False
        self.paused_until = 0.0

    def after(self, seconds, action, *arguments):
        self.world.at(self.world.now + seconds, self, action, *arguments)


class World:
    def __init__(self, seed, seen, trace):
        self.random = random.Random(seed)
        self.seen = seen
        self.now = 0.0
        self.calm_at = 0.0
        """When the faults stop."""
        self.mishap_rate = self.random.choice([0.0, 0.05, 0.2])
        self.master = None
        self.store = {}
        self.published = {}
        self.sources = {}
        """For each attempt that wrote its output, the attempts whose files it read."""
        self._trace = trace
        self._events = []
        self._order = count()

    def at(self, time, process, action, *arguments):
        heapq.heappush(self._events, (time, next(self._order), process, action, arguments))

    def step(self):
        self.now, order, process, action, arguments = heapq.heappop(self._events)
        if process.is_dead:
            return
        if process.paused_until > self.now:
            heapq.heappush(self._events, (process.paused_until, order, process, action, arguments))
            return
        if self._trace:
            print(f"{self.now:8.3f} {action.__qualname__}", *map(_label, arguments))
        action(*arguments)

    def mishap(self, name):
        happens = self.now < self.calm_at and self.random.random() < self.mishap_rate
        if happens:
            self.seen[name] += 1
        return happens

    def latency(self):
        return self.random.random() * (2.0 if self.mishap("late messages") else 0.005)

    def send(self, process, action, *arguments):
        """A call or its answer, which may be lost, late or repeated."""
        if not self.mishap("lost messages"):
            process.after(self.latency(), action, *arguments)
            if self.mishap("repeated messages"):
                process.after(self.random.random() * 3, action, *arguments)


class Stream:
    """A heartbeat stream: its messages can be late, but stay in order."""

    def __init__(self, worker, master):
        self.worker, self.master, self.worker_id = worker, master, worker.id
        self._arrival = {worker: 0.0, master: 0.0}

    def send(self, process, action, *arguments):
        world = process.world
        self._arrival[process] = max(self._arrival[process], world.now + world.latency())
        world.at(self._arrival[process], process, action, self, *arguments)


def _label(argument):
    if isinstance(argument, Stream):
        return argument.worker_id
    if type(argument).__str__ is object.__str__ and type(argument).__repr__ is object.__repr__:
        return type(argument).__name__
    return getattr(argument, "__name__", None) or " ".join(str(argument).split())
