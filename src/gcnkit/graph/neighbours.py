"""A graph in any of PyG's forms, for the layers that don't normalise it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph.adjacency import Adjacency
from gcnkit.graph.cache import recall_or_make
from gcnkit.graph.normalization import add_missing_loops
from gcnkit.graph.tensors import (
    AS_GIVEN,
    compiled_product,
    graph_matrix,
    is_edge_index,
    is_sparse_matrix,
    shape_of,
    unwrap,
)
from gcnkit.kernels.cpu.graph.visits import plan_visits
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.grouped import GroupedPattern
from gcnkit.kernels.resident import resident
from gcnkit.ops.plain_edges import PlainEdges
from gcnkit.ops.sorted_edges import SortedEdges

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Neighbours:
    graph: Any  # An edge_index whose first row has the senders, a sparse matrix or an `Adjacency`.
    shape: tuple[int, int]  # Receivers and senders.
    is_listed: bool  # Whether it is an edge_index.
    is_direct: bool  # Whether the CPU's kernels may read it, and the features.

    @staticmethod
    def of(
        graph: Any, size: Any, senders: int, receivers: int | None, reverse: bool, x: Tensor
    ) -> Neighbours | None:
        """None for a form that isn't known here. ``size`` is PyG's: senders, then receivers."""
        is_listed = is_edge_index(graph)
        if is_listed:
            size = graph.sparse_size() if hasattr(graph, "as_tensor") else size
            graph = unwrap(graph).flip(0) if reverse else unwrap(graph)
        elif (isinstance(graph, Adjacency) or is_sparse_matrix(graph)) and not reverse:
            size = shape_of(graph)[::-1]
        else:
            return None
        size = (None, None) if size is None else size
        for given, rows in zip(size, (senders, receivers), strict=True):
            if given is not None and rows is not None and given != rows:
                raise InputError(f"The graph has {given:,} nodes, but the features {rows:,} rows.")
        receivers = size[1] if receivers is None else receivers
        shape = senders if receivers is None else receivers, senders
        is_direct = x.is_cpu and ops.is_eager(x, graph if is_listed else x)
        return Neighbours(graph, shape, is_listed, is_direct)

    @property
    def has_matrix(self) -> bool:
        return self.is_direct or not self.is_listed

    @ops.untraced
    def make_matrix(self, how: str, loop_weight: float = 0.0) -> Csr:
        """That of a ``sum`` or a ``mean``; for a sum, plus ``loop_weight`` times the identity."""
        if self.is_listed:
            matrix = self._recall((how, loop_weight), lambda: self._weigh_edges(how, loop_weight))
        else:
            matrix = graph_matrix(self.graph, None, self.shape[1], AS_GIVEN)
            if how != "sum" or loop_weight:
                weigh = _weigh_matrix if matrix.learned else _weigh_constant
                matrix = weigh(matrix, how, loop_weight)
        plan_visits(matrix.pattern)
        return matrix

    def find_edges(self, loops: int | None = None) -> PlainEdges | SortedEdges:
        """``loops`` replaces the self loops by one at each of the first so many nodes."""
        if not self.has_matrix:
            return PlainEdges.of(self.graph, self.shape[0], loops)
        return self._sort_edges(loops)

    def reduce(self, x: Tensor, how: str) -> Tensor:
        """Each receiver's ``sum``, ``mean`` or ``max`` of its senders' rows."""
        if how != "max" and self.has_matrix:
            return self._multiply(x, how)
        edges = self.find_edges()
        if isinstance(edges, SortedEdges):
            return edges.take_largest(x)
        if (
            how == "max"
            or self.shape[0] != self.shape[1]
            or not (x.is_cpu and ops.may_call_operators())
        ):
            return edges.reduce(x, how)
        sums = compiled_product(self.graph, None, x, AS_GIVEN).to(x.dtype)
        if how == "sum":
            return sums
        return sums / edges.collect(x.new_ones(self.graph.shape[1], 1)).clamp(min=1)

    @ops.untraced
    def _multiply(self, x: Tensor, how: str) -> Tensor:
        return ops.aggregate(self.make_matrix(how), x).to(x.dtype)

    @ops.untraced
    def _sort_edges(self, loops: int | None) -> SortedEdges:
        pattern: Pattern
        if self.is_listed:
            pattern = self._recall((loops,), lambda: self._group(loops or 0, loops is not None))
        else:
            pattern = self.make_matrix("sum").pattern
            pattern = pattern if loops is None else _replace_loops(pattern, loops)
        plan_visits(pattern)
        return SortedEdges(pattern)

    def _recall(self, key: tuple[Any, ...], make: Callable[[], Result]) -> Result:
        return recall_or_make((self.graph.shape, self.shape, *key), (self.graph,), make)

    def _group(self, loops: int, drops_loops: bool) -> GroupedPattern:
        senders, receivers = self.graph.numpy()
        try:
            return GroupedPattern.of_edges(receivers, senders, self.shape, loops, drops_loops)
        except IndexError:
            raise InputError(
                f"The edges go from nodes {senders.min():,} to {senders.max():,}, and to nodes "
                f"{receivers.min():,} to {receivers.max():,}, which is out of range for "
                f"{self.shape[1]:,} senders and {self.shape[0]:,} receivers. Number them from 0."
            ) from None

    def _weigh_edges(self, how: str, loop_weight: float) -> Csr:
        pattern = self._group(self.shape[0] if loop_weight else 0, drops_loops=False)
        values = _share_rows(pattern) if how == "mean" else np.ones(len(pattern.columns))
        if loop_weight:
            values[pattern.starts[1:] - 1] = loop_weight  # An added loop is the last of its row.
        return Csr(pattern, torch.from_numpy(values))


@resident
def _replace_loops(pattern: Pattern, loops: int) -> GroupedPattern:
    return GroupedPattern.of_edges(pattern.rows(), pattern.columns, pattern.shape, loops, True)


def _weigh_matrix(matrix: Csr, how: str, loop_weight: float) -> Csr:
    if how == "mean":  # As in PyG, by the number of entries and not by their weights.
        factors = _share_rows(matrix.pattern)
        return Csr(matrix.pattern, matrix.values * torch.from_numpy(factors).to(matrix.values))
    looped = add_missing_loops(replace(matrix, pattern=replace(matrix.pattern)).merge_edges(), 0.0)
    loops = loop_weight * (looped.pattern.rows() == looped.pattern.columns)
    values = looped.values + torch.from_numpy(loops).to(looped.values)
    return Csr(replace(looped.pattern, route=matrix.pattern.route), values, looped.symmetric)


_weigh_constant = resident(_weigh_matrix)


def _share_rows(pattern: Pattern) -> np.ndarray:
    sizes = pattern.starts[1:] - pattern.starts[:-1]
    return (1 / np.maximum(sizes, 1)).repeat(sizes)
