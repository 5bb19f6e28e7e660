"""The states of a job in the scheduler, and the events that move a job between them."""

from enum import Enum

JobState = Enum("JobState", "RUNNING AWAITING_PUBLISH PUBLISHING ENDED")
JobEvent = Enum("JobEvent", "FILES_LOST PARTS_READY BEGIN_PUBLISH PARTS_LOST CANCEL")

TRANSITIONS = {
    (JobState.RUNNING, JobEvent.FILES_LOST): JobState.RUNNING,
    (JobState.RUNNING, JobEvent.PARTS_READY): JobState.AWAITING_PUBLISH,
    (JobState.RUNNING, JobEvent.CANCEL): JobState.ENDED,
    (JobState.AWAITING_PUBLISH, JobEvent.BEGIN_PUBLISH): JobState.PUBLISHING,
    (JobState.AWAITING_PUBLISH, JobEvent.PARTS_LOST): JobState.RUNNING,
    (JobState.AWAITING_PUBLISH, JobEvent.CANCEL): JobState.ENDED,
    (JobState.PUBLISHING, JobEvent.BEGIN_PUBLISH): JobState.PUBLISHING,  # again, after a restart
    (JobState.PUBLISHING, JobEvent.PARTS_LOST): JobState.RUNNING,
}
"""An event that has no row here is ignored. Success and failure end a job from any state."""
