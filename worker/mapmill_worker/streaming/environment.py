"""A command's working folder, which holds the job's files, and its environment variables."""

import os
import shutil
import tempfile
from collections import OrderedDict
from pathlib import Path

from mapmill_common.proto.job_pb2 import ShippedFile
from mapmill_common.proto.streaming_pb2 import Command
from mapmill_common.store.base import Store
from mapmill_worker.attempt import Attempt
from mapmill_worker.blobs import open_blob
from mapmill_worker.input_files import shown_name
from mapmill_worker.streaming.archives import unpack

_JOBS_KEPT = 4
_fetched: OrderedDict[tuple[str, str], tempfile.TemporaryDirectory[str]] = OrderedDict()


def environment(command: Command, folder: str, attempt: Attempt) -> dict[bytes, bytes]:
    variables = dict(os.environb) | {b"PWD": os.fsencode(folder)}
    for names, value in _task_variables(attempt).items():
        variables |= dict.fromkeys(names.encode().split(), os.fsencode(str(value)))
    variables |= dict(entry.partition(b"=")[::2] for entry in command.environment)
    return variables | {b"PATH": os.fsencode(folder) + b":" + variables.get(b"PATH", os.defpath.encode())}


def _task_variables(attempt: Attempt) -> dict[str, object]:
    """Hadoop's variables for the task. Each key holds a variable's new name and its old one."""
    own, is_map = attempt.task.attempt, not attempt.task.HasField("partition")
    task = f"{own.job_id}_{'m' if is_map else 'r'}_{own.task:06d}"
    variables: dict[str, object] = {
        "mapreduce_job_id mapred_job_id": f"job_{own.job_id}",
        "mapreduce_task_id mapred_tip_id": f"task_{task}",
        "mapreduce_task_attempt_id mapred_task_id": f"attempt_{task}_{own.number}",
        "mapreduce_task_partition mapred_task_partition": own.task,
        "mapreduce_task_ismap mapred_task_is_map": str(is_map).lower(),
    }
    if is_map:
        variables["mapreduce_job_maps mapred_map_tasks"] = attempt.plan.task_count
    if len(ranges := attempt.task.files.ranges) == 1:
        name = shown_name(ranges[0].file)
        variables["mapreduce_map_input_file map_input_file"] = (
            f"file:{name}" if name.startswith("/") else name
        )
        variables["mapreduce_map_input_start map_input_start"] = ranges[0].start
        variables["mapreduce_map_input_length map_input_length"] = ranges[0].end - ranges[0].start
    return variables


def input_of(attempt: Attempt) -> str:
    """The task's input, as an error message names it."""
    places = [
        shown_name(part.file)
        + (f", bytes {part.start} to {part.end}" if part.end - part.start < part.file.size else "")
        for part in attempt.task.files.ranges
    ]
    return "; ".join(places[:3]) or f"partition {attempt.task.attempt.task}"


def link_shipped_files(folder: str, attempt: Attempt) -> None:
    """Each executor fetches a job's files once, and each run of a command gets links to them."""
    files, key = attempt.plan.code.files, (attempt.space.folder, attempt.plan.job_id)
    if not files:
        return
    if key not in _fetched:
        home = tempfile.TemporaryDirectory(dir=attempt.space.folder)
        for file in files:
            _fetch(file, Path(home.name, file.name), attempt.stores.shared)
        _fetched[key] = home
    _fetched.move_to_end(key)
    for file in files:
        os.symlink(os.path.join(_fetched[key].name, file.name), os.path.join(folder, file.name))
    if len(_fetched) > _JOBS_KEPT:
        _fetched.popitem(last=False)[1].cleanup()


def _fetch(file: ShippedFile, target: Path, store: Store) -> None:
    with target.open("wb") as copy, open_blob(store, file.blob) as source:
        shutil.copyfileobj(source, copy)
    if file.packing:
        unpack(file, target)
    for path in target.rglob("*") if file.packing else [target]:
        if path.is_file() and not path.is_symlink():
            path.chmod(0o555)  # later tasks get the same files
