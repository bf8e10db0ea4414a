"""Launching the kernels over edges. Each has a twin, which takes the gradient and the result.

The callers have checked the shapes. The pattern has entries, and the tensors are float32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import as_array, as_tensor, in_order_sum
from gcnkit.kernels.cpu.conv.calls import EXP_WORK, MEMORY_WORK, aggregate, column_sums
from gcnkit.kernels.cpu.conv.tiles import Array
from gcnkit.kernels.cpu.edges import attention_kernels as attention
from gcnkit.kernels.cpu.edges import message_kernels as messages
from gcnkit.kernels.cpu.graph.visits import Visits, visit_slots, visit_transposed
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.launch import chunks, launch
from gcnkit.kernels.resident import resident

Gradients = tuple[Tensor | None, ...]

_ABSENT = np.zeros((0, 0), np.float32)


def softmax(pattern: Pattern, slope: float, weights: Tensor | None, *scores: Any) -> Tensor:
    """``scores`` are those of the senders, the receivers and the entries."""
    heads = next(each.shape[1] for each in scores if each is not None)
    out = buffers.matrix(len(pattern.columns), heads)
    factors = (np.ones(1, np.float32), 0) if weights is None else (as_array(weights), 1)
    arrays = _rows(pattern), _as_scores(scores, heads), np.float32(slope), factors, out
    _run(attention.softmax, pattern, 4 * EXP_WORK, *arrays)
    return as_tensor(out)


def softmax_backward(
    pattern: Pattern, slope: float, grad: Tensor, out: Tensor, *scores: Any
) -> Gradients:
    heads = out.shape[1]
    to_receivers, to_entries = buffers.matrix(pattern.shape[0], heads), buffers.matrix(*out.shape)
    given = _rows(pattern), _as_scores(scores, heads), np.float32(slope), as_array(out)
    arrays = *given, as_array(grad), to_entries, to_receivers
    _run(attention.softmax_backward, pattern, 4 * EXP_WORK, *arrays)
    to_senders = None
    if scores[0] is not None:
        to_senders = aggregate(_make_sender_sums(pattern), as_tensor(to_entries), None)
    return to_senders, as_tensor(to_receivers), as_tensor(to_entries)


def sum_weighted(pattern: Pattern, weights: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    return _sum_weighted(visit_slots(pattern), weights, x, bias, _ABSENT, _ABSENT)


def sum_weighted_backward(
    pattern: Pattern, grad: Tensor, out: None, weights: Tensor, x: Tensor, bias: Tensor | None
) -> Gradients:
    to_weights = buffers.matrix(*weights.shape)
    to_x = _sum_weighted(visit_transposed(pattern), weights, grad, None, as_array(x), to_weights)
    return as_tensor(to_weights), to_x, None if bias is None else column_sums(grad)


def score_pairs(
    pattern: Pattern, slope: float, sent: Tensor, own: Tensor, att: Tensor, *term: Any
) -> Tensor:
    """``term`` is the edges' features and their weights."""
    out = buffers.matrix(len(pattern.columns), len(att))
    ends, edges = (as_array(sent), as_array(own)), _as_term(pattern, *term)
    arrays = _rows(pattern), ends, edges, as_array(att).ravel(), np.float32(slope), out
    _run(messages.score_pairs, pattern, _count_message_work(sent, edges), *arrays)
    return as_tensor(out)


def score_pairs_backward(
    pattern: Pattern,
    slope: float,
    grad: Tensor,
    out: None,
    sent: Tensor,
    own: Tensor,
    att: Tensor,
    *term: Any,
) -> Gradients:
    transposed, origins = pattern.transposition
    to_sent, to_own = buffers.matrix(*sent.shape), buffers.matrix(*own.shape)
    ends, edges = (as_array(sent), as_array(own)), _as_term(pattern, *term)
    shared, upstream = (as_array(att).ravel(), np.float32(slope)), as_array(grad)
    to_features, work = _make_feature_gradient(term[0]), 3 * _count_message_work(sent, edges)

    def to_receivers(lo: int, hi: int) -> tuple[Array, Array]:
        to_att, to_weight = np.zeros(att.numel(), np.float32), np.zeros_like(edges[2])
        results = to_own, to_att, (to_features, to_weight)
        given = _rows(pattern), ends, edges, *shared, upstream
        messages.score_pairs_backward(lo, hi, *given, *results)
        return to_att, to_weight

    to_att, to_weight = map(in_order_sum, zip(*_launch(to_receivers, pattern, work), strict=True))
    given = _rows(transposed), ends[::-1], _as_term(transposed, *term), *shared, upstream[origins]
    results = to_sent, np.zeros(0, np.float32), (_ABSENT, _ABSENT)
    _run(messages.score_pairs_backward, transposed, work, *given, *results)
    found = to_sent, to_own, to_att.reshape(att.shape), to_features, to_weight.T
    return tuple(map(as_tensor, found))


