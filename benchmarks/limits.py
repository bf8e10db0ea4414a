"""The share of this machine's arithmetic and memory limits that each kernel reaches.

    python benchmarks/limits.py graph.npz

The arithmetic limit is the best product found, among PyTorch's, NumPy's and gcnkit's own on tiles
that stay in cache. The memory limit is that of adding two large matrices in place. A kernel is
credited only with multiply-adds whose factors aren't 0, and with moving each of its arrays once.
"""

import sys
import time
from collections.abc import Callable

import numba
import numpy as np
import torch
from tables import print_table

import gcnkit
from gcnkit.graph.selection import community_order, in_float32, reorder_nodes
from gcnkit.kernels.activation import IDENTITY, Activation, Dropout
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.conv import calls, tiles
from gcnkit.kernels.launch import launch

WIDE, INPUTS, CLASSES = 256, 128, 40


def seconds(run: Callable[[], object]) -> float:
    times = []
    for _ in range(8):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


@numba.njit(nogil=True)
def multiply_often(out: np.ndarray, a: np.ndarray, b: np.ndarray, times: int) -> None:
    for _ in range(times):
        tiles.multiply(out, a, b, tiles.TILE, INPUTS, 64, np.bool_(0), np.zeros(4, np.int64))


def arithmetic_limit() -> float:
    threads, square = torch.get_num_threads(), torch.randn(2048, 2048)
    shapes = (tiles.TILE, 64), (tiles.TILE, INPUTS), (INPUTS, 64)

    def own(lo: int, hi: int) -> None:
        multiply_often(*(buffers.padded(*shape) for shape in shapes), 4000)

    work = threads * 4000 * tiles.TILE * INPUTS * 64
    rates = [work / seconds(lambda: launch(own, list(range(threads + 1))))]
    return max(rates + [2048**3 / seconds(lambda m=m: m @ m) for m in (square, square.numpy())])


def main() -> None:
    adjacency = gcnkit.read(sys.argv[1]).adjacency
    matrix = in_float32(reorder_nodes(adjacency, community_order(adjacency)).normalized()).matrix
    nodes, entries = matrix.shape[0], len(matrix.values)
    z, grad, x, narrow = (
        torch.from_numpy(buffers.matrix(nodes, width)).normal_()
        for width in (WIDE, WIDE, INPUTS, CLASSES)
    )
    first, wide, last = (
        torch.randn(WIDE, INPUTS),
        torch.randn(WIDE, WIDE),
        torch.randn(CLASSES, WIDE),
    )
    relu, dropped = Activation(relu=True), Activation(None, True, Dropout(0.5, torch.tensor(0)))
    arithmetic, memory = arithmetic_limit(), 12 * z.numel() / seconds(lambda: grad.add_(z))
    print(f"The limits are {2 * arithmetic / 1e9:.0f} GFLOP/s and {memory / 1e9:.0f} GB/s.\n")

    def product(source: torch.Tensor, weight: torch.Tensor, activation: Activation) -> Callable:
        return lambda: calls.conv(None, source, activation, None, weight, None, torch.float32)

    def backward(weight: torch.Tensor, upstream: torch.Tensor) -> Callable:
        return lambda: calls.conv_backward(matrix, z, dropped, weight, None, upstream, True, False)

    degree = entries / nodes
    # Each one's multiply-adds and numbers moved, for a node.
    kernels = {
        "First layer": (product(x, first, IDENTITY), INPUTS * WIDE, INPUTS + WIDE),
        "Wide product, training": (product(z, wide, dropped), WIDE**2 / 4, 2 * WIDE),
        "Wide product, evaluation": (product(z, wide, relu), WIDE**2 / 2, 2 * WIDE),
        "Narrow product, training": (product(z, last, dropped), WIDE * CLASSES / 4, WIDE + CLASSES),
        "Wide aggregation": (
            lambda: calls.aggregate(matrix, z, None),
            degree * WIDE,
            2 * WIDE + 2 * degree,
        ),
        "Wide backward pass": (
            backward(wide, grad),
            WIDE**2 / 2 + degree * WIDE,
            3 * WIDE + 2 * degree,
        ),
        "Narrow backward pass": (
            backward(last, narrow),
            (WIDE / 2 + degree) * CLASSES,
            2 * WIDE + CLASSES + 2 * degree,
        ),
        "BatchNorm's moments": (lambda: calls.moments(z), 2 * WIDE, WIDE),
    }

    def time_kernel(name: str) -> list[object]:
        run, products, moved = kernels[name]
        taken = seconds(run)
        shares = nodes * products / arithmetic / taken, 4 * nodes * moved / memory / taken
        return [name, round(1000 * taken), *(f"{share:.0%}" for share in shares)]

    with buffers.reusing_buffers():
        header = "Kernel", "ms", "Of the arithmetic limit", "Of the memory limit"
        print_table(header, map(time_kernel, kernels))


if __name__ == "__main__":
    main()
