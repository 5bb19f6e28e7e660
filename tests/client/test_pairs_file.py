"""The data of `from_pairs` holds no descriptor, and its file goes with the dataset."""

import os
import subprocess
import sys
import tempfile

import pytest

import mapmill as mm

MANY_DATASETS = """
import functools, resource
import mapmill as mm

resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
days = [mm.from_pairs({day: bytes(40_000)}) for day in range(200)]
with mm.local(workers=1):
    print(len(functools.reduce(mm.Dataset.union, days).map_values(len).reduce("sum").to_dict()))
"""


def test_a_job_reads_more_datasets_than_there_are_descriptors(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", MANY_DATASETS], env=environment) == b"200\n"
    assert not list(tmp_path.iterdir())


def test_the_file_goes_with_its_dataset_and_after_a_bad_pair(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dataset = mm.from_pairs({1: os.urandom(100_000)})
    assert len(list(tmp_path.iterdir())) == 1
    del dataset
    with pytest.raises(mm.UsageError):
        mm.from_pairs([*enumerate(range(200_000)), "no pair"])
    assert not list(tmp_path.iterdir())
