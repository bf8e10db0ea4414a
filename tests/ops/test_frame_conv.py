import pytest
import torch
import torch.nn.functional as F
from dense import assert_near
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gcnkit import ops
from gcnkit.kernels.cpu.temporal import frame_kernels, winograd_calls


def by_definition(x, weight, stride):
    padded = F.pad(x.movedim(0, -1), (len(weight) // 2,) * 2)
    return torch.einsum("nvctk,kcd->tnvd", padded.unfold(-1, len(weight), stride), weight)


def results(convolve, x, weight, stride):
    leaves = x.clone().requires_grad_(), weight.clone().requires_grad_()
    out = convolve(*leaves, stride=stride)
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(0))
    return out, *torch.autograd.grad(out, leaves, upstream.to(out))


def check(frames, clips, depth, width, taps, stride):
    x, weight = torch.randn(frames, clips, 5, depth) + 1, torch.randn(taps, depth, width)
    expected = results(by_definition, x.double(), weight.double(), stride)
    for own, right in zip(results(ops.frame_conv, x, weight, stride), expected, strict=True):
        assert_near(own, right, 1e-5)


@pytest.mark.usefixtures("many_chunks")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    frames=st.integers(1, 40),
    clips=st.sampled_from([1, 2, 11, 23]),
    depth=st.sampled_from([3, 16, 48]),
    width=st.sampled_from([7, 16, 80]),
    taps=st.sampled_from([1, 3, 5, 9, 11, 21]),
    stride=st.integers(1, 4),
)
def test_any_shape_follows_the_definition(frames, clips, depth, width, taps, stride):
    check(frames, clips, depth, width, taps, stride)


@pytest.mark.usefixtures("many_chunks")
@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (5, 1), (9, 1), (9, 2), (13, 3), (21, 2)])
@pytest.mark.parametrize(("frames", "depth"), [(24, 16), (47, 32), (58, 144)])
def test_winograds_form_follows_the_definition(monkeypatch, frames, depth, taps, stride):
    for direct in "convolve", "convolve_backward":
        monkeypatch.delattr(frame_kernels, direct)
    check(frames, 11, depth, 48, taps, stride)


def test_winograds_form_is_the_same_on_any_number_of_threads(many_chunks, monkeypatch):
    x, weight = torch.randn(30, 23, 5, 16), torch.randn(9, 16, 16)
    assert winograd_calls.is_quicker(len(x), weight.shape, 2)
    several = results(ops.frame_conv, x, weight, 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert all(map(torch.equal, several, results(ops.frame_conv, x, weight, 2)))


def test_a_missing_value_shows_and_stays_in_its_own_clip_and_joint():
    x, weight = torch.randn(32, 3, 5, 16), torch.randn(9, 16, 16)
    x[10, 1, 2, 0] = torch.nan
    missing = ops.frame_conv(x, weight).isnan()
    assert missing[6:15, 1, 2].all()
    assert missing.any(dim=(0, 3)).nonzero().tolist() == [[1, 2]]


@pytest.mark.parametrize("frames", range(1, 5))
def test_a_tap_that_reads_only_padding_has_no_gradient(frames):
    """Adam would blow a rounding error up to a full step."""
    x, weight = torch.randn(frames, 3, 5, 16), torch.randn(9, 16, 16)
    assert not results(ops.frame_conv, x, weight, 1)[2][[0, 8]].any()
