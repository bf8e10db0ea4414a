"""The exact pass over a whole graph, a layer at a time and a block of rows at a time.

Only what one layer's nodes send and keep is held for all nodes, and that may be on disk. For a
few rows, each layer computes only the nodes that the next one reads.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import row_range, take_rows
from gcnkit.inference.inputs import network_input
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.layer import Layer
from gcnkit.nn.models.network import Network
from gcnkit.runtime import resources, scratch

BLOCK = 2**21  # Numbers in a block of a layer's output.
MOST_PICKED = 0.75  # Past this share of the nodes, it is quicker to compute them all.

Block = slice | np.ndarray  # Some rows, in rising order.


@dataclass(frozen=True, eq=False)
class LazyRows:
    """A matrix with a row for each node, of which a block is computed when it is asked for."""

    compute: Callable[[Block], Any]
    narrow: Tensor | None = None  # All of it, where that is at hand and cheaper to aggregate.
    aggregated: np.ndarray | None = None  # What the first layer aggregates of it, if that is known.


class Layerwise:
    """A `Propagation` whose outputs are `LazyRows`."""

    def __init__(
        self,
        network: Network,
        architecture: Architecture,
        graphs: Sequence[Adjacency],
        features: Matrix,
        out_of_core: bool = False,
    ) -> None:
        self._network = network
        self._architecture = architecture
        self._graphs = graphs
        self._features = features
        self._out_of_core = out_of_core
        self._device = next(network.parameters()).device
        # A graph that has outgrown a GPU is aggregated on the host.
        self._home = torch.device("cpu") if out_of_core else self._device
        count = graphs[0].num_nodes
        self._step = max(BLOCK // architecture.hidden, 1) if self._home.type == "cpu" else count
        self._blocks = [slice(lo, lo + self._step) for lo in range(0, count, self._step)]
        self._senders: dict[int, np.ndarray] = {}  # By layer, where not all nodes are needed.
        self._aggregated: np.ndarray | None = None

    def aggregate_features(self) -> np.ndarray | None:
        """The first layer's `Layer.aggregate`, if it never changes. Later passes start from it."""
        if not (self._has_plain_features and self._network.has_constant_aggregate):
            return None
        if self._aggregated is None:
            layer = self._network.layer(0)
            x = self._all_features()
            paths = len(layer.convs) if layer.skip is None else len(layer.convs) + 1
            self._aggregated = scratch.large_array((len(x), paths * x.shape[1]))
            for block in self._blocks:
                aggregated = layer.aggregate(self._rows_of_graphs(block), x, block)
                self._aggregated[block] = aggregated.numpy(force=True)
            scratch.page_out(self._features)
        return self._aggregated

    @torch.no_grad()
    @taking_the_threads()  # PyTorch's own products would round differently on more threads.
    def run(
        self,
        rows: np.ndarray | None = None,
        label_features: Tensor | None = None,
        depth: int | None = None,
    ) -> Tensor:
        """`Network.forward` in evaluation, for some rows or for all."""
        if len(self._blocks) > 1:
            buffers.release_freed_memory()
        labels = None if label_features is None else self._lazy_labels(label_features)
        wanted = None if rows is None or not self._are_few(rows) else np.unique(rows)
        self._senders = self._find_senders(wanted, depth or self._network.depth)
        z = self._network.eval()(self._lazy_features(), self, labels, depth)
        count = self._features.shape[0] if rows is None else len(rows)
        out = None
        for block, places, picked in self._place_rows(rows, wanted):
            found = z.compute(block)[picked]
            if out is None:
                out = torch.empty(count, found.shape[1], device=self._home)
            out[places] = found.to(out)
        assert out is not None
        return out

    def apply(self, layer: Layer, x: LazyRows, onto: LazyRows | None = None) -> LazyRows:
        is_at_hand = x.aggregated is not None or x.narrow is not None
        if is_at_hand and layer.can_aggregate_first:
            compute = self._aggregate_first(layer, x)
        else:
            compute = self._send_first(layer, x)
            scratch.page_out(self._features)
        if onto is None:
            return LazyRows(compute)
        return LazyRows(lambda block: onto.compute(block) + compute(block))

    def _aggregate_first(self, layer: Layer, x: LazyRows) -> Callable[[Block], Tensor]:
        def compute(block: Block) -> Tensor:
            if x.aggregated is not None:
                aggregated = torch.from_numpy(x.aggregated[block])
            else:
                assert x.narrow is not None
                aggregated = layer.aggregate(self._rows_of_graphs(block), x.narrow, block)
            return layer.project(aggregated.to(self._device))

        return compute

    def _send_first(self, layer: Layer, x: LazyRows) -> Callable[[Block], Tensor]:
        stores: list[Any] = []
        for block in self._cut(self._senders.get(layer.index)):
            inputs = layer.activate(x.compute(block))
            parts = layer.send_and_keep(inputs)
            if not stores:
                stores = [None if part is None else self._make_store(part) for part in parts]
            for store, part in zip(stores, parts, strict=True):
                if store is not None:
                    store[block] = part
        messages = stores[: len(layer.convs)]
        kept = stores[len(layer.convs) :]
        receiver = layer if self._home == self._device else layer.copy_to(self._home)
        # A device's autocast doesn't reach the host, whose weights would then not fit the messages.
        needs_autocast = receiver is not layer and messages[0].dtype == torch.bfloat16

        def compute(block: Block) -> Tensor:
            own = [None if store is None else store[block] for store in kept]
            with torch.autocast("cpu", torch.bfloat16) if needs_autocast else nullcontext():
                out = receiver.receive(self._rows_of_graphs(block), messages, own)
            return out.to(self._device)

        return compute

    def _make_store(self, like: Tensor) -> Tensor:
        count = self._features.shape[0]
        width = like.shape[1]
        if self._home.type != "cpu" or len(self._blocks) == 1:
            return like.new_empty(count, width, device=self._home)
        row_bytes = width * like.element_size()
        if self._out_of_core or count * row_bytes > resources.free_memory() / 4:
            store = scratch.large_array((count, row_bytes), np.uint8)
        else:
            store = buffers.matrix(count, row_bytes, np.uint8)
        return torch.from_numpy(store).view(like.dtype)

    def _are_few(self, rows: np.ndarray) -> bool:
        return len(self._blocks) > 1 and 0 < len(rows) <= MOST_PICKED * self._features.shape[0]

    def _find_senders(self, wanted: np.ndarray | None, depth: int) -> dict[int, np.ndarray]:
        """The nodes whose input each layer reads, from the last one back, while they are few."""
        senders = {}
        is_read = np.zeros(self._features.shape[0], bool)
        for index in reversed(range(depth if wanted is not None else 0)):
            assert wanted is not None
            is_read[wanted] = True
            for block in self._cut(wanted):
                for pattern in (graph.matrix.pattern for graph in self._graphs):
                    is_read[pattern.columns[pattern.slots_of(block)[1]]] = True
            wanted = np.flatnonzero(is_read)
            if not self._are_few(wanted):
                break
            senders[index] = wanted
        return senders

    def _cut(self, rows: np.ndarray | None) -> Sequence[Any]:
        """Into blocks. None stands for all rows."""
        if rows is None:
            return self._blocks
        return [rows[lo : lo + self._step] for lo in range(0, len(rows), self._step)]

    def _place_rows(
        self, rows: np.ndarray | None, wanted: np.ndarray | None
    ) -> Iterator[tuple[Block, Any, Any]]:
        """The blocks to compute, with where their rows go in the result, and which those are."""
        if rows is None:
            yield from ((block, block, slice(None)) for block in self._blocks)
            return
        ranks = rows if wanted is None else wanted.searchsorted(rows)
        order = np.argsort(ranks, kind="stable")
        blocks = self._cut(wanted)
        ends = ranks[order].searchsorted(np.arange(len(blocks) + 1) * self._step)
        for k, block in enumerate(blocks):
            places = order[ends[k] : ends[k + 1]]
            if len(places) or not len(rows):  # For no rows, a block still gives the width.
                picked = ranks[places] - k * self._step
                yield block, torch.from_numpy(places), torch.from_numpy(picked)

    @property
    def _has_plain_features(self) -> bool:
        return isinstance(self._features, np.ndarray) and not self._architecture.unit_rows

    def _all_features(self) -> Tensor:
        x = network_input(self._features, self._architecture, self._home)
        assert isinstance(x, Tensor)
        return x

    def _lazy_features(self) -> LazyRows:
        def compute(block: Block) -> Any:
            return network_input(self._features[block], self._architecture, self._device)

        if self._aggregated is not None:
            return LazyRows(compute, aggregated=self._aggregated)
        is_narrow = (
            self._has_plain_features and self._features.shape[1] <= self._architecture.hidden
        )
        return LazyRows(compute, self._all_features() if is_narrow else None)

    def _lazy_labels(self, labels: Tensor) -> LazyRows:
        return LazyRows(lambda block: labels[block], labels.to(self._home))

    def _rows_of_graphs(self, block: Block) -> list[Adjacency]:
        if isinstance(block, slice):
            return [row_range(graph, block.start, block.stop) for graph in self._graphs]
        return [take_rows(graph, block) for graph in self._graphs]
