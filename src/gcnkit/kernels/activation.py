"""What is done to a layer's input before its weights: ``dropout(relu(norm(z)))``."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup

# The dropout hash. A row's 64-bit key comes from SplitMix64; each column then takes two rounds
# of multiply and shift in 32 bits, which vectorise. Every backend must give the same masks.
ROW_STEP = 0x9E3779B97F4A7C15
ROW_MIX_1 = 0xBF58476D1CE4E5B9
ROW_MIX_2 = 0x94D049BB133111EB
COLUMN_STEP = 0x9E3779B1
COLUMN_MIX_1 = 0x85EBCA6B
COLUMN_MIX_2 = 0xC2B2AE35


@dataclass(frozen=True, eq=False)
class Dropout:
    """Dropout whose mask is a hash of (key, node, column), and so is never stored.

    ``key`` is one int64 on the features' device, so that a replayed CUDA graph can get a new one.
    ``nodes`` names the node in each row, where rows are not in the nodes' own order.
    """

    rate: float
    key: Tensor
    nodes: Tensor | None = None

    @property
    def cut(self) -> int:
        """An entry is kept when the top 31 bits of its hash are at least this."""
        return min(int(self.rate * 2**31), 2**31 - 1)

    @property
    def gain(self) -> float:
        return 1 / (1 - self.rate) if self.rate < 1 else 0.0

    def nodes_of(self, count: int) -> Tensor:
        if self.nodes is None:
            return torch.arange(count, device=self.key.device)
        if len(self.nodes) != count:
            raise ValueError(f"dropout names {len(self.nodes)} nodes for {count} rows")
        return self.nodes.long().contiguous()


@dataclass(frozen=True, eq=False)
class Norm:
    """``(z - mean) / sqrt(variance + eps) * weight + bias``, column by column.

    With ``of_batch``, the mean and variance are those of z, and gradients pass through them.
    The batch is then the rows of all of the ``processes``.
    """

    mean: Tensor
    variance: Tensor
    weight: Tensor
    bias: Tensor
    eps: float
    of_batch: bool
    processes: ProcessGroup = SINGLE_PROCESS

    @property
    def scale(self) -> Tensor:
        return self.weight / (self.variance + self.eps).sqrt()

    def backward(self, sums: Tensor, rows: int) -> tuple[Tensor, Tensor, Tensor]:
        """From the float64 column sums of the output's gradient g, and of ``g * (z - mean)``.

        Returns the four rows of ``grad_z = g * scale + (z - mean) * slope + offset``, in that
        order, and the gradients of the weight and the bias.
        """
        scale = self.scale
        inverse = (self.variance.double() + self.eps).rsqrt()
        grad_bias = sums[0]
        grad_weight = sums[1] * inverse
        everyone = self.processes.total(sums)
        count = self.processes.count(rows)
        share = scale * (-1 / count if self.of_batch else 0)
        slope = share * everyone[1] * inverse * inverse
        offset = share * everyone[0]
        terms = torch.stack([scale, self.mean, slope, offset])
        return terms.float(), grad_weight.float(), grad_bias.float()


@dataclass(frozen=True, eq=False)
class Activation:
    norm: Norm | None = None
    relu: bool = False
    dropout: Dropout | None = None

    @property
    def is_identity(self) -> bool:
        return self.norm is None and not self.relu and self.dropout is None


IDENTITY = Activation()
