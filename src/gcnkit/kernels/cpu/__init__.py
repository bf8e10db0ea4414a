"""Float32 kernels for the CPU, compiled by Numba."""

from gcnkit.kernels.cpu.calls import aggregate, conv, conv_backward, drop_entries, moments
from gcnkit.kernels.cpu.communities import communities

__all__ = ["aggregate", "communities", "conv", "conv_backward", "drop_entries", "moments"]
