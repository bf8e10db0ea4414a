import dense
import pytest
import torch
import torch.nn.functional as F
from dense import assert_near, exact
from torch.profiler import ProfilerActivity, profile

from gcnkit import Adjacency, InputError
from gcnkit.nn import EdgeImportance, GCNConv, GraphConv, PartitionedConv

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

GRAPH = Adjacency.from_edges([0, 0, 0, 1, 2], [1, 2, 4, 2, 3])
MEAN = GRAPH.normalized("mean")


def reference(conv, x, a):
    """A 1 by 1 convolution, bias included, and then aggregation."""
    weight, bias = conv.linear.weight.double(), conv.linear.bias.double()
    if x.dim() == 4:
        return torch.einsum("vw,nctw->nctv", a.double(), F.conv2d(x, weight[..., None, None], bias))
    return torch.einsum("vw,...wc->...vc", a.double(), x @ weight.T + bias)


@pytest.mark.parametrize("shape", [(5, 3), (7, 5, 3), (2, 3, 6, 5), (5, 3, 5, 5), (0, 5, 3)])
@pytest.mark.parametrize(
    "form", [lambda a: MEAN, lambda a: a, torch.Tensor.to_sparse, torch.Tensor.to_sparse_csc]
)
def test_signals_and_sequences_on_a_matrix_that_is_not_symmetric(shape, form):
    conv, x = GraphConv(3, 4), torch.randn(shape, requires_grad=True)
    twin = exact(x)
    out, expected = conv(x, form(MEAN.to_dense())), reference(conv, twin, MEAN.to_dense())
    assert_near(out, expected)
    found = torch.autograd.grad(out.sin().sum(), [x, *conv.parameters()])
    wanted = torch.autograd.grad(expected.sin().sum(), [twin, *conv.parameters()])
    for pair in zip(found, wanted, strict=True):
        assert_near(*pair)


def test_an_adjacency_is_normalized_unless_it_is_already():
    conv, x = GraphConv(3, 4), torch.randn(2, 5, 3)
    assert_near(conv(x, GRAPH), reference(conv, x.double(), GRAPH.normalized().to_dense()))


@pytest.mark.parametrize(
    ("shape", "adj"), [((2, 5, 4), MEAN), ((2, 4, 3), MEAN), ((2, 4, 3), torch.eye(5))]
)
def test_wrong_shapes_are_refused(shape, adj):
    with pytest.raises(InputError, match="shape"):
        GraphConv(3, 4)(torch.randn(shape), adj)


def test_each_part_has_its_own_weights():
    conv, x, parts = (
        PartitionedConv(3, 4, 3),
        torch.randn(2, 3, 6, 5),
        GRAPH.partition("spatial", 4),
    )
    stacked = torch.stack([part.to_dense() for part in parts])
    expected = sum(map(reference, conv.convs, [x.double()] * 3, stacked))
    assert_near(conv(x, parts), expected)
    assert_near(conv(x, stacked), expected)
    with pytest.raises(InputError, match="takes 3 parts"):
        conv(x, parts[:2])


@pytest.mark.parametrize("graph", [GRAPH, MEAN])
def test_importance_starts_at_one_and_gets_the_dense_gradient(graph):
    importance, x = EdgeImportance(graph), torch.randn(5, 3)
    assert torch.equal(importance().to_dense(), graph.to_dense())
    torch.nn.init.normal_(importance.log_importance)
    conv, twin = GCNConv(3, 2), exact(importance.log_importance)
    factors = dense.matrix(importance.edges, twin.exp(), 5)
    a = graph.to_dense() * (factors.tril() + factors.tril(-1).T)
    expected = (a if graph is MEAN else dense.normalized(a, "symmetric")) @ conv.lin(x).double()
    out = conv(x, importance())
    assert_near(out, expected)
    (out.sin().sum() + expected.sin().sum()).backward()
    assert_near(importance.log_importance.grad, twin.grad)


def test_importance_finds_the_edge_that_matters():
    importance = EdgeImportance(Adjacency.from_edges([1, 2, 3], [0, 0, 0], directed=True))
    optimizer = torch.optim.Adam(importance.parameters(), lr=0.2)
    for _ in range(60):
        x = torch.randn(64, 4, 1)
        optimizer.zero_grad()
        F.mse_loss((importance().normalized("mean") @ x)[:, 0], x[:, 2]).backward()
        optimizer.step()
    assert importance.edges[:, importance.importance > 1].tolist() == [[2], [0]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_learned_weights_need_no_edges_by_width_temporary(dtype):
    (ends, weight), conv = dense.random_edges(500, 200_000), GCNConv(256, 256).to(dtype)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        conv(torch.randn(500, 256, dtype=dtype), ends, weight.requires_grad_()).sum().backward()
    largest = max(event.self_cpu_memory_usage for event in recorded.events())
    assert 0 < largest < 200_000 * 256 * dtype.itemsize / 8
