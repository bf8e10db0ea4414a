"""The one interface between a convolution and all that runs it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph import Adjacency
from gcnkit.kernels import reference
from gcnkit.kernels.activation import IDENTITY, Activation
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.halo import HaloCsr


@dataclass(frozen=True, eq=False)
class LayerInput:
    """``activation(z)``, with a row for each node. It is not computed yet, so that it can be fused.

    ``dtype`` is for bfloat16 autocast: the type that results are stored in.
    """

    z: Tensor | Csr
    activation: Activation = IDENTITY
    dtype: torch.dtype | None = None

    def project(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        """``self.compute() @ weight.T + bias``, in one pass. Sparse features stay sparse."""
        return ops.project(self.z, weight, bias, self.activation, self.dtype)

    def compute(self) -> Tensor:
        """The values, as a dense matrix."""
        z = self.z.to_dense(self.z.values.dtype) if isinstance(self.z, Csr) else self.z
        return reference.activate(z, self.activation)

    def cast(self, result: Tensor) -> Tensor:
        """In the type that results are stored in, whichever one autocast has left it in."""
        return result.to(self.dtype or result.dtype)

    def first_rows(self, count: int) -> LayerInput:
        if count == self.z.shape[0]:
            return self
        norm = self.activation.norm
        dropout = self.activation.dropout
        if norm is not None and norm.of_batch:
            # Its statistics, and so its gradient, need all rows.
            return LayerInput(self.compute()[:count], dtype=self.dtype)
        if dropout is not None and dropout.nodes is not None:
            dropout = replace(dropout, nodes=dropout.nodes[:count])
        z = self.z.row_range(0, count) if isinstance(self.z, Csr) else self.z[:count]
        return LayerInput(z, replace(self.activation, dropout=dropout), self.dtype)


class LinearForm(NamedTuple):
    """Of a convolution that is ``graph @ x @ weight.T + bias``."""

    weight: Tensor
    bias: Tensor | None


class Convolution(nn.Module):
    """``receive(graph, send(senders), keep(receivers))``.

    A subclass is made as ``Kind(in_channels, out_channels, bias=True)``. It writes `send` and
    `receive`, and `keep` if a node's own input counts. Those three must treat each row by itself,
    and `receive` may look no further than a row's own edges. It then runs on a whole graph, on
    sampled blocks, a block of rows at a time, around a few nodes, and over several processes.

    `receive` gets a part of the graph, so row i need not be the node of column i, and a column's
    sum is no degree. In a sample, the weights make up for the neighbours that were left out.

    It may hold dropout, which the run's seed fixes, and BatchNorm modules. Those take their
    statistics from the rows of one step, and so rule out several processes.

    Shapes:
        The graph is (receivers, senders), and already normalised. The two may be different nodes.
    """

    # Recipe settings that go with this convolution, such as {"self_loops": False}.
    recipe_settings: ClassVar[Mapping[str, Any]] = {}

    def send(self, senders: LayerInput) -> Tensor:
        """Each sender's message: (senders, any width)."""
        raise NotImplementedError

    def keep(self, receivers: LayerInput) -> Tensor | None:
        """What `receive` needs of each receiver's own input: (receivers, any width)."""
        return None

    def receive(self, graph: Adjacency, messages: Tensor, kept: Tensor | None) -> Tensor:
        """The output: (receivers, out_channels)."""
        raise NotImplementedError

    def linear_form(self) -> LinearForm | None:
        """Where there is one, features that never change are aggregated only once."""
        return None

    def convolve(
        self,
        graph: Adjacency,
        senders: LayerInput,
        receivers: LayerInput | None = None,
        skip: nn.Linear | None = None,
    ) -> Tensor:
        """The whole convolution, plus ``skip`` of the receivers. Override it to fuse the steps.

        Without ``receivers``, they are the first of the senders.
        """
        receivers = receivers or senders.first_rows(graph.matrix.shape[0])
        messages, kept = self.send_and_keep(senders, receivers)
        if isinstance(halo := graph.matrix, HaloCsr):
            messages = ops.aggregate(halo.gathering, messages, narrow=True)
            graph = graph.with_matrix(halo.gathered)
        out = self.receive(graph, messages, kept)
        if skip is not None:
            out = out + receivers.project(skip.weight)
        return senders.cast(out)

    def send_and_keep(
        self, senders: LayerInput, receivers: LayerInput
    ) -> tuple[Tensor, Tensor | None]:
        """The arguments of `receive`, which under autocast get one type."""
        messages = senders.cast(self.send(senders))
        kept = self.keep(receivers)
        return messages, None if kept is None else senders.cast(kept)


def has_inner_batch_norm(network: nn.Module) -> bool:
    """Whether, in training, a convolution's output for one node depends on the other rows."""
    return any(
        isinstance(module, nn.BatchNorm1d | nn.SyncBatchNorm)
        for conv in _find_convolutions(network)
        for module in conv.modules()
    )


def may_draw_random_numbers(network: nn.Module) -> bool:
    """From PyTorch's generator. ``F.dropout`` can't be seen, so only linearity says no."""
    return not all(conv.linear_form() for conv in _find_convolutions(network))


def _find_convolutions(network: nn.Module) -> list[Convolution]:
    return [module for module in network.modules() if isinstance(module, Convolution)]
