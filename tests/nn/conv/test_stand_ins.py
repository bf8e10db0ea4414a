"""SAGE, GAT and GIN, ours and PyG's accelerated, give the numbers of PyG's own in float64."""

import copy
import subprocess
import sys
from unittest import mock

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from layers import (
    KINDS,
    assert_alike,
    make_arguments,
    make_edges,
    make_layer,
    run_and_differentiate,
    to_double,
)
from torch.utils._python_dispatch import TorchDispatchMode

import gcnkit
from gcnkit import InputError, nn
from gcnkit.kernels import launch
from gcnkit.nn.conv import steps

pyg = pytest.importorskip("torch_geometric.nn")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:Converting sparse")

flag = st.booleans()
ATTENTION = {
    "heads": st.sampled_from([1, 3]),
    "concat": flag,
    "negative_slope": st.sampled_from([0.2, 0.0, 1.5]),
    "add_self_loops": flag,
    "edge_dim": st.sampled_from([None, 1, 3]),
    "fill_value": st.sampled_from(["mean", "max", "add", 0.5, torch.tensor([2.0])]),
    "bias": flag,
    "residual": flag,
}
AGGR = st.sampled_from(["mean", "sum", "max"])
OPTIONS = {
    "SAGEConv": dict.fromkeys(["normalize", "root_weight", "project", "bias"], flag)
    | {"aggr": AGGR},
    "GATConv": ATTENTION,
    "GATv2Conv": ATTENTION | {"share_weights": flag},
    "GINConv": {"eps": st.sampled_from([0.0, 0.3, -1.0]), "train_eps": flag, "aggr": AGGR},
    "GINEConv": {"train_eps": flag, "edge_dim": st.sampled_from([None, 3])},
}


@pytest.fixture(autouse=True)
def _sorting_few_edges(monkeypatch):
    monkeypatch.setattr(steps, "SORTED_FROM", 0)


def refusing_messages():
    return mock.patch.object(pyg.MessagePassing, "aggregate", side_effect=AssertionError)


def check_all_forms(theirs, ours, arguments, **keywords):
    ours.load_state_dict(theirs.state_dict())
    wanted = run_and_differentiate(to_double(theirs), to_double(arguments), **keywords)
    for layer in ours, gcnkit.accelerate(copy.deepcopy(theirs)):
        with refusing_messages():
            exact = run_and_differentiate(to_double(layer), to_double(arguments), **keywords)
            fused = run_and_differentiate(layer, arguments, **keywords)
        assert_alike(exact, wanted, 1e-11)
        assert_alike(fused, wanted, 1e-4)


@pytest.mark.parametrize("kind", OPTIONS)
@given(st.data())
@settings(max_examples=120, suppress_health_check=list(HealthCheck))
def test_outputs_and_gradients_are_pygs(kind, data):
    options = data.draw(st.fixed_dictionaries(OPTIONS[kind]))
    sides = data.draw(st.sampled_from(["one", "reversed", "two", "senders"]))
    sides = "two" if (kind, sides) == ("GATv2Conv", "senders") else sides
    inputs, outputs = data.draw(st.sampled_from([(6, 4), (3, 16), (19, 140)]))
    senders, receivers = (11, 7) if sides in ("two", "senders") else (9, 9)
    torch.manual_seed(data.draw(st.integers(0, 99)))
    edges = make_edges(
        data.draw(st.sampled_from(["many", "hub", "few", "none"])), senders, receivers
    )
    x, keywords = torch.randn(senders, inputs, requires_grad=True), {}
    if sides == "two":
        x = x, torch.randn(receivers, inputs, requires_grad=True)
        inputs = inputs if kind.startswith("GIN") else (inputs, inputs)
    elif sides == "senders":
        x, keywords["size"] = (x, None), (senders, receivers)
    elif sides == "reversed":
        options["flow"] = "target_to_source"
    arguments = x, edges
    if width := options.get("edge_dim") or (kind == "GINEConv" and inputs):
        arguments += (torch.randn(edges.shape[1], width, requires_grad=True),)
    if kind.startswith("GAT"):
        keywords["return_attention_weights"] = data.draw(flag) or None
    theirs, ours = (make_layer(each, kind, inputs, outputs, **options) for each in (pyg, nn))
    for parameter in theirs.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    is_large = data.draw(flag)
    with (
        mock.patch.object(steps, "FUSED_FROM", 0 if is_large else 2**60),
        mock.patch.object(steps, "SORTED_FROM", data.draw(st.sampled_from([0, 0, 2**60]))),
        mock.patch.object(launch, "CHUNK_WORK", 500 if is_large else 2**60),
    ):
        check_all_forms(theirs, ours, arguments, **keywords)


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo, torch.sparse_csc])
@pytest.mark.parametrize("kind", KINDS[:5])
def test_a_sparse_matrix_counts_as_it_does_in_pyg(kind, layout, both_sizes):
    if layout == torch.sparse_csc and kind not in ("SAGEConv", "GINConv"):
        pytest.skip("PyG's layer refuses this layout")
    matrix = (torch.rand(9, 9) * (torch.rand(9, 9) < 0.3)).to_sparse(layout=layout)
    options = {"eps": 0.4} if kind == "GINConv" else {}
    theirs, ours = (make_layer(each, kind, **options) for each in (pyg, nn))
    check_all_forms(theirs, ours, (torch.randn(9, 6, requires_grad=True), matrix))


def test_ties_for_a_maximum_share_its_gradient_as_in_pyg():
    x = torch.randint(-1, 2, (9, 6)).float().requires_grad_()
    theirs, ours = (make_layer(each, "SAGEConv", aggr="max") for each in (pyg, nn))
    check_all_forms(theirs, ours, (x, make_edges("many", 9, 9)))


