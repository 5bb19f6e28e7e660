"""The scheduler's clock, which moves only when the scheduler's owner advances it."""

LONGEST_STEP_SECONDS = 1.0
"""Ticks come far more often than this, so a longer gap means that the master itself stood still."""


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now  # seconds since 1970, for what people read and for what must outlast a restart
        self.awake = 0.0  # seconds in which the master itself was running; all timeouts use this scale

    def advance(self, now: float) -> None:
        if now > self.now:
            self.awake += min(now - self.now, LONGEST_STEP_SECONDS)
            self.now = now
