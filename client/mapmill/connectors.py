"""Read and write through a source or a sink of your own. docs/architecture.md has an example."""

from typing import Any

from mapmill.capture.lineage import Lineage
from mapmill.capture.modules import snapshot
from mapmill.dataset import Dataset, Job
from mapmill.planning.nodes import ConnectorRead, Plan
from mapmill_common.connectors import Sink, Source
from mapmill_common.proto.formats_pb2 import SinkSpec, SourceSpec


def read_source(source: type[Source], url: str, query: str = "") -> Dataset[Any, Any]:
    """Workers import the `source` class, so it must be defined in an installed or an own module."""
    node = ConnectorRead(SourceSpec(connector=_path_of(source), url=url, query=query), source.__name__)
    return Dataset(Plan(node, _lineage_of(source), plain_records=True))


def write_sink(data: Dataset[Any, Any], sink: type[Sink], url: str, keys: bool | None = None) -> Job:
    spec = SinkSpec(connector=_path_of(sink), url=url, backups_are_safe=sink.backups_are_safe)
    spec.omit_keys = data._omits_keys(keys)
    return data._from(data._plan.node, _lineage_of(sink))._write_to(spec, sink.__name__)


def _path_of(connector: type) -> str:
    return f"{connector.__module__}:{connector.__qualname__}"


def _lineage_of(connector: type) -> Lineage:
    return Lineage(snapshot([connector.__module__]))
