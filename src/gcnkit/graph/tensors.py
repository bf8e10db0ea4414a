"""Tensors, in the forms that PyTorch Geometric takes and by its rules, as kernel matrices."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from gcnkit.errors import InputError
from gcnkit.graph.adjacency import Adjacency
from gcnkit.graph.cache import recall_or_make, same_content
from gcnkit.graph.edge_list import node_count
from gcnkit.graph.normalization import normalize
from gcnkit.kernels.cpu.buffers import release_freed_memory
from gcnkit.kernels.cpu.graph.visits import plan_visits
from gcnkit.kernels.csr import Csr, Pattern, Route
from gcnkit.ops.plain_edges import PlainEdges

# What becomes of a self loop that is there already: it stands in for the new one, is added
# to it, or is replaced by it. PyG's choice depends on the form of the graph.
_Loops = Literal["keep", "add", "replace"]


class Scheme(NamedTuple):
    """How a layer prepares its graph. A loop weight of 0 adds no self loops."""

    normalize: bool
    loop_weight: float
    reverse: bool = False


AS_GIVEN = Scheme(normalize=False, loop_weight=0)


def graph_matrix(graph: Any, weight: Tensor | None, num_nodes: int, scheme: Scheme) -> Csr:
    """The matrix by which a layer multiplies, for any form of graph."""
    if is_edge_index(graph):
        return edge_matrix(unwrap(graph), None, weight, num_nodes, scheme)

    if not isinstance(graph, Adjacency | Tensor) and not hasattr(graph, "sparse_sizes"):
        raise InputError(
            "The graph must be an edge_index, a sparse or dense matrix, or an Adjacency, "
            f"not a {type(graph).__name__}."
        )
    if weight is not None:
        raise InputError("edge_weight goes with an edge_index. Put the weights in the matrix.")
    if scheme.reverse:
        raise InputError('flow="target_to_source" needs an edge_index. Transpose the matrix.')
    shape = shape_of(graph)
    # Only normalising needs a square. A dense oblong is more likely a mistaken edge_index.
    normalizes = scheme.normalize and getattr(graph, "normalization", None) is None
    square = normalizes or getattr(graph, "layout", None) == torch.strided
    if shape[1:] != (num_nodes,) or (square and shape[0] != num_nodes):
        raise InputError(
            f"The graph has shape {shape}, but the features have {num_nodes:,} rows. Pass a "
            f"({num_nodes}, {num_nodes}) matrix, or an integer edge_index of shape (2, edges)."
        )
    if isinstance(graph, Tensor):
        return _from_matrix(graph, scheme)
    if not isinstance(graph, Adjacency):  # A torch_sparse.SparseTensor.
        rows, columns, values = graph.coo()
        return _matrix(_EdgeList(torch.stack([columns, rows]), shape, "replace"), values, scheme)
    if scheme.normalize and graph.normalization is None:
        return graph.normalized_with_loops("symmetric", scheme.loop_weight).matrix
    return graph.matrix


def edge_matrix(
    ends: Tensor, starts: Tensor | None, weight: Tensor | None, num_nodes: int, scheme: Scheme
) -> Csr:
    """`graph_matrix` for an edge_index, or for a CSR matrix's columns and its row ``starts``."""
    count = ends.shape[-1]
    if weight is not None and weight.shape not in ((count,), (count, 1)):
        raise InputError(
            f"There are {count:,} edges, but edge_weight has shape {tuple(weight.shape)}."
        )
    weight = None if weight is None else weight.flatten()
    return _matrix(_EdgeList(ends, (num_nodes, num_nodes), "keep", starts), weight, scheme)


def is_compilable(graph: Any, weight: Tensor | None, x: Any, scheme: Scheme) -> bool:
    """Whether `compiled_product` takes these. Any others, and any mistake, take the usual path."""
    if not isinstance(x, Tensor) or x.layout != torch.strided or x.dim() < 2:
        return False
    if isinstance(graph, Adjacency):
        if graph.matrix.pattern.edges is not None:  # The operator keeps one of parallel loops.
            return False
        return weight is None and not scheme.reverse and shape_of(graph) == (x.shape[-2],) * 2
    return is_edge_index(graph)


def compiled_product(graph: Any, weight: Tensor | None, x: Tensor, scheme: Scheme) -> Tensor:
    """``graph_matrix(...) @ x``, in a form that ``torch.compile`` follows without a break."""
    from gcnkit.graph.compiled import aggregate

    if not isinstance(graph, Adjacency):
        return aggregate(x, unwrap(graph), None, weight, scheme)
    matrix = graph.matrix
    scheme = AS_GIVEN if graph.normalization else scheme
    columns, starts = (torch.from_numpy(a) for a in (matrix.pattern.columns, matrix.pattern.starts))
    return aggregate(x, columns, starts, matrix.values, scheme)


