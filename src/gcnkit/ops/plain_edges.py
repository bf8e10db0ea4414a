"""Message passing in PyTorch's own operators, with a row for each edge.

It serves every device, type and tracer. No shape in it depends on values, and it uses no
``index_add``, whose ONNX form loses repeated indices.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

_SCATTERS = {"max": "amax", "min": "amin", "mul": "prod"}


@dataclass(frozen=True, eq=False)
class PlainEdges:
    """An *entry* is an edge in this object's order. x has a row for each sender."""

    senders: Tensor
    receivers: Tensor
    count: int  # Of the receiving nodes.
    is_dropped: Tensor | None = None  # These entries go to a spare row, which is cut off.

    @staticmethod
    def of(ends: Tensor, count: int, loops: int | None = None) -> PlainEdges:
        """``loops`` replaces the self loops by one at each of the first so many nodes."""
        senders, receivers = ends.long().unbind()
        if loops is None:
            return PlainEdges(senders, receivers, count)
        nodes = torch.arange(loops, device=ends.device)
        is_dropped = torch.cat([senders == receivers, torch.zeros_like(nodes, dtype=torch.bool)])
        senders, receivers = torch.cat([senders, nodes]), torch.cat([receivers, nodes])
        return PlainEdges(senders, receivers, count, is_dropped)

    def arrange(self, listed: Tensor) -> Tensor:
        """From a row for each listed edge, the added loops included, to one for each entry."""
        return listed

    def list_entries(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The edge_index, and the entries' values in its order."""
        ends = torch.stack([self.senders, self.receivers])
        if self.is_dropped is None:
            return ends, values
        return ends[:, ~self.is_dropped], values[~self.is_dropped]

    def collect(self, messages: Tensor, how: str = "sum") -> Tensor:
        """Each receiver's sum, mean, max, min or product of its entries' rows."""
        out = self._collect(messages, how)
        return out if self.is_dropped is None else out[: self.count]

    def reduce(self, x: Tensor, how: str) -> Tensor:
        return self.collect(x.index_select(0, self.senders), how)

    def softmax(
        self,
        slope: float,
        weights: Tensor | None,
        of_senders: Tensor | None,
        of_receivers: Tensor | None,
        of_entries: Tensor | None,
    ) -> Tensor:
        """Each receiver's ``weights * exp(leaky_relu(sum of the scores))``, as shares of 1.

        Each of the scores has a column for each head.
        """
        ends = (of_senders, self.senders), (of_receivers, self.receivers)
        terms = [scores.index_select(0, nodes) for scores, nodes in ends if scores is not None]
        terms += [] if of_entries is None else [of_entries]
        scores = F.leaky_relu(sum(terms[1:], terms[0]), slope)
        slots = self._find_slots()
        shares = (scores - self._collect(scores.detach(), "max").index_select(0, slots)).exp()
        shares = shares if weights is None else shares * weights[:, None].to(shares.dtype)
        return shares / (self._collect(shares, "sum") + 1e-16).index_select(0, slots)

    def sum_weighted(self, weights: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
        """``bias + Σ weights x``. The columns of x are those of one head after another."""
        sent = x.index_select(0, self.senders).unflatten(1, (weights.shape[1], -1))
        out = self.collect((weights[:, :, None] * sent).flatten(1))
        return out if bias is None else out + bias

    def score_pairs(
        self,
        slope: float,
        sent: Tensor,
        own: Tensor,
        att: Tensor,
        features: Tensor | None,
        weight: Tensor | None,
    ) -> Tensor:
        """``att · leaky_relu(sent + own + features @ weight.T)``, for att of (heads, size)."""
        pairs = sent.index_select(0, self.senders) + own.index_select(0, self.receivers)
        pairs = F.leaky_relu(self._add_features(pairs, features, weight), slope)
        return (pairs.unflatten(1, att.shape) * att).sum(2)

    def sum_rectified(self, x: Tensor, features: Tensor, weight: Tensor | None) -> Tensor:
        """``Σ relu(x + features @ weight.T)``."""
        sent = x.index_select(0, self.senders)
        return self.collect(self._add_features(sent, features, weight).relu())

    def _add_features(self, rows: Tensor, features: Tensor | None, weight: Tensor | None) -> Tensor:
        if features is None:
            return rows
        features = self.arrange(features)
        return rows + (features if weight is None else F.linear(features, weight))

    def _find_slots(self) -> Tensor:
        if self.is_dropped is None:
            return self.receivers
        return torch.where(self.is_dropped, self.count, self.receivers)

    def _collect(self, messages: Tensor, how: str) -> Tensor:
        dtype = messages.dtype
        if dtype in (torch.float16, torch.bfloat16):  # A hub's sum would stall in half precision.
            return self._collect(messages.float(), how).to(dtype)
        slots = self._find_slots()
        index = slots[:, None].expand_as(messages)
        shape = self.count + int(self.is_dropped is not None), messages.shape[1]
        if how in _SCATTERS:
            start = messages.new_ones(shape) if how == "mul" else messages.new_zeros(shape)
            return start.scatter_reduce(0, index, messages, _SCATTERS[how], include_self=False)
        sums = messages.new_zeros(shape).scatter_add_(0, index, messages)
        if how != "mean":
            return sums
        ones = torch.ones_like(slots, dtype=dtype)
        return sums / ones.new_zeros(shape[0]).scatter_add(0, slots, ones).clamp(min=1)[:, None]
