import copy
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from gcnkit import Adjacency, InputError
from gcnkit.graph.skeletons import SKELETONS
from gcnkit.nn import STGCN

# A triangle with two tails, so that joints 2 and 3 are neighbours equally far from joint 0.
EDGES = [(0, 1), (1, 2), (1, 3), (2, 3), (3, 4)]
HOPS_FROM_0 = torch.tensor([0, 1, 2, 2, 3])


def network(strategy="spatial", widths=(5, 5, 19), **settings):
    """Every parameter and statistic is moved off its start, where a mistake could hide."""
    model = STGCN(2, 3, EDGES, strategy, center=0, widths=widths, **settings)
    with torch.no_grad():
        for name, value in model.state_dict().items():
            if value.is_floating_point() and (value.dim() == 1 or "bias" in name):
                value += 0.3 * torch.rand_like(value)
    return model


def dense_parts(strategy):
    own = torch.eye(5, dtype=torch.float64)
    links = own.clone()
    for a, b in EDGES:
        links[a, b] = links[b, a] = 1
    mean, nearer = links / links.sum(1, keepdim=True), HOPS_FROM_0[None] < HOPS_FROM_0[:, None]
    return {
        "uniform": [mean],
        "distance": [mean * own, mean * (1 - own)],
        "spatial": [mean * own, mean * (1 - own) * ~nearer, mean * nearer],
    }[strategy]


