import pytest
import torch

from gcnkit.runtime import resources, threads
from gcnkit.runtime.devices import running_on


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_the_quota_is_the_tightest_control_groups(tmp_path, monkeypatch, groups, files, quota):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    assert resources.cpu_quota() == quota


@pytest.fixture(autouse=True)
def _container(monkeypatch):
    """A machine of 64 cores, on which PyTorch has taken them all."""
    count = [64]
    monkeypatch.setattr(torch, "get_num_threads", lambda: count[-1])
    monkeypatch.setattr(torch, "set_num_threads", count.append)
    monkeypatch.setattr(threads, "_count_cores", lambda: (64, 128))
    monkeypatch.setattr(threads, "_count_allowed_processors", lambda: 128)
    for name in "OMP_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)


def count_threads(chosen=None):
    with threads.thread_limit(chosen), running_on(torch.device("cpu")):
        return torch.get_num_threads()


def test_threads_follow_the_quota_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.setattr(resources, "cpu_quota", lambda: 4)
    assert (count_threads(), count_threads(64), torch.get_num_threads()) == (4, 64, 64)
    assert threads.share_cores(2) == 2
    with monkeypatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "64")
        assert count_threads() == 64
    torch.set_num_threads(9)
    assert count_threads() == 9
