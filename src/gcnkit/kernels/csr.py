"""Sparse matrices in the form that kernels read."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.kernels.cpu.graph.sorting import sort_entries
from gcnkit.kernels.resident import resident

MAX_SIDE = 2**31 - 1  # Column numbers are stored in 32 bits.


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix's entries are: row ``r`` has the columns ``columns[starts[r]:starts[r+1]]``.

    Kernels check no bounds, so whatever makes a pattern must keep its columns in range.
    """

    starts: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]

    @staticmethod
    def of_entries(
        rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
    ) -> tuple[Pattern, np.ndarray]:
        """Return the pattern, and each entry's slot in it. Repeated entries share a slot."""
        _check_bounds(rows, shape[0])
        _check_bounds(columns, shape[1])
        if rows.shape != columns.shape:
            raise ValueError(f"{rows.shape} rows got {columns.shape} columns")
        starts, distinct, slots = sort_entries(rows, columns, shape)
        return Pattern(starts, distinct, shape), slots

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

    def corner(self, size: int) -> tuple[Pattern, np.ndarray]:
        """The first ``size`` rows and columns, and the slot here of each of their entries."""
        kept = np.flatnonzero(self.columns[: self.starts[size]] < size)
        starts = kept.searchsorted(self.starts[: size + 1]).astype(np.int64)
        return Pattern(starts, self.columns[kept], (size, size)), kept

    def slots_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slots of these rows' entries, after where each row starts in that list."""
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, np.cumsum(sizes))
        return starts, (self.starts[rows] - starts[:-1]).repeat(sizes) + np.arange(starts[-1])

    def blocks(self, nodes: np.ndarray) -> tuple[Pattern, np.ndarray]:
        """Some diagonal blocks, whose ``nodes`` are listed end to end, and their entries' slots."""
        starts, slots = self.slots_of(nodes)
        columns = self.columns[slots] + (np.arange(len(nodes)) - nodes).repeat(np.diff(starts))
        _check_bounds(columns, len(nodes))
        return Pattern(starts, columns.astype(np.int32), (len(nodes), len(nodes))), slots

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
        pattern, slots = Pattern.of_entries(self.columns, self.rows(), self.shape[::-1])
        origins = np.empty_like(slots)
        origins[slots] = np.arange(len(slots), dtype=slots.dtype)
        return pattern, origins

    @cached_property
    def looped(self) -> tuple[Pattern, np.ndarray]:
        """The pattern with its whole diagonal; the slots of these entries and then of the new."""
        rows, bare = self.rows(), np.ones(self.shape[0], bool)
        bare[rows[rows == self.columns]] = False
        nodes = np.flatnonzero(bare).astype(np.int32)
        return Pattern.of_entries(
            np.append(rows, nodes), np.append(self.columns, nodes), self.shape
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
    ) -> Csr:
        """Repeated entries add up."""
        matrix = Csr.of_slots(*Pattern.of_entries(rows, columns, shape), values)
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
        if self.learned:
            return self._flip()
        return self if self.symmetric else self._constant_transpose

    def select(self, keep: np.ndarray) -> Csr:
        """Only the entries of the mask ``keep``."""
        rows, columns = self.pattern.rows()[keep], self.pattern.columns[keep]
        values = self.values[torch.as_tensor(keep, device=self.values.device)]
        return Csr.of_entries(rows, columns, values, self.shape)

    def row_range(self, lo: int, hi: int, width: int | None = None) -> Csr:
        """Some rows, without a copy. They may be said to have fewer columns, if that is so."""
        starts, width = self.pattern.starts[lo : hi + 1], width or self.shape[1]
        if (len(starts) - 1, width) == self.shape:
            return self
        entries = slice(starts[0], starts[-1])
        columns, values = self.pattern.columns[entries], self.values[entries]
        if width != self.shape[1]:
            _check_bounds(columns, width)
        return Csr(Pattern(starts - starts[0], columns, (len(starts) - 1, width)), values)

    def multiply(self, right: Csr) -> Csr:
        """``self @ right``. It takes memory for each path of two entries, and passes gradients."""
        starts, right_slots = right.pattern.slots_of(self.pattern.columns)
        left_slots = np.arange(len(self.values)).repeat(np.diff(starts))
        left_values = self.values[torch.from_numpy(left_slots)]
        right_values = right.values[torch.from_numpy(right_slots)]
        # A graph without weights has its values on the host, wherever the other one's are.
        device = (right_values if left_values.is_cpu else left_values).device
        values = left_values.to(device) * right_values.to(device)
        rows, columns = self.pattern.rows()[left_slots], right.pattern.columns[right_slots]
        return Csr.of_entries(rows, columns, values, (self.shape[0], right.shape[1]))

    def to_dense(self, dtype: torch.dtype) -> Tensor:
        values = self.values.to(dtype)
        places = self.pattern.rows_on(values.device), self.pattern.columns_on(values.device)
        return values.new_zeros(self.shape).index_put(places, values)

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


def _check_bounds(indices: np.ndarray, size: int) -> None:
    if size > MAX_SIDE:
        raise ValueError(f"a sparse matrix has at most {MAX_SIDE:,} rows and columns")
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        raise IndexError(f"an index of a sparse matrix is outside 0 to {size - 1}")