def sum_rectified(pattern: Pattern, x: Tensor, *term: Any) -> Tensor:
    out, edges = buffers.matrix(pattern.shape[0], x.shape[1]), _as_term(pattern, *term)
    work = _count_message_work(x, edges)
    _run(messages.sum_rectified, pattern, work, _rows(pattern), as_array(x), edges, out)
    return as_tensor(out)


def sum_rectified_backward(
    pattern: Pattern, grad: Tensor, out: None, x: Tensor, *term: Any
) -> Gradients:
    transposed = pattern.transposition[0]
    edges, to_x = _as_term(transposed, *term), buffers.matrix(*x.shape)
    given = _rows(transposed), as_array(x), edges, as_array(grad), to_x
    to_features = _make_feature_gradient(term[0])

    def run(lo: int, hi: int) -> Array:
        to_weight = np.zeros_like(edges[2])
        messages.sum_rectified_backward(lo, hi, *given, (to_features, to_weight))
        return to_weight

    to_weight = in_order_sum(_launch(run, transposed, 3 * _count_message_work(x, edges)))
    return as_tensor(to_x), as_tensor(to_features), as_tensor(to_weight.T)


def take_largest(pattern: Pattern, x: Tensor) -> Tensor:
    out = buffers.matrix(pattern.shape[0], x.shape[1])
    _run(messages.take_largest, pattern, MEMORY_WORK * x.shape[1], _rows(pattern), as_array(x), out)
    return as_tensor(out)


def take_largest_backward(pattern: Pattern, grad: Tensor, out: Tensor, x: Tensor) -> Gradients:
    transposed, work = pattern.transposition[0], MEMORY_WORK * x.shape[1]
    given = as_array(x), as_array(out)
    shares, to_x = buffers.matrix(*out.shape), buffers.matrix(*x.shape)
    _run(messages.share_among_ties, pattern, work, _rows(pattern), *given, as_array(grad), shares)
    _run(messages.collect_shares, transposed, work, _rows(transposed), *given, shares, to_x)
    return (as_tensor(to_x),)


def _sum_weighted(
    visits: Visits, weights: Tensor, x: Tensor, bias: Tensor | None, partners: Array, dots: Array
) -> Tensor:
    rows, width = len(visits.starts) - 1, x.shape[1]
    out, moved = buffers.matrix(rows, width), buffers.matrix(len(visits.values), weights.shape[1])
    base = np.zeros(width, np.float32) if bias is None else as_array(bias)
    arrays = tuple(visits), as_array(weights), moved, as_array(x), base, out, partners, dots
    cuts = chunks(rows, MEMORY_WORK * width, visits.starts, MEMORY_WORK * width)
    launch(lambda lo, hi: attention.sum_weighted(lo, hi, *arrays), cuts)
    return as_tensor(out)


@resident
def _make_sender_sums(pattern: Pattern) -> Csr:
    """The matrix that adds up each sender's entries."""
    transposed, origins = pattern.transposition
    shape = pattern.shape[1], len(origins)
    return Csr(Pattern(transposed.starts, origins, shape), torch.ones(len(origins), device="cpu"))


def _as_scores(scores: tuple[Tensor | None, ...], heads: int) -> Any:
    zeros = np.zeros((1, heads), np.float32)
    arrays = (zeros if each is None else as_array(each) for each in scores)
    return *arrays, *(0 if each is None else heads for each in scores)


def _run(kernel: Callable[..., None], pattern: Pattern, entry_work: int, *arrays: Any) -> None:
    _launch(lambda lo, hi: kernel(lo, hi, *arrays), pattern, entry_work)


def _launch(run: Callable[[int, int], Any], pattern: Pattern, entry_work: int) -> list[Any]:
    return launch(run, chunks(pattern.shape[0], entry_work, pattern.starts, entry_work))


def _rows(pattern: Pattern) -> attention.Rows:
    return pattern.starts, pattern.columns


def _as_optional(tensor: Tensor | None) -> Array:
    return _ABSENT if tensor is None else as_array(tensor)


def _as_term(pattern: Pattern, features: Tensor | None, weight: Tensor | None) -> messages.Term:
    if features is None:
        return np.zeros(0, np.int32), _ABSENT, _ABSENT
    assert pattern.edges is not None
    return pattern.edges.ids, as_array(features), _as_optional(None if weight is None else weight.T)


def _make_feature_gradient(features: Tensor | None) -> Array:
    """Zeros, since an edge that was dropped has no entry."""
    is_wanted = features is not None and features.requires_grad
    return np.zeros(features.shape, np.float32) if is_wanted else _ABSENT  # type: ignore[union-attr]


def _count_message_work(x: Tensor, term: messages.Term) -> int:
    return x.shape[1] * (2 * MEMORY_WORK + 4 * len(term[2]))
