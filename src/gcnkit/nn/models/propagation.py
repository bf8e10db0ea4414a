"""Ways to run a network's layers. `Network.forward` says which layers, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from torch import Tensor

from gcnkit.kernels.csr import Csr
from gcnkit.nn.models.layer import Layer
from gcnkit.ops import ConstantRows
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup

Output = TypeVar("Output")


class Propagation(Protocol[Output]):
    """It holds the graph, and decides which rows are computed, and where they are kept."""

    def apply(self, layer: Layer, x: Any, onto: Output | None = None) -> Output:
        """The layer's output, added ``onto`` another. x is features or an earlier output."""


@dataclass(frozen=True, eq=False)
class AggregatedFeatures:
    """In place of the features: the result of the first layer's `Layer.aggregate`."""

    rows: Tensor | ConstantRows


@dataclass(frozen=True, eq=False)
class FirstOutput:
    """In place of the features: what the first layer makes of them."""

    rows: Tensor


@dataclass(frozen=True, eq=False)
class InMemory:
    """Each layer runs at once: on a whole graph, a shard, a sample or a k-hop neighbourhood.

    ``blocks`` has each layer's graphs. Their columns are the rows that come into the layer, and
    their rows are the first of those. ``keys`` has each layer's key for dropout, and ``nodes``
    names the node in each row.
    """

    blocks: Sequence[Sequence[Any]]
    keys: Tensor | None = None
    nodes: Tensor | None = None
    processes: ProcessGroup = SINGLE_PROCESS

    def apply(
        self,
        layer: Layer,
        x: Tensor | Csr | AggregatedFeatures | FirstOutput,
        onto: Tensor | None = None,
    ) -> Tensor:
        if isinstance(x, FirstOutput):
            return x.rows
        if isinstance(x, AggregatedFeatures):
            return layer.project(x.rows)
        key = None if self.keys is None else self.keys[layer.index]
        nodes = None if self.nodes is None else self.nodes[: x.shape[0]]
        senders = layer.activate(x, key, nodes, self.processes)
        return layer.convolve(self.blocks[layer.index], senders, onto=onto)
