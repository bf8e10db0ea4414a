"""The layers among PyTorch's other features."""

import copy
import io
import sys
from concurrent.futures import ThreadPoolExecutor

import dense
import pytest
import torch
from dense import assert_near
from torch import nn
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from gcnkit import Adjacency, InputError
from gcnkit.nn import GCN, EdgeImportance, GCNConv, GraphConv
from gcnkit.nn.projection import Projection

ENDS, WEIGHT = dense.random_edges(40, 150)
X = torch.randn(40, 6, generator=torch.Generator().manual_seed(0))
A = dense.matrix(ENDS, torch.ones(150), 40)
A = dense.normalized(A.fill_diagonal_(1), "symmetric")


@pytest.fixture
def model():
    return GCN(6, 12, 3, 3, dropout=0)


def results(model, call=None):
    out = (call or model)(X, ENDS)
    weights = [p for p in model.parameters() if p.dim() == 2]
    return [out, *torch.autograd.grad(out.float().sin().sum(), weights)]


def assert_all_near(found, expected, tolerance=2e-5):
    for pair in zip(found, expected, strict=True):
        assert_near(*pair, tolerance, floor=0.5)


def test_float64_passes_gradcheck_to_the_second_order():
    model, (ends, weight) = GCN(2, 3, 2, 2, 0).double(), dense.random_edges(6, 12)

    def forward(x, weight):
        return model(x, Adjacency.from_edges(*ends, 6, weight, directed=True))

    inputs = dense.exact(torch.randn(6, 2)), dense.exact(weight)
    assert torch.autograd.gradcheck(forward, inputs)
    assert torch.autograd.gradgradcheck(forward, inputs)


def test_second_derivatives_on_the_fused_path(model):
    def penalty_gradients(forward, x, weights):
        (slope,) = torch.autograd.grad(forward(x).sin().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), weights)

    state, names = (
        dense.exact_state(model),
        ["convs.0.lin.weight", "bns.1.weight", "convs.2.lin.weight"],
    )
    ours = [model.get_parameter(name) for name in names]
    found = penalty_gradients(lambda x: model(x, ENDS), X.clone().requires_grad_(), ours)
    expected = penalty_gradients(
        lambda x: dense.network(state, A, x, 3).log_softmax(1),
        dense.exact(X),
        [state[n] for n in names],
    )
    assert_all_near(found, expected, 1e-4)


def test_autocast_and_bfloat16_come_close(model, both_sizes):
    expected = results(model)
    with torch.autocast("cpu"):
        found = results(model)
        assert [GCNConv(6, k)(X, ENDS).dtype for k in (3, 9)] == [torch.float32] * 2  # As in PyG.
    assert_all_near(found, expected, 0.1)
    out = model.bfloat16()(X.bfloat16(), ENDS)
    assert out.dtype == torch.bfloat16
    assert_near(out, expected[0], 0.05)


def test_copies_and_pickles_are_independent_and_equal(model):
    adjacency = Adjacency.from_edges(*ENDS, 40)
    both = nn.ModuleList([model.eval(), EdgeImportance(adjacency)])
    expected = model(X, both[1]())
    torch.save(both, buffer := io.BytesIO())
    twins = copy.deepcopy(both), torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)
    model.reset_parameters()
    for twin, importance in twins:
        assert torch.equal(twin(X, importance()), expected)


def test_a_module_moves_between_devices(model):
    both = nn.ModuleList([model, EdgeImportance(Adjacency.from_edges(*ENDS, 40))]).to("meta")
    assert {tensor.device.type for tensor in (*both.parameters(), *both.buffers())} == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_results(model):
    expected = results(model)
    found = results(model.cuda(), lambda x, ends: model(x.cuda(), ends.cuda()))
    assert_all_near([tensor.cpu() for tensor in found], expected, 1e-4)


def test_torch_compile(model):
    adjacency = Adjacency.from_edges(*ENDS, 40)
    parts = nn.ModuleList([model, GCNConv(3, 4), GraphConv(4, 2), EdgeImportance(adjacency)])

    def forward(x, ends):
        h = parts[1](model(x * 2, ends).exp(), ends).tanh()
        return parts[2](h, parts[3]()) + adjacency.normalized("mean") @ h[:, :2]

    compiled = torch.compile(forward, backend="aot_eager")
    for _ in range(2):
        assert_all_near(results(parts, compiled), results(parts, forward))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_what_inference_mode_prepares_still_trains(dtype):
    (ends, weight), conv = dense.random_edges(40, 77, seed=5), GCNConv(6, 3).to(dtype)
    x = X.to(dtype, copy=True).requires_grad_()
    with torch.inference_mode():
        adjacency = Adjacency.from_edges(*ends, 40, directed=True)
        graphs = [(ends,), (ends, weight), (adjacency,), (adjacency.partition("uniform")[0],)]
        graphs += [
            (adjacency.within_hops(2),),
            (adjacency.distance_weighted(0),),
            (adjacency.degree_power(1),),
        ]
        expected = [conv(x, *graph) for graph in graphs]
        assert torch.equal(conv(x, ends.clone(), weight.clone()), expected[1])
    for graph, before in zip(graphs, expected, strict=True):
        out = conv(x, *graph)
        out.sum().backward()
        assert torch.equal(out, before)


def test_a_learned_weight_seen_without_gradients_gets_them_later():
    conv, weight = GCNConv(6, 3), WEIGHT.clone().requires_grad_()
    with torch.no_grad():
        conv(X, ENDS, weight)
    conv(X, ENDS, weight).sum().backward()
    assert weight.grad.any()


