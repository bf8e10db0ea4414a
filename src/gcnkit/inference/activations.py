"""Scoring a few new nodes from the stored nodes' activations, of which only a few then change."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.data.matrices import Matrix, dense, stack_rows
from gcnkit.graph import Adjacency
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.graph.selection import among_first, row_range
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.kinds.nodes import NodeInference
from gcnkit.inference.passes import Region
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.neighbourhood import describe_nodes
from gcnkit.kernels.csr import Csr
from gcnkit.nn.models.layer import Layer

_Key = tuple[int, bool]  # A layer's index, and whether it is that of the label features.


@dataclass(frozen=True, eq=False)
class NewNodes:
    """Some new nodes, and their edges to each other and to the stored nodes ``anchors``."""

    anchors: np.ndarray
    adjacency: Adjacency  # Of the anchors, and then the new nodes. No edge joins two anchors.
    features: Matrix
    times: np.ndarray | None


@dataclass(eq=False)
class _Recording:
    """A `Propagation` over the whole graph, which keeps what each node sends and keeps."""

    graphs: list[Adjacency]
    parts: dict[_Key, list[Tensor | None]] = field(default_factory=dict)
    first_output: Tensor | None = None

    def apply(self, layer: Layer, x: Any, onto: Tensor | None = None) -> Tensor:
        parts = self.parts[layer.index, onto is not None] = layer.send_and_keep(layer.activate(x))
        z = _receive(layer, self.graphs, parts)
        z = z if onto is None else z + onto
        if not layer.index:
            self.first_output = z
        return z


@dataclass(frozen=True, eq=False)
class _Updating:
    """A `Propagation` over a region. Its outputs are the first rows: those that have changed."""

    recorded: _Recording
    region: Region
    graphs: list[Adjacency]
    rings: list[int]  # How far out each layer's output is needed, and differs from the stored one.
    shifts: list[Csr] | None  # See `KeptActivations._find_shifts`.

    def apply(self, layer: Layer, x: Any, onto: Tensor | None = None) -> Tensor:
        is_shifted = self.shifts is not None and not layer.index
        ring = self.rings[layer.index] - is_shifted
        receivers, senders = self.region.sizes[ring : ring + 2]
        fresh = layer.send_and_keep(layer.activate(x))
        stored = self.recorded.parts[layer.index, onto is not None]
        counts = [senders] * len(layer.convs) + [receivers] * (len(layer.convs) + 1)
        parts = [self._complete(*each) for each in zip(fresh, stored, counts, strict=True)]
        z = _receive(layer, [row_range(g, 0, receivers, senders) for g in self.graphs], parts)
        if is_shifted:
            assert self.shifts is not None and self.recorded.first_output is not None
            outer = torch.from_numpy(self.region.nodes[receivers:senders])
            rest = self.recorded.first_output.index_select(0, outer)
            if onto is not None:
                rest.zero_()  # It is in ``onto`` already.
            for shift, messages in zip(self.shifts, parts, strict=False):
                rest += ops.aggregate(shift, messages[:receivers])
            z = torch.cat([z, rest])
        return z if onto is None else z + onto

    def _complete(self, fresh: Tensor | None, stored: Tensor | None, count: int) -> Any:
        if fresh is None or stored is None or len(fresh) >= count:
            return fresh if fresh is None else fresh[:count]
        others = torch.from_numpy(self.region.nodes[len(fresh) : count])
        return torch.cat([fresh, stored.index_select(0, others)])


class KeptActivations:
    """It runs on the CPU, and gives what a pass over the whole joined graph would."""

    @torch.no_grad()
    def __init__(self, inference: NodeInference, predictor: Predictor) -> None:
        self._dataset, self._objective = inference.dataset, inference.objective
        self._predictor, architecture = predictor, predictor.architecture
        self._network = predictor.frozen_network(torch.device("cpu"))
        self._labels = None
        if architecture.label_features or predictor.postprocessing.smoothing:
            self._labels = torch.from_numpy(self._objective.label_features())
        self._recorded = _Recording(network_graphs(self._dataset.message_graph, architecture))
        x = network_input(self._dataset.feature_matrix, architecture, torch.device("cpu"))
        labels = self._labels if architecture.label_features else None
        self._logits = self._network(x, self._recorded, labels)

        # A new edge changes its ends' degrees, and so perhaps all that those ends send.
        spread = int(architecture.normalization == "symmetric")
        smoothing, blend = predictor.postprocessing.smoothing, predictor.postprocessing.blend
        self._steps = smoothing.steps if smoothing else 0
        depth = architecture.layers
        self._rings = [min(depth + self._steps - k, k + spread) for k in range(1, depth + 1)]
        self._can_shift = self._rings[0] == 2 and all(
            c.linear_form() for c in self._network.layer(0).convs
        )
        reaches = [ring + 1 for ring in self._rings]
        reaches[0] -= self._can_shift
        self._hops = max(*reaches, self._steps, blend.view.hops if blend else 0)

    @torch.no_grad()
    def logits(self, new: NewNodes) -> np.ndarray:
        architecture, after = self._predictor.architecture, self._predictor.postprocessing
        count = new.features.shape[0]
        region = self._find_region(new)
        graphs = network_graphs(region.adjacency, architecture)
        shifts = self._find_shifts(region, graphs) if self._can_shift else None
        updating = _Updating(self._recorded, region, graphs, self._rings, shifts)
        x = network_input(new.features, architecture, torch.device("cpu"))
        no_labels = torch.zeros(count, self._objective.width + 1)
        z = self._network(x, updating, no_labels if architecture.label_features else None)
        if after.smoothing and self._labels is not None:
            near = torch.from_numpy(region.nodes[: region.sizes[self._steps]])
            z = torch.cat([z, self._logits[near[len(z) :]]])
            labels = torch.cat([no_labels, self._labels[near[count:]]])
            z = after.smoothing(
                self._objective, z, labels, [among_first(g, len(z)) for g in graphs]
            )
        logits = z[:count].numpy()
        if after.blend is None:
            return logits
        view = after.blend.view
        seen = dense(new.features[:, view.columns])
        if view.hops:
            stored = self._dataset.feature_matrix[region.nodes[count:]][:, view.columns]
            columns = np.pad(stack_rows(seen, stored), ((0, 1), (0, 0)))
            seen = describe_nodes(region.adjacency, columns, view.hops, np.arange(count))
        return after.blend.mix(logits, after.blend.forest(seen))

    def _find_region(self, new: NewNodes) -> Region:
        """The new nodes come first, and have no number among the stored ones."""
        times, count = self._dataset.examples.time, new.features.shape[0]
        hops = self._hops - 1 if times is None else self._hops
        nodes, sizes, around = k_hop_subgraph([self._dataset.adjacency], new.anchors, hops)
        place = np.roll(np.arange(new.adjacency.num_nodes), -count)
        old, added = around.matrix, new.adjacency.matrix
        size = count + len(nodes) + 1
        matrix = Csr.of_entries(
            np.append(old.pattern.rows() + count, place[added.pattern.rows()]),
            np.append(old.pattern.columns + count, place[added.pattern.columns]),
            torch.cat([old.values, added.values.to(old.values.dtype)]),
            (size, size),
        )
        adjacency = around.with_matrix(matrix)
        if times is not None and new.times is not None:
            order = np.concatenate([new.times, times.take(nodes).order, [np.inf]])
            adjacency = CausalAdjacency(adjacency, order)
        numbers = np.append(np.full(count, -1), nodes)
        return Region(adjacency, numbers, [count, *(count + each for each in sizes)])

    def _find_shifts(self, region: Region, graphs: list[Adjacency]) -> list[Csr]:
        """For the second ring, how the weights of its edges from the anchors have changed.

        The first layer is linear, so that is all that it needs, whatever else those nodes hear.
        """
        count, inner, outer = region.sizes[:3]
        ring, shifts = region.nodes[inner:outer], []
        for old, new in zip(self._recorded.graphs, graphs, strict=True):
            sent = old.matrix.transposed
            starts, slots = sent.pattern.slots_of(region.nodes[count:inner])
            hearers = sent.pattern.columns[slots]
            rows = ring.searchsorted(hearers)
            is_outer = np.append(ring, -1)[rows] == hearers
            columns = np.arange(count, inner).repeat(np.diff(starts))
            now = new.matrix.row_range(inner, outer, None)
            is_anchor = now.pattern.columns < inner
            values = np.append(now.values.numpy()[is_anchor], -sent.values.numpy()[slots[is_outer]])
            shifts.append(
                Csr.of_entries(
                    np.append(now.pattern.rows()[is_anchor], rows[is_outer]),
                    np.append(now.pattern.columns[is_anchor], columns[is_outer]),
                    torch.from_numpy(values),
                    (len(ring), inner),
                )
            )
        return shifts


def _receive(layer: Layer, graphs: list[Adjacency], parts: list[Any]) -> Tensor:
    return layer.receive(graphs, parts[: len(layer.convs)], parts[len(layer.convs) :])
