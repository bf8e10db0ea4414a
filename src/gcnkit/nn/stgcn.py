"""ST-GCN, which classifies sequences of poses (Yan, Xiong and Lin 2018)."""

from collections.abc import Sequence, Sized
from itertools import pairwise
from types import MappingProxyType
from typing import Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError, check_number, quote
from gcnkit.graph import Adjacency
from gcnkit.graph.skeletons import graph_and_center
from gcnkit.nn.stgcn_block import Block, JointConv, apply_norm

_LARGE = 10**9


class STGCN(nn.Module):
    """The spatial temporal GCN of Yan, Xiong and Lin 2018, for skeletons in motion.

    It is BatchNorm of each joint's channels, blocks of convolutions over the joints and over time,
    the mean over frames, joints and people, and a linear classifier.
    ``STGCN(..., **STGCN.PAPER)`` has the paper's sizes.

    Args:
        in_channels: The channels C of a joint, such as 3 coordinates.
        num_classes: The number of classes.
        graph: ``"openpose"``, ``"ntu"`` or ``"coco"``, a table of edges, or an `Adjacency`.
        strategy: How `Adjacency.partition` splits a joint's neighbours.
        center: By default, a named skeleton's own, or else the most central joint.
        widths: There is a block for each.
        strides: In time. By default, a block that is wider than the one before halves the frames.
        kernel_size: The frames in a convolution over time.
        max_hops: How far a joint's neighbours reach.
        dropout: The share of a block's values that is dropped in training.

    Shapes:
        input (N, C, T, V), or (N, C, T, V, M) for M people, of whom one who is all zeros is
        absent; returns the logits, (N, num_classes).
    """

    PAPER = MappingProxyType({"widths": (64,) * 4 + (128,) * 3 + (256,) * 3})

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        graph: str | Adjacency | ArrayLike | Tensor,
        strategy: Literal["uniform", "distance", "spatial"] = "spatial",
        center: int | None = None,
        *,
        widths: Sequence[int] = (32, 32, 64, 128),
        strides: Sequence[int] | None = None,
        kernel_size: int = 9,
        max_hops: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_number("in_channels", in_channels, 1, _LARGE, prefix="")
        check_number("num_classes", num_classes, 1, _LARGE, prefix="")
        check_number("dropout", dropout, 0.0, 1.0, prefix="")
        _check_convolutions(strategy, kernel_size)
        strides = _checked_strides(widths, strides)
        self.in_channels = in_channels
        self.strategy = strategy
        self.graph, own_center = graph_and_center(graph)
        self.center = own_center if center is None else center
        check_number("center", self.center, 0, self.graph.num_nodes - 1, prefix="")

        parts = self.graph.partition(strategy, self.center, max_hops)
        self.input_bn = nn.BatchNorm1d(self.graph.num_nodes * in_channels)
        shapes = enumerate(zip((in_channels, *widths), widths, strides, strict=False))
        # As in the paper's code, the first block has neither a residual nor dropout.
        blocks = (
            Block(
                inputs, outputs, parts, kernel_size, stride, dropout if k else 0.0, residual=k > 0
            )
            for k, (inputs, outputs, stride) in shapes
        )
        self.blocks = nn.Sequential(*blocks)
        self.classifier = nn.Linear(widths[-1], num_classes)

    def reset_parameters(self) -> None:
        for module in self.modules():
            if module is not self and callable(reset := getattr(module, "reset_parameters", None)):
                reset()

    def forward(self, input: Tensor) -> Tensor:
        """Each clip's logits."""
        return self.classifier(self.embed(input))

    @ops.untraced
    def embed(self, input: Tensor) -> Tensor:
        """Each clip's vector before the classifier, (N, widths[-1])."""
        self._check(input)
        x = (input if input.dim() == 5 else input[..., None]).permute(2, 0, 4, 3, 1)
        if x.shape[2] == 1:
            return self._pool_features(x[:, :, 0])
        # Absent people are left out, so they neither cost time nor sway the batch's statistics.
        present = (input != 0).flatten(1, 3).any(dim=1)
        present[:, 0] |= ~present.any(dim=1)
        people = self._pool_features(x[:, present])
        spread = people.new_zeros(*present.shape, people.shape[1]).index_put((present,), people)
        return spread.sum(dim=1) / present.sum(dim=1, keepdim=True)

    @torch.no_grad()
    def edge_importance(self) -> Tensor:
        """The learned factor on what each row's joint receives from each column's, (V, V).

        It is the mean over the blocks, starts at 1, and is 0 between joints with no edge.
        """
        learned = [module.edges for module in self.modules() if isinstance(module, JointConv)]
        factors = torch.stack([edges.importance for edges in learned]).mean(dim=0)
        source, target = learned[0].edges
        return factors.new_zeros((self.graph.num_nodes,) * 2).index_put((target, source), factors)

    def _pool_features(self, x: Tensor) -> Tensor:
        x = self.blocks(apply_norm(self.input_bn, x.flatten(2)).view(x.shape))
        return x.mean(dim=0).mean(dim=1)

    def _check(self, input: Tensor) -> None:
        channels = self.in_channels
        joints = self.graph.num_nodes
        if not isinstance(input, Tensor) or not input.is_floating_point():
            kind = input.dtype if isinstance(input, Tensor) else type(input).__name__
            raise InputError(f"The input must be a tensor of floating-point numbers, not {kind}.")
        own = next(self.parameters()).dtype
        if input.dtype != own and not torch.is_autocast_enabled("cpu" if input.is_cpu else "cuda"):
            raise InputError(
                f"The input is {input.dtype} and the model {own}. Convert one of them."
            )
        shape = tuple(input.shape)
        if len(shape) not in (4, 5) or shape[1:4:2] != (channels, joints) or 0 in shape[1:]:
            raise InputError(
                f"The input has shape {shape}, but (clips, {channels} channels, frames, {joints} "
                "joints) is needed, with at least one frame. People may be a fifth axis."
            )


def _check_convolutions(strategy: str, kernel_size: int) -> None:
    if strategy not in ("uniform", "distance", "spatial"):
        raise InputError(
            f"{quote(strategy)} is not a strategy of STGCN. Use uniform, distance or spatial."
        )
    check_number("kernel_size", kernel_size, 1, _LARGE, prefix="")
    if kernel_size % 2 == 0:
        raise InputError(f"kernel_size is {kernel_size}. Use an odd number of frames.")


def _checked_strides(widths: Sequence[int], strides: Sequence[int] | None) -> Sequence[int]:
    for name, values in ("width", widths), ("stride", [1] if strides is None else strides):
        if not isinstance(values, Sized) or not len(values):
            raise InputError(f"{name}s is {values!r}. Use a list, with a number for each block.")
        for value in values:
            check_number(name, value, 1, _LARGE, prefix="A ")
    if strides is None:
        return [1, *(2 if after > before else 1 for before, after in pairwise(widths))]
    if len(strides) != len(widths):
        raise InputError(
            f"There are {len(widths)} widths and {len(strides)} strides. Give one of each for "
            "every block."
        )
    return strides
