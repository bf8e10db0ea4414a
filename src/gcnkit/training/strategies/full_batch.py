"""Steps on the whole graph at once, with the savings that an unchanging input allows."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from gcnkit.graph.selection import into
from gcnkit.inference.inputs import network_input
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Dropout
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.network import Network
from gcnkit.runtime.process_group import SINGLE_PROCESS
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.capture import worth_capturing
from gcnkit.training.strategies.consistency import Consistency
from gcnkit.training.strategies.shards import Shard

HIDDEN_HINTS = 0.5  # The share of training labels that a step learns from. The rest are its hints.


class FullBatch:
    """Runs a network for training and for evaluation, on all rows of a process's share."""

    def __init__(self, network: Network, recipe: Recipe, share: Shard, seed: int) -> None:
        self.device = device = next(network.parameters()).device
        self.objective = objective = share.objective
        alone = objective.processes is SINGLE_PROCESS
        self.is_captured = alone and worth_capturing(device, len(share.nodes) * recipe.hidden)
        self._network, self._seed, self._graphs = network, seed, share.graphs
        self._nodes = torch.from_numpy(share.nodes).to(device)
        self._layers = recipe.layers
        self._keys = torch.zeros(recipe.layers + 1, dtype=torch.int64, device=device)
        self._hints = torch.from_numpy(objective.hints()).to(device) if recipe.hints else None
        self._consistency, self._last_graphs = None, self._graphs
        if recipe.consistency:
            self._consistency = Consistency(objective, recipe.consistency, device)
        elif alone and 3 * len(objective.rows["train"]) < len(share.nodes):
            # The loss reads only the training rows. For many, a second matrix isn't worth its room.
            self._last_graphs = [into(part, objective.rows["train"]) for part in self._graphs]

        # Without input dropout, ÂX never changes, and the first layer's output depends on its
        # weights alone. An evaluation then computes it for the next step as well.
        self._x = network_input(share.features, recipe, device)
        self._is_aggregated = not network.input_dropout and isinstance(self._x, Tensor)
        if self._is_aggregated:
            assert isinstance(self._x, Tensor)
            self._x = network._aggregated_input(self._x, self._graphs)
            self._x = self._x.to(getattr(torch, recipe.precision))
        self._next_first: Tensor | None = None

    @contextmanager
    def setting(self) -> Iterator[None]:
        with reusing_buffers(), taking_the_threads():
            yield

    def prepare(self, epoch: int) -> None:
        """Set what differs from step to step. That is done in place, for a replayed epoch too."""
        keys = np.random.SeedSequence([self._seed, epoch]).generate_state(
            len(self._keys), np.uint64
        )
        self._keys.copy_(torch.from_numpy(keys.view(np.int64)))
        if self._consistency:
            self._consistency.prepare(epoch)
            if not self._consistency.has_answers:
                self.logits()

    def losses(self) -> Iterator[Tensor]:
        yield self.loss()

    def loss(self) -> Tensor:
        """The training loss, with dropout and gradients."""
        self._network.train()
        keys = self._keys.unbind()
        z, self._next_first = self._next_first, None
        if z is None:
            z = self._first(keys[0])
        shown = None
        if self._hints is not None:
            dropout = Dropout(HIDDEN_HINTS, keys[-1])
            shown = reference.kept(dropout, self._nodes, torch.zeros_like(self._nodes[:1]))
            hints = self._hints * (shown * dropout.gain)[:, None]
            z = self._network._hinted(z, hints, self._graphs)
        for index in range(1, self._layers):
            graphs = self._graphs if index < self._layers - 1 else self._last_graphs
            z = self._network._layer(
                index, z, graphs, keys[index], self._nodes, self.objective.processes
            )
        loss = self.objective.loss(z, "train", without=shown)
        return loss + self._consistency.loss(z) if self._consistency else loss

    def logits(self) -> Tensor:
        """Every node's logits. The weights must not change before the next `loss`."""
        self._network.eval()
        # A replayed epoch can hand nothing to the next one but what it changes in place.
        shared = not (self._network.input_dropout or self.is_captured)
        with torch.set_grad_enabled(shared):
            z = self._first(None)
        self._next_first = z if shared else None
        with torch.no_grad():
            if self._hints is not None:
                z = self._network._hinted(z, self._hints, self._graphs)
            for index in range(1, self._layers):
                z = self._network._layer(index, z, self._graphs)
            if self._consistency:
                self._consistency.remember(z)
        return z.detach()

    def _first(self, key: Tensor | None) -> Tensor:
        if self._is_aggregated:
            assert isinstance(self._x, Tensor)
            return self._network._first_layer(self._x)
        return self._network._layer(0, self._x, self._graphs, key, self._nodes)
