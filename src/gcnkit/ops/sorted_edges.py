"""The operations of `PlainEdges` on a pattern, in kernels that make no edges by width matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.kernels.cpu.edges import calls as cpu
from gcnkit.kernels.csr import Pattern
from gcnkit.ops.dispatch import fused_kernels
from gcnkit.ops.fused import Operator
from gcnkit.ops.plain_edges import PlainEdges


@dataclass(frozen=True, eq=False)
class SortedEdges:
    """The entries are the pattern's. Tensors that the kernels can't take go the plain way."""

    pattern: Pattern

    def arrange(self, listed: Tensor) -> Tensor:
        assert self.pattern.edges is not None
        _check_shape(listed, self.pattern.edges.count, None)
        return listed.index_select(0, torch.from_numpy(self.pattern.edges.ids).to(listed.device))

    def list_entries(self, values: Tensor) -> tuple[Tensor, Tensor]:
        assert self.pattern.edges is not None
        order = torch.from_numpy(np.argsort(self.pattern.edges.ids)).to(values.device)
        ends, values = self._make_plain(values.device).list_entries(values)
        return ends[:, order], values[order]

    def take_largest(self, x: Tensor) -> Tensor:
        _check_shape(x, self.pattern.shape[1], None)
        kernels = cpu.take_largest, cpu.take_largest_backward
        return self._run(kernels, partial(PlainEdges.reduce, how="max"), (), (x,), True)

    def softmax(
        self,
        slope: float,
        weights: Tensor | None,
        of_senders: Tensor | None,
        of_receivers: Tensor | None,
        of_entries: Tensor | None,
    ) -> Tensor:
        scores = of_senders, of_receivers, of_entries
        first = next(each for each in scores if each is not None)
        counts = *self.pattern.shape[::-1], len(self.pattern.columns)
        for each, rows in zip(scores, counts, strict=True):
            _check_shape(each, rows, first.shape[-1])
        if weights is not None and (weights.requires_grad or not self._is_fusable(*scores)):
            return self._make_plain(first.device).softmax(slope, weights, *scores)

        def forward(pattern: Pattern, slope: float, *scores: Any) -> Tensor:
            return cpu.softmax(pattern, slope, weights, *scores)

        def plain(edges: PlainEdges, slope: float, *scores: Any) -> Tensor:
            return edges.softmax(slope, weights, *scores)

        return self._run((forward, cpu.softmax_backward), plain, (slope,), scores, True)

    def sum_weighted(self, weights: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
        _check_shape(weights, len(self.pattern.columns), None)
        _check_shape(x, self.pattern.shape[1], x.shape[-1] // weights.shape[1] * weights.shape[1])
        _check_shape(None if bias is None else bias[None], 1, x.shape[1])
        kernels = cpu.sum_weighted, cpu.sum_weighted_backward
        return self._run(kernels, PlainEdges.sum_weighted, (), (weights, x, bias))

    def score_pairs(
        self,
        slope: float,
        sent: Tensor,
        own: Tensor,
        att: Tensor,
        features: Tensor | None,
        weight: Tensor | None,
    ) -> Tensor:
        _check_shape(sent, self.pattern.shape[1], att.numel())
        _check_shape(own, self.pattern.shape[0], att.numel())
        self._check_features(features, weight, att.numel())

        def plain(edges: PlainEdges, *given: Any) -> Tensor:
            slope, sent, own, att, features, weight = given
            return edges.score_pairs(slope, sent, own, att, self._arrange_any(features), weight)

        kernels = cpu.score_pairs, cpu.score_pairs_backward
        return self._run(kernels, plain, (slope,), (sent, own, att, features, weight))

    def sum_rectified(self, x: Tensor, features: Tensor, weight: Tensor | None) -> Tensor:
        _check_shape(x, self.pattern.shape[1], None)
        self._check_features(features, weight, x.shape[1])

        def plain(edges: PlainEdges, x: Tensor, features: Tensor, weight: Any) -> Tensor:
            return edges.sum_rectified(x, self.arrange(features), weight)

        kernels = cpu.sum_rectified, cpu.sum_rectified_backward
        return self._run(kernels, plain, (), (x, features, weight))

    def _run(
        self,
        kernels: tuple[Callable[..., Any], Callable[..., Any]],
        plain: Callable[..., Tensor],
        settings: tuple[float, ...],
        inputs: tuple[Tensor | None, ...],
        keeps_result: bool = False,
    ) -> Tensor:
        device = next(each for each in inputs if each is not None).device

        def run_plain(*given: Tensor | None) -> Tensor:
            return plain(self._make_plain(device), *settings, *given)

        if not self._is_fusable(*inputs):
            return run_plain(*inputs)
        forward, backward = (partial(kernel, self.pattern, *settings) for kernel in kernels)
        return Operator(forward, backward, run_plain, keeps_result).apply(*inputs)

    def _is_fusable(self, *inputs: Tensor | None) -> bool:
        given = [each for each in inputs if each is not None]
        is_empty = not len(self.pattern.columns) or not all(each.numel() for each in given)
        return given[0].is_cpu and not is_empty and fused_kernels(*given) is not None

    def _make_plain(self, device: torch.device) -> PlainEdges:
        ends = self.pattern.columns_on(device).long(), self.pattern.rows_on(device).long()
        return PlainEdges(*ends, self.pattern.shape[0])

    def _arrange_any(self, listed: Tensor | None) -> Tensor | None:
        return None if listed is None else self.arrange(listed)

    def _check_features(self, features: Tensor | None, weight: Tensor | None, width: int) -> None:
        if features is not None:
            assert self.pattern.edges is not None
            _check_shape(weight, width, None)
            columns = width if weight is None else weight.shape[1]
            _check_shape(features, self.pattern.edges.count, columns)


def _check_shape(matrix: Tensor | None, rows: int, width: int | None) -> None:
    """Kernels check no bounds."""
    if matrix is None:
        return
    if matrix.dim() != 2 or matrix.shape[0] != rows or width not in (None, matrix.shape[1]):
        wanted = f"({rows}, {'width' if width is None else width})"
        raise InputError(f"A tensor has shape {tuple(matrix.shape)}, but {wanted} is needed.")