def equations(model, state, x):
    """The network on (N, C, T, V), from its equations, with the channels last."""

    def bn(name, z):
        mean, variance = state[f"{name}.running_mean"], state[f"{name}.running_var"]
        if model.training:
            variance, mean = torch.var_mean(z.flatten(0, -2), 0, correction=0)
        z = (z - mean) / (variance + 1e-5).sqrt()
        return z * state[f"{name}.weight"] + state[f"{name}.bias"]

    def in_time(z, weight, stride):
        padded = F.pad(z, (0, 0, 0, 0, len(weight) // 2, len(weight) // 2))
        return torch.einsum("ntvck,kcd->ntvd", padded.unfold(1, len(weight), stride), weight)

    x = x.permute(0, 2, 3, 1)
    x = bn("input_bn", x.flatten(2)).view(x.shape)
    for k, block in enumerate(model.blocks):
        at, stride = f"blocks.{k}", block.time.stride
        source, target = block.space.edges.edges
        factors = state[f"{at}.space.edges.log_importance"].exp()
        importance = factors.new_zeros(5, 5).index_put((target, source), factors)
        layers = state[f"{at}.space.weight"], state[f"{at}.space.bias"]
        terms = zip(dense_parts(model.strategy), *layers, strict=True)
        z = sum((part * importance) @ (x @ weight + bias) for part, weight, bias in terms)
        z = in_time(bn(f"{at}.space_bn", z).relu(), state[f"{at}.time.weight"], stride)
        z = bn(f"{at}.time_bn", z)
        if k and (stride > 1 or x.shape != z.shape):
            x = bn(f"{at}.skip_bn", in_time(x, state[f"{at}.skip.weight"], stride))
        x = (z + x if k else z).relu()
    return F.linear(x.mean(dim=(1, 2)), state["classifier.weight"], state["classifier.bias"])


def assert_follows_the_equations(model, x, order=1):
    def results(out, inputs):
        grads = torch.autograd.grad(out.sin().sum(), inputs, create_graph=order > 1)
        if order > 1:
            grads = torch.autograd.grad(grads[0].square().sum(), inputs)
        return [tensor.double() for tensor in (out, *grads)]

    names, parameters = zip(*model.named_parameters(), strict=True)
    state = {name: value.double().clone() for name, value in model.state_dict().items()}
    exact = [t.requires_grad_() for t in (x.double().clone(), *map(state.get, names))]
    expected = results(equations(model, state, exact[0]), exact)
    found = results(model(x.requires_grad_()), [x, *parameters])
    tolerance = 1e-10 if x.dtype == torch.float64 else 2e-4
    for name, own, right in zip(("output", "input", *names), found, expected, strict=True):
        assert (own - right).abs().max() <= tolerance * right.abs().max().clamp(min=0.01), name


@pytest.mark.parametrize("strategy", ["uniform", "distance", "spatial"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("training", [True, False])
def test_outputs_and_gradients_follow_the_equations(strategy, dtype, training):
    model = network(strategy).to(dtype).train(training)
    assert_follows_the_equations(model, torch.randn(3, 2, 11, 5, dtype=dtype))


@pytest.mark.usefixtures("many_chunks")
@pytest.mark.parametrize(
    ("clips", "frames", "settings"),
    [
        (1, 7, {}),
        (4, 1, {}),
        (3, 16, {"widths": (16, 32)}),
        (1, 2, {"widths": (1, 70)}),
        (23, 5, {"widths": (3, 3), "strides": (2, 3), "kernel_size": 1}),
    ],
)
def test_awkward_sizes_on_several_threads(clips, frames, settings):
    assert_follows_the_equations(network(**settings), torch.randn(clips, 2, frames, 5))


def test_second_derivatives():
    assert_follows_the_equations(network(), torch.randn(3, 2, 6, 5), order=2)


def test_one_clip_of_one_frame_trains():
    model = network()
    model(torch.randn(1, 2, 1, 5)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_kernels_drop_what_the_plain_path_drops_and_keep_the_same_statistics():
    model, x = network(dropout=0.4), torch.randn(3, 2, 6, 5)
    found = []
    for form in copy.deepcopy(model).double(), model:
        torch.manual_seed(1)
        out = form(x.to(form.classifier.weight))
        out.sin().sum().backward()
        found.append([out, *(p.grad for p in form.parameters()), *form.state_dict().values()])
    assert_close(*found, check_dtype=False, atol=1e-4, rtol=1e-4)
    assert not torch.equal(model(x), out)


def test_a_clip_scores_the_same_alone_and_beside_absent_people():
    model, x = network().eval(), torch.randn(4, 2, 9, 5, 3)
    x[0, ..., 1:] = x[1, ..., 0] = x[2] = 0
    together = model(x)
    assert_close(torch.cat([model(clip[None]) for clip in x]), together)
    assert_close(model(x[[0, 2], ..., 0]), together[[0, 2]])
    assert_close(model(x[1:2, ..., 1:]), together[1:2])
    assert_close(model.embed(x[3:]), model.embed(x[3].movedim(-1, 0)).mean(0, keepdim=True))
    assert model(x[:0]).shape == model(x[:0, ..., 0]).shape == (0, 3)


def test_absent_people_do_not_sway_training():
    model, x = network(), torch.randn(4, 2, 9, 5)
    assert_close(model(torch.stack([torch.zeros_like(x), x], dim=-1)), model(x))


def test_a_missing_value_is_not_hidden():
    x = torch.randn(2, 2, 4, 5)
    x[0, 0, 0, 0] = torch.nan
    assert network().eval()(x).isnan().all(dim=1).tolist() == [True, False]


@pytest.mark.parametrize("training", [True, False])
def test_autocast_and_bfloat16(training):
    model, x = network().train(training), torch.randn(3, 2, 6, 5, 2)
    with torch.autocast("cpu", torch.bfloat16):
        out = model(x)
    out.sum().backward()
    assert_close(out.float(), model(x), atol=0.05, rtol=0.05)
    assert_close(model.bfloat16()(x.bfloat16()), out, atol=0.05, rtol=0.05)


def test_every_tensor_follows_the_device():
    model = network(dropout=0.1).to("meta")
    model(torch.empty(3, 2, 6, 5, device="meta")).sum().backward()
    assert model.edge_importance().is_meta


def test_copies_and_checkpoints_give_the_same_scores():
    model, x = network(), torch.randn(3, 2, 6, 5)
    model(x).sum().backward()
    loaded = network()
    loaded.load_state_dict(model.state_dict())
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded:
        with torch.inference_mode():
            assert torch.equal(other.eval()(x), model.eval()(x))


def test_importance_starts_at_one_and_has_a_row_for_each_receiver():
    model = STGCN(2, 3, Adjacency.from_edges([0, 1], [1, 2], directed=True), widths=(4, 4))
    assert model.edge_importance().tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 1]]
    edges = model.blocks[0].space.edges
    edges.log_importance.data[edges.edges.T.tolist().index([0, 1])] = np.log(3)
    assert model.edge_importance()[1, 0] == pytest.approx(2)
    model.reset_parameters()
    assert model.edge_importance().max() == 1


@pytest.mark.parametrize(
    "graph",
    [EDGES, np.array(EDGES), torch.tensor(EDGES).T, Adjacency.from_edges(*np.transpose(EDGES))],
)
def test_each_form_of_a_graph(graph):
    model = STGCN(2, 3, graph, widths=[4])
    assert model.center == 1
    assert_close(model.graph.normalized("mean").to_dense(torch.float64), *dense_parts("uniform"))


def test_the_default_center_is_in_the_largest_piece():
    assert STGCN(2, 3, [(0, 1), (3, 4), (4, 5)], widths=[4]).center == 4


@pytest.mark.parametrize(
    ("name", "joints", "center"), [("OpenPose", 18, 1), ("NTU", 25, 20), ("coco", 17, 0)]
)
def test_named_skeletons_are_trees_that_can_be_drawn(name, joints, center):
    model, skeleton = STGCN(2, 3, name, widths=[4]), SKELETONS[name.lower()]
    assert (model.graph.num_nodes, model.center) == (joints, center)
    assert model.graph.num_edges == joints - 1
    assert model.graph.hop_distances(center).isfinite().all()
    assert len(set(skeleton.rest_pose)) == joints
    assert all(skeleton.rest_pose[a][0] * skeleton.rest_pose[b][0] >= 0 for a, b in skeleton.edges)


def test_the_papers_network():
    strides = [block.time.stride for block in STGCN(3, 60, "ntu", **STGCN.PAPER).blocks]
    assert strides == [1, 1, 1, 1, 2, 1, 1, 2, 1, 1]


def test_the_benchmarks_plain_form_is_the_same_network(monkeypatch):
    folder = Path(__file__).parents[2] / "benchmarks"
    monkeypatch.syspath_prepend(folder)
    script = runpy.run_path(str(folder / "stgcn.py"))
    model = STGCN(2, script["CLASSES"], EDGES, widths=(4, 4, 8))
    x, y = torch.randn(3, 2, 7, 5, 2), torch.arange(3)
    assert max(script["differences"]([model, script["Plain"](model)], x, y)) < 1e-4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"graph": "kinect"}, "not a known skeleton"),
        ({"graph": torch.eye(5)}, "table of edges"),
        ({"graph": [(0, 1), (1,)]}, "table of edges"),
        ({"graph": [(0, -1)]}, "out of range"),
        ({"strategy": "direction"}, "not a strategy"),
        ({"center": 5}, "center is 5"),
        ({"widths": (4, 4), "strides": (1,)}, "2 widths and 1 strides"),
        ({"widths": 64}, "a list"),
        ({"widths": (4, 0)}, "width is 0"),
        ({"kernel_size": 4}, "odd"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        STGCN(2, 3, **{"graph": EDGES} | settings)


@pytest.mark.parametrize("shape", [(2, 4, 5), (1, 3, 4, 5), (1, 2, 5, 4), (1, 2, 0, 5)])
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(InputError, match="2 channels, frames, 5 joints"):
        network()(torch.zeros(shape))
