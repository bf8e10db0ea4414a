import dense
import pytest
import torch
from dense import assert_near

from gcnkit import Adjacency, InputError
from gcnkit.graph import cache, tensors
from gcnkit.nn import GCNConv

X = torch.tensor([[1.0], [2.0], [4.0]])
B = [1.3165, 2.7079, 2.8165]
PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
LOOPED = torch.cat([PATH, torch.tensor([[1], [1]])], dim=1)

pytestmark = [
    pytest.mark.filterwarnings("ignore:(Converting s|S)parse"),
    pytest.mark.usefixtures("both_sizes"),
]


def unit(**options):
    conv = GCNConv(1, 1, bias=False, **options)
    torch.nn.init.ones_(conv.lin.weight)
    return conv


def near(values):
    return pytest.approx(values, abs=1e-4)


def as_matrix(ends):
    return dense.matrix(ends, torch.ones(ends.shape[1]), 3).float()


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (PATH, B),
        (PATH.int(), B),
        (as_matrix(PATH), B),
        (as_matrix(PATH).to_sparse(), B),
        (Adjacency.from_edges([0, 1], [1, 2]), B),
        (Adjacency.from_edges([0, 1], [1, 2]).normalized("mean"), [1.5, 2.3333, 3]),
        (torch.tensor([[0, 1], [1, 2]]), [1, 1.7071, 3]),
        (torch.cat([PATH, PATH[:, :2]], dim=1), [1.4880, 2.4916, 2.7071]),
        (LOOPED, B),
        (as_matrix(LOOPED), B),
        (as_matrix(LOOPED).to_sparse(), [1.2071, 2.7678, 2.7071]),
        (PATH[:, :2], [1.5, 1.5, 4]),
        (PATH[:, :0], [1, 2, 4]),
    ],
)
def test_values_on_a_path(graph, expected):
    assert unit()(X, graph).flatten().tolist() == near(expected)
    assert unit().double()(X.double(), graph).flatten().tolist() == near(expected)


def test_integer_edge_weights():
    assert unit()(X, PATH, torch.ones(4).long()).flatten().tolist() == near(B)


def test_improved_works_without_weights_and_says_so_once(recwarn):
    conv, expected = unit(improved=True), near([1.2440, 2.4434, 3.2440])
    assert conv(X, PATH, torch.ones(4)).flatten().tolist() == expected
    assert not recwarn
    assert [conv(X, PATH).flatten().tolist() for _ in range(2)] == [expected] * 2
    assert ["PyG ignores it" in str(warning.message) for warning in recwarn] == [True]


def test_cached_sees_a_new_node():
    conv = unit(cached=True)
    conv(X, PATH)
    longer = torch.cat([PATH, torch.tensor([[2, 3], [3, 2]])], dim=1)
    out = conv(torch.cat([X, torch.tensor([[8.0]])]), longer)
    assert out.flatten().tolist() == near([1.3165, 2.4082, 5.2660, 5.6330])


def test_edge_weights_get_gradients_through_the_normalization():
    weight = torch.ones(4, requires_grad=True)
    for _ in range(2):
        weight.grad = None
        unit()(X, PATH, weight).sum().backward()
        assert weight.grad.tolist() == near([-0.4263, 0.2603, -0.7959, 0.7984])


def test_the_same_tensors_are_converted_once_and_changed_ones_again(monkeypatch):
    monkeypatch.setattr(cache, "_entries", ())
    built, normalize = [], tensors.normalize
    monkeypatch.setattr(tensors, "normalize", lambda *a: built.append(1) or normalize(*a))
    (ends, weight), x = dense.random_edges(12, 30, seed=99), torch.randn(12, 1)
    first = unit()(x, ends, weight)
    assert torch.equal(unit()(x, ends.clone(), weight.clone()), first)
    assert len(built) == 1

    ends[0, ends[0] == ends[1]] = 11
    for change in ends.numpy()[0], weight.numpy():
        change[:5] = 11
        a = dense.normalized(dense.matrix(ends, weight, 12), "symmetric")
        assert_near(unit()(x, ends, weight), a @ x.double())


def test_sparse_features():
    conv, x = GCNConv(20, 6), torch.randn(3, 20) * (torch.rand(3, 20) < 0.3)
    for sparse in x.to_sparse(), x.to_sparse_csr():
        assert_near(conv(sparse, PATH), conv(x, PATH))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, torch.tensor([[0], [3]])), "out of range for 3 nodes"),
        ((X, torch.tensor([[-1], [0]])), "out of range"),
        ((X, torch.tensor([[-1], [-1]])), "out of range"),
        ((X, PATH.float()), "integer edge_index"),
        ((X, PATH.T), "integer edge_index"),
        ((X, PATH.tolist()), "not a list"),
        ((X, PATH, torch.ones(3)), "edge_weight has shape"),
        ((X, PATH, -torch.ones(4)), "negative degree"),
        ((X, as_matrix(PATH).to_sparse(), torch.ones(4)), "edge_weight goes with an edge_index"),
        ((X, Adjacency.from_edges([0], [1])), "3 rows"),
        ((torch.ones(3, 2), PATH), "takes 1 columns"),
        (((X, X), PATH), "not a tuple"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        unit()(*arguments)
