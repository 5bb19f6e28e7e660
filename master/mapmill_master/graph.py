"""Questions about a job's graph of stages."""

from collections.abc import Iterator

from google.protobuf.message import Message

from mapmill_common.proto.job_pb2 import Blob, FileInput, Job, Stage, StoredInput
from mapmill_common.store.locations import SHARED

_BUILT_IN_STEPS = ("enumerate", "top")


def inputs_of(stage: Stage) -> list[int]:
    return [*stage.stored.stages, *stage.shuffle.stages, *stage.shuffle.join.right_stages]


def result_stages(job: Job) -> list[int]:
    return list(job.result_stages) or [len(job.stages) - 1]


def has_chosen_task_count(job: Job, stage: Stage) -> bool:
    """Whether the job itself says how many tasks the stage has."""
    stack = [stage]
    seen: set[int] = set()
    while stack:
        stage = stack.pop()
        sources = set(inputs_of(stage))
        if stage.stored.layout == StoredInput.AS_WRITTEN:
            stack += (job.stages[index] for index in sources - seen)
            seen |= sources
        elif stage.stored.splits or any(job.stages[index].to_shuffle.partitions for index in sources):
            return True
    return False


def calls_function(stage: Stage) -> bool:
    """Whether the stage may be slow however small its input is."""
    reduce, output = stage.shuffle.reduce, stage.to_shuffle
    functions = (reduce.function, reduce.sort_values_by, output.combine, output.partition_by)
    has_own_step = any(step.WhichOneof("kind") not in _BUILT_IN_STEPS for step in stage.steps)
    return has_own_step or any(function.WhichOneof("form") not in (None, "builtin") for function in functions)


def store_paths(message: Message) -> Iterator[str]:
    """Every path in the store that the message refers to, at any depth."""
    if isinstance(message, Blob):
        if message.path:
            yield message.path
    elif isinstance(message, FileInput):
        locations = (file.location for file in message.files)
        yield from (location.removeprefix(SHARED) for location in locations if location.startswith(SHARED))
    else:
        for field, value in message.ListFields():
            if isinstance(value, Message):
                yield from store_paths(value)
            elif field.message_type is not None:
                for item in value.values() if field.message_type.GetOptions().map_entry else value:
                    if isinstance(item, Message):
                        yield from store_paths(item)