@pytest.mark.parametrize("aggr", ["mean", "max"])
@pytest.mark.parametrize("kind", ["SAGEConv", "GINConv"])
def test_several_signals_may_share_a_graph(kind, aggr):
    theirs, ours = (make_layer(each, kind, aggr=aggr) for each in (pyg, nn))
    x = torch.randn(2, 9, 6, requires_grad=True)
    check_all_forms(theirs, ours, (x, make_edges("many", 9, 9)))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_seed_gives_pygs_initial_weights_and_repr(kind):
    options = {"edge_dim": 2, "residual": True, "heads": 2} if kind.startswith("GAT") else {}
    layers = []
    for library in pyg, nn:
        torch.manual_seed(1)
        layers.append(make_layer(library, kind, **options))
    assert list(layers[0].state_dict()) == list(layers[1].state_dict())
    torch.testing.assert_close(layers[1].state_dict(), layers[0].state_dict())
    assert repr(layers[0]) == repr(layers[1])


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_lazy_layer_takes_its_width_from_an_input_or_a_state_dict(kind):
    arguments, theirs = make_arguments(kind), make_layer(pyg, kind)
    for lazy in make_layer(nn, kind, -1), gcnkit.accelerate(make_layer(pyg, kind, -1)):
        loaded = copy.deepcopy(lazy)
        loaded.load_state_dict(theirs.state_dict())
        torch.testing.assert_close(loaded(*arguments), theirs(*arguments))
        out = lazy(*arguments)
        theirs.load_state_dict(lazy.state_dict())
        torch.testing.assert_close(out, theirs(*arguments))


@pytest.mark.parametrize("aggr", ["min", "lstm", ["mean", "std"]])
def test_another_aggregation_is_left_to_pyg(aggr):
    theirs, ours = (make_layer(each, "SAGEConv", aggr=aggr) for each in (pyg, nn))
    ours.load_state_dict(theirs.state_dict())
    x, edges = make_arguments("SAGEConv")
    edges = edges[:, edges[1].argsort()]
    wanted = theirs(x, edges)
    for layer in ours, gcnkit.accelerate(theirs):
        torch.testing.assert_close(layer(x, edges), wanted)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_second_derivatives_are_pygs(kind, both_sizes):
    theirs, ours = (make_layer(each, kind) for each in (pyg, nn))
    ours.load_state_dict(theirs.state_dict())
    x, *rest = make_arguments(kind)
    found = []
    for layer in theirs, ours:
        (slope,) = torch.autograd.grad(
            layer(x.requires_grad_(), *rest).square().sum(), x, create_graph=True
        )
        found.append(torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()]))
    assert_alike(found[1], found[0], 1e-4)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_bad_edge_is_refused_and_a_nan_shows(kind):
    layer = make_layer(nn, kind)
    x, edges, *rest = make_arguments(kind)
    for row, node in (0, 12), (1, 12), (0, -1), (1, 2**32):
        bad = edges.clone()
        bad[row, 5] = node
        with pytest.raises(InputError, match="out of range"):
            layer(x, bad, *rest)
    x[1, 0] = torch.nan
    assert layer(x, edges, *rest)[2].isnan().all()


@pytest.mark.parametrize("kind", ["GATConv", "GATv2Conv", "GINEConv"])
def test_edge_features_of_another_length_are_refused(kind):
    layer = make_layer(nn, kind, edge_dim=3, **{} if kind == "GINEConv" else {"fill_value": 0})
    with pytest.raises(InputError, match="shape"):
        layer(*make_arguments("GATConv"), torch.randn(39, 3))


def test_attention_dropout_drops_and_rescales_the_weights():
    layer = make_layer(nn, "GATConv", heads=2, dropout=0.25)
    arguments = make_arguments("GATConv", 50, 2000)
    _, (_, dropped) = layer(*arguments, return_attention_weights=True)
    _, (_, whole) = layer.eval()(*arguments, return_attention_weights=True)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)
    torch.testing.assert_close(dropped[dropped > 0], whole[dropped > 0] / 0.75)


class Largest(TorchDispatchMode):
    numbers = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        out = operator(*args, **kwargs or {})
        self.numbers = max(self.numbers, out.numel() if isinstance(out, torch.Tensor) else 0)
        return out


@pytest.mark.parametrize("kind", KINDS[1:])
def test_no_matrix_of_edges_by_width_is_made(kind, monkeypatch):
    monkeypatch.setattr(torch._C, "_len_torch_dispatch_stack", lambda: 0)
    options = {"aggr": "max"} if kind == "SAGEConv" else {}
    layer = make_layer(nn, kind, 32, 32, **{"edge_dim": 3} if "GAT" in kind else options)
    x, edges, features = make_arguments("GINEConv", 50, 3000, 32)
    rest = (features,) if kind in ("GATConv", "GATv2Conv", "GINEConv") else ()
    with Largest() as largest:
        layer(x.requires_grad_(), edges, *rest).sum().backward()
    assert 0 < largest.numbers < 4 * 3050


def test_the_layers_need_no_pyg():
    program = """
import sys, torch
sys.modules["torch_geometric"] = None
from gcnkit import accelerate, nn
x, edges = torch.randn(5, 3), torch.randint(5, (2, 9))
for layer in nn.SAGEConv(3, 2), nn.GATConv(3, 2), nn.GATv2Conv(3, 2), nn.GINConv(torch.nn.Linear(3, 2)):
    accelerate(layer)(x, edges).sum().backward()
nn.GINEConv(torch.nn.Linear(3, 2))(x, edges, torch.randn(9, 3)).sum().backward()
"""  # noqa: E501
    subprocess.run([sys.executable, "-c", program], check=True)
