import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
from typer.testing import CliRunner

import gcnkit
from gcnkit.cli.commands import app
from gcnkit.ops import uses_triton
from gcnkit.runtime import gpus
from gcnkit.runtime.devices import choose_device
from gcnkit.training import trial

WITHOUT_TRITON = """
import sys
sys.modules["triton"] = None
import gcnkit
from gcnkit.data.example import example_tables
from gcnkit.ops import dispatch
nodes, edges = example_tables().values()
print(len(gcnkit.fit(gcnkit.read(nodes, edges=edges), epochs=2).metrics["history"]))
try:
    dispatch._triton_kernels()
except gcnkit.GcnkitError as error:
    print(error)
"""


def pretend_gpus(monkeypatch, count, capability=(8, 6)):
    monkeypatch.setattr(gpus, "_list_capabilities", lambda: [capability] * count)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "compute_90"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capability)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)


@pytest.mark.parametrize(
    ("count", "name", "chosen"),
    [(0, "auto", "cpu"), (2, "auto", "cuda:0"), (2, "CPU", "cpu"), (2, "cuda:1", "cuda:1")],
)
def test_auto_takes_cuda_when_it_is_there(monkeypatch, count, name, chosen):
    pretend_gpus(monkeypatch, count)
    assert choose_device(name) == torch.device(chosen)


@pytest.mark.parametrize(
    ("count", "name", "message"),
    [(0, "cuda", "--device cpu"), (2, "cuda:2", "last GPU is cuda:1"), (2, "gpu", "Use auto")],
)
def test_a_device_that_is_not_there_is_bad_usage(monkeypatch, write, count, name, message):
    pretend_gpus(monkeypatch, count)
    result = CliRunner().invoke(app, ["train", "nodes.csv", "--device", name])
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("no room"), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_running_out_of_gpu_memory_names_the_remedy(monkeypatch, tables, error):
    def fail(*args):
        raise error

    monkeypatch.setattr(trial, "train", fail)
    with pytest.raises(gcnkit.GcnkitError, match='device="cpu", a smaller hidden='):
        gcnkit.fit(gcnkit.read(tables[0], edges=tables[1]))


def test_running_out_of_the_hosts_memory_names_the_remedy(monkeypatch, tables):
    monkeypatch.setattr(trial, "train", lambda *args: torch.empty(2**58))
    with pytest.raises(gcnkit.GcnkitError, match=r"not enough memory.\n.*a smaller hidden="):
        gcnkit.fit(gcnkit.read(tables[0], edges=tables[1]), device="cpu")


def test_choosing_a_gpu_does_not_start_cuda(monkeypatch):
    pretend_gpus(monkeypatch, 1)
    # Without that variable, ``is_available`` asks CUDA itself.
    through_nvml = lambda: os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] == "1"  # noqa: E731
    monkeypatch.delenv("PYTORCH_NVML_BASED_CUDA_CHECK", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", through_nvml)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    for name in "current_device", "get_device_capability":
        monkeypatch.setattr(torch.cuda, name, Mock(side_effect=AssertionError))
    assert choose_device("auto") == torch.device("cuda:0")
    assert "PYTORCH_NVML_BASED_CUDA_CHECK" not in os.environ


def test_a_gpu_that_pytorch_has_no_code_for_is_passed_over(monkeypatch, caplog):
    pretend_gpus(monkeypatch, 1, capability=(12, 0))
    assert choose_device("auto").type == "cuda"
    pretend_gpus(monkeypatch, 1, capability=(6, 0))
    assert choose_device("auto").type == "cpu" and "which is sm_60" in caplog.text
    with pytest.raises(gcnkit.InputError, match=r'no code for the GPU.*\nUse device="cpu"'):
        choose_device("cuda")


@pytest.mark.parametrize(("count", "indices"), [(1, [0, 0, 0]), (2, [0, 1, 0])])
def test_more_processes_than_gpus_share_them(monkeypatch, count, indices):
    pretend_gpus(monkeypatch, count)
    assert [choose_device("auto", turn).index for turn in range(3)] == indices


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "ieee"), ((8, 0), "tf32")])
def test_triton_takes_tf32_only_on_a_gpu_that_has_it(monkeypatch, capability, precision):
    pytest.importorskip("triton")
    from gcnkit.kernels.cuda import calls

    pretend_gpus(monkeypatch, 1, capability)
    monkeypatch.setattr(torch.backends.cuda, "matmul", Mock(fp32_precision="tf32"))
    assert calls._precision(torch.device("cuda:0")) == precision


def test_triton_serves_only_those_who_ask(monkeypatch):
    monkeypatch.delenv("GCNKIT_TRITON", raising=False)
    assert not uses_triton(torch.device("cuda"))
    monkeypatch.setenv("GCNKIT_TRITON", "1")
    assert uses_triton(torch.device("cuda")) and not uses_triton(torch.device("cpu"))


def test_training_needs_no_triton():
    command, plain = [sys.executable, "-c", WITHOUT_TRITON], os.environ | {"GCNKIT_TRITON": "0"}
    out = subprocess.run(command, capture_output=True, text=True, check=True, env=plain).stdout
    assert out.startswith("2\n") and "Install triton" in out
