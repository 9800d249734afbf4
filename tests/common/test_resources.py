from types import SimpleNamespace

import psutil
import pytest

from hubless.common import resources

V2 = {
    "job/memory.max": "1000",
    "job/memory.current": "700",
    "job/memory.stat": "anon 400\nactive_file 100\ninactive_file 200",
    "job/cpu.max": "250000 100000",
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
}
V1 = {
    "memory/job/memory.limit_in_bytes": "1000",
    "memory/job/memory.usage_in_bytes": "700",
    "memory/job/memory.stat": "active_file 0\ntotal_active_file 100\ntotal_inactive_file 200",
    "cpu/cpu.cfs_quota_us": "250000",  # as in a container, whose own group is the top
    "cpu/cpu.cfs_period_us": "100000",
    "cpu/job/cpu.cfs_quota_us": "-1",
    "cpu/job/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", V2, (3, 600)),
        ("4:memory:/job/step\n2:cpu,cpuacct:/job/step\n0::/", V1, (3, 600)),
        ("0::/another", V2, (64, 5000)),
    ],
)
def test_the_limits_of_the_groups_above_a_process(
    tmp_path, monkeypatch, membership, files, expected
):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "visible_cores", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5000))
    assert (resources.free_cores(), resources.free_memory()) == expected
