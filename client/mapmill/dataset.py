"""The dataset: a lazy, immutable sequence of (key, value) pairs."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, TypeVar, cast, get_args

from mapmill import sql
from mapmill.arguments import flag, one_of, whole_number
from mapmill.capture.functions import Captured, capture
from mapmill.capture.lineage import Lineage
from mapmill.capture.modules import loaded_own_modules, snapshot
from mapmill.paths.expansion import PathLike, location
from mapmill.planning import nodes, outputs
from mapmill.planning.stages import explanation
from mapmill.planning.targets import DryRun, check_local_only
from mapmill.session.current import current_session
from mapmill.session.jobs import JobHandle, latest_job, set_latest_without_lease
from mapmill.session.results import result_batches, result_dict, result_list, result_pairs
from mapmill.session.submission import submit
from mapmill.signatures import check_function
from mapmill_common.aggregates import Builtin
from mapmill_common.errors import UsageError
from mapmill_common.proto import job_pb2 as pb
from mapmill_common.proto.formats_pb2 import PartFormat, SinkSpec

if TYPE_CHECKING:
    import pyarrow as pa

K = TypeVar("K")
V = TypeVar("V")
K2 = TypeVar("K2")
V2 = TypeVar("V2")

_JOINS = {"inner": pb.Join.INNER, "left": pb.Join.LEFT, "outer": pb.Join.OUTER}


class Job(JobHandle):
    def result(self) -> "Dataset[Any, Any]":
        """Wait, and give the job's pairs as a dataset."""
        status = self.wait().status()
        if any(file.part_name for file in status.results) or (status.result_rows and not status.results):
            raise UsageError(
                f"job {self.id} has no stored result: it wrote or counted its pairs, or they have expired"
            )
        # A job that was found by its id has no lineage, so its values may need any of the script's modules.
        return Dataset(nodes.Plan(_result_of(self), self.lineage or Lineage(snapshot(loaded_own_modules()))))


def last_job() -> Job | None:
    """The job of this thread's latest action."""
    return cast(Job | None, latest_job())


