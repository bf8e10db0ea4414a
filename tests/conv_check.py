"""The fused operator's output and gradients, held against the dense mathematics."""

import dense
import torch
from dense import assert_near, exact

from gcnkit import ops
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.kernels.csr import Csr


def sparse(ends, weight, count):
    return Csr.of_entries(ends[1].numpy(), ends[0].numpy(), weight, (count, count))


def check_conv(
    rows, inputs, outputs, norm, relu, rate, with_skip, dtype=torch.float32, device="cpu"
):
    torch.manual_seed(0)
    ends, edge_weight = dense.random_edges(rows, 4 * rows)
    shapes = [(rows, inputs), (outputs, inputs), (outputs,), (outputs, inputs), inputs, inputs]
    fast = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
    slow = [exact(tensor) for tensor in fast]
    stored = torch.randn(inputs, dtype=dtype), torch.rand(inputs, dtype=dtype) + 0.5
    dropout = Dropout(rate, torch.tensor(5 - 2**63)) if rate else None

    z, weight, bias, skip, gamma, beta = (tensor.to(device) for tensor in fast)
    moments = ops.batch_moments(z.float()) if norm == "batch" else [t.to(device) for t in stored]
    normalize = Norm(*moments, gamma, beta, 1e-5, norm == "batch") if norm else None
    activation = Activation(normalize, relu, dropout and Dropout(rate, dropout.key.to(device)))
    matrix = sparse(ends, edge_weight, rows)
    out = ops.graph_conv(matrix, z, weight, bias, skip if with_skip else None, activation).cpu()

    h, weight, bias, skip, gamma, beta = slow
    if norm:
        mean, variance = (h.mean(0), h.var(0, correction=0)) if norm == "batch" else stored
        h = (h - mean) / (variance + 1e-5).sqrt() * gamma + beta
    h = h.relu() if relu else h
    if dropout:
        h = h * reference.keep_mask(dropout, torch.arange(rows)[:, None], torch.arange(inputs))
        h = h / (1 - rate)
    expected = dense.matrix(ends, edge_weight, rows) @ h @ weight.T + bias + with_skip * h @ skip.T

    assert_near(out, expected)
    upstream = torch.randn_like(out)
    out.backward(upstream)
    expected.backward(upstream.double())
    for tensor, twin in zip(fast, slow, strict=True):
        if tensor.grad is None:
            assert twin.grad is None or not twin.grad.any()
        else:
            assert_near(tensor.grad, twin.grad, floor=1)
