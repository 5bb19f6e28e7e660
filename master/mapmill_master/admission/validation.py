"""Refuse a malformed job before it is acknowledged, and fill in what a client may leave out."""

import codecs
import math
import re
from typing import get_args

from mapmill_common import limits
from mapmill_common.aggregates import Builtin
from mapmill_common.proto.job_pb2 import Function, Job, Stage, StoredInput
from mapmill_common.store.locations import is_plain
from mapmill_master.graph import inputs_of, result_stages
from mapmill_master.refusals import Refusal, check_limit

DEFAULT_ATTEMPTS = 4
_JOB_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_BUILT_INS = get_args(Builtin)
_MAX_SIZE = 1 << 56  # so that sums of sizes fit their 64-bit fields


def validate(job: Job, embedded: bool) -> None:
    _require(_JOB_ID.fullmatch(job.id), "a job's id is 1 to 64 of A-Z, a-z, 0-9, _ and -")
    _require(job.stages, "a job needs at least one stage")
    check_limit(job.ByteSize(), limits.MAX_JOB_BYTES, "bytes in a job", "put large data in files")
    check_limit(len(job.name), limits.MAX_NAME_CHARACTERS, "characters in a job's name")
    check_limit(len(job.stages), limits.MAX_STAGES, "stages in a job", "cache() starts a new job")
    check_limit(len(job.result_stages), limits.MAX_STAGES, "result stages in a job")
    check_limit(job.options.skip_bad_records, limits.MAX_SKIPPED_RECORDS, "for skip_bad_records")
    timeout = job.options.task_timeout_seconds
    _require(math.isfinite(timeout) and timeout >= 0, "task_timeout must be a number of seconds, 0 or more")
    job.options.max_attempts = job.options.max_attempts or DEFAULT_ATTEMPTS
    for index, stage in enumerate(job.stages):
        try:
            _check_stage(job, index, stage, embedded)
        except Refusal as refusal:
            raise type(refusal)(f"stage {index}: {refusal}") from None
    _check_shipped_files(job)
    _check_results(job, embedded)
    _fill_in_combiners(job)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Refusal(problem)


def _check_stage(job: Job, index: int, stage: Stage, embedded: bool) -> None:
    _require(stage.WhichOneof("input"), "it has no input")
    _require(stage.WhichOneof("output"), "it has no output")
    check_limit(len(stage.description), limits.MAX_NAME_CHARACTERS, "characters in a description")
    check_limit(stage.to_shuffle.partitions, limits.MAX_PARTITIONS, "partitions")
    _require(all(source < index for source in inputs_of(stage)), "it may read only stages before it")
    if stage.HasField("files"):
        _check_files(stage, embedded)
    elif stage.HasField("stored"):
        _check_stored(job, stage.stored)
    else:
        _check_shuffle(job, stage)
    for position, step in enumerate(stage.steps):
        kind = step.WhichOneof("kind")
        _require(kind, f"step {position} is empty")
        if kind == "enumerate":
            _require(position == 0 and stage.HasField("stored"), "enumerate must come first, on stored input")
        elif kind == "map_batches":
            _check_function(job, step.map_batches.function, kind)
        elif kind and isinstance(getattr(step, kind), Function):
            _check_function(job, getattr(step, kind), kind)
    if stage.to_shuffle.HasField("combine"):
        _check_function(job, stage.to_shuffle.combine, "combine", may_be_built_in=True)
    if stage.to_shuffle.HasField("partition_by"):
        _check_function(job, stage.to_shuffle.partition_by, "partition_by")
    if stage.to_shuffle.HasField("streaming"):
        fields = {field.name for field, _ in stage.to_shuffle.ListFields()}
        _require(fields <= {"streaming", "partitions"}, "a streaming shuffle takes only partitions beside it")
        _require(stage.steps and stage.steps[-1].HasField("command"), "a streaming shuffle follows a command")
    _require(re.fullmatch(r"(\.\w{1,30}){0,4}", stage.to_parts.suffix), 'a suffix looks like ".txt"')


def _check_shipped_files(job: Job) -> None:
    names = [file.name for file in job.code.files]
    for name in names:
        _require(re.fullmatch(r"(?!\.\.?$)[^/\0]+", name), f"{name!r} cannot be the name of a shipped file")
    _require(len(set(names)) == len(names), "two shipped files have the same name")


def _check_files(stage: Stage, embedded: bool) -> None:
    encoding = stage.files.format.encoding
    try:
        codecs.lookup(encoding or "utf-8")
    except (LookupError, ValueError):
        raise Refusal(f"{encoding!r} is not an encoding") from None
    total = 0
    for file in stage.files.files:
        total += file.size
        if file.HasField("offset"):
            _require(file.name and file.version, "a file with an offset needs a name and a version")
            check_limit(file.size, limits.SMALL_FILE_BYTES, "bytes in a file with an offset")
        _check_location(file.location, embedded)
    check_limit(total, _MAX_SIZE, "bytes of input")


