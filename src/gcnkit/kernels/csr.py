"""Sparse matrices in the form that kernels read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.kernels.cpu.graph.sorting import sort_entries
from gcnkit.kernels.listed_edges import ListedEdges
from gcnkit.kernels.resident import resident
from gcnkit.kernels.segments import ranges, starts_of

MAX_SIDE = 2**31 - 1  # Column numbers are stored in 32 bits.


LEAST_ROUTED = 2**15  # Rows. Fewer are found in cache in any order.


@dataclass(eq=False)
class Route:
    """The order in which kernels visit the rows of a user's graph, and those of its transpose."""

    was_differentiated: bool = False
    order: np.ndarray | None = None

    @staticmethod
    def for_shape(shape: tuple[int, int]) -> Route | None:
        return Route() if shape[0] == shape[1] >= LEAST_ROUTED else None


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix's entries are: row ``r`` has the columns ``columns[starts[r]:starts[r+1]]``.

    Without ``edges``, a row has each column at most once. With them, parallel edges stay apart,
    and each row is in their order. So nothing may count on a row's columns being sorted, which
    they aren't in a sampled block either.

    Kernels check no bounds, so whatever makes a pattern must keep its columns in range.
    """

    starts: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]
    edges: ListedEdges | None = None
    route: Route | None = None

    def __post_init__(self) -> None:
        if self.edges is not None and self.edges.ids.shape != self.columns.shape:
            raise ValueError(f"{len(self.columns)} entries got {len(self.edges.ids)} edges")

    @staticmethod
    def of_entries(
        rows: np.ndarray,
        columns: np.ndarray,
        shape: tuple[int, int],
        edges: ListedEdges | None = None,
    ) -> tuple[Pattern, np.ndarray]:
        """The pattern, and each entry's slot in it. Without ``edges``, repeats share a slot."""
        _check_bounds(rows, shape[0])
        _check_bounds(columns, shape[1])
        if rows.shape != columns.shape:
            raise ValueError(f"{rows.shape} rows got {columns.shape} columns")
        if edges is None:
            starts, distinct, slots = sort_entries(rows, columns, shape)
            return Pattern(starts, distinct, shape), slots
        if edges.ids.shape != rows.shape:
            raise ValueError(f"{len(rows)} entries got {len(edges.ids)} edges")
        if len(rows) > MAX_SIDE:
            raise ValueError(f"a sparse matrix keeps at most {MAX_SIDE:,} edges apart")
        starts, order = edges.sort_into_rows(rows, shape[0])
        pattern = Pattern(starts, columns[order].astype(np.int32), shape, edges.take(order))
        return pattern, _invert(order)

    @staticmethod
    def of_links(rows: np.ndarray, columns: np.ndarray, size: int, both_ways: bool) -> Pattern:
        """A square pattern. With no slots to keep track of, one sort of the pairs is quicker."""
        _check_bounds(rows, size)
        _check_bounds(columns, size)
        ends = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
        sides = np.empty((2 if both_ways else 1, len(rows)), np.int64)
        for k, side in enumerate(sides):
            side[:] = ends[k]
            side <<= 32
            side |= ends[1 - k]
        pairs = sides.ravel()
        pairs.sort()
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])[: len(pairs)]]
        starts = pairs.searchsorted(np.arange(size + 1, dtype=np.int64) << 32)
        return Pattern(starts.astype(np.int64), pairs.astype(np.int32), (size, size))

    def note_differentiation(self) -> Route | None:
        if self.route is not None:
            self.route.was_differentiated = True
        return self.route

    def edges_at(self, slots: np.ndarray | slice) -> ListedEdges | None:
        return None if self.edges is None else self.edges.take(slots)

    def check_merged(self, action: str) -> None:
        """Refuse an action whose result would lose the listed edges."""
        if self.edges is not None:
            raise ValueError(f"{action} would merge listed edges. Call Csr.merge_edges first.")

    def corner(self, size: int) -> tuple[Pattern, np.ndarray]:
        """The first ``size`` rows and columns, and the slot here of each of their entries."""
        kept = np.flatnonzero(self.columns[: self.starts[size]] < size)
        starts = kept.searchsorted(self.starts[: size + 1]).astype(np.int64)
        return Pattern(starts, self.columns[kept], (size, size), self.edges_at(kept)), kept

    def slots_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slots of these rows' entries, after where each row starts in that list."""
        sizes = self.starts[rows + 1] - self.starts[rows]
        return starts_of(sizes), ranges(self.starts[rows], sizes)

    def blocks(self, nodes: np.ndarray) -> tuple[Pattern, np.ndarray]:
        """Some diagonal blocks, whose ``nodes`` are listed end to end, and their entries' slots."""
        starts, slots = self.slots_of(nodes)
        columns = self.columns[slots] + (np.arange(len(nodes)) - nodes).repeat(np.diff(starts))
        _check_bounds(columns, len(nodes))
        shape = len(nodes), len(nodes)
        return Pattern(starts, columns.astype(np.int32), shape, self.edges_at(slots)), slots

    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(self.shape[0], dtype=np.int32).repeat(self.starts[1:] - self.starts[:-1])

    def rows_on(self, device: torch.device) -> Tensor:
        return torch.from_numpy(self.rows()) if device.type == "cpu" else self._rows_on(device)

    @resident
    def _rows_on(self, device: torch.device) -> Tensor:
        return torch.from_numpy(self.rows()).to(device)

    @resident
    def columns_on(self, device: torch.device) -> Tensor:
        return torch.from_numpy(self.columns).to(device)

    @resident
    def origins_on(self, device: torch.device) -> Tensor:
        """The second part of `transposition`."""
        return torch.from_numpy(self.transposition[1]).to(device)

    @cached_property
    def transposition(self) -> tuple[Pattern, np.ndarray]:
        """The transposed pattern, and the slot here of each of its entries."""
        pattern, slots = Pattern.of_entries(self.columns, self.rows(), self.shape[::-1], self.edges)
        return replace(pattern, route=self.note_differentiation()), _invert(slots)

    @cached_property
    def looped(self) -> tuple[Pattern, np.ndarray]:
        """The pattern with its whole diagonal; the slots of these entries and then of the new."""
        rows = self.rows()
        bare = np.ones(self.shape[0], bool)
        bare[rows[rows == self.columns]] = False
        nodes = np.flatnonzero(bare).astype(np.int32)
        edges = None if self.edges is None else self.edges.append_unlisted(len(nodes))
        return Pattern.of_entries(
            np.append(rows, nodes), np.append(self.columns, nodes), self.shape, edges
        )


