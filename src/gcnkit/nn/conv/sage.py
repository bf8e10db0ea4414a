"""GraphSAGE (Hamilton, Ying and Leskovec 2017)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.nn.conv import steps
from gcnkit.nn.conv.message_passing import SummingLayer, call_pyg, needs_propagate
from gcnkit.nn.conv.protocol import Convolution, LayerInput
from gcnkit.nn.conv.registry import register_convolution
from gcnkit.nn.deferred import defer
from gcnkit.nn.projection import make_projection


class SAGEConv(SummingLayer):
    """``W₁ mean(x_j) + b + W₂ x_i``, with the arguments and the state dict of PyG's layer.

    Args:
        in_channels: The width of the input, or those of the senders and the receivers. -1 takes
            it from the first input.
        out_channels: The width of the output.
        aggr: ``"mean"``, ``"sum"`` or ``"max"``. PyG's others need PyG, and run at its speed.
        normalize: Scale each row of the output to length 1.
        root_weight: Add the term of the node's own input.
        project: Pass the senders through a linear layer and ReLU first.
        bias: Learn the bias b.
        **options: ``flow``, ``node_dim`` and the other keywords of PyG's ``MessagePassing``.

    Shapes:
        x (nodes, in_channels), or a pair of the senders' and the receivers'. The graph is an
        edge_index (2, edges), a sparse matrix or an `Adjacency`. Returns (receivers, out_channels).
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: Any = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        **options: Any,
    ) -> None:
        sent, own = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        if aggr == "lstm":
            sizes = {"in_channels": sent, "out_channels": sent}
            options["aggr_kwargs"] = sizes | (options.get("aggr_kwargs") or {})
        super().__init__(aggr, **options)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.normalize = normalize
        self.root_weight = root_weight
        self.project = project
        if project:
            if sent <= 0:
                raise InputError("SAGEConv does not support lazy initialization with project=True.")
            self.lin = make_projection(sent, sent, bias=True)
        widen = getattr(self._modules.get("aggr_module"), "get_out_channels", int)
        self.lin_l = make_projection(widen(sent), out_channels, bias)
        if root_weight:
            self.lin_r = make_projection(own, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for module in self.children():
            module.reset_parameters()  # type: ignore[operator]

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        """Convolve x over the graph. ``size`` is the numbers of senders and of receivers."""
        out = None if needs_propagate(self) else run_sage(self, x, edge_index, size)
        return call_pyg("SAGEConv", "forward", self, x, edge_index, size) if out is None else out

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, aggr={self.aggr})"


def run_sage(layer: Any, x: Any, edge_index: Any, size: Any = None) -> Tensor | None:
    inputs = steps.read_inputs(layer, x, edge_index, size)
    how = steps.AGGREGATIONS[layer.aggr]
    if inputs is None or (how == "max" and not inputs.neighbours.is_listed):
        return None
    senders, receivers, neighbours = inputs
    root = layer.lin_r if layer.root_weight and receivers is not None else None
    lin = layer.lin_l
    if layer.project:
        senders = steps.project(layer.lin, senders, neighbours).relu()
    elif how != "max" and inputs.is_one_matrix and steps.can_fuse(inputs, lin, root or lin):
        skip = None if root is None else root.weight
        out = steps.convolve(neighbours.make_matrix(how), senders, lin.weight, lin.bias, skip)
        return _finish(layer, out)
    if how != "max" and steps.can_fuse(inputs, lin) and lin.weight.shape[0] < lin.weight.shape[1]:
        out = steps.convolve(neighbours.make_matrix(how), senders, lin.weight, lin.bias)
    else:
        out = steps.project(lin, steps.reduce_neighbours(layer, senders, neighbours), neighbours)
    if root is not None:
        assert receivers is not None
        out = out + steps.project(root, receivers, neighbours)
    return _finish(layer, out)


def _finish(layer: Any, out: Tensor) -> Tensor:
    return defer(F.normalize(out, dim=-1) if layer.normalize else out)


@register_convolution("sage")
class Sage(Convolution):
    """GraphSAGE for a recipe, whose graph is weighted and normalised already."""

    recipe_settings: ClassVar[Mapping[str, Any]] = {"normalization": "mean", "self_loops": False}

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.neighbours = nn.Linear(in_channels, out_channels, bias)
        self.root = nn.Linear(in_channels, out_channels, bias=False)

    def send(self, senders: LayerInput) -> Tensor:
        return senders.project(self.neighbours.weight)

    def keep(self, receivers: LayerInput) -> Tensor:
        return receivers.project(self.root.weight, self.neighbours.bias)

    def receive(self, graph: Adjacency, messages: Tensor, kept: Tensor | None) -> Tensor:
        assert kept is not None
        return ops.aggregate(graph.matrix, messages, narrow=True) + kept

    def convolve(
        self,
        graph: Adjacency,
        senders: LayerInput,
        receivers: LayerInput | None = None,
        skip: nn.Linear | None = None,
    ) -> Tensor:
        if receivers is not None:
            return super().convolve(graph, senders, receivers, skip)
        own = self.root.weight if skip is None else self.root.weight + skip.weight
        weights = self.neighbours.weight, self.neighbours.bias, own
        activation = senders.activation
        return ops.graph_conv(graph.matrix, senders.z, *weights, activation, dtype=senders.dtype)
