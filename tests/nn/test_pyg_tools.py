"""PyG's tools, and ``torch.compile``, give with our layer what they give with PyG's."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import dense
import pytest
import torch
import torch_geometric as pyg
from dense import assert_near
from torch import nn
from torch_geometric import explain
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from gcnkit import Adjacency, InputError
from gcnkit.nn import GCN, GCNConv, GraphConv
from gcnkit.nn.conv.message_passing import needs_propagate

NODES = 30
ENDS, WEIGHT = dense.random_edges(NODES, 110)
X = torch.randn(NODES, 5, generator=torch.Generator().manual_seed(0))


class Pair(nn.Module):
    def __init__(self, first, second=None):
        super().__init__()
        self.first, self.second = first(5, 8), (second or first)(8, 3)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def assert_as_pyg(compute):
    results = []
    for kind in GCNConv, pyg.nn.GCNConv:
        torch.manual_seed(0)
        results.append(compute(kind))
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("algorithm", "beside"),
    [("GNNExplainer", None), ("GNNExplainer", pyg.nn.GraphConv), ("GraphMaskExplainer", None)],
)
def test_an_explainer_blames_the_same_edges(algorithm, beside):
    def blame(kind):
        settings = {"num_layers": 2, "log": False} if algorithm == "GraphMaskExplainer" else {}
        config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
        method = getattr(explain, algorithm)(epochs=3, **settings)
        layer = partial(kind, add_self_loops=not settings)
        model = Pair(layer, beside)
        explainer = explain.Explainer(model, method, "model", config, edge_mask_type="object")
        mask = explainer(X, ENDS, index=2).edge_mask
        assert mask.any()
        return mask

    assert_as_pyg(blame)


def test_masks_reach_the_fused_network_and_leave_no_trace():
    model = GCN(5, 8, 3, 2, dropout=0).eval()
    before, names = model(X, ENDS), list(model.state_dict())
    set_masks(model, torch.zeros(ENDS.shape[1]), ENDS, apply_sigmoid=False)
    masked = model(X, ENDS)
    with pytest.raises(InputError, match="Pass the graph as that edge_index"):
        model(X, Adjacency.from_edges(*ENDS, NODES))
    clear_masks(model)
    assert not masked.allclose(before, atol=1e-2)
    assert torch.equal(model(X, ENDS), before) and list(model.state_dict()) == names
    assert not any(needs_propagate(conv) for conv in model.convs)
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        twin.convs[0].register_message_forward_hook(lambda module, inputs, out: 0 * out)
        assert not twin(X, ENDS).allclose(before) and torch.equal(model(X, ENDS), before)


def test_hops_and_embeddings_are_found():
    assert pyg.utils.get_num_hops(GCN(5, 8, 3, 4, dropout=0)) == 4
    assert_as_pyg(lambda kind: pyg.utils.get_embeddings(Pair(kind), X, ENDS))


@pytest.mark.parametrize("bases", [False, True])
def test_to_hetero_sums_over_the_edge_types(bases):
    edges = {("n", "likes", "n"): ENDS[:, :50], ("n", "knows", "n"): ENDS[:, 50:]}

    def run(kind):
        if bases:
            loopless = Pair(partial(kind, add_self_loops=False))
            model = pyg.nn.to_hetero_with_bases(loopless, (["n"], list(edges)), num_bases=2)
        else:
            model = pyg.nn.to_hetero(Pair(kind), (["n"], list(edges)))
        for _, parameter in sorted(model.named_parameters()):
            nn.init.normal_(parameter, generator=torch.Generator().manual_seed(1))
        return model({"n": X}, edges)

    assert_as_pyg(run)


class Overrides:
    def message(self, x_i, x_j, edge_weight):
        return edge_weight[:, None] * (x_j - x_i).tanh()

    def aggregate(self, inputs, index, dim_size):
        return pyg.utils.scatter(inputs, index, 0, dim_size, "max")

    def update(self, inputs, x):
        return inputs * x

    def forward(self, x, ends, weight):
        return self.propagate(ends, x=x, edge_weight=weight)


@pytest.mark.parametrize("step", ["message", "aggregate", "update", "forward"])
def test_an_overridden_step_is_used(step):
    propagate = pyg.nn.MessagePassing.propagate

    def run(kind):
        weight = WEIGHT.clone().requires_grad_()
        methods = {step: getattr(Overrides, step)}
        if kind is not GCNConv:  # Its generated ``propagate`` passes only the parent's arguments.
            methods["propagate"] = lambda *given, **named: propagate(*given, **named)
        conv = type("Own", (kind,), methods)(5, 4, flow="target_to_source")
        out = conv(X, ENDS, weight)
        return out, torch.autograd.grad(out.sin().sum(), weight)

    assert_as_pyg(run)


@pytest.mark.parametrize(
    "change",
    [
        lambda conv: setattr(conv, "aggr_module", pyg.nn.MeanAggregation()),
        lambda conv: setattr(conv, "message", lambda x_j, edge_weight: x_j.abs()),
        lambda conv: conv.register_message_forward_hook(lambda module, inputs, out: out.abs()),
        lambda conv: conv.register_propagate_forward_hook(lambda module, inputs, out: 2 * out),
    ],
)
def test_a_change_to_one_layer_is_used(change):
    def run(kind):
        conv = kind(5, 4)
        change(conv)
        return conv(X, ENDS)

    assert_as_pyg(run)


@pytest.mark.filterwarnings("ignore:improved", "ignore:(Converting s|S)parse")
@pytest.mark.parametrize("form", ["edge_index", "dense", "sparse", "adjacency"])
def test_a_hook_that_only_looks_changes_nothing(form):
    matrix = dense.matrix(ENDS, WEIGHT, NODES).float()
    adjacency = Adjacency.from_edges(*ENDS, NODES, WEIGHT, directed=True)
    forms = {"edge_index": ENDS, "dense": matrix, "sparse": matrix.to_sparse()}
    conv, graph, seen = GCNConv(5, 4, improved=True), forms.get(form, adjacency), []
    expected = conv(X, graph)
    conv.register_propagate_forward_hook(lambda *arguments: seen.append(1))
    assert_near(conv(X, graph), expected)
    assert seen == [1]


LATE_IMPORT = """
import sys, torch
from gcnkit import GcnkitError
from gcnkit.nn import GCN, GCNConv
class Own(GCNConv):
    def update(self, inputs): return 0 * inputs
