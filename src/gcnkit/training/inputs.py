"""A graph and its features, as a recipe's network takes them."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.graph import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.partitions import by_direction
from gcnkit.kernels.csr import Csr
from gcnkit.training.recipes import Recipe

SPARSE_BELOW = 0.15  # The share of nonzero entries below which the sparse product is the faster.


def is_sparse(features: Matrix) -> bool:
    filled = features.nnz if isinstance(features, sp.csr_array) else np.count_nonzero(features)
    return bool(filled < SPARSE_BELOW * features.shape[0] * features.shape[1])


def compact(features: Matrix) -> Matrix:
    """The matrix in the form, sparse or dense, that suits how full it is."""
    if is_sparse(features):
        return sp.csr_array(features)
    return features.toarray() if isinstance(features, sp.csr_array) else features


def network_graphs(adjacency: Adjacency, recipe: Recipe) -> list[Adjacency]:
    if not recipe.directed:
        return [adjacency.normalized(recipe.normalization)]
    parts = by_direction(adjacency._matrix, recipe.normalization)
    return [Adjacency(part, True, recipe.normalization) for part in parts]


def network_input(features: Matrix, recipe: Recipe, device: torch.device) -> Tensor | Csr:
    if recipe.unit_rows:
        sums = abs(features).sum(axis=1, dtype=np.float64)
        scale = sp.diags_array(1 / np.where(sums > 0, sums, 1))
        features = (scale @ features).astype(np.float32)
    if sp.issparse(features):
        return Csr.of_scipy(features, device)
    return torch.from_numpy(np.require(features, requirements=["C", "W"])).to(device)
