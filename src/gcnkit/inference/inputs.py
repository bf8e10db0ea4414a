"""A graph and its features, as a network takes them."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.causal import CausalAdjacency, causal_parts
from gcnkit.graph.normalization import Normalization
from gcnkit.graph.partitions import by_direction
from gcnkit.graph.selection import in_float32, in_units
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.resident import resident
from gcnkit.nn.models.architecture import Architecture


def only_self_loops(count: int) -> Adjacency:
    return Adjacency.from_edges([], [], count).normalized("sum")


def network_graphs(adjacency: Adjacency, architecture: Architecture) -> list[Adjacency]:
    if not architecture.edges:
        return [only_self_loops(adjacency.num_nodes)]
    return normalized_graphs(
        adjacency,
        architecture.directed,
        architecture.normalization,
        architecture.self_loops,
        architecture.weight_unit,
    )


@resident
def normalized_graphs(
    adjacency: Adjacency, directed: bool, kind: Normalization, self_loops: bool, unit: float
) -> list[Adjacency]:
    # On a copy, so that only the float32 result is kept, and none of the steps to it.
    matrix = in_units(adjacency, unit).matrix
    matrix = replace(matrix, pattern=replace(matrix.pattern))
    if isinstance(adjacency, CausalAdjacency):
        parts = causal_parts(matrix, adjacency.times, directed, kind, self_loops)
    elif directed:
        parts = by_direction(matrix, kind)
    else:
        return [in_float32(adjacency.with_matrix(matrix).normalized(kind, self_loops))]
    return [in_float32(Adjacency(part, True, kind)) for part in parts]


def network_input(
    features: Matrix, architecture: Architecture, device: torch.device
) -> Tensor | Csr:
    if architecture.unit_rows:
        sums = abs(features).sum(axis=1, dtype=np.float64)
        scale = sp.diags_array(1 / np.where(sums > 0, sums, 1))
        features = (scale @ features).astype(np.float32)
    if sp.issparse(features):
        return Csr.of_scipy(features, device)
    return torch.from_numpy(np.require(features, requirements=["C", "W"])).to(device)


def dropout_keys(
    rng: np.random.Generator | None, count: int, device: torch.device
) -> Tensor | None:
    return None if rng is None else torch.from_numpy(rng.integers(2**63, size=count)).to(device)
