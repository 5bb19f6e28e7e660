"""Other clients, and the jobs and files that 0.1.0 stored, have their classes as cloudpickle writes them."""

import io
import sys

from mapmill import dataset
from mapmill_common import pickling
from mapmill_common.capture.registry import Registry, using
from mapmill_common.proto import job_pb2 as pb
from tests.support.harness import run, write_script
from tests.system.functions.small_jobs import numbers, values

WRITER = """
    import pathlib, cloudpickle
    from cloudpickle import cloudpickle as inner
    from mapmill_common import pickling

    class Box:
        def __init__(self, n): self.n = n
        def twice(self): return 2 * self.n

    class Definitions(cloudpickle.Pickler):
        def reducer_override(self, value):
            reduced = super().reducer_override(value)
            return (*reduced[:-1], pickling._set_class_state) if value is Box else reduced

    seen = []
    def wrap(n):
        seen.append(n)
        return Box(len(seen))

    pathlib.Path("wrap").write_bytes(cloudpickle.dumps(wrap))
    pathlib.Path("unwrap").write_bytes(cloudpickle.dumps(lambda box: (isinstance(box, Box), box.twice())))
    pathlib.Path("token").write_text(inner._get_or_create_tracker_id(Box))
    with open("definition", "wb") as file:
        Definitions(file).dump(Box)
"""


def written(folder):
    assert run([sys.executable, write_script(folder, WRITER)], cwd=folder).returncode == 0
    return {name: (folder / name).read_bytes() for name in ("wrap", "unwrap", "token", "definition")}


def test_a_stored_definition_loads_once_for_each_job(tmp_path):
    files = written(tmp_path)
    token, found = files["token"].decode(), []
    for _ in range(2):
        with using(Registry()), pickling.collecting_needs() as needs:
            needs.classes[token] = files["definition"]
            found.append(pickling._class_by_id(token))
            assert pickling.load(io.BytesIO(files["unwrap"])).value(found[-1](4)) == (True, 8)
    assert found[0] is not found[1]


def test_plain_pickles_share_their_classes_and_start_each_task_afresh(tmp_path, cluster, monkeypatch):
    files, submit = written(tmp_path), dataset.submit

    def with_plain_pickles(session, job, handle):
        job.code.ClearField("settings")
        for stage, name in zip(job.stages, ("wrap", "unwrap"), strict=True):
            stage.steps[0].map_values.CopyFrom(pb.Function(pickle=pb.Blob(data=files[name])))
        return submit(session, job, handle)

    monkeypatch.setattr(dataset, "submit", with_plain_pickles)
    assert values(numbers(6).map_values(abs).sort().map_values(abs)) == [(True, 2)] * 6