def warn_of_improved() -> None:
    warnings.warn(
        "improved=True gives self loops the weight 2 here. PyG ignores it on an unweighted "
        "edge_index, so pass improved=False to get the scores of a PyG checkpoint.",
        stacklevel=3,
    )


def signal_scheme(graph: Any) -> Scheme:
    """For layers that take a tensor as it is, but normalise an `Adjacency` that isn't yet."""
    return Scheme(normalize=True, loop_weight=1) if isinstance(graph, Adjacency) else AS_GIVEN


def signal_matrix(graph: Any, num_nodes: int) -> Csr:
    return graph_matrix(graph, None, num_nodes, signal_scheme(graph))


def feature_matrix(x: Tensor | Csr) -> Tensor | Csr:
    """Features as the operators take them: sparse ones stay sparse."""
    if not isinstance(x, Tensor | Csr) or len(x.shape) < 2:
        found = f"of shape {tuple(x.shape)}" if isinstance(x, Tensor) else f"a {type(x).__name__}"
        raise InputError(f"The features must be a tensor of shape (nodes, width), not {found}.")
    if isinstance(x, Csr) or x.layout == torch.strided:
        return x
    return _from_matrix(x, AS_GIVEN)


def is_edge_index(graph: Any) -> bool:
    return (
        isinstance(graph, Tensor)
        and graph.layout == torch.strided
        and graph.dim() == 2
        and len(graph) == 2
        and not graph.is_floating_point()
        and graph.dtype != torch.bool
    )


def is_sparse_matrix(graph: Any) -> bool:
    """One of PyTorch's own, with a number in each entry."""
    layouts = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
    return isinstance(graph, Tensor) and graph.layout in layouts and graph.dim() == 2


def plain_product(graph: Tensor, weight: Tensor | None, x: Tensor, scheme: Scheme) -> Tensor:
    """``graph_matrix(...) @ x`` for an edge_index, in operators that any tracer can follow."""
    ends, count = unwrap(graph).flip(0) if scheme.reverse else unwrap(graph), x.shape[-2]
    edges = PlainEdges.of(ends, count, count if scheme.loop_weight else None)
    weight = torch.ones_like(ends[0], dtype=x.dtype) if weight is None else weight.flatten()
    if scheme.loop_weight:  # A node's own loop stands in for the new one.
        slots = torch.where(ends[0] == ends[1], ends[0].long(), count)
        loops = weight.new_full((count + 1,), scheme.loop_weight).scatter(0, slots, weight)
        weight = torch.cat([weight, loops[:count]])
    weight = weight[:, None]
    if scheme.normalize:
        degrees = edges.collect(weight)
        scale = torch.where(degrees == 0, 0, torch.where(degrees == 0, 1, degrees).rsqrt())
        weight = weight * scale[edges.senders] * scale[edges.receivers]
    nodes_first = x.movedim(-2, 0)
    out = edges.sum_weighted(weight.to(x.dtype), nodes_first.flatten(1), None)
    return out.unflatten(1, nodes_first.shape[1:]).movedim(0, -2)


def unwrap(edge_index: Any) -> Tensor:
    """PyG's EdgeIndex wraps a tensor."""
    return edge_index.as_tensor() if hasattr(edge_index, "as_tensor") else edge_index


def shape_of(graph: Any) -> Any:
    if isinstance(graph, Adjacency):
        return graph.matrix.shape
    return tuple(graph.shape if isinstance(graph, Tensor) else graph.sparse_sizes())


