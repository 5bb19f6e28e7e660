"""docs/api.md: its code runs, and its signatures, commands and limits are the program's."""

import doctest
import inspect
import re
from pathlib import Path

import mapmill as mm
from mapmill.cli import app, services
from mapmill_common import context, limits
from mapmill_common.schema.value_types import MAX_COLUMNS
from mapmill_master.scheduler.policy.retention import KEEP_SECONDS

PATH = Path(__file__).parents[2] / "docs" / "api.md"
PAGE = PATH.read_text()


def test_the_code_prints_what_the_page_says(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = re.sub(r"(?m)^```.*", "", PAGE)
    page = doctest.DocTestParser().get_doctest(code, {"__name__": "__main__"}, PATH.name, str(PATH), 0)
    failed, attempted = doctest.DocTestRunner().run(page)
    assert (failed, attempted) == (0, PAGE.count(">>> "))


def public(owner):
    return [getattr(owner, name) for name in dir(owner) if not name.startswith("_")]


def call_of(function):
    """As the page writes it: without `self` and types, and with double quotes where they can stand."""
    words = [
        name if each.default is each.empty else f"{name}={each.default!r}"
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    return re.sub(r"'([^'\"]+)'(?=,|$)", r'"\1"', ", ".join(words)).join([f"`{function.__name__}(", ")`"])


def test_every_public_name_is_there_with_its_signature():
    things = [*public(mm), *public(mm.Dataset), *public(mm.Job), mm.Cluster.job, mm.Cluster.close]
    wanted = [call_of(thing) for thing in things if inspect.isfunction(thing) and thing is not mm.options]
    wanted += [f"`{thing.__name__}" for thing in things if inspect.isclass(thing)]
    wanted += [f"`{thing.fget.__name__}`" for thing in things if isinstance(thing, property)]
    wanted += [f"| `{name}` |" for name in inspect.signature(mm.options).parameters]
    assert len(wanted) > 60
    assert [text for text in wanted if text not in PAGE] == []


def test_every_command_and_service_flag_is_there():
    wanted = [f"`mapmill {name}" for name in app if not name.startswith("-")]
    for service in services.master, services.worker:
        wanted += [f"--{name}" for name in inspect.signature(service).parameters]
    assert [text for text in wanted if text not in PAGE] == []


def test_the_limits_are_the_programs():
    stated = re.findall(r"(?m)\| ([\d,]+) \|$", PAGE.split("## Limits")[1])
    assert [int(number.replace(",", "")) for number in stated] == [
        limits.MAX_STAGES,
        limits.MAX_TASKS,
        limits.MAX_PARTITIONS,
        limits.MAX_UNFINISHED_JOBS,
        limits.MAX_SKIPPED_RECORDS,
        context.MAX_COUNTERS,
        MAX_COLUMNS,
        limits.MAX_ERROR_CHARACTERS,
        limits.MAX_NAME_CHARACTERS,
        limits.MAX_JOB_BYTES >> 20,
        limits.MAX_RECORD_BYTES >> 20,
        limits.MAX_WHOLE_FILE_BYTES >> 20,
        KEEP_SECONDS / 3600,
    ]
