"""The one normalisation, for every form of input. Gradients pass through it."""

from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.kernels.csr import Csr

Normalization = Literal["symmetric", "mean", "sum"]
NORMALIZATIONS: tuple[Normalization, ...] = get_args(Normalization)


def normalize(matrix: Csr, kind: Normalization) -> Csr:
    """Scale by the row sums D: not at all, by D⁻¹ on the left, or by D^-½ on both sides."""
    if kind not in NORMALIZATIONS:
        raise InputError(f'"{kind}" is not a normalization. Use symmetric, mean or sum.')
    if kind == "sum":
        return matrix
    values = matrix.values
    rows = torch.as_tensor(matrix.pattern.rows(), device=values.device)
    degrees = values.new_zeros(matrix.shape[0]).index_add(0, rows, values)
    if kind == "mean":
        return Csr(matrix.pattern, values * _power(degrees, -1).index_select(0, rows))
    root = _power(degrees, -0.5)
    columns = torch.as_tensor(matrix.pattern.columns, device=values.device)
    scale = root.index_select(0, rows) * root.index_select(0, columns)
    return Csr(matrix.pattern, values * scale, matrix.symmetric)


def add_missing_loops(matrix: Csr, weight: float) -> Csr:
    """Give a self loop to each node that has none."""
    rows, columns = matrix.pattern.rows(), matrix.pattern.columns
    bare = np.ones(matrix.shape[0], bool)
    bare[rows[rows == columns]] = False
    nodes = np.flatnonzero(bare).astype(np.int32)
    values = torch.cat([matrix.values, matrix.values.new_full((len(nodes),), weight)])
    ends = np.append(rows, nodes), np.append(columns, nodes)
    return Csr.of_entries(*ends, values, matrix.shape, matrix.symmetric)


def _power(degrees: Tensor, exponent: float) -> Tensor:
    """``degrees ** exponent``, with 0 and no gradient for a node of degree 0."""
    if (degrees < 0).any():
        node = int(torch.nonzero(degrees < 0)[0])
        raise InputError(
            f"The weights of the edges into node {node} add up to {degrees[node].item():g}, and a "
            "negative degree can't be normalized. Use weights with positive sums, or turn "
            "normalization off."
        )
    empty = degrees == 0
    return degrees.masked_fill(empty, 1).pow(exponent).masked_fill(empty, 0)
