"""The exact pass over a whole graph, a layer at a time and a block of rows at a time.

Only what one layer's nodes send is held for all nodes, and that may be on disk.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import row_range
from gcnkit.inference.inputs import network_input
from gcnkit.kernels.activation import Activation
from gcnkit.kernels.cpu import buffers
from gcnkit.nn.fusion import defer_norm
from gcnkit.nn.models.network import Network
from gcnkit.runtime import resources, scratch
from gcnkit.training.recipe import Recipe

BLOCK = 2**21  # Numbers in a block of a layer's output.

Rows = Callable[[int, int], Any]  # Computes a matrix's rows from lo to hi.


class Layerwise:
    def __init__(
        self, network: Network, recipe: Recipe, graphs: Sequence[Adjacency], features: Matrix
    ) -> None:
        self._network, self._recipe, self._graphs, self._x = network, recipe, graphs, features
        self._device = next(network.parameters()).device
        # A graph that has outgrown a GPU is aggregated on the host.
        self._home = torch.device("cpu") if recipe.batch_size else self._device
        count, step = graphs[0].num_nodes, max(BLOCK // recipe.hidden, 1)
        step = step if self._home.type == "cpu" else count
        self._blocks = [(lo, min(lo + step, count)) for lo in range(0, count, step)]
        self._aggregated: np.ndarray | None = None
        self._is_plain = isinstance(features, np.ndarray) and not recipe.unit_rows

    def aggregated(self) -> np.ndarray | None:
        """`Network._aggregated_input`, where it never changes. Later passes start from it."""
        if self._aggregated is None and self._is_plain and not self._network.input_dropout:
            width = sum(weight.shape[1] for weight in self._network._weights(0))
            self._aggregated = scratch.large_array((self._x.shape[0], width))
            for lo, hi in self._blocks:
                self._aggregated[lo:hi] = self._aggregate_input(lo, hi).numpy(force=True)
            scratch.page_out(self._x)
        return self._aggregated

    @torch.no_grad()
    def __call__(
        self, layers: int, rows: np.ndarray | None = None, hints: Tensor | None = None
    ) -> Tensor:
        """The output of the first ``layers``, for all rows or for some."""
        self._network.eval()
        if len(self._blocks) > 1:
            buffers.release_freed_memory()
        z = self._first(hints)
        for index in range(1, layers):
            z = self._layer(index, z)
            scratch.page_out(self._x)
        width = len(self._network._weights(layers - 1)[0])
        count = self._x.shape[0] if rows is None else len(rows)
        out = torch.empty(count, width, device=self._home)
        for lo, hi, into, picked in self._wanted(rows):
            out[into] = z(lo, hi)[picked].to(out)
        return out

    def _wanted(self, rows: np.ndarray | None) -> Iterator[tuple[int, int, Any, Any]]:
        """The blocks that are needed, with where their rows go, and which they are."""
        if rows is None:
            yield from ((lo, hi, slice(lo, hi), slice(None)) for lo, hi in self._blocks)
            return
        order = np.argsort(rows, kind="stable")
        for (lo, hi), ends in zip(
            self._blocks, rows[order].searchsorted(self._blocks), strict=True
        ):
            if len(some := order[slice(*ends)]):
                yield lo, hi, torch.from_numpy(some), torch.from_numpy(rows[some] - lo)

    def _first(self, hints: Tensor | None) -> Rows:
        network, device, x, known = self._network, self._device, self._x, self._aggregated

        def from_aggregated(lo: int, hi: int) -> Tensor:
            rows = (
                self._aggregate_input(lo, hi) if known is None else torch.from_numpy(known[lo:hi])
            )
            return network._first_layer(rows.to(device))

        z: Rows = from_aggregated
        if known is None and not (self._is_plain and x.shape[1] <= self._recipe.hidden):
            z = self._layer(0, lambda lo, hi: network_input(x[lo:hi], self._recipe, device))
        if hints is None:
            return z
        return lambda lo, hi: network._hinted(z(lo, hi), hints, self._rows(lo, hi))

    def _layer(self, index: int, source: Rows) -> Rows:
        network, weights = self._network, self._network._weights(index)
        stores: list[Tensor] = []
        for lo, hi in self._blocks:
            z, norm = source(lo, hi), None
            if index and network.bns:
                z, norm = defer_norm(network.bns[index - 1], z)
            activation, dtype = Activation(norm, index > 0), network._stored_as(index, z)
            parts = [ops.project(z, weight, None, activation, dtype) for weight in weights]
            stores = stores or [self._store(part) for part in parts]
            for store, part in zip(stores, parts, strict=True):
                store[lo:hi] = part
        conv: Any = network.convs[index]

        def output(lo: int, hi: int) -> Tensor:
            first, *others = (graph.matrix for graph in self._rows(lo, hi))
            out = ops.aggregate(first, stores[0], conv.bias.to(self._home), narrow=True)
            for matrix, sent in zip(others, stores[1:], strict=False):
                out += ops.aggregate(matrix, sent, narrow=True)
            return (out.add_(stores[-1][lo:hi]) if network.skips else out).to(self._device)

        return output

    def _store(self, like: Tensor) -> Tensor:
        count, size = self._x.shape[0], like.shape[1] * like.element_size()
        if self._home.type != "cpu" or len(self._blocks) == 1:
            return like.new_empty(count, like.shape[1], device=self._home)
        spilled = self._recipe.batch_size or count * size > resources.free_memory() / 4
        shape = count, size
        store = (
            scratch.large_array(shape, np.uint8) if spilled else buffers.matrix(*shape, np.uint8)
        )
        return torch.from_numpy(store).view(like.dtype)

    def _aggregate_input(self, lo: int, hi: int) -> Tensor:
        x = network_input(self._x, self._recipe, self._home)
        assert isinstance(x, Tensor)
        return self._network._aggregated_input(x, self._rows(lo, hi), lo)

    def _rows(self, lo: int, hi: int) -> list[Adjacency]:
        return [row_range(graph, lo, hi) for graph in self._graphs]