class _EdgeList(NamedTuple):
    """Senders and receivers: the two rows of one tensor, or the index tensors of a CSR matrix."""

    ends: Tensor
    shape: tuple[int, int]
    loops: _Loops
    starts: Tensor | None = None
    receivers_first: bool = False

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Receivers and senders."""
        ends = self.ends.numpy(force=True)
        if self.starts is not None:
            return np.repeat(np.arange(self.shape[0]), np.diff(self.starts.numpy(force=True))), ends
        return (ends[0], ends[1]) if self.receivers_first else (ends[1], ends[0])


def _from_matrix(matrix: Tensor, scheme: Scheme) -> Csr:
    if matrix.dim() != 2:
        raise InputError(f"A sparse matrix must have two dimensions, not {matrix.dim()}.")
    shape = matrix.shape[0], matrix.shape[1]
    if matrix.layout == torch.strided:
        if scheme.loop_weight:
            matrix = matrix + torch.diag(torch.where(matrix.diagonal() == 0, scheme.loop_weight, 0))
        # A learned matrix has gradients at its zeros too.
        ends = (torch.ones_like(matrix) if matrix.requires_grad else matrix).nonzero().T
        edges = _EdgeList(ends, shape, "add", receivers_first=True)
        return _matrix(edges, matrix[ends[0], ends[1]], Scheme(scheme.normalize, 0))
    if matrix.layout == torch.sparse_csr:
        edges = _EdgeList(matrix.col_indices(), shape, "add", starts=matrix.crow_indices())
        return _matrix(edges, matrix.values(), scheme)
    matrix = matrix.to_sparse_coo() if matrix.layout != torch.sparse_coo else matrix
    if matrix.requires_grad:
        matrix = matrix.coalesce()
    values = matrix.values() if matrix.requires_grad else matrix._values()
    return _matrix(_EdgeList(matrix._indices(), shape, "add", receivers_first=True), values, scheme)


def _matrix(edges: _EdgeList, weight: Tensor | None, scheme: Scheme) -> Csr:
    if torch.jit.is_tracing():
        raise InputError("A trace would freeze this graph into the model. Use torch.compile.")
    key = edges.ends.shape, edges.shape, edges.loops, edges.receivers_first, scheme
    layout = recall_or_make(key, (edges.ends, edges.starts), lambda: _Layout.of(edges, scheme))
    plan_visits(layout.pattern)
    if weight is not None and _is_differentiated(weight):
        return layout.fill(weight)
    return layout.fill_constant(weight)


def _is_differentiated(weight: Tensor) -> bool:
    backward = weight.requires_grad and torch.is_grad_enabled()
    return backward or unpack_dual(weight).tangent is not None


@dataclass(eq=False)
class _Layout:
    """Where each given edge and each self loop goes in the matrix, whatever the weights."""

    pattern: Pattern
    slots: np.ndarray
    scheme: Scheme
    edges: int
    # The given self loops that aren't added: a mask of the edges, and their nodes if they are kept.
    own_loops: tuple[np.ndarray, np.ndarray | None] | None
    latest: tuple[Tensor | None, Csr] | None = None

    @staticmethod
    def of(edges: _EdgeList, scheme: Scheme) -> "_Layout":
        receivers, senders = edges.arrays()
        if scheme.reverse:
            receivers, senders = senders, receivers
        given = senders, receivers
        count = len(senders)
        own_loops = None
        if scheme.loop_weight:
            if edges.loops != "add" and (loop := receivers == senders).any():
                node_count(*given, edges.shape[0])  # These edges skip the pattern's check.
                own_loops = loop, senders[loop].astype(np.int64) if edges.loops == "keep" else None
                receivers = receivers[~loop]
                senders = senders[~loop]
            nodes = np.arange(edges.shape[0])
            receivers, senders = (np.concatenate([e, nodes]) for e in (receivers, senders))
        try:
            pattern, slots = Pattern.of_entries(receivers, senders, edges.shape)
        except IndexError:
            node_count(*given, edges.shape[1])  # Raises the error that names the edge.
            raise
        pattern = replace(pattern, route=Route.for_shape(pattern.shape))
        return _Layout(pattern, slots, scheme, count, own_loops)

    def fill(self, weight: Tensor) -> Csr:
        weight = weight.to(torch.float32 if weight.is_mps else torch.float64)
        if self.scheme.loop_weight:
            loops = weight.new_full(self.pattern.shape[:1], self.scheme.loop_weight)
            if self.own_loops is not None:
                loop = torch.from_numpy(self.own_loops[0])
                nodes = self.own_loops[1]
                if nodes is not None:
                    loops = _last_of_each(
                        loops, torch.from_numpy(nodes).to(loops.device), weight[loop]
                    )
                weight = weight[~loop]
            weight = torch.cat([weight, loops])
        matrix = Csr.of_slots(self.pattern, self.slots, weight)
        return normalize(matrix, "symmetric") if self.scheme.normalize else matrix

    def fill_constant(self, weight: Tensor | None) -> Csr:
        latest = self.latest
        if latest is None or not same_content(latest[0], weight):
            with torch.no_grad():
                copy = None if weight is None else weight.clone()
                ones = torch.from_numpy(np.ones(self.edges)) if copy is None else copy
                matrix = self.fill(ones)
            if latest is None and self.pattern.route is not None:
                matrix = matrix.mark_symmetry()
                del ones
                release_freed_memory()
            latest = self.latest = copy, matrix
        return latest[1]


def _last_of_each(loops: Tensor, nodes: Tensor, weight: Tensor) -> Tensor:
    """Give each node the last of its weights. As in PyG, the earlier ones share its gradient."""
    position = torch.arange(len(nodes), device=nodes.device)
    last = nodes.new_zeros(len(loops)).scatter_reduce(0, nodes, position, "amax")
    return loops.index_put((nodes,), weight - weight.detach() + weight.detach()[last[nodes]])
