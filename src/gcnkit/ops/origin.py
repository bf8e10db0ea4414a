"""A first layer's output, ``z = x @ weight.T + bias``, where x is the same in every step.

Its moments follow from those of x. So does all of the weight's gradient that comes through
BatchNorm's statistics. What is left is as sparse as ReLU and dropout make it, and is summed within
the next layer's backward pass. The gradient of z is then never stored, nor multiplied densely.
"""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gcnkit.kernels.activation import Norm
from gcnkit.kernels.launch import taking_the_threads

LEAST_CELLS = 2**19  # Of z. For fewer, the small matrices cost more than is saved.
MOST_FEATURES = 512
BLOCK = 4096  # Rows that are in float64 at once.

_ATTRIBUTE = "gcnkit_origin"


class ConstantRows:
    def __init__(self, rows: Tensor) -> None:
        self.rows = rows

    @cached_property
    @taking_the_threads()  # On more threads, the products would round differently.
    def moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the covariance, in float64."""
        blocks, count = self.rows.split(BLOCK), len(self.rows)
        mean = torch.stack([block.double().sum(0) for block in blocks]).sum(0) / count
        scatter = mean.new_zeros(len(mean), len(mean))
        for block in blocks:
            centred = block - mean
            scatter.addmm_(centred.T, centred)
        return mean, scatter / count

    def mark(self, z: Tensor, weight: Tensor, bias: Tensor | None) -> None:
        """Note that z was made of these rows, where that will pay. It must not change any more."""
        outputs, features = weight.shape
        is_plain = z.is_cpu and z.dtype == self.rows.dtype == torch.float32
        if is_plain and z.numel() >= LEAST_CELLS and features <= min(2 * outputs, MOST_FEATURES):
            bias = weight.new_zeros(outputs) if bias is None else bias
            setattr(z, _ATTRIBUTE, Origin(self, weight, bias))


class Origin(NamedTuple):
    constant: ConstantRows
    weight: Tensor
    bias: Tensor

    @torch.no_grad()
    def moments(self) -> tuple[Tensor, Tensor]:
        """Each column's mean and biased variance."""
        mean, shared = self._measure()
        return mean.float(), (shared * self.weight).sum(1).clamp(min=0).float()

    def backward(
        self, norm: Norm | None, sums: Tensor, products: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        """The gradients of the weight and the bias, and then of the norm's own two.

        For the gradient g of the norm's output, ``products`` is ``g.T @ x``.
        """
        if norm is None:
            return products, sums[0].float(), None, None
        count = len(self.constant.rows)
        terms, *to_norm = norm.backward(sums, count)
        (scale, centre, slope, offset), (mean, shared) = terms.double(), self._measure()
        even = count * (slope * (mean - centre) + offset)  # What all rows' gradients have alike.
        to_weight = scale[:, None] * products + count * slope[:, None] * shared
        to_weight += even.outer(self.constant.moments[0])
        return to_weight.float(), (scale * sums[0] + even).float(), to_norm[0], to_norm[1]

    def _measure(self) -> tuple[Tensor, Tensor]:
        """The mean of z, and its covariance with x."""
        (mean, covariance), weight = self.constant.moments, self.weight.double()
        return weight @ mean + self.bias, weight @ covariance


def find_origin(z: Tensor) -> Origin | None:
    return getattr(z, _ATTRIBUTE, None)
