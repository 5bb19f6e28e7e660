"""The scheduler's sense of time, which it gets only from its events."""

LONGEST_STEP_SECONDS = 1.0
"""Ticks come far more often than this, so a longer gap means that the master itself stood still."""


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now
        """Seconds since 1970, for what people read and for what must outlast a restart."""
        self.awake = 0.0
        """Seconds for which the master could have heard from others. All patience is measured in these."""

    def advance(self, now: float) -> None:
        if now > self.now:
            self.awake += min(now - self.now, LONGEST_STEP_SECONDS)
            self.now = now
