"""An accelerated model computes what it did, whatever its ``forward`` does with the tensors."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from layers import KINDS, assert_alike, make_layer, run_and_differentiate, to_double
from torch import nn
from torch.utils.checkpoint import checkpoint

import gcnkit
from gcnkit.graph import cache
from gcnkit.kernels import csr
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.conv import activating
from gcnkit.kernels.cpu.graph import visits
from gcnkit.nn import deferred
from gcnkit.nn.conv import steps

pyg = pytest.importorskip("torch_geometric.nn")
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:Sparse"
)

NODES, WIDTH = 40, 8


@pytest.fixture(autouse=True)
def _deferring_small_tensors(monkeypatch):
    monkeypatch.setattr(deferred, "DEFERRED_FROM", 0)
    monkeypatch.setattr(steps, "SORTED_FROM", 0)


class Net(nn.Module):
    """``between(self, z)`` is all that happens between two convolutions."""

    def __init__(self, between, kind="GCNConv", library=pyg):
        super().__init__()
        self.first = make_layer(library, kind, 5, WIDTH)
        self.second = make_layer(library, kind, WIDTH, 3)
        self.bn = nn.BatchNorm1d(WIDTH)
        self.bare = nn.BatchNorm1d(WIDTH, affine=False, track_running_stats=False)
        self.averaged = nn.BatchNorm1d(WIDTH, momentum=None)
        self.lin = nn.Linear(WIDTH, WIDTH)
        self.between = between
        for parameter in self.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)

    def forward(self, x, edge_index):
        return self.second(self.between(self, self.first(x, edge_index)), edge_index)


def make_graph():
    return torch.randn(NODES, 5, requires_grad=True), torch.randint(NODES, (2, 150))


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] ** 2 * grad


class DoubleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


def usual(net, z):
    return F.dropout(F.relu(net.bn(z)), 0.0, net.training)


def add_in_place(net, z):
    h = net.bn(z)
    h += z
    h.relu_()
    return h


def change_after_use(net, z):
    h = z.relu()
    z.mul_(3)
    return h + z


def change_through_view(net, z):
    h = net.bn(z)
    h[:, :2] = 0
    h[3].add_(1)
    return h.relu()


def function_after_change(net, z):
    h = net.bn(z)
    h.mul_(0.5)
    return Cube.apply(h)


def function_in_place(net, z):
    DoubleInPlace.apply(z)
    return z.relu()


def function_after_relu_in_place(net, z):
    z.relu_()
    return Cube.apply(z)


def scaled_gradient(net, z):
    h = net.bn(z)
    out = net.lin(h.relu())
    if h.requires_grad:
        h.register_hook(lambda grad: 5 * grad)
    return out


def partly_without_gradient(net, z):
    h = net.bn(z)
    with torch.no_grad():
        constant = h.relu()
    return net.lin(constant) + h


def scripted(net, z):
    return torch.jit.CompilationUnit("def f(x):\n    return x * x.sigmoid()\n").f(net.bn(z))


BETWEEN = {
    "nothing": lambda net, z: z,
    "usual": usual,
    "relu first": lambda net, z: net.bn(torch.relu(z)),
    "in place": lambda net, z: F.relu(net.bn(z), inplace=True),
    "bare norms": lambda net, z: net.averaged(net.bare(z)).relu(),
    "residual": lambda net, z: z + usual(net, z),
    "residual first": lambda net, z: (net.bn(z) + z).relu(),
    "twice": lambda net, z: (h := usual(net, z)) + h,
    "linear": lambda net, z: net.lin(usual(net, z)).relu() + net.lin(z),
    "broadcast": lambda net, z: net.bn(z) + z[0] + 1,
    "others": lambda net, z: F.layer_norm(F.elu(net.bn(z)), [WIDTH]).relu(),
    "branch": lambda net, z: z.relu() if z.sum() > 0 else -z,
    "list": lambda net, z: torch.stack([z, usual(net, z)]).amax(0),
    "numpy": lambda net, z: z * torch.from_numpy(usual(net, z).detach().numpy()),
    "constructor": lambda net, z: z * torch.tensor(usual(net, z)),
    "function": lambda net, z: Cube.apply(usual(net, z)),
    "vmap": lambda net, z: torch.vmap(torch.sin)(usual(net, z)),
    "checkpoint": lambda net, z: checkpoint(net.lin, z.relu(), use_reentrant=False),
    **{
        each.__name__: each
        for each in (
            add_in_place,
            change_after_use,
            change_through_view,
            function_after_change,
            function_after_relu_in_place,
            function_in_place,
            scaled_gradient,
            partly_without_gradient,
            scripted,
        )
    },
}


def check(plain, arguments):
    fast, exact = gcnkit.accelerate(copy.deepcopy(plain)), to_double(plain)
    for is_training in True, False:
        wanted = run_and_differentiate(exact.train(is_training), to_double(arguments))
        assert_alike(run_and_differentiate(fast.train(is_training), arguments), wanted, 1e-4)
    assert_alike(*([b.double() for b in each.buffers()] for each in (fast, exact)), 1e-5)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            out = fast(*arguments)
        assert type(out) is torch.Tensor
        assert_alike([out.double()], wanted[:1], 1e-4)


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize("name", BETWEEN)
def test_whatever_lies_between_two_layers_gives_the_same(name):
    check(Net(BETWEEN[name]), make_graph())


@pytest.mark.parametrize("library", [pyg, gcnkit.nn], ids=["pyg", "own"])
@pytest.mark.parametrize("kind", KINDS[:5])
def test_the_usual_block_is_never_computed_by_itself(kind, library):
    with mock.patch.object(activating, "compute", side_effect=AssertionError):
        check(Net(usual, kind, library), make_graph())


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GIN", "GAT"])
@pytest.mark.parametrize("options", [{"norm": "batch_norm", "jk": "cat"}, {"act_first": True}])
def test_pygs_own_models_give_the_same(name, options):
    check(getattr(pyg, name)(5, WIDTH, 3, 3, **options), make_graph())


@pytest.mark.parametrize("kind", KINDS[:5])
def test_ten_epochs_have_the_same_losses(kind):
    plain, arguments, y = Net(usual, kind), make_graph(), torch.randint(3, (NODES,))
    curves = []
    for model in gcnkit.accelerate(copy.deepcopy(plain)), plain:
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        curves.append([])
        for _ in range(10):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(*arguments), y)
            loss.backward()
            optimizer.step()
            curves[-1].append(loss.item())
    assert curves[0] == pytest.approx(curves[1], abs=1e-3)


@pytest.mark.parametrize("create_graph", [False, True])
def test_the_gradients_of_kept_tensors_are_whole(create_graph):
    def keep(net, z):
        net.kept = [z, net.bn(z)]
        net.kept.append(net.kept[1].relu())
        return net.kept[2]

    plain, arguments, found = Net(keep), make_graph(), []
    for model in gcnkit.accelerate(copy.deepcopy(plain)), plain:
        loss = model(*arguments).square().sum()
        wanted = [*model.kept, model.bn.weight, arguments[0]]
        found.append([*torch.autograd.grad(loss, wanted, create_graph=create_graph)])
        if create_graph:
            found[-1] += torch.autograd.grad(found[-1][-1].square().sum(), model.bn.weight)
        model.bn.weight.data += 1
        found[-1] += [each + 0 for each in model.kept]
    assert_alike(*found, 1e-4)


def test_second_derivatives_are_the_same():
    plain, (x, edges), found = Net(BETWEEN["linear"]), make_graph(), []
    for model in gcnkit.accelerate(copy.deepcopy(plain)), plain:
        (slope,) = torch.autograd.grad(model(x, edges).square().sum(), x, create_graph=True)
        found.append(torch.autograd.grad(slope.square().sum(), [x, model.bn.weight]))
    assert_alike(*found, 1e-4)


def drop(net, z):
    return F.dropout(z, 0.25, net.training)


def drop_twice_and_keep(net, z):
    net.z, net.h = z, drop(net, drop(net, z))
    return net.h


def test_dropout_has_its_rate_follows_the_seed_and_is_the_same_for_all_its_users():
    model, (x, edges) = gcnkit.accelerate(Net(drop_twice_and_keep)), make_graph()
    x = x.repeat(20, 1)
    outs = []
    for seed in 0, 1, 0:
        torch.manual_seed(seed)
        outs.append(model(x, edges))
    assert torch.equal(outs[0], outs[2]) and not torch.equal(outs[0], outs[1])
    is_kept = model.h != 0
    assert is_kept.float().mean().item() == pytest.approx(0.75**2, abs=0.03)
    torch.testing.assert_close(model.h + 0, model.z * is_kept / 0.75**2)
    torch.testing.assert_close(outs[2], model.second(model.h + 0, edges))


class Checkpointed(nn.Module):
    def __init__(self, use_reentrant):
        super().__init__()
        self.net, self.use_reentrant = Net(drop), use_reentrant

    def forward(self, x, edges):
        return checkpoint(self.net, x, edges, use_reentrant=self.use_reentrant)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_meets_the_same_dropout_again(use_reentrant):
    plain, (x, edges), found = Checkpointed(use_reentrant), make_graph(), []
    for model in gcnkit.accelerate(copy.deepcopy(plain)), plain:
        torch.manual_seed(0)
        x.grad = None
        out = model(x, edges)
        out.square().sum().backward()
        found.append([out, x.grad])
    assert_alike(*found, 1e-4)


def test_a_history_that_cannot_be_followed_is_refused():
    def change_view_and_cube(net, z):
        z[0].mul_(2)
        return Cube.apply(z)

    out = gcnkit.accelerate(Net(change_view_and_cube))(*make_graph())
    with pytest.raises(gcnkit.GcnkitError, match="through a view"):
        out.sum().backward()


@pytest.mark.parametrize("form", ["edge_index", "symmetric"])
@pytest.mark.parametrize("kind", KINDS[:5])
def test_visiting_rows_by_community_changes_no_bit(kind, form, monkeypatch, many_chunks):
    monkeypatch.setattr(csr, "LEAST_ROUTED", 0)
    monkeypatch.setattr(cache, "_entries", ())
    monkeypatch.setattr(steps, "FUSED_FROM", 0)
    plain, (x, graph) = Net(usual, kind), make_graph()
    plain.second = make_layer(pyg, kind, WIDTH, WIDTH)
    if form == "symmetric":
        links = torch.rand(NODES, NODES) < 0.05
        graph = (links | links.T).float().to_sparse_csr()
    model = gcnkit.accelerate(copy.deepcopy(plain))
    with mock.patch.object(visits, "nested_order", wraps=visits.nested_order) as ordering:
        first = run_and_differentiate(model, (x, graph))
        assert not ordering.called
        second = run_and_differentiate(model, (x, graph))
        assert ordering.called
    assert_alike(second, first, 0)
    assert_alike(second, run_and_differentiate(plain, (x, graph)), 1e-4)


def test_buffers_are_kept_only_while_the_model_lives():
    def run():
        model = gcnkit.accelerate(Net(usual))
        model(*make_graph())
        first = buffers.matrix(2**14, 256).ctypes.data
        kept = [len(block) for block in buffers._find_owned_spare()]
        assert buffers.matrix(2**14, 256).ctypes.data == first
        del model
        gc.collect()
        return kept, buffers._find_owned_spare()

    with ThreadPoolExecutor(1) as thread:
        kept, left = thread.submit(run).result()
    assert kept[0] >= 2**22 and left is None


def test_a_hook_sees_an_ordinary_tensor():
    model, seen = gcnkit.accelerate(Net(usual)), []
    model.bn.register_forward_hook(lambda module, inputs, out: seen.append(type(out)))
    model(*make_graph())
    assert seen == [torch.Tensor]


def test_the_model_looks_as_it_did_and_stays_fast_when_it_is_copied():
    model, arguments = Net(usual, "GINConv").eval(), make_graph()
    before = repr(model), list(model.state_dict()), list(model.parameters()), model(*arguments)
    assert gcnkit.accelerate(model) is model
    kind = type(model)
    assert type(gcnkit.accelerate(model)) is kind
    assert (repr(model), list(model.state_dict())) == before[:2]
    assert all(a is b for a, b in zip(model.parameters(), before[2], strict=True))
    assert isinstance(model, Net) and isinstance(model.first, pyg.GINConv)
    with mock.patch.object(pyg.MessagePassing, "aggregate", side_effect=AssertionError):
        copied = copy.deepcopy(model)
        assert type(copied) is kind
        torch.testing.assert_close(copied(*arguments), before[3])


def test_a_pickled_model_loads_accelerated():
    model, arguments = gcnkit.accelerate(pyg.GraphSAGE(5, WIDTH, 2)), make_graph()
    loaded = pickle.loads(pickle.dumps(model))
    assert type(loaded) is type(model) and type(loaded.convs[0]) is type(model.convs[0])
    torch.testing.assert_close(loaded(*arguments), model(*arguments))


def test_a_package_holds_the_model_without_gcnkit(tmp_path):
    model, arguments = gcnkit.accelerate(pyg.GraphSAGE(5, WIDTH, 2)), make_graph()
    with torch.package.PackageExporter(tmp_path / "model.pt") as exporter:
        exporter.extern("torch_geometric.**")
        exporter.save_pickle("models", "model.pkl", model)
    loaded = torch.package.PackageImporter(tmp_path / "model.pt").load_pickle("models", "model.pkl")
    assert type(loaded) is pyg.GraphSAGE and type(loaded.convs[0]) is pyg.SAGEConv
    torch.testing.assert_close(loaded(*arguments), model(*arguments))


def test_it_still_compiles_and_scripts():
    torch.compiler.reset()
    model, arguments = gcnkit.accelerate(pyg.GraphSAGE(5, WIDTH, 2)), make_graph()
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(*arguments), model(*arguments))
    layer = model.convs[0]
    torch.testing.assert_close(torch.jit.script(layer)(*arguments), layer(*arguments))


@pytest.mark.parametrize("options", [{"cached": True}, {"improved": True}, {"normalize": False}])
def test_pygs_gcn_keeps_its_own_ways(options):
    plain = pyg.GCNConv(5, 3, **options)
    fast = gcnkit.accelerate(copy.deepcopy(plain))
    for weight in None, torch.rand(150), None:
        arguments = *make_graph(), weight
        torch.testing.assert_close(fast(*arguments), plain(*arguments))
    if not options.get("cached"):
        with pytest.raises((IndexError, RuntimeError)):
            fast(torch.randn(3, 5), make_graph()[1])


def test_verbose_says_what_was_fused_and_why_the_rest_was_not(capsys):
    class Own(pyg.SAGEConv):
        pass

    layers = pyg.GATConv(2, 2), pyg.SAGEConv(2, 2, "lstm"), Own(2, 2), pyg.ChebConv(2, 2, 2)
    gcnkit.accelerate(nn.Sequential(*layers))
    assert capsys.readouterr().out == ""
    gcnkit.accelerate(nn.Sequential(*layers), verbose=True)
    assert capsys.readouterr().out.splitlines()[:5] == [
        "0 (GATConv): fused",
        "1 (SAGEConv): not fused, since its aggregation is lstm",
        "2 (Own): not fused, since it is a subclass, which may compute something else",
        "3 (ChebConv): not fused, since gcnkit has no kernel for it",
        "Fused 1 convolution of 4.",
    ]


def test_pickles_keep_the_name_that_they_are_loaded_by():
    stored = pickle.dumps(gcnkit.accelerate(pyg.GCNConv(2, 2)), protocol=0)
    assert stored.startswith(b"cgcnkit.nn.acceleration\n_make_blank\n")
