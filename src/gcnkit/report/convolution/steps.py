"""The numbers of one graph convolution, for few enough nodes to look at."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.cells.ids import position_of
from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.normalization import NORMALIZATIONS, Normalization

MAX_NODES, MAX_COLUMNS = 10, 6
RANDOM_OUTPUTS = 3


@dataclass(frozen=True)
class Steps:
    """Rows and columns are cut to size for showing. Every value is that of the whole graph."""

    nodes: list[str]
    columns: list[str]
    total_nodes: int
    total_columns: int
    total_outputs: int
    focus: int | None  # The position of the node whose neighbourhood this is.
    hidden_neighbours: int
    directed: bool
    normalization: Normalization
    a: np.ndarray
    forms: dict[Normalization, np.ndarray]
    x: np.ndarray
    aggregated: np.ndarray
    transformed: np.ndarray
    scaled: bool = False  # Whether x was made from a table's columns.


def convolution_steps(
    adjacency: Adjacency,
    ids: pa.ChunkedArray,
    x: Matrix,
    columns: list[str],
    weight: Tensor,
    bias: Tensor | None,
    normalization: Normalization,
    node: str | int | None,
) -> Steps:
    a = _as_scipy(adjacency)
    shown = np.arange(adjacency.num_nodes)
    hidden = 0
    partial = node is not None or len(shown) > MAX_NODES
    if partial:
        shown, hidden = _neighbourhood(
            a, _typical_node(a) if node is None else position_of(node, ids, "the graph")
        )
    adjacency.normalized(normalization)  # Refuses an unknown kind.
    forms = {kind: _as_scipy(adjacency.normalized(kind))[shown] for kind in NORMALIZATIONS}

    own, aggregated = _dense(x[shown]), _dense(forms[normalization].astype(x.dtype) @ x)
    transformed = aggregated @ weight.double().numpy(force=True).T
    transformed += 0 if bias is None else bias.double().numpy(force=True)
    # Of many columns, most may be empty here. The fullest ones show the most.
    chosen = np.sort(np.argsort(-np.count_nonzero(own, axis=0), kind="stable")[:MAX_COLUMNS])
    return Steps(
        nodes=[str(name) for name in ids.take(shown).to_pylist()],
        columns=[columns[k] for k in chosen],
        total_nodes=adjacency.num_nodes,
        total_columns=len(columns),
        total_outputs=len(weight),
        focus=0 if partial else None,
        hidden_neighbours=hidden,
        directed=adjacency.directed,
        normalization=normalization,
        a=a[shown][:, shown].toarray(),
        forms={kind: rows[:, shown].toarray() for kind, rows in forms.items()},
        x=own[:, chosen],
        aggregated=aggregated[:, chosen],
        transformed=transformed[:, :MAX_COLUMNS],
    )


def random_weight(inputs: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.nn.init.xavier_uniform_(torch.empty(RANDOM_OUTPUTS, inputs), generator=generator)


def _typical_node(a: sp.csr_array) -> int:
    """The first node with the most neighbours that still fit, or else with the fewest."""
    degrees = np.diff(_either_way(a).indptr)
    fitting = np.where(degrees < MAX_NODES, degrees, 0)
    return int(fitting.argmax() if fitting.any() else np.where(degrees, degrees, np.inf).argmin())


def _neighbourhood(a: sp.csr_array, node: int) -> tuple[np.ndarray, int]:
    """The node and its neighbours, senders first; and how many neighbours are left out."""
    neighbours = _either_way(a)[[node]].indices
    neighbours = neighbours[np.lexsort([neighbours, ~np.isin(neighbours, a[[node]].indices)])]
    return np.append(node, neighbours[: MAX_NODES - 1]), max(len(neighbours) - MAX_NODES + 1, 0)


def _either_way(a: sp.csr_array) -> sp.csr_array:
    links = abs(a) + abs(a).T
    return sp.csr_array(sp.triu(links, 1) + sp.tril(links, -1))


def _as_scipy(adjacency: Adjacency) -> sp.csr_array:
    matrix = adjacency.matrix
    values = matrix.values.double().numpy(force=True)
    return sp.csr_array((values, (matrix.pattern.rows(), matrix.pattern.columns)), matrix.shape)


def _dense(x: Matrix) -> np.ndarray:
    return (x.toarray() if isinstance(x, sp.sparray) else x).astype(np.float64)
