"""The one normalisation, for every form of input. Gradients pass through it."""

from dataclasses import replace
from typing import Literal, get_args

import torch
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.kernels.csr import Csr

Normalization = Literal["symmetric", "mean", "sum"]
NORMALIZATIONS: tuple[Normalization, ...] = get_args(Normalization)


def normalize(matrix: Csr, kind: Normalization, one_way: bool = False) -> Csr:
    """Scale by the row sums D: not at all, by D⁻¹ on the left, or by D^-½ on both sides.

    With ``one_way`` the right side has the column sums, so a node that only sends is still heard.
    """
    if kind not in NORMALIZATIONS:
        raise InputError(f'"{kind}" is not a normalization. Use symmetric, mean or sum.')
    if kind == "sum":
        return matrix
    values = matrix.values
    rows = matrix.pattern.rows_on(values.device)
    left = power(_sums(matrix, rows), -1 if kind == "mean" else -0.5)
    if kind == "mean":
        return Csr(matrix.pattern, values * left.index_select(0, rows))
    columns = matrix.pattern.columns_on(values.device)
    right = power(_sums(matrix, columns), -0.5) if one_way else left
    scale = left.index_select(0, rows) * right.index_select(0, columns)
    return Csr(matrix.pattern, values * scale, matrix.symmetric)


def row_sums(matrix: Csr) -> Tensor:
    return _sums(matrix, matrix.pattern.rows_on(matrix.values.device))


def _sums(matrix: Csr, nodes: Tensor) -> Tensor:
    return matrix.values.new_zeros(matrix.shape[0]).index_add(0, nodes, matrix.values)


def add_missing_loops(matrix: Csr, weight: float) -> Csr:
    """Give a self loop to each node that has none."""
    pattern, slots = matrix.pattern.looped
    loops = matrix.values.new_full((len(slots) - len(matrix.values),), weight)
    looped = Csr.of_slots(pattern, slots, torch.cat([matrix.values, loops]))
    return replace(looped, symmetric=matrix.symmetric)


def power(degrees: Tensor, exponent: float) -> Tensor:
    """``degrees ** exponent``, with 0 and no gradient for a node of degree 0."""
    if len(degrees) and degrees.min().item() > 0:
        return degrees.pow(exponent)
    if (degrees < 0).any():
        node = int(torch.nonzero(degrees < 0)[0])
        raise InputError(
            f"The weights of the edges into node {node} add up to {degrees[node].item():g}, and a "
            "negative degree can't be normalized. Use weights with positive sums, or turn "
            "normalization off."
        )
    empty = degrees == 0
    return degrees.masked_fill(empty, 1).pow(exponent).masked_fill(empty, 0)
