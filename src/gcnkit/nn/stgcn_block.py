"""One block of ST-GCN, on sequences of shape (frames, clips, joints, width)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph import Adjacency
from gcnkit.graph.partitions import interleave_parts
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr
from gcnkit.nn.edge_importance import EdgeImportance
from gcnkit.nn.fusion import defer_norm


class JointConv(nn.Module):
    """``Σ (parts[k] ⊙ M) @ (x W[k] + b[k])`` in each frame, where M is learned.

    No two parts share an entry, so one M serves them all. It aggregates first, which takes one
    product for all the parts. The second result is x, for the residual.
    """

    _slots: Tensor

    def __init__(self, inputs: int, outputs: int, parts: Sequence[Adjacency]) -> None:
        super().__init__()
        whole, self._pattern, slots = interleave_parts([part.matrix for part in parts])
        whole = Csr(whole.pattern, whole.values.detach())
        self.edges = EdgeImportance(Adjacency(whole, directed=True, normalization="mean"))
        self.register_buffer("_slots", torch.from_numpy(slots), persistent=False)
        self.weight = nn.Parameter(torch.empty(len(parts), inputs, outputs))
        self.bias = nn.Parameter(torch.empty(len(parts), outputs))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.weight, self.bias:
            _initialize(parameter, self.weight.shape[1])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        matrix = Csr(self._pattern, self.edges().matrix.values.index_select(0, self._slots))
        row_sums = matrix.to_dense(self.bias.dtype).sum(dim=1).view(-1, len(self.bias))
        sums, x = ops.aggregate_frames(matrix, x)
        sums = sums.reshape(*x.shape[:3], len(self.weight) * x.shape[3])
        return ops.frame_conv(sums, self.weight.flatten(0, 1)[None], row_sums @ self.bias), x


class FrameConv(nn.Module):
    """A convolution in time. It has no bias, which the BatchNorm after it would remove."""

    def __init__(self, inputs: int, outputs: int, taps: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.weight = nn.Parameter(torch.empty(taps, inputs, outputs))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _initialize(self.weight, self.weight.shape[:2].numel())

    def forward(self, x: Tensor) -> Tensor:
        return ops.frame_conv(x, self.weight, stride=self.stride)


class Block(nn.Module):
    """Graph convolution, BatchNorm, ReLU, convolution in time, BatchNorm, dropout, residual, ReLU.

    A residual that changes shape passes a one-frame convolution and a BatchNorm.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        parts: Sequence[Adjacency],
        taps: int,
        stride: int,
        dropout: float,
        residual: bool,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.residual = residual
        self.space = JointConv(inputs, outputs, parts)
        self.space_bn = nn.BatchNorm1d(outputs)
        self.time = FrameConv(outputs, outputs, taps, stride)
        self.time_bn = nn.BatchNorm1d(outputs)
        projected = residual and (inputs != outputs or stride > 1)
        self.skip = FrameConv(inputs, outputs, 1, stride) if projected else None
        self.skip_bn = nn.BatchNorm1d(outputs) if projected else None

    def forward(self, x: Tensor) -> Tensor:
        z, x = self.space(x)
        z = self.time(apply_norm(self.space_bn, z, relu=True))
        if self.skip is not None and self.skip_bn is not None:
            x = apply_norm(self.skip_bn, self.skip(x))
        dropout = None
        if self.training and self.dropout:
            # From the CPU's generator, so that a seed gives the same masks on every device.
            key = torch.randint(2**63 - 1, (), device="cpu")
            dropout = Dropout(self.dropout, key.to(z.device))
        return apply_norm(self.time_bn, z, not self.residual, dropout, x if self.residual else None)


def apply_norm(
    bn: nn.Module,
    z: Tensor,
    relu: bool = False,
    dropout: Dropout | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """``bn`` over the last axis, and in the same pass what `ops.activate` does after it."""
    rows, norm = defer_norm(bn, z.flatten(0, -2))
    added = None if residual is None else residual.flatten(0, -2)
    return ops.activate(rows, Activation(norm, relu, dropout), added).reshape(z.shape)


def _initialize(parameter: Tensor, fan_in: int) -> None:
    nn.init.uniform_(parameter, -(fan_in**-0.5), fan_in**-0.5)
