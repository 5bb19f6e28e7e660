import pytest

from mapmill_common.errors import UsageError
from mapmill_worker.supervisor.resources import slots_and_memory

MB = 1 << 20
VERSION_2 = {
    "proc/self/cgroup": "0::/pod/box\n",
    "sys/fs/cgroup/pod/cpu.max": "50000 100000\n",
    "sys/fs/cgroup/pod/memory.max": "max\n",
    "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n",
    "sys/fs/cgroup/pod/box/memory.max": f"{1200 * MB}\n",
}
# A container sees its own group at the top of the mount, under the host's name for it.
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/box\n2:cpu,cpuacct:/docker/box\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{1200 * MB}\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_defaults_follow_the_containers_limits(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert slots_and_memory(None, None, tmp_path) == (1, 600 * MB)
    assert slots_and_memory(8, None, tmp_path) == (8, 256 * MB)
    assert slots_and_memory(3, 900 * MB, tmp_path) == (3, 900 * MB)


def test_settings_out_of_range_are_refused():
    with pytest.raises(UsageError, match="256 MB or more"):
        slots_and_memory(1, 100 * MB)
    with pytest.raises(UsageError, match="slots"):
        slots_and_memory(100_000, None)
