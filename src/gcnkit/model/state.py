"""What a fitted model consists of."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.graph import Graph
from gcnkit.errors import InputError, quoted
from gcnkit.model.devices import running_on
from gcnkit.nn.stack import Stack
from gcnkit.training.inputs import network_graphs, network_input
from gcnkit.training.recipes import Recipe


@dataclass(frozen=True, eq=False)
class State:
    """``graph`` has encoded features and a full split."""

    network: Stack
    recipe: Recipe
    seed: int
    graph: Graph
    encoder: Encoder
    metrics: dict[str, Any]
    device: torch.device  # Where to predict. Between predictions the network is on the CPU.

    def probabilities(self, graph: Graph) -> np.ndarray:
        """Each node's class probabilities, from one pass over ``graph``."""
        with torch.no_grad(), running_on(self.device):
            network = deepcopy(self.network).to(self.device).eval()
            x = network_input(graph._matrix, self.recipe, self.device)
            logits = network._logits(x, network_graphs(graph.adjacency, self.recipe))
            probabilities = logits.softmax(dim=1).cpu().numpy()
        if len(broken := np.flatnonzero(np.isnan(probabilities[:, 0]))):
            raise InputError(
                f"The scores of the node {quoted(graph.ids[int(broken[0])])} overflow.\n"
                "Look for a huge feature or edge weight at that node and its neighbours."
            )
        return probabilities
