"""The layers with the tools of PyTorch and of PyG."""

import copy
import pickle

import pytest
import stand_in
import torch
from layers import KINDS, assert_alike, make_arguments, make_layer, run_and_differentiate

import gcnkit
from gcnkit import nn

pyg = pytest.importorskip("torch_geometric.nn")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

CASES = [
    *((kind, {}) for kind in KINDS),
    ("SAGEConv", {"aggr": "max"}),
    ("GATConv", {"heads": 2, "edge_dim": 3, "concat": False}),
    ("GATv2Conv", {"heads": 2, "edge_dim": 3}),
]
each_case = pytest.mark.parametrize(("kind", "options"), CASES, ids=str)


def make_case(kind, options, nodes=12, edges=40):
    return make_arguments("GINEConv" if "edge_dim" in options else kind, nodes, edges)


def free_sizes(arguments):
    nodes, edges = torch.export.Dim("nodes"), torch.export.Dim("edges")
    return ({0: nodes}, {1: edges}, {0: edges})[: len(arguments)]


@each_case
def test_a_layer_compiles_without_a_break(kind, options):
    torch.compiler.reset()
    layer = make_layer(nn, kind, **options)
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for size in (12, 40), (20, 31):
        x, *rest = make_case(kind, options, *size)
        arguments = x.requires_grad_(), *rest
        wanted = run_and_differentiate(layer, arguments)
        assert_alike(run_and_differentiate(compiled, arguments), wanted, 1e-5)


@each_case
def test_an_export_and_its_onnx_file_serve_a_graph_of_another_size(kind, options, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    layer, example = make_layer(nn, kind, **options).eval(), make_case(kind, options)
    program = torch.export.export(layer, example, dynamic_shapes=free_sizes(example))
    assert "gcnkit" not in program.graph_module.code
    torch.onnx.export(program, f=tmp_path / "layer.onnx", verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "layer.onnx")
    for size in (30, 45), (5, 70):  # With isolated nodes, and with many repeats.
        arguments = make_case(kind, options, *size)
        wanted = layer(*arguments)
        torch.testing.assert_close(program.module()(*arguments), wanted)
        inputs = zip(session.get_inputs(), arguments, strict=True)
        (found,) = session.run(None, {place.name: value.numpy() for place, value in inputs})
        torch.testing.assert_close(torch.from_numpy(found), wanted)


@each_case
def test_function_transforms_agree_with_autograd(kind, options):
    layer = make_layer(nn, kind, **options)
    x, *rest = make_case(kind, options)

    def run(x):
        return layer(x, *rest)

    batch = torch.stack([x, x.flip(0)])
    torch.testing.assert_close(torch.func.vmap(run)(batch), torch.stack(list(map(run, batch))))
    jacobian = torch.autograd.functional.jacobian(run, x)
    torch.testing.assert_close(torch.func.jacrev(run)(x), jacobian)
    torch.testing.assert_close(torch.func.jvp(run, (x,), (x,))[1], (jacobian * x).sum((2, 3)))


@each_case
def test_autocast_copies_and_pickles(kind, options, both_sizes):
    theirs, ours = (make_layer(each, kind, **options) for each in (pyg, nn))
    ours.load_state_dict(theirs.state_dict())
    arguments = make_case(kind, options)
    wanted = theirs(*arguments)
    with torch.autocast("cpu", torch.bfloat16):
        dtype = theirs(*arguments).dtype
    for layer in ours, gcnkit.accelerate(theirs):
        for other in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
            assert type(other) is type(layer)
            torch.testing.assert_close(other(*arguments), wanted)
        with torch.autocast("cpu", torch.bfloat16):
            out = layer(*arguments)
        out.sum().backward()
        assert out.dtype == dtype
        torch.testing.assert_close(out.float(), wanted, atol=0.08, rtol=0.05)


@each_case
def test_another_device_gives_the_same_numbers(kind, options):
    layer = make_layer(nn, kind, **options)
    arguments = make_case(kind, options)
    wanted = layer(*arguments)
    with stand_in.StandIn():
        out = layer.to(stand_in.DEVICE)(*(each.to(stand_in.DEVICE) for each in arguments))
        out.sum().backward()
        torch.testing.assert_close(out.cpu(), wanted)


class Net(torch.nn.Module):
    def __init__(self, library, kind, **options):
        super().__init__()
        self.first = make_layer(library, kind, 6, 6, **options)
        self.second = make_layer(library, kind, 6, 4, **options)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def make_three(kind, **options):
    """PyG's, ours, and PyG's accelerated."""
    theirs, ours = Net(pyg, kind, **options), Net(nn, kind, **options)
    ours.load_state_dict(theirs.state_dict())
    return theirs, ours, gcnkit.accelerate(copy.deepcopy(theirs))


@pytest.mark.parametrize("kind", KINDS[:5])
def test_the_explainer_finds_the_same_masks(kind):
    from torch_geometric.explain import Explainer, GNNExplainer

    arguments, masks = make_arguments(kind), []
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    for model in make_three(kind):
        before = model(*arguments)
        torch.manual_seed(0)
        explainer = Explainer(model, GNNExplainer(5), "model", config, edge_mask_type="object")
        masks.append(explainer(*arguments, index=2).edge_mask)
        torch.testing.assert_close(model(*arguments), before)
    assert masks[0].count_nonzero() > 2
    for mask in masks[1:]:
        torch.testing.assert_close(mask, masks[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS[1:5])
def test_to_hetero_gives_the_same_model(kind):
    x = {"user": torch.randn(7, 6), "item": torch.randn(5, 6)}
    bought = torch.stack([torch.randint(7, (20,)), torch.randint(5, (20,))])
    edges = {("user", "buys", "item"): bought, ("item", "suits", "user"): bought.flip(0)}
    options = {"add_self_loops": False} if kind.startswith("GAT") else {}
    theirs, *others = (
        pyg.to_hetero(model, (list(x), list(edges))) for model in make_three(kind, **options)
    )
    for model in *others, gcnkit.accelerate(copy.deepcopy(theirs)):
        model.load_state_dict(theirs.state_dict())
        torch.testing.assert_close(model(x, edges), theirs(x, edges))
        torch.testing.assert_close(copy.deepcopy(model)(x, edges), theirs(x, edges))


def test_a_subclass_and_a_message_hook_are_heard():
    class Doubled(nn.SAGEConv):
        def message(self, x_j):
            return 2 * x_j

    x, edges = make_arguments("SAGEConv")
    doubled = Doubled(6, 4, root_weight=False)
    theirs, ours = (each.SAGEConv(6, 4, root_weight=False) for each in (pyg, nn))
    for layer in theirs, ours:
        layer.load_state_dict(doubled.state_dict())
    wanted = theirs(2 * x, edges)
    torch.testing.assert_close(doubled(x, edges), wanted)
    for layer in gcnkit.accelerate(theirs), ours:
        layer.register_message_forward_hook(lambda module, inputs, out: 2 * out)
        torch.testing.assert_close(layer(x, edges), wanted)
