"""Graph convolutions of many signals on one graph."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import compiled_product, is_compilable, signal_matrix, signal_scheme


class GraphConv(nn.Module):
    """Graph convolution of a batch of signals on one graph: ``adj @ (input W + b)``.

    A tensor ``adj``, dense or sparse, is used as given, with a row for each receiving node. So is
    a normalised `Adjacency`; any other is normalised symmetrically.

    Args:
        in_features: The channels C of the input.
        out_features: The channels C_out of the output.
        bias: Learn the bias b.

    Shapes:
        input (N, V, C) and adj (V, V); returns (N, V, C_out). Sequences (N, C, T, V) give
        (N, C_out, T, V), and one signal (V, C) gives (V, C_out).
    """

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.linear = nn.Linear(in_features, out_features, bias)

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()

    def forward(self, input: Tensor, adj: Adjacency | Tensor) -> Tensor:
        """Convolve each signal over the graph ``adj``."""
        sequences = input.dim() == 4
        signals = input.movedim(1, -1) if sequences else input
        if not 2 <= signals.dim() <= 4 or signals.shape[-1] != self.in_features:
            raise InputError(
                f"The input has shape {tuple(input.shape)}, but (N, V, {self.in_features}) or "
                f"(N, {self.in_features}, T, V) is needed."
            )
        out = _aggregate(adj, self.linear(signals))
        return out.movedim(-1, 1).contiguous() if sequences else out


class PartitionedConv(nn.Module):
    """``Σ parts[k] @ (input W[k] + b[k])``: a `GraphConv` for each part of `Adjacency.partition`.

    Args:
        in_features: The channels of the input.
        out_features: The channels of the output.
        num_parts: How many graphs there are, each with weights of its own.
        bias: Learn the biases b.

    Shapes:
        Those of `GraphConv`, with a sequence of ``num_parts`` graphs or a (num_parts, V, V) tensor.
    """

    def __init__(
        self, in_features: int, out_features: int, num_parts: int, bias: bool = True
    ) -> None:
        super().__init__()
        if num_parts < 1:
            raise InputError(f"num_parts must be at least 1, not {num_parts}.")
        shape = in_features, out_features
        self.convs = nn.ModuleList(GraphConv(*shape, bias) for _ in range(num_parts))

    def reset_parameters(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.reset_parameters()

    def forward(self, input: Tensor, parts: Sequence[Adjacency | Tensor] | Tensor) -> Tensor:
        """Convolve each signal over each of the ``parts``, and add the results."""
        if isinstance(parts, Adjacency) or len(parts) != len(self.convs):
            raise InputError(f"The layer takes {len(self.convs)} parts, from Adjacency.partition.")
        first, *others = (conv(input, part) for conv, part in zip(self.convs, parts, strict=True))
        return sum(others, first)


def _aggregate(adj: Adjacency | Tensor, signals: Tensor) -> Tensor:
    if isinstance(adj, Tensor) and adj.layout == torch.strided:
        if adj.shape != signals.shape[-2:-1] * 2:
            raise InputError(
                f"adj has shape {tuple(adj.shape)}, but the input has {signals.shape[-2]} nodes."
            )
        return adj.to(signals.dtype) @ signals
    if torch.compiler.is_compiling() and is_compilable(adj, None, signals, signal_scheme(adj)):
        return compiled_product(adj, None, signals, signal_scheme(adj))
    return _sparse_product(adj, signals)


@ops.untraced
def _sparse_product(adj: Adjacency | Tensor, signals: Tensor) -> Tensor:
    return ops.aggregate(signal_matrix(adj, signals.shape[-2]), signals)
