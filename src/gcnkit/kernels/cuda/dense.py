# mypy: allow-untyped-defs
"""Matrix products with the activation fused in, so that ``h = activation(z)`` is never stored.

z is (count, DEPTH) and a weight is (WIDTH, DEPTH). A program owns one tile of the result; tiles
that read the same rows are numbered together, so that those rows are found in cache.
"""

import triton
import triton.language as tl

from gcnkit.kernels.cuda.masks import activate, row_keys


@triton.jit
def _places(matrix, i, j, rows, COLUMNS: tl.constexpr):
    """A tile's pointers, and which of them are inside the matrix."""
    places = matrix + i.to(tl.int64)[:, None] * COLUMNS + j[None, :]
    return places, (i < rows)[:, None] & (j < COLUMNS)[None, :]


@triton.jit
def _load(matrix, i, j, rows, COLUMNS: tl.constexpr):
    places, inside = _places(matrix, i, j, rows, COLUMNS)
    return tl.load(places, inside, 0.0)


@triton.jit
def _own_tile(COLUMNS: tl.constexpr, TALL: tl.constexpr, WIDE: tl.constexpr):
    strips: tl.constexpr = (COLUMNS + WIDE - 1) // WIDE
    block = (tl.program_id(0) // strips).to(tl.int64)
    j = (tl.program_id(0) % strips) * WIDE + tl.arange(0, WIDE)
    return block, block * TALL + tl.arange(0, TALL), j


@triton.jit
def project(
    z, weight_t, bias, out, count, terms, key, nodes, cut, gain,
    RELU: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr, PRECISION: tl.constexpr,
    TALL: tl.constexpr, WIDE: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """``out = h @ weight_t + bias``."""
    _, i, j = _own_tile(WIDTH, TALL, WIDE)
    keys = row_keys(key, nodes, i, i < count)
    total = tl.zeros((TALL, WIDE), tl.float32)
    for start in range(0, DEPTH, STEP):
        k = start + tl.arange(0, STEP)
        h, _dead = activate(_load(z, i, k, count, DEPTH), keys, k, terms, cut, gain, DEPTH, RELU)
        total = tl.dot(h, _load(weight_t, k, j, DEPTH, WIDTH), total, input_precision=PRECISION)
    if bias is not None:
        total += tl.load(bias + j, j < WIDTH, 0.0)[None, :]
    places, inside = _places(out, i, j, count, WIDTH)
    tl.store(places, total, inside)


@triton.jit
def weight_gradient(
    z, grad, partial, count, terms, key, nodes, cut, gain,
    RELU: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr, PRECISION: tl.constexpr,
    TALL: tl.constexpr, WIDE: tl.constexpr, STEP: tl.constexpr, SHARE: tl.constexpr,
):  # fmt: skip
    """``partial[s] = grad.T @ h``, over the s-th ``SHARE`` of the rows."""
    _, o, j = _own_tile(DEPTH, TALL, WIDE)
    share = tl.program_id(1).to(tl.int64)
    total = tl.zeros((TALL, WIDE), tl.float32)
    for start in range(0, SHARE, STEP):
        i = share * SHARE + start + tl.arange(0, STEP)
        keys = row_keys(key, nodes, i, i < count)
        h, _dead = activate(_load(z, i, j, count, DEPTH), keys, j, terms, cut, gain, DEPTH, RELU)
        upstream = tl.trans(_load(grad, i, o, count, WIDTH))
        total = tl.dot(upstream, h, total, input_precision=PRECISION)
    places, inside = _places(partial + share * WIDTH * DEPTH, o, j, WIDTH, DEPTH)
    tl.store(places, total, inside)


@triton.jit
def input_gradient(
    z, grad, weight, other_grad, other_weight, out, sums, count, terms, key, nodes, cut, gain,
    RELU: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr, PRECISION: tl.constexpr,
    TALL: tl.constexpr, WIDE: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """``grad @ weight + other_grad @ other_weight``, taken back through dropout and ReLU.

    With a norm, ``sums`` gets each block's column sums of that, and of that times ``z - mean``.
    """
    block, i, j = _own_tile(DEPTH, TALL, WIDE)
    total = tl.zeros((TALL, WIDE), tl.float32)
    for start in range(0, WIDTH, STEP):
        k = start + tl.arange(0, STEP)
        a, b = _load(grad, i, k, count, WIDTH), _load(weight, k, j, WIDTH, DEPTH)
        total = tl.dot(a, b, total, input_precision=PRECISION)
        if other_grad is not None:
            a, b = _load(other_grad, i, k, count, WIDTH), _load(other_weight, k, j, WIDTH, DEPTH)
            total = tl.dot(a, b, total, input_precision=PRECISION)

    source, keys = _load(z, i, j, count, DEPTH), row_keys(key, nodes, i, i < count)
    _h, dead = activate(source, keys, j, terms, cut, gain, DEPTH, RELU)
    total = tl.where(dead, 0.0, total * gain)
    places, inside = _places(out, i, j, count, DEPTH)
    tl.store(places, total, inside)
    if terms is not None:
        centred = source - tl.load(terms + j, j < DEPTH, 0.0)[None, :]
        tl.store(sums + 2 * block * DEPTH + j, tl.sum(total, 0), j < DEPTH)
        tl.store(sums + (2 * block + 1) * DEPTH + j, tl.sum(total * centred, 0), j < DEPTH)


@triton.jit
def norm_backward(
    grad, z, terms, count, DEPTH: tl.constexpr, TALL: tl.constexpr, WIDE: tl.constexpr
):
    """``grad = grad * scale + (z - mean) * slope + offset``; ``terms`` has those four rows."""
    _, i, j = _own_tile(DEPTH, TALL, WIDE)
    scale = tl.load(terms + j, j < DEPTH, 0.0)[None, :]
    mean = tl.load(terms + DEPTH + j, j < DEPTH, 0.0)[None, :]
    slope = tl.load(terms + 2 * DEPTH + j, j < DEPTH, 0.0)[None, :]
    offset = tl.load(terms + 3 * DEPTH + j, j < DEPTH, 0.0)[None, :]
    places, inside = _places(grad, i, j, count, DEPTH)
    centred = _load(z, i, j, count, DEPTH) - mean
    tl.store(places, tl.load(places, inside, 0.0) * scale + centred * slope + offset, inside)
