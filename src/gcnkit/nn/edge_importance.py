"""Learning how much each edge matters."""

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.kernels.csr import Csr, Pattern


class EdgeImportance(nn.Module):
    """A learned factor on the weight of each edge of one graph. Calling it returns that graph.

    Factors start at 1 and stay positive, so no degree turns negative. An undirected edge has one
    factor for both directions. A layer normalises the result unless ``adjacency`` was normalised.

    Args:
        adjacency: The graph whose edges are weighed.

    Attributes:
        edges: The source and the target of each edge, (2, edges).
        importance: Each edge's factor, (edges,). The parameter is ``log_importance``.
    """

    edges: Tensor
    _edge_of_entry: Tensor

    def __init__(self, adjacency: Adjacency) -> None:
        super().__init__()
        if not isinstance(adjacency, Adjacency):
            raise InputError("EdgeImportance takes an Adjacency. Make one with from_edges.")
        adjacency.matrix.pattern.check_merged("A factor for each pair of nodes")
        self._adjacency = adjacency
        source = adjacency.matrix.pattern.columns
        target = adjacency.matrix.pattern.rows()
        if not adjacency.directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        pairs, slots = Pattern.of_entries(source, target, adjacency.matrix.shape)
        edges = np.stack([pairs.rows(), pairs.columns], dtype=np.int64)
        self.register_buffer("edges", torch.from_numpy(edges), persistent=False)
        self.register_buffer("_edge_of_entry", torch.from_numpy(slots), persistent=False)
        self.log_importance = nn.Parameter(torch.zeros(edges.shape[1]))

    @property
    def importance(self) -> Tensor:
        return self.log_importance.exp()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.log_importance)

    @ops.untraced
    def forward(self) -> Adjacency:
        """The graph, with each weight times its factor."""
        matrix = self._adjacency.matrix
        factors = self.importance
        exact = torch.promote_types(factors.dtype, torch.float32)
        factors = factors.index_select(0, self._edge_of_entry)
        values = matrix.values.detach().to(factors.device, exact) * factors
        return self._adjacency.with_matrix(Csr(matrix.pattern, values, matrix.symmetric))