def test_checkpointing_repeats_the_dropout_mask():
    model = GCN(6, 12, 3, 3, dropout=0.5)
    torch.manual_seed(1)
    expected = results(model)
    torch.manual_seed(1)
    assert_all_near(results(model, lambda *a: checkpoint(model, *a, use_reentrant=False)), expected)


def test_an_input_changed_before_the_backward_pass_is_an_error(both_sizes):
    x = X.clone()
    out = GCNConv(6, 3)(x, ENDS)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


@pytest.mark.parametrize("outputs", [3, 9])
def test_an_output_may_be_changed_in_place(both_sizes, outputs):
    conv = GCNConv(6, outputs)
    assert_all_near(
        results(conv, lambda *a: conv(*a).relu_()), results(conv, lambda *a: conv(*a).relu())
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_after_the_threads_have_run(many_chunks):
    adjacency = Adjacency.from_edges(*ENDS, 40).normalized()
    expected = adjacency @ X
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    loader = DataLoader([X] * 4, collate_fn=lambda batch: adjacency @ batch[0], **options)
    assert [torch.equal(out, expected) for out in loader] == [True] * 4


def test_python_threads_at_once(many_chunks, model):
    graphs = [dense.random_edges(40, 100 + seed, seed)[0] for seed in range(24)]

    def gradient(ends):
        return torch.autograd.grad(model(X, ends).sin().sum(), model.convs[0].lin.weight)[0]

    model.eval()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(gradient, graphs * 2))
    assert all(map(torch.equal, found, map(gradient, graphs * 2)))


@pytest.mark.parametrize("name", ["convs.1", "convs.1.lin", "bns.0"])
def test_a_hook_sees_and_changes_a_sub_modules_output(model, name):
    twin = copy.deepcopy(model.eval())
    with torch.no_grad():
        for parameter in twin.get_submodule(name).parameters():
            parameter *= 2
    model.get_submodule(name).register_forward_hook(lambda module, inputs, out: 2 * out)
    assert_near(model(X, ENDS), twin(X, ENDS))


def test_a_global_hook_sees_every_sub_module(model):
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda m, *_: seen.append(type(m))):
        model(X, ENDS)
    assert [seen.count(kind) for kind in (GCNConv, Projection, nn.BatchNorm1d)] == [3, 3, 2]


@pytest.mark.parametrize(
    "swap",
    [
        lambda m: m.bns.__setitem__(0, nn.LayerNorm(12)),
        lambda m: m.bns.__setitem__(1, nn.Identity()),
        lambda m: m.bns.__setitem__(0, nn.BatchNorm1d(12, affine=False)),
        lambda m: m.bns.__setitem__(0, nn.BatchNorm1d(12, eps=0.5, momentum=None)),
        lambda m: m.bns.__setitem__(0, nn.BatchNorm1d(12, eps=0.5, momentum=0.7)),
        lambda m: m.bns[0].eval(),
        lambda m: m.convs.__setitem__(1, GCNConv(12, 12, normalize=False, flow="target_to_source")),
        lambda m: setattr(m.convs[1], "lin", nn.Linear(12, 12)),
        lambda m: nn.utils.parametrizations.weight_norm(m.convs[1].lin),
    ],
)
def test_a_swapped_sub_module_is_honoured(model, swap):
    swap(model)
    twin = copy.deepcopy(model)

    def one_by_one(x, ends):
        for conv, bn in zip(twin.convs, twin.bns, strict=False):
            x = bn(conv(x, ends)).relu()
        return twin.convs[-1](x, ends).log_softmax(1)

    assert_all_near(results(model), results(twin, one_by_one))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


@pytest.mark.filterwarnings("ignore")
def test_a_trace_does_not_freeze_the_graph():
    conv, other = GCNConv(6, 3), (torch.randn(9, 6), torch.randint(9, (2, 20)))
    torch.testing.assert_close(torch.jit.trace(conv, (X, ENDS))(*other), conv(*other))
    with pytest.raises(InputError, match="trace"):
        torch.jit.trace(GCN(6, 4, 3, 2, 0.0), (X, ENDS))


def test_a_recorded_gradient_is_the_plain_one_with_shared_weights_and_hooks(both_sizes):
    model, conv = GCN(6, 12, 6, 3, dropout=0), GCNConv(6, 6)
    conv.lin.weight.register_hook(lambda grad: grad / 2)
    weights = conv.lin.weight, model.convs[1].lin.weight, model.bns[0].weight
    out = conv(conv(model(model(X, ENDS), ENDS), ENDS).relu(), ENDS).sin().sum()
    plain = torch.autograd.grad(out, weights, retain_graph=True)
    assert_all_near(torch.autograd.grad(out, weights, create_graph=True), plain)


def test_forward_mode_is_right_even_for_a_weight_that_was_seen_before():
    conv = GCNConv(6, 3)
    conv(X, ENDS, WEIGHT)
    direction, weight = torch.randn(150) * (ENDS[0] != ENDS[1]), WEIGHT.clone().requires_grad_()
    with forward_ad.dual_level():
        out = conv(X, ENDS, forward_ad.make_dual(WEIGHT, direction)).sum()
        found = forward_ad.unpack_dual(out).tangent
    (gradient,) = torch.autograd.grad(conv(X, ENDS, weight).sum(), weight)
    torch.testing.assert_close(found, gradient @ direction, rtol=1e-4, atol=1e-4)
