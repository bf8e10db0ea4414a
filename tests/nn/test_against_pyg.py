"""The same outputs and gradients as PyG, for every form of graph and combination of arguments."""

import itertools

import dense
import pytest
import torch
import torch_geometric
from dense import assert_near
from torch_geometric.nn import GCNConv as PygConv

from gcnkit import InputError
from gcnkit.nn import GCN, GCNConv

pytestmark = [
    pytest.mark.filterwarnings("ignore:(Converting s|S)parse"),
    pytest.mark.usefixtures("both_sizes"),
]

NODES = 23
ENDS, WEIGHT = dense.random_edges(NODES, 90)
LOOPS = torch.tensor([[3, 3, 3, 5], [3, 3, 3, 5]])
GRAPHS = {
    "messy": (torch.cat([ENDS, LOOPS], 1), torch.cat([WEIGHT, torch.tensor([2, 0.5, 3, 0])])),
    "undirected": (torch.cat([ENDS, ENDS.flip(0)], 1), WEIGHT.repeat(2)),
    "negative weight": (torch.tensor([[0, 1, 2], [1, 2, 1]]), torch.tensor([-0.5, 1, 2])),
    "no edges": (ENDS[:, :0], WEIGHT[:0]),
}
OPTIONS = [
    dict(zip(["improved", "cached", "add_self_loops", "normalize", "bias"], values, strict=True))
    for values in itertools.product(
        [False, True], [False, True], [None, False, True], *[[True, False]] * 2
    )
    if values[3] or not values[2]
]


def as_form(form, ends, weight):
    if form in ("edge_index", "weighted"):
        return (ends, weight) if form == "weighted" else (ends,)
    matrix = torch.sparse_coo_tensor(ends.flip(0), weight, (NODES, NODES)).coalesce()
    return (matrix if form == "coo" else matrix.to_sparse_csr(),)


def compare(shape, outputs, form, graph, learned=False, **options):
    theirs, ours = PygConv(shape[-1], outputs, **options), GCNConv(shape[-1], outputs, **options)
    if theirs.bias is not None:
        torch.nn.init.normal_(theirs.bias)
    ours.load_state_dict(theirs.state_dict())
    signal, results = torch.randn(shape), []
    for conv in ours, theirs:
        x, weight = signal.clone().requires_grad_(), graph[1].clone().requires_grad_(learned)
        out = conv(x, *as_form(form, graph[0], weight))
        wanted = [x, *(p for _, p in sorted(conv.named_parameters()))] + [weight] * learned
        results.append([out, *torch.autograd.grad(out.sin().sum(), wanted)])
    for found, expected in zip(*results, strict=True):
        assert_near(found, expected, 1e-5, floor=1)


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
@pytest.mark.parametrize("form", ["edge_index", "weighted", "coo", "csr"])
def test_every_combination_of_arguments(graph, form):
    flows = ["source_to_target"] + ["target_to_source"] * (form in ("edge_index", "weighted"))
    for options, flow, widths in itertools.product(OPTIONS, flows, [(5, 9), (9, 4)]):
        normalized = options["normalize"]
        if options["improved"] and form == "edge_index":
            continue  # A listed difference: PyG ignores `improved` here.
        if normalized and options["add_self_loops"] is False and graph[1].lt(0).any():
            continue  # A listed difference: the degree is negative.
        compare((NODES, widths[0]), widths[1], form, graph, flow=flow, **options)


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_gradients_of_edge_weights(many_chunks, graph):
    for options, flow in itertools.product(OPTIONS, ["source_to_target", "target_to_source"]):
        # Without self loops some degrees are 0, where PyG's gradient is NaN.
        if not options["normalize"] or options["add_self_loops"] is not False:
            positive = graph[0], graph[1] + (graph[1] == 0)
            compare((NODES, 18), 7, "weighted", positive, learned=True, flow=flow, **options)


@pytest.mark.parametrize("form", ["coo", "csr", "dense"])
def test_gradients_of_a_matrixs_values(form):
    conv, x = GCNConv(4, 3), torch.randn(NODES, 4)
    weight = WEIGHT.clone().requires_grad_()
    a = dense.matrix(ENDS, weight, NODES)
    graph = a.float() if form == "dense" else as_form(form, ENDS, weight)[0]
    looped = a if form == "dense" else a + torch.eye(NODES)
    expected = dense.normalized(looped, "symmetric") @ conv.lin(x).double()
    gradients = (
        torch.autograd.grad(out.sin().sum(), weight, retain_graph=True)[0]
        for out in (conv(x, graph), expected)
    )
    assert_near(*gradients)


