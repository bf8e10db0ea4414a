"""The graph type."""

from __future__ import annotations

import operator
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gcnkit import ops
from gcnkit.errors import InputError, warn
from gcnkit.graph.normalization import Normalization, add_missing_loops, normalize
from gcnkit.kernels import reference
from gcnkit.kernels.csr import MAX_SIDE, Csr, Pattern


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
        """
        senders, receivers = _indices(source, "source"), _indices(target, "target")
        if len(senders) != len(receivers):
            raise InputError(f"There are {len(senders):,} sources but {len(receivers):,} targets.")
        count = node_count(senders, receivers, num_nodes)
        with torch.inference_mode(False):
            if weight is None:
                return cls(_unweighted(senders, receivers, count, directed), directed)
            values = _weights(weight, len(senders))
            matrix = Csr.of_entries(receivers, senders, values, (count, count))
            return cls(matrix if directed else _larger_direction(matrix), directed)

    @property
    def num_nodes(self) -> int:
        return self._matrix.shape[0]

    @property
    def num_edges(self) -> int:
        """Distinct edges, without self loops. An undirected edge counts once."""
        pattern = self._matrix.pattern
        count = int(np.count_nonzero(pattern.rows() != pattern.columns))
        return count if self._directed else count // 2

    @property
    def directed(self) -> bool:
        return self._directed

    @property
    def normalization(self) -> Normalization | None:
        """How this matrix was normalised, or None."""
        return self._normalization

    def normalized(self, kind: Normalization = "symmetric", self_loops: bool = True) -> Adjacency:
        """With Ã = A + I and D its row sums: D^-½ Ã D^-½, D⁻¹ Ã (``mean``) or Ã (``sum``).

        A node that has a self loop keeps it, and gets no second one.
        """
        return self._normalized(kind, 1.0 if self_loops else 0.0)

    def to_dense(self, dtype: torch.dtype | None = None) -> Tensor:
        """The nodes by nodes matrix, in which a row is a receiving node."""
        values = self._matrix.values.to(dtype or torch.get_default_dtype())
        rows, columns = reference.entries(self._matrix.pattern, values.device)
        return values.new_zeros(self._matrix.shape).index_put((rows, columns), values)

    @overload
    def __matmul__(self, x: Tensor) -> Tensor: ...
    @overload
    def __matmul__(self, x: np.ndarray) -> np.ndarray: ...
    def __matmul__(self, x: Tensor | np.ndarray) -> Tensor | np.ndarray:
        """Each node's weighted sum of x over its neighbours; x is (nodes,) or (..., nodes, C)."""
        if not isinstance(x, Tensor):
            return (self @ torch.from_numpy(np.array(x))).numpy(force=True)
        if x.dim() == 1:
            return (self @ x[:, None])[:, 0]
        if x.is_complex():
            raise InputError("Complex features are not supported.")
        return ops.aggregate(self._matrix, x if x.is_floating_point() else x * 1.0)

    def __repr__(self) -> str:
        return (
            f"Adjacency(num_nodes={self.num_nodes}, num_edges={self.num_edges}, "
            f"directed={self._directed}, normalization={self._normalization!r})"
        )

    def _normalized(self, kind: Normalization, loop_weight: float) -> Adjacency:
        if self._normalization is not None:
            raise InputError(
                f"This Adjacency is normalized already ({self._normalization}). "
                "Normalize the one that it was made from."
            )
        if (known := self._normalized_forms.get((kind, loop_weight))) is not None:
            return known
        with torch.inference_mode(False):
            matrix = add_missing_loops(self._matrix, loop_weight) if loop_weight else self._matrix
            form = Adjacency(normalize(matrix, kind), self._directed, kind)
        if not self._matrix.learned:  # An autograd graph serves one backward pass only.
            self._normalized_forms[kind, loop_weight] = form
        return form


def node_count(senders: np.ndarray, receivers: np.ndarray, num_nodes: int | None) -> int:
    """The number of nodes, after checking that every edge joins two of them."""
    if num_nodes is None:
        count = max(int(senders.max()), int(receivers.max()), 0) + 1 if len(senders) else 0
    else:
        count = operator.index(num_nodes)
    if not 0 <= count <= MAX_SIDE:
        raise InputError(f"A graph has 0 to {MAX_SIDE:,} nodes, not {count:,}.")
    for name, ends in ("source", senders), ("target", receivers):
        if len(ends) and not 0 <= ends.min() <= ends.max() < count:
            edge = int(np.flatnonzero((ends < 0) | (ends >= count))[0])
            raise InputError(
                f"Edge {edge:,} has the {name} {ends[edge]}, which is out of range for "
                f"{count:,} nodes. Number the nodes from 0 to {count - 1:,}."
            )
    return count


def _indices(given: Any, name: str) -> np.ndarray:
    ends = given.numpy(force=True) if isinstance(given, Tensor) else np.asarray(given)
    if ends.ndim != 1 or (len(ends) and ends.dtype.kind not in "iu"):
        raise InputError(
            f"The {name} must be a list of whole node numbers, not {ends.dtype} values of shape "
            f"{ends.shape}. For other ids, use gcnkit.read."
        )
    return ends if len(ends) else ends.astype(np.int64)


def _weights(given: Any, count: int) -> Tensor:
    weight = given if isinstance(given, Tensor) else torch.from_numpy(np.array(given, np.float64))
    if weight.shape != (count,):
        raise InputError(f"There are {count:,} edges, but weights of shape {tuple(weight.shape)}.")
    if not weight.isfinite().all():
        edge = int(torch.nonzero(~weight.isfinite())[0])
        raise InputError(f"Edge {edge:,} has the weight {weight[edge].item()}. Use finite weights.")
    return weight.to(torch.float32 if weight.is_mps else torch.float64)


def _unweighted(senders: np.ndarray, receivers: np.ndarray, count: int, directed: bool) -> Csr:
    if not directed:
        ends = [senders.astype(np.int32), receivers.astype(np.int32)]
        senders, receivers = np.concatenate(ends), np.concatenate(ends[::-1])
    pattern, _ = Pattern.of_entries(receivers, senders, (count, count))
    ones = torch.from_numpy(np.ones(1)).expand(len(pattern.columns))
    return Csr(pattern, ones, symmetric=not directed)


def _larger_direction(matrix: Csr) -> Csr:
    rows, columns = matrix.pattern.rows(), matrix.pattern.columns
    pattern, slots = Pattern.of_entries(
        np.append(rows, columns), np.append(columns, rows), matrix.shape
    )
    both = matrix.values.repeat(2)
    index = torch.as_tensor(slots, dtype=torch.int64, device=both.device)
    larger = both.new_full((len(pattern.columns),), -torch.inf).scatter_reduce(
        0, index, both, "amax"
    )
    if differing := int((~torch.isclose(larger[index], both, rtol=1e-6, atol=0)).sum()) // 2:
        warn(
            f"{differing:,} of the node pairs have a different weight in each direction, and the "
            "larger was taken. To keep both, pass --directed (directed=True)."
        )
    return Csr(pattern, larger, symmetric=True)
