"""Bring a journal of an older format up to date. Each change of format adds one step to STEPS.

A step reads one job's entries, and gives the writes that convert them. All steps share one transaction.
"""

from collections.abc import Callable, Iterator

from mapmill_common.layout import job_folder, output_path
from mapmill_common.proto.journal_pb2 import JobEntry, StageEntry, WinEntry
from mapmill_master.graph import result_stages
from mapmill_master.scheduler.outbox import WHOLE, Key, Write

Entries = dict[Key, bytes]


def _to_format_2(cluster_id: str, job_id: str, entries: Entries) -> Iterator[Write]:
    """Format 2 no longer records how a job's input was cut, so unfinished jobs start again.

    A job that was publishing keeps its wins instead, because its output may have appeared, and only those
    parts can tell. A table's own commit log keeps a job that starts again from writing its rows twice.
    """
    entry = JobEntry.FromString(entries[Key(job_id)])
    job, status = entry.unfinished.job, entry.ended.status
    stages = [StageEntry.FromString(entries.get(Key(job_id, n), b"")) for n in range(len(job.stages))]
    if entry.HasField("ended"):
        status.skipped_count = len(status.skipped)
    elif entry.unfinished.publishing and all(
        _has_every_win(Key(job_id, index), stages[index], entries) for index in result_stages(job)
    ):
        entry.unfinished.outdated_splits = True
        for key in (key for key in entries if key.task != WHOLE):
            win = WinEntry.FromString(entries[key])
            win.path = output_path(job_folder(cluster_id, job_id), key.stage, key.task, win.number)
            yield Write(key, win.SerializeToString())
    else:
        yield Write(Key(job_id), None)
        for index, stage in enumerate(stages):  # A new generation makes attempts that still run stale.
            yield Write(Key(job_id, index), StageEntry(generation=stage.generation + 1).SerializeToString())
    entry.DiscardUnknownFields()
    yield Write(Key(job_id), entry.SerializeToString())


def _has_every_win(key: Key, stage: StageEntry, entries: Entries) -> bool:
    """Whether a result stage that was once complete surely still is: each lost part has been made again."""
    return all(not stage.generation and key._replace(task=task) in entries for task in stage.losses)


STEPS: dict[int, Callable[[str, str, Entries], Iterator[Write]]] = {1: _to_format_2}  # by the old format
FORMAT_VERSION = max(STEPS) + 1
