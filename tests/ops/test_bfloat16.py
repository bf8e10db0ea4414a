"""Activations stored in bfloat16, with sums and weights in float32."""

import dense
import members
import numpy as np
import pytest
import torch
from conv_check import sparse
from dense import assert_near, exact

import gcnkit
from gcnkit import ops
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.kernels.cpu.conv import calls, matrix_units
from gcnkit.kernels.cpu.conv.tiles import TILE
from gcnkit.training.search import choice

BF16 = torch.bfloat16


@pytest.fixture(params=["widened", "matrix units", *["pairs"] * calls.MULTIPLIES_PAIRS])
def each_product(request, monkeypatch):
    """PyTorch's own product stands in for matrix units where the CPU has none."""
    monkeypatch.setattr(calls, "MULTIPLIES_PAIRS", request.param == "pairs")
    monkeypatch.setattr(matrix_units, "are_usable", lambda: request.param == "matrix units")
    monkeypatch.setattr(matrix_units, "ROWS", 64)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(7, 5, 3), (101, 33, 70), (200, 131, 17), (147, 70, 275)]
)
@pytest.mark.parametrize("rate", [0, 0.7])
def test_outputs_and_gradients(each_product, many_chunks, rows, inputs, outputs, rate):
    ends, edge_weight = dense.random_edges(rows, 4 * rows)
    shapes = [(outputs, inputs), outputs, (outputs, inputs), inputs, inputs]
    fast = [torch.randn(rows, inputs).to(BF16), *map(torch.randn, shapes)]
    z, weight, bias, skip, gamma, beta = (tensor.requires_grad_() for tensor in fast)
    dropout, slow = Dropout(rate, torch.tensor(3)), list(map(exact, fast))
    norm = Norm(*ops.batch_moments(z), gamma, beta, 1e-5, True)
    given = sparse(ends, edge_weight, rows), z, weight, bias, skip
    out = ops.graph_conv(*given, Activation(norm, rate > 0, dropout), dtype=BF16)
    assert out.dtype == BF16 and "FusedConv" in out.grad_fn.name()

    h, weight, bias, skip, gamma, beta = slow
    h = (h - h.mean(0)) / (h.var(0, correction=0) + 1e-5).sqrt() * gamma + beta
    kept = reference.keep_mask(dropout, torch.arange(rows)[:, None], torch.arange(inputs))
    h = (h.relu() if rate else h) * kept / (1 - rate)
    expected = dense.matrix(ends, edge_weight, rows) @ h @ weight.T + bias + h @ skip.T
    assert_near(out, expected, 0.01)
    upstream = torch.randn_like(out)
    out.backward(upstream)
    expected.backward(upstream.double())
    for tensor, twin in zip(fast, slow, strict=True):
        assert_near(tensor.grad, twin.grad, 0.01)


@pytest.mark.parametrize("outputs", [31, 96, 97, 130, 161, 192, 200, 256, 257, 530])
def test_small_whole_numbers_are_exact_in_full_and_empty_tiles(each_product, outputs):
    """No sum is rounded here, so that one wrong term shows. The NaNs leave the tiles dirty."""
    rows, inputs = 4 * TILE + 53, 67
    filled = torch.tensor([0.3, 0.9, 0.0, 0.03, 0.2]).repeat_interleave(TILE)[:rows, None]
    z = torch.where(torch.rand(rows, inputs) < filled, torch.randint(1, 3, (rows, inputs)), -1)
    weight, upstream = (torch.randint(-1, 2, s) for s in ((outputs, inputs), (rows, outputs)))
    for factor in torch.nan, 1:
        fast = (z * factor).to(BF16).requires_grad_(), weight.float().requires_grad_()
        out = ops.project(*fast, activation=Activation(relu=True), dtype=BF16)
        out.backward((upstream * factor).to(BF16))
        assert factor == 1 or out.isnan().all()
    assert torch.equal(out.long(), z.relu() @ weight.T)
    assert torch.equal(fast[0].grad.long(), upstream @ weight * (z > 0))
    assert torch.equal(fast[1].grad.long(), upstream.T @ z.relu())


def test_a_sum_is_rounded_once_and_as_pytorch_does():
    x = torch.randn(4001, 19).to(BF16)
    x[7, 0], x[8, 1] = torch.nan, torch.inf
    ends = torch.stack([torch.arange(4001), torch.arange(4001) % 2])
    star = sparse(ends, torch.ones(4001), 4001)
    found, wanted = ops.aggregate(star, x, narrow=True), ops.aggregate(star, x.float()).to(BF16)
    torch.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "job", ["nodes", "directed", "batches", "links", "graphs", "signals", "clips"]
)
def test_each_job_has_nearly_float32s_losses(each_product, monkeypatch, tables, job):
    monkeypatch.setattr(choice, "features_only", lambda *arguments: None)
    made = {"graphs": members.rings_and_chains, "signals": members.signals, "clips": members.clips}
    nodes, edges = made[job](30) if job in made else tables
    options = {
        "directed": {"directed": True},
        "links": {"task": "link"},
        "clips": {"time": "frame"},
    }
    options = options.get(job, {}) | {"graph": "graph" if job in made else None}
    graph = gcnkit.read(nodes, edges=edges, **options)
    settings = {
        "hidden": 16,
        "epochs": 3,
        "lr": 1e-3,
        "batch_size": 300 if job == "batches" else None,
    }
    preset = "auto" if job in made else "arxiv"
    models = [gcnkit.fit(graph, preset, precision=p, **settings) for p in ("bfloat16", "float32")]
    narrow, full = (np.array([e["loss"] for e in model.metrics["history"]]) for model in models)
    assert narrow == pytest.approx(full, rel=0.05) and (narrow != full).any()