given = torch.ones(2, 3), torch.tensor([[0], [1]])
model, own = GCN(3, 4, 2, 3, 0), Own(3, 2)
model(*given).sum().backward()
assert not {"torch_geometric", "torch._dynamo"} & set(sys.modules)
sys.modules["torch_geometric"] = None
try:
    own(*given)
except GcnkitError as error:
    print(error)
del sys.modules["torch_geometric"]
from torch_geometric.utils import get_num_hops
print(get_num_hops(model), own(*given).any().item())
"""


def test_pyg_is_not_needed_and_may_be_imported_after_the_model_is_made():
    done = subprocess.run([sys.executable, "-c", LATE_IMPORT], capture_output=True, text=True)
    assert done.stdout.endswith("Install torch-geometric.\n3 False\n"), done.stderr


@pytest.mark.parametrize("form", ["edge_index", "learned", "adjacency", "normalized"])
def test_a_loop_of_layers_compiles_into_one_graph(form):
    convs = nn.ModuleList([GCNConv(5, 5), GCNConv(5, 5, add_self_loops=False, bias=False)])
    weight, x = WEIGHT.clone().requires_grad_(), torch.stack([X, -X]).requires_grad_()
    adjacency = Adjacency.from_edges(*ENDS, NODES, WEIGHT, directed=True)
    graphs = {"edge_index": [ENDS], "learned": [ENDS, weight], "adjacency": [adjacency]}
    graph = graphs.get(form) or [adjacency.normalized("mean")]
    if isinstance(graph[0], Adjacency):
        convs.append(GraphConv(5, 5))

    def forward(x, *graph):
        for conv in convs:
            x = x + conv(x, *graph).tanh()
        return x

    def results(call):
        out, wanted = call(x, *graph), [x, *convs.parameters(), *graph[1:]]
        return out, *torch.autograd.grad(out.sin().sum(), wanted)

    torch.compiler.reset()
    compiled = torch.compile(forward, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(results(compiled), results(forward), atol=1e-4, rtol=1e-4)


def test_a_compiled_layer_follows_a_graph_of_another_size():
    conv = GCNConv(-1, 4)
    torch.compiler.reset()
    compiled = torch.compile(conv, backend="aot_eager")
    for nodes in 30, 12, 21:
        given = X[:nodes], dense.random_edges(nodes, 3 * nodes)[0]
        assert_near(compiled(*given), conv(*given))