class Dataset(Generic[K, V]):
    """Steps give a new dataset and run nothing; actions run a job. Start from a source."""

    def __init__(self, plan: nodes.Plan) -> None:
        self._plan = plan

    def __repr__(self) -> str:
        return "<mapmill.Dataset: lazy; try .take(5) or .explain()>"

    def __reduce__(self) -> NoReturn:
        raise UsageError(
            "a function cannot use a dataset or run an action. "
            "Use join, or make a lookup table with to_dict() outside the function"
        )

    # Steps

    def map(self, fn: Callable[[K, V], Iterable[tuple[K2, V2]]]) -> "Dataset[K2, V2]":
        """`fn(key, value)` yields, or returns a list of, any number of pairs."""
        return self._then("map", fn)

    def map_values(self, fn: Callable[[V], V2]) -> "Dataset[K, V2]":
        """`fn(value)` gives the new value."""
        return self._then("map_values", fn, keeps_records=True)

    def key_by(self, fn: Callable[[V], K2]) -> "Dataset[K2, V]":
        """`fn(value)` gives the new key."""
        return self._then("key_by", fn)

    def filter(self, fn: Callable[[K, V], object]) -> "Dataset[K, V]":
        """Keeps the pairs for which `fn(key, value)` is true."""
        return self._then("filter", fn, keeps_records=True)

    def map_batches(
        self, fn: Callable[[Any, Any], tuple[Any, Any]], size: int | None = None
    ) -> "Dataset[Any, Any]":
        """`fn(keys, values)` takes two Arrow arrays of at most `size` pairs, and returns two more."""
        most = 0 if size is None else whole_number("size", size, least=1)
        return self._then("map_batches", fn, most)

    def enumerate(self) -> "Dataset[int, V]":
        """`(position, value)`, from 0."""
        return self._from(nodes.Enumerate(self._plan.node))

    def reduce(
        self,
        fn: Builtin | Callable[[K, Sequence[V]], Any],
        combine: Callable[[K, Sequence[V]], V] | None = None,
        sort_values: bool | Callable[[V], Any] = False,
        partitions: int | None = None,
        partition_by: Callable[[K], Any] | None = None,
    ) -> "Dataset[Any, Any]":
        """What `fn(key, values)` returns is the key's one value; with `yield` it yields pairs instead.

        `fn` may also be "sum", "count", "min", "max" or "mean".
        """
        return self._reduce(fn, combine, sort_values, partitions, partition_by)

    def join(
        self, other: "Dataset[K, V2]", how: Literal["inner", "left", "outer"] = "inner"
    ) -> "Dataset[K, tuple[Any, Any]]":
        """`(key, (left, right))` for each combination, with None for a missing side."""
        operation = pb.ShuffleInput(join=pb.Join(how=_JOINS[one_of("how", how, _JOINS)]))
        right = _plan_of(other, "join")
        shuffle = nodes.Shuffle(f"join({how})", self._plan.node, operation, pb.ShuffleOutput(), right.node)
        return self._from(shuffle, right.lineage)

    def union(self, other: "Dataset[K2, V2]") -> "Dataset[K | K2, V | V2]":
        """These pairs, then the other's."""
        right = _plan_of(other, "union")
        plain = self._plan.plain_records and right.plain_records
        return self._from(nodes.Union(self._plan.node, right.node), right.lineage, plain_records=plain)

    def sort(self, descending: bool = False) -> "Dataset[K, V]":
        """A stable total order by key, across output files too."""
        descending = flag("descending", descending, "to sort by something else, write key_by(fn).sort()")
        output = pb.ShuffleOutput(ordered=True, descending=descending)
        operation = pb.ShuffleInput(sort=pb.Sort(total=True))
        return self._from(nodes.Shuffle("sort", self._plan.node, operation, output))

    def cache(self) -> "Dataset[K, V]":
        """Runs now, and gives a dataset of the stored result, which lasts while anything refers to it."""
        job = self._run(outputs.stored).wait()
        set_latest_without_lease(job)
        return Dataset(self._plan._replace(node=_result_of(job)))

    # Actions

    def __iter__(self) -> Iterator[tuple[K, V]]:
        return result_pairs(self._stored())

    def collect(self) -> list[tuple[K, V]]:
        return result_list(self._stored())

    def take(self, n: int) -> list[tuple[K, V]]:
        """The first n pairs, without running what is not needed."""
        n = whole_number("n", n, least=0, most=sys.maxsize)
        return list(islice(result_pairs(self._stored(limit=n)), n)) if n else []

    def to_dict(self) -> dict[K, V]:
        """Raises UsageError on a repeated key."""
        return result_dict(self._stored())

    def to_arrow(self, keys: bool | None = None) -> "pa.Table":
        """A table with the columns that the writers would give."""
        from mapmill_common.schema.arrow_tables import to_table

        omits_keys = self._omits_keys(keys)
        return to_table(result_batches(self._stored()), omits_keys)

    def count(self) -> int:
        return self._run(outputs.counted).wait().status().result_rows

    def top(self, n: int) -> list[tuple[K, V]]:
        """The n pairs with the largest values, largest first, ties by key."""
        n = whole_number("n", n, least=0, most=sys.maxsize)
        job = self._from(nodes.Step(self._plan.node, "top", size=n))._stored()
        from mapmill_common.values import ranking

        return ranking.top(result_batches(job), n)

    def fold(self, fn: Callable[[V2, V], V2], initial: V2) -> V2:
        """`functools.reduce` over the values, streamed through this process."""
        check_function(fn, "fold")
        return functools.reduce(fn, (value for _, value in self), initial)

    def submit(self) -> Job:
        """Starts the job and returns at once. On a cluster it outlives this process."""
        return self._run(outputs.stored, leased=False)

    def explain(self) -> None:
        """Prints the stages that an action would run."""
        print(explanation(outputs.stored(self._plan, DryRun(lambda: current_session().stores.shared))))

    def write_text(
        self, folder: PathLike, keys: bool | None = None, overwrite: bool = False, wait: bool = True
    ) -> Job:
        """Lines of `key<TAB>value`. The folder appears whole, or not at all."""
        return self._write(PartFormat(kind="TEXT", suffix=".txt"), folder, keys, overwrite, wait)

    def write_csv(
        self,
        folder: PathLike,
        keys: bool | None = None,
        overwrite: bool = False,
        wait: bool = True,
        raw: bool = False,
    ) -> Job:
        """Text that a spreadsheet would run gets a leading apostrophe, unless `raw`."""
        parts = PartFormat(kind="CSV", suffix=".csv", raw=flag("raw", raw))
        return self._write(parts, folder, keys, overwrite, wait)

    def write_jsonl(
        self, folder: PathLike, keys: bool | None = None, overwrite: bool = False, wait: bool = True
    ) -> Job:
        return self._write(PartFormat(kind="JSONL", suffix=".jsonl"), folder, keys, overwrite, wait)

    def write_parquet(
        self, folder: PathLike, keys: bool | None = None, overwrite: bool = False, wait: bool = True
    ) -> Job:
        return self._write(PartFormat(kind="PARQUET", suffix=".parquet"), folder, keys, overwrite, wait)

    def write_sql(
        self,
        url: str,
        table: str,
        keys: bool | None = None,
        if_exists: Literal["fail", "append", "replace"] = "fail",
        where: Mapping[str, Any] | None = None,
    ) -> Job:
        """All rows once, or none. "replace" replaces the table's rows, or only those that match `where`."""
        sink = sql.sink(url, table, if_exists, where)
        sink.omit_keys = self._omits_keys(keys)
        return self._write_to(sink, "write_sql", sql.local_only_reason(sink.url))

    def _captured(self, fn: Any, role: str) -> Captured:
        check_function(fn, role)
        return capture(fn, role, self._plan.lineage)

    def _then(self, kind: str, fn: Any, size: int = 0, keeps_records: bool = False) -> "Dataset[Any, Any]":
        function = self._captured(fn, kind)
        step = nodes.Step(self._plan.node, kind, function, size)
        return self._from(step, function.lineage, plain_records=self._plan.plain_records and keeps_records)

    def _from(self, node: nodes.Node, *added: Lineage, plain_records: bool = False) -> "Dataset[Any, Any]":
        return Dataset(nodes.Plan(node, self._plan.lineage.then(*added), plain_records))

    def _reduce(
        self,
        fn: Any,
        combine: Any = None,
        sort_values: Any = False,
        partitions: int | None = None,
        partition_by: Any = None,
        values_in_memory: bool = False,
    ) -> "Dataset[Any, Any]":
        if callable(sort_values):
            check_function(sort_values, "sort_values")
        elif sort_values is not None:
            flag("sort_values", sort_values, "or give a function, as in sort_values=lambda row: row[0]")
        sorts = callable(sort_values) or bool(sort_values)
        reduce = pb.Reduce(sort_values=sorts, values_in_memory=values_in_memory)
        count = 0 if partitions is None else whole_number("partitions", partitions, 1)
        output = pb.ShuffleOutput(partitions=count)
        given = {"combine": combine, "partition_by": partition_by}
        functions = {role: self._captured(each, role) for role, each in given.items() if each is not None}
        if isinstance(fn, str):
            if combine is not None:
                raise UsageError(f"reduce({fn!r}) combines by itself; leave out combine")
            name = one_of("a built-in reducer", fn, get_args(Builtin))
            reduce.function.builtin = output.combine.builtin = name
        else:
            functions["function"] = self._captured(fn, "reduce")
            name, output.bundles = functions["function"].name, True
            if callable(sort_values):
                functions["sort_values_by"] = self._captured(sort_values, "sort_values")
        operation = pb.ShuffleInput(reduce=reduce)
        shuffle = nodes.Shuffle(f"reduce({name})", self._plan.node, operation, output, None, functions)
        return self._from(shuffle, *(function.lineage for function in functions.values()))

    def _stored(self, limit: int | None = None) -> Job:
        if isinstance(self._plan.node, nodes.Result):
            return cast(Job, self._plan.node.handle)
        return self._run(outputs.stored, limit)

    def _run(self, make: Callable[..., pb.Job], *arguments: Any, leased: bool = True) -> Job:
        """`make` is a function of `planning.outputs`. A leased job and its result last only while in use."""
        session = current_session()
        planned = make(self._plan, session, *arguments)
        planned.leased = leased
        job = submit(session, planned, Job)
        job.lineage = self._plan.lineage
        return job

    def _write_to(self, sink: SinkSpec, name: str, local_only_reason: str = "") -> Job:
        check_local_only(current_session(), local_only_reason)
        return self._run(outputs.to_sink, sink, name).wait()

    def _omits_keys(self, keys: bool | None) -> bool:
        if keys is None:
            return self._plan.plain_records
        return not flag("keys", keys, "it says whether the key gets a column")

    def _write(
        self, parts: PartFormat, folder: PathLike, keys: bool | None, overwrite: bool, wait: bool
    ) -> Job:
        parts.omit_keys = self._omits_keys(keys)
        destination = pb.Destination(folder=location(folder), overwrite=flag("overwrite", overwrite))
        job = self._run(outputs.to_folder, parts, destination, leased=flag("wait", wait))
        return job.wait() if wait else job


def _result_of(job: Job) -> nodes.Result:
    return nodes.Result(job.id, job.cluster.cluster_id, job)


def _plan_of(other: object, step: str) -> nodes.Plan:
    if not isinstance(other, Dataset):
        raise UsageError(f"{step} takes a dataset, not {type(other).__name__}; make one with from_pairs")
    return other._plan
