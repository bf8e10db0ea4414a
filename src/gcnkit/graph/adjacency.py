"""The graph type."""

from __future__ import annotations

from dataclasses import replace
from typing import overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gcnkit import ops
from gcnkit.errors import InputError, check_number
from gcnkit.graph.edge_list import edge_list_matrix
from gcnkit.graph.hops import MAX_PAIRS, all_distances, distances_from, within_hops
from gcnkit.graph.normalization import Normalization, add_missing_loops, normalize, power, row_sums
from gcnkit.graph.partitions import Strategy, partition
from gcnkit.kernels.csr import Csr


class Adjacency:
    """A graph as an immutable sparse matrix. Row ``i`` holds the edges that node ``i`` receives.

    Make one with `from_edges`.
    """

    def __init__(
        self, matrix: Csr, directed: bool, normalization: Normalization | None = None
    ) -> None:
        if not isinstance(matrix, Csr):
            raise TypeError("Make an Adjacency with Adjacency.from_edges(source, target).")
        self._matrix = matrix
        self._directed = directed
        self._normalization = normalization
        self._normalized_forms: dict[tuple[str, float], Adjacency] = {}

    @classmethod
    @ops.untraced
    def from_edges(
        cls,
        source: ArrayLike | Tensor,
        target: ArrayLike | Tensor,
        num_nodes: int | None = None,
        weight: ArrayLike | Tensor | None = None,
        directed: bool = False,
    ) -> Adjacency:
        """The graph with an edge from each ``source[k]`` to ``target[k]``; nodes count from 0.

        Without weights, an edge that is listed twice is one edge. With weights, repeats of an
        ordered pair add up, and an undirected pair takes the larger of its two directions.

        Args:
            source: The sender of each edge, (edges,).
            target: Its receiver, (edges,).
            num_nodes: By default, one more than the largest end.
            weight: Each edge's weight, (edges,). Gradients reach a tensor that asks for them.
            directed: Without it, every edge runs both ways.

        Returns:
            The graph, which is not normalised yet.
        """
        return cls(edge_list_matrix(source, target, num_nodes, weight, directed), directed)

    @property
    def matrix(self) -> Csr:
        """For the package's own use. In a block of a larger graph, it need not be square."""
        return self._matrix

    @property
    def num_nodes(self) -> int:
        """The number of nodes, with those that have no edge."""
        return self.matrix.shape[0]

    @property
    def num_edges(self) -> int:
        """Distinct edges, without self loops. An undirected edge counts once."""
        pattern = self.matrix.pattern
        count = int(np.count_nonzero(pattern.rows() != pattern.columns))
        return count if self._directed else count // 2

    @property
    def directed(self) -> bool:
        """Whether an edge's source is told from its target."""
        return self._directed

    @property
    def normalization(self) -> Normalization | None:
        """How this matrix was normalised, or None."""
        return self._normalization

    def normalized(self, kind: Normalization = "symmetric", self_loops: bool = True) -> Adjacency:
        """With Ã = A + I and D its row sums: D^-½ Ã D^-½, D⁻¹ Ã (``mean``) or Ã (``sum``).

        A node that has a self loop keeps it, and gets no second one.

        Args:
            kind: ``symmetric``, ``mean`` or ``sum``.
            self_loops: Without them, Ã is A.

        Returns:
            A new graph, which layers use as it is.
        """
        return self.normalized_with_loops(kind, 1.0 if self_loops else 0.0)

    @ops.untraced
    def to_dense(self, dtype: torch.dtype | None = None) -> Tensor:
        """Write the graph out in full.

        Args:
            dtype: That of the result.

        Returns:
            A (nodes, nodes) matrix, in which a row is a receiving node.
        """
        return self.matrix.to_dense(dtype or torch.get_default_dtype())

    @ops.untraced
    def degree_power(self, exponent: float, self_loops: bool = True) -> Adjacency:
        """Raise the degrees to a power. A node of degree 0 gets 0.

        Args:
            exponent: The power, such as -0.5.
            self_loops: Sum the rows of A + I, not of A. A normalised matrix gets no further loops.

        Returns:
            The diagonal matrix D^exponent.
        """
        looped = self_loops and self._normalization is None
        degrees = row_sums(add_missing_loops(self.matrix, 1.0) if looped else self.matrix)
        nodes = np.arange(self.num_nodes)
        diagonal = Csr.of_entries(nodes, nodes, power(degrees, exponent), self.matrix.shape, True)
        return Adjacency(diagonal, directed=False, normalization="sum")

    @ops.untraced
    def hop_distances(self, center: int | None = None) -> Tensor:
        """Count the fewest edges between nodes. Where there is no path, that is infinity.

        Args:
            center: The node to count from.

        Returns:
            The hops to each node, (nodes,). Without a center, those from each column's node to each
            row's, (nodes, nodes).
        """
        matrix = self.matrix
        hops = all_distances(matrix) if center is None else distances_from(matrix, center, True)
        return torch.as_tensor(hops, dtype=torch.get_default_dtype())

    @ops.untraced
    def within_hops(self, max_hops: int, decay: float = 1.0) -> Adjacency:
        """Also join the nodes that a short path joins.

        Args:
            max_hops: The longest such path.
            decay: An edge's weight is ``decay ** (hops - 1)``.

        Returns:
            A new graph.
        """
        check_number("decay", decay, 0.0, 1.0, prefix="")
        reach, hops = within_hops(self._raw_matrix(), max_hops)
        return self.with_matrix(_scale_entries(reach, decay ** np.maximum(hops - 1, 0)))

    @ops.untraced
    def distance_weighted(self, center: int, decay: float = 0.5) -> Adjacency:
        """Weaken the edges that are far from one node. Hops ignore direction.

        Args:
            center: That node. An edge that has no path to it gets the weight 0.
            decay: A weight is multiplied by ``decay ** hops``, counted to the edge's nearer end.

        Returns:
            A new graph.
        """
        check_number("decay", decay, 0.0, 1.0, prefix="")
        distance = distances_from(self.matrix, center, False)
        pattern = self.matrix.pattern
        hops = np.minimum(distance[pattern.rows()], distance[pattern.columns])
        return self.with_matrix(
            _scale_entries(self.matrix, np.where(np.isinf(hops), 0, decay**hops))
        )

    @ops.untraced
    def partition(
        self, strategy: Strategy, center: int | None = None, max_hops: int = 1
    ) -> tuple[Adjacency, ...]:
        """Split each node's neighbours into parts, for a `PartitionedConv`.

        Args:
            strategy: ``uniform``: one part. ``distance``: one for each hop count, from 0.
                ``spatial``: the node itself, neighbours at least as far from ``center``, and nearer
                ones. Those add up to the mean matrix. ``direction``: the node itself, incoming
                edges and outgoing edges, each normalised alone.
            center: The node that ``spatial`` measures from.
            max_hops: How far the neighbours reach.

        Returns:
            A mean-normalised graph for each part.
        """
        directed = self._directed or strategy == "spatial"
        parts = partition(self._raw_matrix(), strategy, center, max_hops)
        return tuple(Adjacency(part, directed, "mean") for part in parts)

    @overload
    def __matmul__(self, x: Tensor) -> Tensor: ...
    @overload
    def __matmul__(self, x: np.ndarray) -> np.ndarray: ...
    @overload
    def __matmul__(self, x: Adjacency) -> Adjacency: ...
    @ops.untraced
    def __matmul__(self, x: Tensor | np.ndarray | Adjacency) -> Tensor | np.ndarray | Adjacency:
        """Each node's weighted sum of x over its neighbours; x is (nodes,) or (..., nodes, C).

        With another `Adjacency`, the matrix product. If either is normalised, so is the result.
        """
        if isinstance(x, Adjacency):
            return self._multiply(x)
        if not isinstance(x, Tensor):
            return (self @ torch.from_numpy(np.array(x))).numpy(force=True)
        if x.dim() == 1:
            return (self @ x[:, None])[:, 0]
        if x.is_complex():
            raise InputError("Complex features are not supported.")
        return ops.aggregate(self.matrix, x if x.is_floating_point() else x * 1.0)

    def __repr__(self) -> str:
        return (
            f"Adjacency(num_nodes={self.num_nodes}, num_edges={self.num_edges}, "
            f"directed={self._directed}, normalization={self._normalization!r})"
        )

    def with_matrix(self, matrix: Csr) -> Adjacency:
        return Adjacency(matrix, self._directed, self._normalization)

    def _multiply(self, right: Adjacency) -> Adjacency:
        if right.num_nodes != self.num_nodes:
            raise InputError(
                f"A graph of {self.num_nodes:,} nodes can't multiply one of {right.num_nodes:,}. "
                "Give both the same num_nodes."
            )
        degrees = np.diff(right.matrix.pattern.starts)
        if (paths := int(degrees[self.matrix.pattern.columns].sum())) > MAX_PAIRS:
            raise InputError(
                f"That could be {paths:,} pairs of nodes, over {MAX_PAIRS:,}. "
                "Multiply the features first: a @ (b @ x)."
            )
        is_raw = self._normalization is None and right.normalization is None
        return Adjacency(self.matrix.multiply(right.matrix), True, None if is_raw else "sum")

    def _raw_matrix(self) -> Csr:
        if self._normalization is not None:
            raise InputError(
                f"This Adjacency is normalized already ({self._normalization}). "
                "Use the one that it was made from."
            )
        return self.matrix

    @ops.untraced
    def normalized_with_loops(self, kind: Normalization, loop_weight: float) -> Adjacency:
        raw = self._raw_matrix()
        if (known := self._normalized_forms.get((kind, loop_weight))) is not None:
            return known
        matrix = add_missing_loops(raw, loop_weight) if loop_weight else raw
        form = Adjacency(normalize(matrix, kind), self._directed, kind)
        if not self.matrix.learned:  # An autograd graph serves one backward pass only.
            self._normalized_forms[kind, loop_weight] = form
        return form


def _scale_entries(matrix: Csr, factors: np.ndarray) -> Csr:
    return replace(matrix, values=matrix.values * torch.from_numpy(factors * 1.0).to(matrix.values))