@dataclass(frozen=True, eq=False)
class Csr:
    """A pattern and a value for each entry. The values may be part of an autograd graph."""

    pattern: Pattern
    values: Tensor
    symmetric: bool = False

    def __post_init__(self) -> None:
        if self.values.shape != self.pattern.columns.shape:
            raise ValueError(f"{len(self.pattern.columns)} entries got {self.values.shape} values")
        if self.symmetric and self.pattern.edges is not None:
            raise ValueError("a matrix of listed edges is not its own transpose: their ids differ")
        if self.values.is_inference():  # Matrices are kept, and may later meet autograd.
            with torch.inference_mode(False):
                object.__setattr__(self, "values", self.values.clone())

    @staticmethod
    def of_entries(
        rows: np.ndarray,
        columns: np.ndarray,
        values: Tensor,
        shape: tuple[int, int],
        symmetric: bool = False,
        edges: ListedEdges | None = None,
    ) -> Csr:
        """Repeated entries add up, unless ``edges`` says which listed edge each is."""
        matrix = Csr.of_slots(*Pattern.of_entries(rows, columns, shape, edges), values)
        return replace(matrix, symmetric=symmetric)

    @staticmethod
    def of_slots(pattern: Pattern, slots: np.ndarray, values: Tensor) -> Csr:
        """Add up the values that share a slot."""
        index = torch.as_tensor(slots, device=values.device)
        return Csr(pattern, values.new_zeros(len(pattern.columns)).index_add(0, index, values))

    @staticmethod
    def of_scipy(matrix: sp.csr_array, device: torch.device) -> Csr:
        entries = matrix.tocoo()
        values = torch.tensor(entries.data, device="cpu")
        found = Csr.of_entries(entries.row, entries.col, values, matrix.shape)
        return Csr(found.pattern, found.values.to(device))

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def learned(self) -> bool:
        return self.values.requires_grad

    @property
    def transposed(self) -> Csr:
        self.pattern.note_differentiation()
        if self.learned:
            return self._flip()
        return self if self.symmetric else self._constant_transpose

    def mark_symmetry(self) -> Csr:
        """A matrix that is its own transpose needs no second copy."""
        pattern = self.pattern
        if self.learned or pattern.edges is not None or self.shape[0] != self.shape[1]:
            return self
        if not np.array_equal(
            np.bincount(pattern.columns, minlength=self.shape[0]), np.diff(pattern.starts)
        ):
            return self
        flipped = replace(self, pattern=replace(pattern, route=None))._flip()
        is_alike = np.array_equal(flipped.pattern.columns, pattern.columns)
        return replace(self, symmetric=is_alike and torch.equal(flipped.values, self.values))

    def select(self, keep: np.ndarray) -> Csr:
        """Only the entries of the mask ``keep``."""
        rows = self.pattern.rows()[keep]
        columns = self.pattern.columns[keep]
        values = self.values[torch.as_tensor(keep, device=self.values.device)]
        return Csr.of_entries(rows, columns, values, self.shape, edges=self.pattern.edges_at(keep))

    def merge_edges(self) -> Csr:
        """The same matrix without its listed edges: parallel ones add up, and rows are sorted."""
        if self.pattern.edges is None:
            return self
        return Csr.of_entries(self.pattern.rows(), self.pattern.columns, self.values, self.shape)

    def row_range(self, lo: int, hi: int, width: int | None = None) -> Csr:
        """Some rows, without a copy. They may be said to have fewer columns, if that is so."""
        starts = self.pattern.starts[lo : hi + 1]
        width = width or self.shape[1]
        if (len(starts) - 1, width) == self.shape:
            return self
        entries = slice(starts[0], starts[-1])
        columns = self.pattern.columns[entries]
        values = self.values[entries]
        if width != self.shape[1]:
            _check_bounds(columns, width)
        shape = len(starts) - 1, width
        pattern = Pattern(starts - starts[0], columns, shape, self.pattern.edges_at(entries))
        return Csr(pattern, values)

    def multiply(self, right: Csr) -> Csr:
        """``self @ right``. It takes memory for each path of two entries, and passes gradients."""
        for factor in self, right:
            factor.pattern.check_merged("A product")
        starts, right_slots = right.pattern.slots_of(self.pattern.columns)
        left_slots = np.arange(len(self.values)).repeat(np.diff(starts))
        left_values = self.values[torch.from_numpy(left_slots)]
        right_values = right.values[torch.from_numpy(right_slots)]
        # A graph without weights has its values on the host, wherever the other one's are.
        device = (right_values if left_values.is_cpu else left_values).device
        values = left_values.to(device) * right_values.to(device)
        rows = self.pattern.rows()[left_slots]
        columns = right.pattern.columns[right_slots]
        return Csr.of_entries(rows, columns, values, (self.shape[0], right.shape[1]))

    def to_dense(self, dtype: torch.dtype) -> Tensor:
        values = self.values.to(dtype)
        places = self.pattern.rows_on(values.device), self.pattern.columns_on(values.device)
        may_repeat = self.pattern.edges is not None
        return values.new_zeros(self.shape).index_put(places, values, accumulate=may_repeat)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Row starts, columns and float32 values, for the CPU kernels."""
        values = self.values.detach().to("cpu", torch.float32).contiguous()
        return self.pattern.starts, self.pattern.columns, values.numpy()

    @resident
    def values_on(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        return self.values.detach().to(dtype).to(device).contiguous()

    @cached_property
    def _constant_transpose(self) -> Csr:
        return self._flip()

    def _flip(self) -> Csr:
        origins = self.pattern.origins_on(self.values.device)
        return Csr(self.pattern.transposition[0], self.values.index_select(0, origins))


def _invert(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation), dtype=permutation.dtype)
    return inverse


def _check_bounds(indices: np.ndarray, size: int) -> None:
    if size > MAX_SIDE:
        raise ValueError(f"a sparse matrix has at most {MAX_SIDE:,} rows and columns")
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        raise IndexError(f"an index of a sparse matrix is outside 0 to {size - 1}")
