from contextlib import nullcontext
from functools import partial
from unittest.mock import Mock

import pytest
import stand_in
import torch

from gcnkit.model import model
from gcnkit.model.fitting import fit
from gcnkit.ops import dispatch


@pytest.fixture
def triton_device(monkeypatch):
    """Where the Triton kernels serve: the GPU, or else the CPU, under Triton's interpreter."""
    pytest.importorskip("triton")
    if torch.cuda.is_available():
        monkeypatch.setenv(dispatch.TRITON_SWITCH, "1")
        return torch.device("cuda")
    monkeypatch.setattr(dispatch, "cpu", dispatch._triton_kernels())
    return torch.device("cpu")


@pytest.fixture(params=["pytorch", "triton"])
def kernels(request, monkeypatch):
    monkeypatch.setenv(dispatch.TRITON_SWITCH, str(int(request.param == "triton")))
    if request.param == "triton":
        pytest.importorskip("triton")
    return request.param


@pytest.fixture
def gpu(request, kernels):
    """The GPU, or else its stand-in."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    request.getfixturevalue("pretence")
    return stand_in.DEVICE


@pytest.fixture
def pretence(monkeypatch, kernels):
    if torch.cuda.is_available():
        pytest.skip("the stand-in is for machines without a GPU")
    active, autocast = stand_in.StandIn(), torch.is_autocast_enabled
    monkeypatch.setattr(dispatch, "is_gpu", lambda device: device == stand_in.DEVICE)
    monkeypatch.setattr(dispatch, "_PLAIN_TYPES", (*dispatch._PLAIN_TYPES, stand_in.Remote))
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda k="cuda": k != "meta" and autocast(k))
    for module in fit, model:
        monkeypatch.setattr(module, "choose_device", torch.device)
    cuda = {
        "Stream": Mock(),
        "current_stream": Mock(),
        "device": nullcontext,
        "stream": nullcontext,
        "CUDAGraph": stand_in.Graph,
        "graph": lambda graph, *options: stand_in.recording(active, graph),
    }
    for name, value in cuda.items():
        monkeypatch.setattr(torch.cuda, name, value)
    if kernels == "triton":
        calls = dispatch._triton_kernels()
        monkeypatch.setattr(calls, "_launch", partial(launch_on, active, calls._launch))
    with stand_in.KeepingData(), active:
        yield active


def launch_on(active, launch, kernel, grid, *args):
    assert all(isinstance(a, stand_in.Remote) for a in args if isinstance(a, torch.Tensor))
    active.run(launch, kernel, grid, *stand_in.inner(args))
