"""Graph convolutions in a row: the network behind `GCN` and behind every recipe."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.nn.conv.protocol import Convolution
from gcnkit.nn.deferred import resolve
from gcnkit.nn.gcn_conv import GCNConv
from gcnkit.nn.models.layer import Layer
from gcnkit.nn.models.propagation import Output, Propagation


class Network(nn.Module):
    """Convolutions with BatchNorm, ReLU and dropout between them, and a linear skip beside each.

    A ``directed`` network has two relations: ``convs`` weigh the incoming edges, ``outgoing`` the
    others, and ``skips`` the node itself. With a ``label_width``, the first layer also aggregates
    label features, through ``hints``. Those attributes' names are the keys of stored weights.
    """

    def __init__(
        self,
        widths: Sequence[int],
        dropout: float,
        input_dropout: float = 0.0,
        batch_norm: bool = True,
        skip: bool = False,
        directed: bool = False,
        label_width: int = 0,
        convolution: Callable[..., Convolution] = GCNConv,
    ) -> None:
        super().__init__()
        if not (0 <= dropout <= 1 and 0 <= input_dropout <= 1):
            raise InputError(f"dropout must be between 0 and 1, not {dropout}.")
        self.dropout = dropout
        self.input_dropout = input_dropout
        shapes = list(pairwise(widths))
        relations = 2 if directed else 1
        self.convs = nn.ModuleList(convolution(*shape) for shape in shapes)
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:-1] if batch_norm)
        self.skips = _optional([nn.Linear(*s, bias=False) for s in shapes if skip or directed])
        self.outgoing = _optional([convolution(*s, bias=False) for s in shapes if directed])
        self.hints = _optional(
            [GCNConv(label_width, widths[1], bias=False) for _ in range(relations) if label_width]
        )
        self._start_skips()

    @ops.untraced
    def forward(
        self,
        x: Any,
        propagation: Propagation[Output],
        label_features: Tensor | None = None,
        depth: int | None = None,
    ) -> Output:
        """The last layer's output, or that of layer number ``depth``, counted from 1.

        Every way to train or to predict comes through here, with its own ``propagation``.
        """
        z = propagation.apply(self.layer(0), resolve(x))
        if label_features is not None:
            z = propagation.apply(Layer(0, self.hints), label_features, onto=z)
        for index in range(1, depth or self.depth):
            z = propagation.apply(self.layer(index), z)
        return z

    @property
    def depth(self) -> int:
        return len(self.convs)

    def layer(self, index: int) -> Layer:
        """As it runs in the present mode, training or evaluation."""
        dropout = self.dropout if index else self.input_dropout
        return Layer(
            index,
            convs=[relation[index] for relation in (self.convs, self.outgoing) if relation],
            skip=self.skips[index] if self.skips else None,
            norm=self.bns[index - 1] if index and self.bns else None,
            dropout=dropout if self.training else 0.0,
            autocast_dtype=torch.bfloat16 if index < self.depth - 1 else torch.float32,
        )

    @property
    def has_constant_aggregate(self) -> bool:
        """Whether what the first layer aggregates of its features is the same in every step."""
        return not self.input_dropout and self.layer(0).can_aggregate_first

    def reset_parameters(self) -> None:
        module: Any
        for module in (*self.convs, *self.bns, *self.skips, *self.outgoing, *self.hints):
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()
        self._start_skips()

    def _start_skips(self) -> None:
        """With the identity between hidden layers, deep networks learn as soon as shallow ones."""
        for skip in self.skips[1:-1]:
            nn.init.eye_(skip.weight)


def _optional(modules: list[nn.Module]) -> Any:
    """An absent list of modules is no sub-module at all, so that `GCN` doesn't show it."""
    return nn.ModuleList(modules) if modules else ()
