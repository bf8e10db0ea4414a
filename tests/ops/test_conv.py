import dense
import pytest
import torch
from conv_check import check_conv, sparse
from dense import assert_near, exact
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gcnkit import InputError, ops
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr

# Around the vector, block, strip, tile and depth sizes of every instruction set.
WIDTHS = [1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 40, 63, 64, 65, 127, 129, 257, 300]
ROWS = [3, 5, 6, 7, 95, 96, 97, 200]


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(ROWS),
    st.sampled_from(WIDTHS),
    st.sampled_from(WIDTHS),
    st.sampled_from([None, "batch", "stored"]),
    st.booleans(),
    st.sampled_from([0, 0.3]),
    st.booleans(),
)
def test_outputs_and_gradients_at_awkward_sizes(many_chunks, n, i, o, norm, relu, rate, skip):
    check_conv(n, i, o, norm, relu, rate, skip)


@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_over_several_tiles(width):
    check_conv(301, width, width + 1, "batch", True, 0.5, with_skip=width % 2 == 0)


@pytest.mark.parametrize("norm", [None, "batch", "stored"])
def test_plain_path_agrees_too(norm):
    check_conv(50, 9, 7, norm, True, 0.5, True, torch.float64)


def test_float32_takes_the_fused_path():
    matrix = sparse(*dense.random_edges(9, 20), 9)
    out = ops.graph_conv(matrix, torch.randn(9, 4), torch.randn(3, 4, requires_grad=True))
    assert "FusedConv" in out.grad_fn.name()


@pytest.mark.parametrize("rate", [0, 0.4])
def test_sparse_features_equal_dense_ones(many_chunks, rate):
    ends, edge_weight = dense.random_edges(70, 300)
    x = torch.randn(70, 45) * (torch.rand(70, 45) < 0.1)
    features = Csr.of_entries(*x.nonzero().T.numpy(), x[x != 0], (70, 45))
    dropout = Dropout(rate, torch.tensor(7))
    fast = [torch.randn(shape, requires_grad=True) for shape in [(11, 45), 11, (11, 45)]]
    weight, bias, skip = slow = [exact(tensor) for tensor in fast]

    out = ops.graph_conv(
        sparse(ends, edge_weight, 70), features, *fast, Activation(dropout=dropout)
    )
    h = (
        x.double()
        * reference.keep_mask(dropout, torch.arange(70)[:, None], torch.arange(45))
        / (1 - rate)
    )
    expected = dense.matrix(ends, edge_weight, 70) @ h @ weight.T + bias + h @ skip.T
    assert_near(out, expected)
    out.square().sum().backward()
    expected.square().sum().backward()
    for tensor, twin in zip(fast, slow, strict=True):
        assert_near(tensor.grad, twin.grad)


def test_variance_survives_a_large_mean():
    z = 1000 + torch.randn(5000, 3)
    assert_near(ops.batch_moments(z)[1], z.double().var(0, correction=0))


def test_relu_does_not_swallow_nan():
    z = torch.full((4, 20), torch.nan)
    matrix = sparse(torch.arange(4).repeat(2, 1), torch.ones(4), 4)
    assert (
        ops.graph_conv(matrix, z, torch.ones(2, 20), activation=Activation(relu=True)).isnan().all()
    )


def test_strided_input_and_expanded_gradient():
    ends, edge_weight = dense.random_edges(20, 60)
    z, weight = torch.randn(9, 40, requires_grad=True), torch.randn(9, 5).T
    ops.graph_conv(sparse(ends, edge_weight, 20), z.T[::2], weight).sum().backward()
    twin = exact(z)
    (dense.matrix(ends, edge_weight, 20) @ twin.T[::2] @ weight.double().T).sum().backward()
    assert_near(z.grad, twin.grad)


@pytest.mark.parametrize(
    "shapes",
    [[(8, 4), (3, 4), 3], [(9, 5), (3, 4), 3], [(9, 4), (3, 4), 2], [(9, 4), (3, 4), 3, (2, 4)]],
)
def test_wrong_shapes_never_reach_a_kernel(shapes):
    with pytest.raises(InputError, match="shape"):
        ops.graph_conv(sparse(*dense.random_edges(9, 20), 9), *map(torch.randn, shapes))


def test_aggregate_has_first_and_second_derivatives():
    ends, weight = dense.random_edges(6, 14)

    def product(weight, x, bias):
        return ops.aggregate(sparse(ends, weight, 6), x, bias)

    inputs = exact(weight), exact(torch.randn(6, 3)), exact(torch.randn(3))
    assert torch.autograd.gradcheck(product, inputs)
    assert torch.autograd.gradgradcheck(product, inputs)


@pytest.mark.parametrize("width", WIDTHS)
def test_every_width_with_mostly_zeros(width):
    check_conv(150, width, WIDTHS[-1 - WIDTHS.index(width)], "batch", True, 0.8, width % 2 == 1)
