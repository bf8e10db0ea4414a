import os
import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

import gcnkit
from gcnkit.cli.commands import app
from gcnkit.model.devices import choose_device
from gcnkit.ops import uses_triton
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


def pretend_gpus(monkeypatch, count):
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
    with pytest.raises(gcnkit.GcnkitError, match="--device cpu, a smaller --hidden"):
        gcnkit.fit(gcnkit.read(tables[0], edges=tables[1]))


def test_triton_serves_only_those_who_ask(monkeypatch):
    monkeypatch.delenv("GCNKIT_TRITON", raising=False)
    assert not uses_triton(torch.device("cuda"))
    monkeypatch.setenv("GCNKIT_TRITON", "1")
    assert uses_triton(torch.device("cuda")) and not uses_triton(torch.device("cpu"))


def test_training_needs_no_triton():
    command, plain = [sys.executable, "-c", WITHOUT_TRITON], os.environ | {"GCNKIT_TRITON": "0"}
    out = subprocess.run(command, capture_output=True, text=True, check=True, env=plain).stdout
    assert out.startswith("2\n") and "Install triton" in out
