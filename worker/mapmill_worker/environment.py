"""The environment variables of an executor."""

from collections.abc import Mapping

# Slots already use every core, so libraries get one thread each. Arrow follows OMP_NUM_THREADS.
_THREAD_COUNTS = (
    b"OMP_NUM_THREADS",
    b"OPENBLAS_NUM_THREADS",
    b"MKL_NUM_THREADS",
    b"VECLIB_MAXIMUM_THREADS",
    b"NUMEXPR_NUM_THREADS",
)
# One heap for Arrow, numpy and Python, which keeps a freed batch's pages for the next batch.
_ALLOCATOR = {
    b"ARROW_DEFAULT_MEMORY_POOL": b"system",
    b"MALLOC_MMAP_THRESHOLD_": b"%d" % (32 << 20),
    b"MALLOC_TRIM_THRESHOLD_": b"%d" % (64 << 20),
}


def executor_environment(given: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    environment = {**dict.fromkeys(_THREAD_COUNTS, b"1"), **_ALLOCATOR, **given}
    environment.pop(b"MAPMILL_SECRET", None)
    # The order of a set must not depend on which executor runs the task.
    return environment | {b"PYTHONHASHSEED": b"0"}
