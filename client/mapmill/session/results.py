"""Read a job's stored result in the client."""

import reprlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from mapmill.session.jobs import JobHandle
from mapmill_common.encoding.batch import Batch
from mapmill_common.errors import JobFailed, MapmillError, UsageError
from mapmill_common.proto.job_pb2 import StoredFile
from mapmill_common.tracebacks import user_traceback


def result_batches(job: JobHandle) -> Iterator[Batch]:
    """The generator holds the job's handle, which keeps the result stored until the last batch is read."""
    read = _file_reader(job)
    for file in job.wait().status().results:
        yield from read(file)


def _file_reader(job: JobHandle) -> Callable[[StoredFile], Iterator[Batch]]:
    # Imported while the job runs, so that pyarrow's slow import overlaps the wait.
    from mapmill_common.blocks.files import BlockReader
    from mapmill_common.blocks.rows import to_batch

    return lambda file: map(
        to_batch, BlockReader.open(job.cluster.stores.shared, file.blob).rows(0, file.rows)
    )


def result_pairs(job: JobHandle) -> Iterator[tuple[Any, Any]]:
    return chain.from_iterable(map(_pairs, result_batches(job)))


def result_list(job: JobHandle) -> list[tuple[Any, Any]]:
    # The garbage collector would scan one growing list again and again, but stops tracking plain tuples.
    batches: list[tuple[tuple[Any, Any], ...]] = []
    _load(job, lambda pairs: batches.append(tuple(pairs)), batches.clear)
    return list(chain.from_iterable(batches))


def _load(
    job: JobHandle, add: Callable[[Iterator[tuple[Any, Any]]], None], clear: Callable[[], None]
) -> None:
    """Add the result's batches in order. Finished tasks' files are loaded while other tasks still run."""
    read, loaded, early_load_failed = _file_reader(job), {}, False

    def load(file: StoredFile) -> None:
        for batch in read(file):
            add(_pairs(batch))
        loaded[file.blob.path] = True

    def load_early(file: StoredFile) -> None:
        nonlocal early_load_failed
        try:
            if not early_load_failed and file.blob.path not in loaded:  # a reconnection repeats files
                load(file)
        except Exception:  # the job may yet fail with a better error; if not, loading again raises
            early_load_failed = True

    files = job._wait(load_early).status().results
    if early_load_failed or list(loaded) != [file.blob.path for file in files[: len(loaded)]]:
        loaded.clear()
        clear()
    for file in files[len(loaded) :]:
        load(file)


def _pairs(batch: Batch) -> Iterator[tuple[Any, Any]]:
    from mapmill_common.encoding.columns import to_python
    from mapmill_common.encoding.unfit_values import UnfitValue
    from mapmill_common.values.unfit_origin import with_location

    try:
        return zip(to_python(batch.keys), to_python(batch.values), strict=True)
    except UnfitValue as error:
        raise JobFailed(with_location(error, batch)) from None
    except MapmillError:
        raise
    except Exception as error:
        raise JobFailed(f"a value of the result cannot be loaded:\n{user_traceback(error)}") from None


def result_dict(job: JobHandle) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    try:
        _load(job, result.update, result.clear)
    except TypeError as error:
        raise UsageError(f"to_dict() needs keys that a dict can hold ({error}); use collect()") from None
    if len(result) < job.status().result_rows:
        seen = set()
        for key, _ in result_pairs(job):
            if key in seen:
                raise UsageError(
                    f"to_dict() found the key {reprlib.repr(key)} twice; reduce first, or use collect()"
                )
            seen.add(key)
    return result
