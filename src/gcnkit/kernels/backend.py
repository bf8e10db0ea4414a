"""What a set of kernels offers. Shapes are checked by the callers in `gcnkit.ops`."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr, Pattern


class ConvGradients(NamedTuple):
    z: Tensor | None
    weight: Tensor | None
    skip: Tensor | None
    bias: Tensor | None
    norm_weight: Tensor | None
    norm_bias: Tensor | None


class Kernels(Protocol):
    def aggregate(self, matrix: Csr, x: Tensor, bias: Tensor | None) -> Tensor:
        """``matrix @ x + bias``. A bias with a row for each node may be overwritten."""

    def edge_dot(self, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        """``left[row] · right[column]`` for each entry."""

    def column_sums(self, z: Tensor) -> Tensor: ...

    def moments(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the biased variance of each column."""

    def drop_entries(self, matrix: Csr, dropout: Dropout) -> Tensor:
        """The values of a sparse feature matrix after dropout."""


class FusedKernels(Kernels, Protocol):
    def conv(
        self,
        matrix: Csr | None,
        z: Tensor,
        activation: Activation,
        weight: Tensor | None,
        skip: Tensor | None,
        bias: Tensor | None,
        dtype: torch.dtype,
    ) -> Tensor:
        """``matrix @ (h @ weight.T) + h @ skip.T + bias``, where ``h = activation(z)``."""

    def conv_backward(
        self,
        matrix: Csr | None,
        z: Tensor,
        activation: Activation,
        weight: Tensor | None,
        skip: Tensor | None,
        grad: Tensor,
        to_input: bool,
        to_bias: bool,
    ) -> ConvGradients:
        """The gradients of `conv`. Those of z and the norm are computed only with ``to_input``."""
