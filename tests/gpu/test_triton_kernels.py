"""On the GPU where there is one, and otherwise under Triton's interpreter."""

import dense
import pytest
import torch
from conv_check import check_conv, sparse
from dense import assert_near, exact
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gcnkit import ops
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.listed_edges import ListedEdges

pytest.importorskip("triton")

from gcnkit.kernels.cuda import calls, plan

WIDTHS = [1, 3, 15, 16, 17, 40, 64, 65, 129]


def test_these_tests_reach_the_triton_kernels(triton_device):
    assert ops.fused_kernels(torch.ones(1, device=triton_device)) is calls


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([3, 17, 64, 65, 130]),
    st.sampled_from(WIDTHS),
    st.sampled_from(WIDTHS),
    st.sampled_from([None, "batch", "stored"]),
    st.booleans(),
    st.sampled_from([0, 0.3]),
    st.booleans(),
)
def test_outputs_and_gradients_at_awkward_sizes(triton_device, n, i, o, norm, relu, rate, skip):
    check_conv(n, i, o, norm, relu, rate, skip, device=triton_device)


def test_a_whole_layer_over_several_tiles(triton_device):
    check_conv(200, 70, 67, "batch", True, 0.5, True, device=triton_device)


def test_each_of_parallel_edges_has_its_own_gradient(triton_device):
    ends, weight = dense.random_edges(9, 80)
    fast = [t.requires_grad_() for t in (weight, torch.randn(9, 5))]
    slow = [exact(tensor) for tensor in fast]
    weight, x = (tensor.to(triton_device) for tensor in fast)
    edges = ListedEdges.of(80, torch.rand(80).numpy())
    out = ops.aggregate(Csr.of_entries(*ends.numpy()[::-1], weight, (9, 9), edges=edges), x).cpu()
    expected = dense.matrix(ends, slow[0], 9) @ slow[1]
    assert_near(out, expected)
    out.square().sum().backward()
    expected.square().sum().backward()
    for tensor, twin in zip(fast, slow, strict=True):
        assert_near(tensor.grad, twin.grad)


@pytest.mark.parametrize("width", [1, 40, 130])
def test_hubs_edge_weights_and_bias(triton_device, monkeypatch, width):
    monkeypatch.setattr(plan, "LONGEST", 4)
    ends, weight = dense.random_edges(90, 500)
    fast = [t.requires_grad_() for t in (weight, torch.randn(90, width), torch.randn(width))]
    slow = [exact(tensor) for tensor in fast]
    weight, x, bias = (tensor.to(triton_device) for tensor in fast)
    matrix = sparse(ends, weight, 90)
    out = ops.aggregate(matrix, x, bias).cpu()
    expected = dense.matrix(ends, slow[0], 90) @ slow[1] + slow[2]
    assert len(plan.passes(matrix.pattern, x.device)) > 2
    assert_near(out, expected)
    out.square().sum().backward()
    expected.square().sum().backward()
    for tensor, twin in zip(fast, slow, strict=True):
        assert_near(tensor.grad, twin.grad)


def test_a_hub_of_thousands_is_shared_out(triton_device):
    leaves = torch.arange(1, 5001)
    star = sparse(torch.stack([leaves, 0 * leaves]), torch.ones(5000), 5001)
    x = torch.ones(5001, 2, device=triton_device)
    assert ops.aggregate(star, x)[:2].tolist() == [[5000, 5000], [0, 0]]
    assert max(each.sizes.max() for each in plan.passes(star.pattern, x.device)) <= plan.LONGEST


@pytest.mark.parametrize("key", [0, -1, 2**63 - 1])
def test_masks_are_those_of_the_other_backends(triton_device, key):
    nodes, ones = torch.arange(70) * 10**8, torch.ones(70, 50)
    kept = reference.keep_mask(Dropout(0.3, torch.tensor(key)), nodes[:, None], torch.arange(50))
    dropout = Dropout(0.3, torch.tensor(key, device=triton_device), nodes.to(triton_device))
    ones, eye = ones.to(triton_device), torch.eye(50, device=triton_device)
    fused = calls.conv(None, ones, Activation(dropout=dropout), None, eye, None, torch.float32)
    entries = Csr.of_entries(*ones.cpu().nonzero().T.numpy(), ones.flatten(), (70, 50))
    for out in fused, calls.drop_entries(entries, dropout).view(70, 50):
        assert_near(out.cpu(), kept / 0.7)


def test_no_edges_and_no_nodes(triton_device):
    for count in 0, 3:
        matrix = sparse(torch.zeros(2, 0).long(), torch.zeros(0), count)
        x, bias = torch.ones(count, 2, device=triton_device), torch.ones(2, device=triton_device)
        assert ops.aggregate(matrix, x, bias).tolist() == [[1, 1]] * count


def test_relu_does_not_swallow_nan(triton_device):
    z, weight = torch.full((4, 20), torch.nan), torch.ones(2, 20)
    z, weight = z.to(triton_device), weight.to(triton_device)
    out = calls.conv(None, z, Activation(relu=True), None, weight, None, torch.float32)
    assert out.isnan().all()
