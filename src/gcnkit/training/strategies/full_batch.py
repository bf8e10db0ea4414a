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
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.conv.protocol import has_inner_batch_norm
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import AggregatedFeatures, FirstOutput, InMemory
from gcnkit.ops import ConstantRows
from gcnkit.runtime.process_group import SINGLE_PROCESS
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.capture import worth_capturing
from gcnkit.training.strategies.consistency import Consistency
from gcnkit.training.strategies.shards import Shard

# With label features, the share of training labels that a step learns from. The rest are shown.
HIDDEN_LABELS = 0.5


class FullBatch:
    """Runs a network for training and for evaluation, on all rows of a process's shard."""

    def __init__(self, network: Network, recipe: Recipe, shard: Shard, seed: int) -> None:
        architecture = recipe.architecture
        optimization = recipe.optimization
        self.device = device = next(network.parameters()).device
        self.objective = objective = shard.objective
        is_alone = objective.processes is SINGLE_PROCESS
        size = len(shard.nodes) * architecture.hidden
        self.is_captured = is_alone and worth_capturing(device, size)
        self._network = network
        self.seed = seed
        self._nodes = torch.from_numpy(shard.nodes).to(device)
        # One for each layer's dropout, and the last for hiding labels.
        self._keys = torch.zeros(network.depth + 1, dtype=torch.int64, device=device)
        self._label_features = None
        if architecture.label_features:
            self._label_features = torch.from_numpy(objective.label_features()).to(device)
        self._consistency = None
        if optimization.consistency:
            self._consistency = Consistency(objective, optimization.consistency, device)

        blocks = [shard.graphs] * network.depth
        self._evaluation = InMemory(blocks)
        # The loss reads only the training rows. For many, a second matrix isn't worth its room.
        train = objective.rows["train"]
        are_few = is_alone and 3 * len(train) < len(shard.nodes)
        reads_all_rows = self._consistency is not None or has_inner_batch_norm(network)
        if are_few and network.depth > 1 and not reads_all_rows:
            blocks = [*blocks[:-1], [into(graph, train) for graph in shard.graphs]]
        self._training = InMemory(blocks, self._keys, self._nodes, objective.processes)

        x = network_input(shard.features, architecture, device)
        self._x: Tensor | Csr | AggregatedFeatures = x
        if isinstance(x, Tensor) and network.has_constant_aggregate:
            aggregated = network.layer(0).aggregate(shard.graphs, x)
            aggregated = aggregated.to(getattr(torch, optimization.precision))
            self._x = AggregatedFeatures(ConstantRows(aggregated))
        # A first layer that is the same in both modes is computed once, for an evaluation and
        # for the next step.
        # A replayed epoch can hand nothing to the next one but what it changes in place.
        self._shares_first_layer = network.has_constant_aggregate and not self.is_captured
        self._next_first: FirstOutput | None = None

    @contextmanager
    def setting(self) -> Iterator[None]:
        with reusing_buffers(), taking_the_threads():
            yield

    def prepare(self, epoch: int) -> None:
        """Set what differs from step to step. That is done in place, for a replayed epoch too."""
        seeds = np.random.SeedSequence([self.seed, epoch])
        keys = seeds.generate_state(len(self._keys), np.uint64)
        self._keys.copy_(torch.from_numpy(keys.view(np.int64)))
        if self._consistency:
            self._consistency.prepare(epoch)
            if not self._consistency.has_targets:
                self.logits()

    def losses(self) -> Iterator[Tensor]:
        yield self.loss()

    def loss(self) -> Tensor:
        """The training loss, with dropout and gradients."""
        x = self._next_first or self._x
        self._next_first = None
        labels, is_shown = self._hide_labels()
        logits = self._network.train()(x, self._training, labels)
        loss = self.objective.loss(logits, "train", without=is_shown)
        return loss + self._consistency.loss(logits) if self._consistency else loss

    def logits(self) -> Tensor:
        """Every node's logits. The weights must not change before the next `loss`."""
        network = self._network.eval()
        if self._shares_first_layer:
            with torch.enable_grad():
                self._next_first = FirstOutput(network(self._x, self._evaluation, depth=1))
        with torch.no_grad():
            logits = network(self._next_first or self._x, self._evaluation, self._label_features)
            if self._consistency:
                self._consistency.remember(logits)
        return logits.detach()

    def _hide_labels(self) -> tuple[Tensor | None, Tensor | None]:
        """This step's label features, and the rows whose labels they show."""
        if self._label_features is None:
            return None, None
        dropout = Dropout(HIDDEN_LABELS, self._keys[-1])
        is_shown = reference.keep_mask(dropout, self._nodes, torch.zeros_like(self._nodes[:1]))
        return self._label_features * torch.where(is_shown, dropout.gain, 0.0)[:, None], is_shown
