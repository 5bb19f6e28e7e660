"""The options of KeyFieldBasedPartitioner and KeyFieldBasedComparator, such as `-k1,1 -k2,2nr`."""

import re
from collections.abc import Iterator

from mapmill.streaming import settings as names
from mapmill.streaming.settings import BadSetting, Settings, known_class
from mapmill_common.proto.streaming_pb2 import KeyPart, StreamingShuffle

_COMPARATOR = "KeyFieldBasedComparator"
_COUNT = r"([1-9][0-9]{0,8})"
_OPTION = re.compile(
    rf"\s*(?:-k\s*{_COUNT}(?:\.{_COUNT})?([nr]*)(?:,{_COUNT}(?:\.([0-9]{{1,9}}))?([nr]*))?|-([nr]+))\s*"
)


def shuffle_rules(settings: Settings) -> StreamingShuffle:
    rules = StreamingShuffle(field_separator=settings.separator(names.KEY_SEPARATOR))
    partitioner = settings.text(names.PARTITIONER, "HashPartitioner")
    partitioners = ("KeyFieldBasedPartitioner", "HashPartitioner")
    if known_class("the partitioner", partitioner, partitioners) == "KeyFieldBasedPartitioner":
        if names.PARTITIONER_FIELDS in settings:
            rules.partition_by.add(last_field=settings.number(names.PARTITIONER_FIELDS, 0))
        else:
            rules.partition_by.extend(_parts(settings, names.PARTITIONER_OPTIONS))
    if names.COMPARATOR in settings:
        known_class("the comparator", settings.text(names.COMPARATOR), [_COMPARATOR])
        rules.order_by.extend(_parts(settings, names.COMPARATOR_OPTIONS))
    return rules


def ignored_options(settings: Settings) -> Iterator[str]:
    """Notes on options whose class was not chosen. Hadoop passes over them too, but in silence."""
    if not settings.text(names.PARTITIONER).strip().endswith("KeyFieldBasedPartitioner"):
        for name in filter(settings.__contains__, (names.PARTITIONER_OPTIONS, names.PARTITIONER_FIELDS)):
            yield f"{name} has no effect without -partitioner KeyFieldBasedPartitioner"
    if names.COMPARATOR_OPTIONS in settings and names.COMPARATOR not in settings:
        yield f"{names.COMPARATOR_OPTIONS} has no effect without -D {names.COMPARATOR}={_COMPARATOR}"


def _parts(settings: Settings, name: str) -> Iterator[KeyPart]:
    options = settings.text(name).strip()
    if _OPTION.sub("", options):
        raise BadSetting(f"{name} takes options like -k2.3,4nr, -n and -r, not {options!r}")
    found = _OPTION.findall(options)
    for_all = "".join(option[-1] for option in found)
    for first, first_byte, early, last, last_byte, late, _ in [o for o in found if o[0]] or [("",) * 7]:
        letters = early + late or for_all
        yield KeyPart(
            first_field=int(first or 0),
            first_byte=int(first_byte or 0),
            last_field=int(last or 0),
            last_byte=int(last_byte or 0),
            numeric="n" in letters,
            reverse="r" in letters,
        )
