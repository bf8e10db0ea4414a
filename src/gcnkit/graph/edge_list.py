"""A list of edges, checked and made into a matrix."""

import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.errors import InputError, warn
from gcnkit.kernels.csr import MAX_SIDE, Csr, Pattern


def edge_list_matrix(
    source: Any, target: Any, num_nodes: int | None, weight: Any, directed: bool
) -> Csr:
    """The matrix of `Adjacency.from_edges`, which states the rules."""
    senders = _indices(source, "source")
    receivers = _indices(target, "target")
    if len(senders) != len(receivers):
        raise InputError(f"There are {len(senders):,} sources but {len(receivers):,} targets.")
    count = node_count(senders, receivers, num_nodes)
    if weight is None:
        return _link_without_weights(senders, receivers, count, directed)
    matrix = Csr.of_entries(receivers, senders, _weights(weight, len(senders)), (count, count))
    return matrix if directed else _larger_direction(matrix)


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


def _link_without_weights(
    senders: np.ndarray, receivers: np.ndarray, count: int, directed: bool
) -> Csr:
    pattern = Pattern.of_links(receivers, senders, count, both_ways=not directed)
    ones = torch.from_numpy(np.ones(1)).expand(len(pattern.columns))
    return Csr(pattern, ones, symmetric=not directed)


def _larger_direction(matrix: Csr) -> Csr:
    rows = matrix.pattern.rows()
    columns = matrix.pattern.columns
    pattern, slots = Pattern.of_entries(
        np.append(rows, columns), np.append(columns, rows), matrix.shape
    )
    values = matrix.values
    own, mirrored = torch.as_tensor(slots, device=values.device).view(2, len(values))
    larger = values.new_full((len(pattern.columns),), -torch.inf)
    larger[mirrored] = values
    reverse = larger[own]
    larger[own] = larger[mirrored] = values.maximum(reverse)
    both = reverse.isfinite()
    if differing := int((~values[both].isclose(reverse[both], rtol=1e-6, atol=0)).sum()) // 2:
        warn(
            f"{differing:,} of the node pairs have a different weight in each direction, and the "
            "larger was taken. To keep both, pass --directed (directed=True)."
        )
    return Csr(pattern, larger, symmetric=True)