def _check_location(location: str, embedded: bool) -> None:
    if is_plain(location) and not (embedded and location.startswith("/")):
        raise Refusal(
            f"{location!r} is not a location on this cluster: use shared:// or s3:// "
            "(only an embedded cluster takes absolute paths)"
        )


def _check_stored(job: Job, stored: StoredInput) -> None:
    sources = bool(stored.stages) + bool(stored.job_id) + bool(stored.files)
    _require(sources <= 1, "stored input is one of stages, job_id and files")
    _require(stored.layout in StoredInput.Layout.values(), "its layout is unknown")
    check_limit(stored.splits, limits.MAX_TASKS, "splits")
    for source in stored.stages:
        _require(job.stages[source].HasField("to_store"), f"stage {source} stores no pairs for it to read")
    _require(all(file.blob.WhichOneof("place") or not file.rows for file in stored.files), "a blob is empty")
    check_limit(sum(file.rows + file.bytes for file in stored.files), _MAX_SIZE, "bytes of input")


def _check_shuffle(job: Job, stage: Stage) -> None:
    shuffle = stage.shuffle
    _require(shuffle.WhichOneof("operation"), "its shuffle input needs reduce, join or sort")
    _require(shuffle.stages, "its shuffle input names no stages")
    _require(shuffle.join.right_stages or not shuffle.HasField("join"), "its join has no right_stages")
    partitions = job.stages[shuffle.stages[0]].to_shuffle.partitions
    for source in inputs_of(stage):
        writer = job.stages[source]
        _require(writer.HasField("to_shuffle"), f"stage {source} writes no shuffle for it to read")
        output = writer.to_shuffle
        _require(shuffle.HasField("sort") or not output.HasField("streaming"), "only sort reads streaming")
        has_function = shuffle.reduce.function.WhichOneof("form") not in (None, "builtin")
        _require(has_function or not output.bundles, "only a reducer function reads bundles")
        _require(output.partitions == partitions, "the stages that it reads differ in their partitions")
        _require(output.ordered == shuffle.sort.total, "ordered output and a total sort go together")
    if shuffle.HasField("reduce"):
        _check_function(job, shuffle.reduce.function, "reduce", may_be_built_in=True)
        if shuffle.reduce.HasField("sort_values_by"):
            _check_function(job, shuffle.reduce.sort_values_by, "sort_values_by")


def _check_function(job: Job, function: Function, role: str, may_be_built_in: bool = False) -> None:
    form = function.WhichOneof("form")
    _require(form, f"{role} has no function")
    if form == "builtin":
        _require(may_be_built_in, f"{role} cannot be a built-in, which only reduces and combines")
        name, known = function.builtin, ", ".join(_BUILT_INS)
        _require(name in _BUILT_INS, f"{name!r} is not a built-in: use one of {known}")
    elif form == "import_path":
        path = function.import_path
        _require(re.fullmatch(r"[\w.]+:[\w.]+", path), f'{path!r} is not of the form "package.module:name"')
    else:
        _require(job.code.python_version, "a job that holds pickles must give Code.python_version")


def _check_results(job: Job, embedded: bool) -> None:
    results = result_stages(job)
    _require(max(results) < len(job.stages), f"result stage {max(results)} does not exist")
    outputs = {job.stages[index].WhichOneof("output") for index in results}
    _require("to_shuffle" not in outputs, "a shuffle cannot be a job's result: add a stage that reads it")
    _require(len(outputs) == 1, "all result stages must have the same kind of output")
    for index in set(range(len(job.stages))).difference(results):
        output = job.stages[index].WhichOneof("output")
        _require(output in ("to_shuffle", "to_store"), f"stage {index} has {output}, so it must be a result")
    if job.HasField("limit"):
        _require(outputs <= {"to_store", "to_nothing"}, "a job that writes parts or a table takes no limit")
    if job.HasField("destination"):
        _require(outputs == {"to_parts"}, "a destination needs result stages that write parts")
        _check_location(job.destination.folder, embedded)


def _fill_in_combiners(job: Job) -> None:
    """Give each built-in reducer the same built-in as combiner. No other reader can use such a shuffle."""
    needs: dict[int, set[str]] = {}
    for stage in job.stages:
        for source in inputs_of(stage):
            needs.setdefault(source, set()).add(stage.shuffle.reduce.function.builtin)
    for source, built_ins in needs.items():
        name = max(built_ins)
        if name:
            output = job.stages[source].to_shuffle
            _require(
                len(built_ins) == 1 and (not output.HasField("combine") or output.combine.builtin == name),
                f"stage {source}: the built-in {name!r} reduces its shuffle, so nothing else may "
                "combine or read it",
            )
            output.combine.builtin = name
