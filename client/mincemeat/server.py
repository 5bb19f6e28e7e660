"""mincemeat's server, which holds the data and gets the result."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from types import GeneratorType
from typing import Any

import mapmill as mm
from mapmill.launchers.embedded import Embedded
from mapmill.session.current import check_can_start, chosen_session
from mapmill.session.session import Session
from mapmill.settings import worker_size
from mapmill_common.errors import UsageError
from mapmill_common.rpc.secret import check_reach
from mincemeat.ports import DEFAULT_PORT, LOOPBACK, address_of

Pair = tuple[Any, Any]
Mapper = Callable[[Any, Any], Iterable[Pair]]
Reducer = Callable[[Any, list[Any]], Any]


class Server:
    datasource: Any = None
    """Anything that gives keys when iterated, and a value for `datasource[key]`."""
    mapfn: Mapper | None = None
    reducefn: Reducer | None = None
    collectfn: Reducer | None = None
    """Runs exactly once on the values that one item of the datasource gives for one key."""

    def run_server(
        self, password: str = "", port: int = DEFAULT_PORT, host: str = LOOPBACK
    ) -> dict[Any, Any]:
        """Run the job on this machine's cores and on any workers that join, and give each key's result.

        Workers on other machines need `host="0.0.0.0"` and a password of 20 characters or more.
        With MAPMILL_MASTER set, the job runs on that cluster, and these arguments play no part.
        """
        if self.datasource is None or not callable(self.mapfn) or not callable(self.reducefn):
            raise UsageError("set the server's datasource, mapfn and reducefn before run_server")
        mapper, reducer = _mapper(self.mapfn, self.collectfn), _reducer(self.reducefn)
        with _cluster(address_of(host, port), password):
            items = mm.from_pairs(_items(self.datasource))
            return items.map(mapper)._reduce(reducer, values_in_memory=True).to_dict()


def _cluster(address: str, password: str) -> AbstractContextManager[Session]:
    chosen = chosen_session()
    if chosen:
        return chosen.as_current()
    check_can_start()
    check_reach(password, address)
    return Session(Embedded(*worker_size(), address, password))


def _items(datasource: Any) -> Any:
    if hasattr(datasource, "iteritems"):  # some releases of mincemeat need only this method
        return iter(datasource.iteritems())
    # A subclass of dict may look its values up lazily, which `items` would bypass.
    return datasource if type(datasource) is dict else ((key, datasource[key]) for key in datasource)


def _mapper(mapfn: Mapper, collectfn: Reducer | None) -> Mapper:
    def mapped(key: Any, value: Any) -> Iterator[Pair]:
        yield from mapfn(key, value)

    if collectfn is None:
        return mapfn if inspect.isgeneratorfunction(mapfn) else mapped

    def collected(key: Any, value: Any) -> Iterator[Pair]:
        groups: dict[Any, list[Any]] = {}
        for new_key, new_value in mapfn(key, value):
            groups.setdefault(new_key, []).append(new_value)
        for new_key, values in groups.items():
            yield new_key, collectfn(new_key, values)

    return collected


def _reducer(reducefn: Reducer) -> Reducer:
    """Turn a returned generator into a list: to mincemeat it is one result, but to the engine, pairs."""

    def reduced(key: Any, values: list[Any]) -> Any:
        result = reducefn(key, values)
        return list(result) if type(result) is GeneratorType else result

    return reduced
