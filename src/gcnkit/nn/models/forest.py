"""Boosted trees as plain tensors, so that they are stored among the weights, with no pickle."""

from typing import Any

import torch
from torch import Tensor, nn

LEAF = -1
_ARRAYS = {
    "roots": torch.int64,  # Each tree's first node.
    "outputs": torch.int64,  # The logit that each tree adds to.
    "features": torch.int64,  # What each node asks about, or `LEAF`.
    "thresholds": torch.float64,  # At most this goes left.
    "left": torch.int64,
    "right": torch.int64,
    "blank_goes_left": torch.bool,
    "values": torch.float32,
    "offsets": torch.float32,  # The logits before any tree.
}


class Forest(nn.Module):
    """Shapes: x (examples, features), with NaN for a blank; returns (examples, outputs)."""

    roots: Tensor
    outputs: Tensor
    features: Tensor
    thresholds: Tensor
    left: Tensor
    right: Tensor
    blank_goes_left: Tensor
    values: Tensor
    offsets: Tensor

    def __init__(self, **arrays: Any) -> None:
        super().__init__()
        for name, dtype in _ARRAYS.items():
            self.register_buffer(name, torch.as_tensor(arrays.get(name, []), dtype=dtype))

    @property
    def is_grown(self) -> bool:
        return len(self.offsets) > 0

    def forward(self, x: Tensor) -> Tensor:
        nodes = self.roots.repeat(len(x))
        rows = torch.arange(len(x), device=x.device).repeat_interleave(len(self.roots))
        moving = torch.arange(len(nodes), device=x.device)
        while len(moving := moving[self.features[nodes[moving]] != LEAF]):
            here = nodes[moving]
            value = x[rows[moving], self.features[here]]
            goes_left = (value <= self.thresholds[here]) | (
                value.isnan() & self.blank_goes_left[here]
            )
            nodes[moving] = torch.where(goes_left, self.left[here], self.right[here])
        leaves = self.values[nodes].view(len(x), len(self.roots)).double()
        sums = leaves @ nn.functional.one_hot(self.outputs, len(self.offsets)).double()
        return sums.float() + self.offsets

    def _apply(self, fn: Any, recurse: bool = True) -> "Forest":
        """A threshold may lie between two neighbouring float32 values, so it stays float64."""
        thresholds = self.thresholds
        super()._apply(fn, recurse)
        self.thresholds = thresholds.to(self.thresholds.device)
        return self

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """The sizes are those that were stored."""
        for name, dtype in _ARRAYS.items():
            if (stored := state.get(prefix + name)) is not None:
                setattr(self, name, torch.empty_like(stored, dtype=dtype, device=self.roots.device))
        super()._load_from_state_dict(state, prefix, *rest)
        nodes = torch.arange(len(self.features), device=self.roots.device)
        if ((self.features != LEAF) & (self.left.minimum(self.right) <= nodes)).any():
            raise ValueError("a tree leads back to an earlier node")