@pytest.mark.parametrize(
    ("shape", "node_dim"), [((3, NODES, 5), -2), ((2, 3, NODES, 5), -2), ((NODES, 5), 0)]
)
@pytest.mark.parametrize("outputs", [2, 8])
def test_leading_batch_dimensions(shape, node_dim, outputs):
    compare(shape, outputs, "weighted", GRAPHS["undirected"], learned=True, node_dim=node_dim)


def test_nodes_in_the_first_of_three_dimensions():
    compare((NODES, 4, 5), 3, "edge_index", GRAPHS["messy"], node_dim=0, normalize=False)


def test_pygs_edge_index_class():
    conv, x = GCNConv(4, 3), torch.randn(NODES, 4)
    assert torch.equal(conv(x, torch_geometric.EdgeIndex(ENDS)), conv(x, ENDS))


def test_an_oblong_sparse_matrix_without_normalization():
    conv, x, a = GCNConv(4, 3, normalize=False), torch.randn(9, 4), torch.randn(5, 9).relu()
    assert_near(conv(x, a.to_sparse_csr()), a @ conv.lin(x))


class SparseTensor:
    """The two methods of torch_sparse's class that the layer calls."""

    def __init__(self, row, col, value, sparse_sizes):
        self.coo, self.sparse_sizes = lambda: (row, col, value), lambda: sparse_sizes


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("improved", [False, True])
def test_a_sparse_tensor_has_its_diagonal_replaced(weight, improved):
    conv, x = GCNConv(4, 3, improved), torch.randn(NODES, 4)
    a = dense.matrix(ENDS, torch.ones(90) if weight is None else weight, NODES)
    expected = dense.normalized(a.fill_diagonal_(1 + improved), "symmetric") @ conv.lin(x).double()
    assert_near(conv(x, SparseTensor(ENDS[1], ENDS[0], weight, (NODES, NODES))), expected)


@pytest.mark.parametrize("in_channels", [6, -1])
def test_the_same_seed_gives_pygs_weights(in_channels):
    x, outputs = torch.randn(NODES, 6), []
    for kind in GCNConv, PygConv:
        torch.manual_seed(1)
        conv = kind(in_channels, 4)
        outputs.append(conv(x, ENDS))
    assert_near(*outputs, 1e-5)


@pytest.mark.parametrize(("saving", "loading"), [(GCNConv, PygConv), (PygConv, GCNConv)])
def test_state_dicts_load_into_lazy_layers(saving, loading):
    saved, loaded, x = saving(6, 4), loading(-1, 4), torch.randn(NODES, 6)
    loaded.load_state_dict(saved.state_dict())
    for _ in range(2):
        assert_near(loaded(x, ENDS), saved(x, ENDS), 1e-5)


def test_a_lazy_layer_trains_with_an_optimizer_made_before_its_first_call():
    model, x = GCN(-1, 8, 3, 2, 0), torch.randn(NODES, 6)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(x, ENDS)[:, 0].sum().backward()
    before = model.convs[0].lin.weight.clone()
    optimizer.step()
    assert not torch.equal(model.convs[0].lin.weight, before)


@pytest.mark.parametrize(
    "options",
    [
        {"aggr": "max"},
        {"aggr": "mean"},
        {"flow": "up"},
        {"add_self_loops": True, "normalize": False},
    ],
)
def test_what_is_not_implemented_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GCNConv(3, 3, **options)


def test_initialising_every_linear_layer_passes_the_convolution_by():
    assert not any(isinstance(m, torch.nn.Linear) for m in GCNConv(3, 3).modules())
    assert not any(isinstance(m, torch.nn.Linear) for m in PygConv(3, 3).modules())


def test_sparse_features_get_pygs_dense_gradient():
    theirs, ours = PygConv(6, 4), GCNConv(6, 4)
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(NODES, 6).relu().to_sparse().requires_grad_()
    assert_near(*(torch.autograd.grad(conv(x, ENDS).sin().sum(), x)[0] for conv in (ours, theirs)))
