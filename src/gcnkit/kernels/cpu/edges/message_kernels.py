"""Messages that aren't linear. Each is made in one row of scratch, and made again going back."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel, step
from gcnkit.kernels.cpu.codegen.simd import dot_strip
from gcnkit.kernels.cpu.conv.tiles import ZERO, Array
from gcnkit.kernels.cpu.edges import rowwise as row
from gcnkit.kernels.cpu.edges.attention_kernels import U64, Rows

ONE = np.float32(1)

# Each entry's edge, the edges' features, and the (features, width) weights that project them.
# Without weights the features are added as they are.
Term = tuple[Array, Array, Array]


@step
def _add_term(message: Array, term: Term, entry: int) -> None:
    ids, features, weight = term
    width, edge = len(message), np.int64(ids[entry])
    if not len(weight):
        row.add_scaled(width, ONE, (message, 0), (features, edge * width))
    for k in range(len(weight)):
        factor = features[U64(edge), k]
        if factor != 0:
            row.add_scaled(width, factor, (message, 0), (weight, k * width))


@step
def _term_backward(grad: Array, term: Term, entry: int, to_term: tuple[Array, Array]) -> None:
    ids, features, weight = term
    to_features, to_weight = to_term
    width, edge = len(grad), np.int64(ids[entry])
    if len(to_features) and not len(weight):
        row.set_scaled(width, ONE, (to_features, edge * width), (grad, 0))
    for k in range(len(to_weight)):
        factor = features[U64(edge), k]
        if factor != 0:
            row.add_scaled(width, factor, (to_weight, k * width), (grad, 0))
    for k in range(len(weight) if len(to_features) else 0):
        to_features[U64(edge), k] = dot_strip(grad, (0,), weight, (k * width,), width)


@kernel
def sum_rectified(lo: int, hi: int, rows: Rows, x: Array, term: Term, out: Array) -> None:
    """``out[row] = Σ relu(x[column] + term[entry])``."""
    (starts, columns), width = rows, x.shape[1]
    message = np.empty(width, np.float32)
    for r in range(lo, hi):
        row.fill(width, ZERO, (out, r * width))
        for entry in range(starts[r], starts[r + 1]):
            row.set_scaled(width, ONE, (message, 0), (x, columns[entry] * width))
            _add_term(message, term, entry)
            row.add_rectified(width, ONE, (out, r * width), (message, 0))


@kernel
def sum_rectified_backward(
    lo: int,
    hi: int,
    transposed: Rows,
    x: Array,
    term: Term,
    grad: Array,
    to_x: Array,
    to_term: tuple[Array, Array],
) -> None:
    (starts, columns), width = transposed, x.shape[1]
    message = np.empty(width, np.float32)
    for r in range(lo, hi):
        row.fill(width, ZERO, (to_x, r * width))
        for entry in range(starts[r], starts[r + 1]):
            row.set_scaled(width, ONE, (message, 0), (x, r * width))
            _add_term(message, term, entry)
            row.keep_where_positive(width, ONE, (message, 0), (grad, columns[entry] * width))
            row.add_scaled(width, ONE, (to_x, r * width), (message, 0))
            _term_backward(message, term, entry, to_term)


@kernel
def score_pairs(
    lo: int,
    hi: int,
    rows: Rows,
    ends: tuple[Array, Array],
    term: Term,
    att: Array,
    slope: float,
    out: Array,
) -> None:
    """``att · leaky_relu(ends[0][column] + ends[1][row] + term[entry])``, head by head."""
    (starts, columns), (sent, own), width = rows, ends, len(att)
    message, size, has_term = np.empty(width, np.float32), width // out.shape[1], len(term[1]) > 0
    for r in range(lo, hi):
        for entry in range(starts[r], starts[r + 1]):
            row.set_sum(width, ONE, (message, 0), (sent, columns[entry] * width), (own, r * width))
            if has_term:
                _add_term(message, term, entry)
            row.leak(width, slope, (message, 0), (message, 0))
            for head in range(out.shape[1]):
                out[entry, head] = dot_strip(message, (head * size,), att, (head * size,), size)


@kernel
def score_pairs_backward(
    lo: int,
    hi: int,
    rows: Rows,
    ends: tuple[Array, Array],
    term: Term,
    att: Array,
    slope: float,
    grad: Array,
    to_own: Array,
    to_att: Array,
    to_term: tuple[Array, Array],
) -> None:
    """As far as the rows' end. The other end's gradient is the same job, transposed."""
    (starts, columns), (sent, own), width = rows, ends, len(att)
    message, spread = np.empty(width, np.float32), np.empty(width, np.float32)
    size, has_term = width // grad.shape[1], len(term[1]) > 0
    for r in range(lo, hi):
        row.fill(width, ZERO, (to_own, r * width))
        for entry in range(starts[r], starts[r + 1]):
            for head in range(grad.shape[1]):
                row.fill(size, grad[entry, head], (spread, head * size))
            row.set_sum(width, ONE, (message, 0), (sent, columns[entry] * width), (own, r * width))
            if has_term:
                _add_term(message, term, entry)
            row.leak(width, slope, (spread, 0), (message, 0))
            row.add_product(len(to_att), ONE, (to_att, 0), (spread, 0), (message, 0))
            row.set_product(width, ONE, (message, 0), (spread, 0), (att, 0))
            row.add_scaled(width, ONE, (to_own, r * width), (message, 0))
            if has_term:
                _term_backward(message, term, entry, to_term)


@kernel
def take_largest(lo: int, hi: int, rows: Rows, x: Array, out: Array) -> None:
    """A row without entries gets zeros."""
    starts, columns = rows
    for r in range(lo, hi):
        largest = out[r]
        largest[:] = -np.inf if starts[r] < starts[r + 1] else 0.0
        for entry in range(starts[r], starts[r + 1]):
            sent = x[columns[entry]]
            for j in range(len(sent)):
                value, known = sent[j], largest[j]
                largest[j] = value if (value > known) | (value != value) else known


@kernel
def share_among_ties(
    lo: int, hi: int, rows: Rows, x: Array, out: Array, grad: Array, shares: Array
) -> None:
    """As in ``scatter_reduce``, and so in PyG, a maximum of 0 also ties with the initial 0."""
    starts, columns = rows
    for r in range(lo, hi):
        largest, ties = out[r], shares[r]
        for j in range(len(ties)):
            ties[j] = largest[j] == 0
        for entry in range(starts[r], starts[r + 1]):
            sent = x[columns[entry]]
            for j in range(len(ties)):
                ties[j] += np.float32(sent[j] == largest[j])
        for j in range(len(ties)):
            ties[j] = grad[r, j] / ties[j]


@kernel
def collect_shares(
    lo: int, hi: int, transposed: Rows, x: Array, out: Array, shares: Array, to_x: Array
) -> None:
    starts, columns = transposed
    for r in range(lo, hi):
        sent, total = x[r], to_x[r]
        total[:] = 0
        for entry in range(starts[r], starts[r + 1]):
            largest, share = out[columns[entry]], shares[columns[entry]]
            for j in range(len(total)):
                value = share[j]
                total[j] += value if sent[j] == largest[j] else ZERO
