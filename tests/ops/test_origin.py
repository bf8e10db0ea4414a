"""A first layer on constant rows, whose gradient is summed within the second layer's pass."""

import dense
import pytest
import torch
from conv_check import sparse
from dense import assert_near, exact

import gcnkit
from gcnkit import ops
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.ops import origin
from gcnkit.training.search import choice


@pytest.mark.parametrize(
    ("rows", "features", "hidden", "outputs"),
    [(7, 3, 5, 2), (97, 17, 9, 40), (301, 128, 70, 33), (250, 150, 129, 130)],
)
@pytest.mark.parametrize("norm", [None, "batch", "stored"])
@pytest.mark.parametrize(("relu", "rate"), [(False, 0), (True, 0), (True, 0.6)])
def test_outputs_and_gradients(
    monkeypatch, many_chunks, rows, features, hidden, outputs, norm, relu, rate
):
    monkeypatch.setattr(origin, "LEAST_CELLS", 0)
    monkeypatch.setattr(origin, "BLOCK", 50)
    ends, edge_weight = dense.random_edges(rows, 4 * rows)
    x, stored = 2 + torch.randn(rows, features), (torch.randn(hidden), torch.rand(hidden) + 0.5)
    shapes = [(hidden, features), *[hidden] * 3, (outputs, hidden), outputs, (outputs, hidden)]
    fast = [torch.randn(shape, requires_grad=True) for shape in shapes]
    slow, dropout = list(map(exact, fast)), Dropout(rate, torch.tensor(3))

    first, first_bias, gamma, beta, *second = fast
    z = ops.project(x, first, first_bias)
    ops.ConstantRows(x).mark(z, first, first_bias)
    moments = ops.batch_moments(z) if norm == "batch" else stored
    normalize = norm and Norm(*moments, gamma, beta, 1e-5, norm == "batch")
    activation = Activation(normalize, relu, dropout)
    out = ops.graph_conv(sparse(ends, edge_weight, rows), z, *second, activation)
    assert "ConvOfOrigin" in out.grad_fn.name()

    first, first_bias, gamma, beta, weight, bias, skip = slow
    h = x.double() @ first.T + first_bias
    if norm:
        mean, variance = (h.mean(0), h.var(0, correction=0)) if norm == "batch" else stored
        h = (h - mean) / (variance + 1e-5).sqrt() * gamma + beta
    kept = reference.keep_mask(dropout, torch.arange(rows)[:, None], torch.arange(hidden))
    h = (h.relu() if relu else h) * kept / (1 - rate)
    expected = dense.matrix(ends, edge_weight, rows) @ h @ weight.T + bias + h @ skip.T
    assert_near(out, expected)
    upstream = torch.randn_like(out)
    out.backward(upstream)
    expected.backward(upstream.double())
    scale = slow[0].grad.abs().max().item()  # Under BatchNorm, the first bias's gradient is 0.
    for tensor, twin in zip(fast, slow, strict=True):
        assert (tensor.grad is None) == (twin.grad is None)
        if twin.grad is not None:
            assert_near(tensor.grad, twin.grad, floor=scale)


@pytest.mark.parametrize("directed", [False, True])
def test_training_has_the_same_losses_with_it(monkeypatch, tables, directed):
    monkeypatch.setattr(choice, "features_only", lambda *arguments: None)
    graph, losses = gcnkit.read(tables[0], edges=tables[1], directed=directed), []
    passes, backward = [], origin.Origin.backward
    monkeypatch.setattr(origin.Origin, "backward", lambda *a: passes.append(1) or backward(*a))
    for least in 2**62, 0:
        monkeypatch.setattr(origin, "LEAST_CELLS", least)
        history = gcnkit.fit(graph, "arxiv", hidden=48, epochs=8).metrics["history"]
        losses.append([epoch["loss"] for epoch in history])
        assert bool(passes) == (least == 0)
    assert losses[1] == pytest.approx(losses[0], abs=1e-4)
