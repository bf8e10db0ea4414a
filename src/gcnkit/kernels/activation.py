"""What is done to a layer's input before its weights: ``dropout(relu(norm(z)))``."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

# The dropout hash. A row's 64-bit key comes from SplitMix64; each column then takes two rounds
# of multiply and shift in 32 bits, which vectorise. Every backend must give the same masks.
ROW_STEP, ROW_MIX_1, ROW_MIX_2 = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
COLUMN_STEP, COLUMN_MIX_1, COLUMN_MIX_2 = 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35


@dataclass(frozen=True, eq=False)
class Dropout:
    """Dropout whose mask is a hash of (key, node, column), and so is never stored.

    ``nodes`` names the node in each row, where rows are not in the nodes' own order.
    """

    rate: float
    key: int
    nodes: np.ndarray | None = None

    @property
    def cut(self) -> int:
        """An entry is kept when the top 31 bits of its hash are at least this."""
        return min(int(self.rate * 2**31), 2**31 - 1)

    @property
    def gain(self) -> float:
        return 1 / (1 - self.rate) if self.rate < 1 else 0.0

    def nodes_of(self, count: int) -> np.ndarray:
        if self.nodes is None:
            return np.arange(count)
        if len(self.nodes) != count:
            raise ValueError(f"dropout names {len(self.nodes)} nodes for {count} rows")
        return np.ascontiguousarray(self.nodes, np.int64)


@dataclass(frozen=True, eq=False)
class Norm:
    """``(z - mean) / sqrt(variance + eps) * weight + bias``, column by column.

    With ``of_batch``, the mean and variance are those of z, and gradients pass through them.
    """

    mean: Tensor
    variance: Tensor
    weight: Tensor
    bias: Tensor
    eps: float
    of_batch: bool


@dataclass(frozen=True, eq=False)
class Activation:
    norm: Norm | None = None
    relu: bool = False
    dropout: Dropout | None = None

    @property
    def is_identity(self) -> bool:
        return self.norm is None and not self.relu and self.dropout is None


IDENTITY = Activation()
