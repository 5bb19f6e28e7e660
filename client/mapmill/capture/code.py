"""The part of a job that its functions share: own modules, settings and logging."""

import os
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import cache

from mapmill.capture.modules import Package, archive
from mapmill_common.capture import logs
from mapmill_common.capture.settings import OF_THIS_MACHINE, Settings
from mapmill_common.proto.job_pb2 import Blob, Code


def job_code(
    packages: Mapping[str, Package],
    settings: list[Settings],
    shares_disk: bool,
    blob: Callable[[bytes], Blob],
) -> Code:
    code = Code(python_version="{}.{}".format(*sys.version_info), modules=sorted(packages))
    if packages:
        code.archive.CopyFrom(blob(archive(packages, with_paths=shares_disk)))
    if shares_disk:
        # A module may have been loaded from a folder that is not on the path, as pytest does.
        code.working_folder = os.getcwd()
        homes = {os.path.dirname(root) for package in packages.values() for root in package.roots}
        paths = (entry if str(entry)[:1] == os.sep else os.path.abspath(entry) for entry in sys.path)
        code.import_paths.extend(dict.fromkeys([*map(str, paths), *sorted(homes)]))
    else:
        settings = list(map(_for_another_machine, settings))
    if settings:
        code.settings.CopyFrom(blob(pickle.dumps((settings, logs.of_script(with_files=shares_disk)))))
    return code


def _for_another_machine(settings: Settings) -> Settings:
    zone = settings["environment"].get(b"TZ") or _system_zone()
    return {name: value for name, value in settings.items() if name not in OF_THIS_MACHINE} | {"zone": zone}


@cache
def _system_zone() -> bytes:
    """Linux and macOS link this file to the zone's name. Without a name, the workers keep their own."""
    return os.fsencode(os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2])
