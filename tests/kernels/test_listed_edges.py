"""A matrix that keeps its listed edges, against lists and dense float64 matrices."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import dense
import numpy as np
import pytest
import torch
from dense import assert_near, exact
from hypothesis import given
from hypothesis import strategies as st

from gcnkit import Adjacency, nn, ops
from gcnkit.graph import sampling, selection
from gcnkit.graph.causal import causal_parts
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.graph.normalization import NORMALIZATIONS, add_missing_loops
from gcnkit.graph.partitions import by_direction, interleave_parts
from gcnkit.graph.tensors import AS_GIVEN, is_compilable
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.halo import HaloCsr
from gcnkit.kernels.listed_edges import ListedEdges
from gcnkit.runtime.process_group import ProcessGroup

NODES = 8
ALL = np.arange(NODES)
SEEDS = st.integers(0, 2**32)


@dataclass
class Listing:
    rows: np.ndarray
    columns: np.ndarray
    weights: torch.Tensor
    keys: np.ndarray | None

    @staticmethod
    def draw(seed, most=60):
        """With parallel edges, parallel loops, tied keys, empty rows and sometimes no edges."""
        rng = np.random.default_rng(seed)
        count = rng.integers(most)
        rows, columns = rng.integers(rng.integers(1, NODES + 1), size=(2, count))
        ticks = rng.integers(-3, 3, count)
        keys = [None, ticks, ticks / 2, ticks.astype("M8[D]"), ticks + 2**62][seed % 5]
        return Listing(rows, columns, torch.from_numpy(rng.random(count) + 0.1), keys)

    def matrix(self):
        edges = ListedEdges.of(len(self.rows), self.keys)
        return Csr.of_entries(self.rows, self.columns, self.weights, (NODES, NODES), edges=edges)

    def graph(self, directed=True):
        return Adjacency(self.matrix(), directed)

    def dense(self):
        return dense.matrix(torch.tensor(np.stack([self.columns, self.rows])), self.weights, NODES)

    def flip(self):
        return Listing(self.columns, self.rows, self.weights, self.keys)

    def row(self, node, keep=None):
        """The numbers of the edges into a node, in order."""
        edges = [k for k, row in enumerate(self.rows) if row == node and (keep is None or keep[k])]
        return edges if self.keys is None else sorted(edges, key=self.keys.__getitem__)

    def check(self, matrix, rows=ALL, columns=ALL, keep=None, weighted=True):
        """The matrix has these nodes' rows, with the edges of ``keep``, and then unlisted ones."""
        pattern = matrix.pattern
        for row, node in enumerate(rows):
            wanted = self.row(node, keep)
            first, end = pattern.starts[row : row + 2]
            ids = pattern.edges.ids[first:end].tolist()
            assert ids == wanted + [len(self.rows)] * (len(ids) - len(wanted))
            listed = slice(first, first + len(wanted))
            assert columns[pattern.columns[listed]].tolist() == self.columns[wanted].tolist()
            assert not weighted or matrix.values[listed].tolist() == self.weights[wanted].tolist()


@given(SEEDS)
def test_edges_stay_apart_and_in_order_and_so_they_do_in_the_transpose(seed):
    listing = Listing.draw(seed)
    matrix = listing.matrix()
    listing.check(matrix)
    listing.flip().check(matrix.transposed)
    listing.check(pickle.loads(pickle.dumps(matrix)).transposed.transposed)
    assert_near(matrix.to_dense(torch.float64), listing.dense(), 1e-12)
    assert_near(matrix.merge_edges().to_dense(torch.float64), listing.dense(), 1e-12)
    pairs = set(zip(listing.rows, listing.columns, strict=True))
    assert len(matrix.merge_edges().values) == len(pairs)


@given(SEEDS, st.integers(1, NODES - 1))
def test_parts_and_reorderings_keep_their_edges(seed, cut):
    listing = Listing.draw(seed)
    graph = listing.graph()
    rng = np.random.default_rng(seed)
    keep = rng.random(len(listing.rows)) < 0.6
    listing.check(graph.matrix.select(keep[graph.matrix.pattern.edges.ids]), keep=keep)
    listing.check(graph.matrix.row_range(cut, NODES), ALL[cut:])
    listing.check(selection.among_first(graph, cut).matrix, ALL[:cut], keep=listing.columns < cut)
    order = rng.permutation(NODES)
    listing.check(selection.reorder_nodes(graph, order).matrix, order, order)

    is_inside = (listing.rows < cut) == (listing.columns < cut)
    two_blocks = graph.with_matrix(graph.matrix.select(is_inside[graph.matrix.pattern.edges.ids]))
    swapped = np.roll(ALL, -cut)
    listing.check(selection.blocks(two_blocks, swapped).matrix, swapped, swapped, is_inside)


@given(SEEDS, st.sampled_from([torch.float32, torch.float64]), st.booleans())
def test_products_and_their_gradients(seed, dtype, learned):
    """Float32 takes the compiled kernels, and float64 the reference."""
    listing = Listing.draw(seed)
    leaves = [torch.randn(shape, dtype=dtype) for shape in [(NODES, 5), (3, 5), (3, 5)]]
    x, weight, skip = (leaf.requires_grad_() for leaf in leaves)
    if learned:
        leaves.append(listing.weights.requires_grad_())
    found = ops.graph_conv(listing.matrix(), x, weight, skip=skip)
    h = x.double()
    wanted = listing.dense() @ h @ weight.double().T + h @ skip.double().T
    assert_near(found, wanted)
    gradients = (torch.autograd.grad(out.square().sum(), leaves) for out in (found, wanted))
    for own, right in zip(*gradients, strict=True):
        assert_near(own, right)


def test_second_derivatives_reach_each_parallel_edge():
    listing = Listing.draw(11)
    assert len(listing.matrix().merge_edges().values) < len(listing.rows)

    def product(weights, x):
        listing.weights = weights
        return ops.aggregate(listing.matrix().transposed, x)

    inputs = exact(listing.weights), exact(torch.randn(NODES, 2))
    assert torch.autograd.gradgradcheck(product, inputs, fast_mode=True)


@given(SEEDS, st.sampled_from(NORMALIZATIONS))
def test_normalization_is_that_of_the_sum_and_added_loops_come_last(seed, kind):
    listing = Listing.draw(seed)
    listing.weights.requires_grad_()
    found = listing.graph().normalized(kind)
    listing.check(found.matrix, weighted=False)
    listing.flip().check(found.matrix.transposed, weighted=False)
    wanted = dense.normalized(listing.dense(), kind)
    assert_near(found.to_dense(torch.float64), wanted, 1e-12)
    upstream = torch.randn(NODES, NODES).double()
    outs = found.to_dense(torch.float64), wanted
    assert_near(*(torch.autograd.grad(out, listing.weights, upstream)[0] for out in outs))

    listing.weights = listing.weights.detach()
    parts = by_direction(listing.matrix(), kind)
    sides = listing, listing.flip()
    for part, side, right in zip(
        parts, sides, dense.directions(listing.dense(), kind), strict=True
    ):
        side.check(part, keep=side.rows != side.columns, weighted=False)
        assert_near(part.to_dense(torch.float64), right, 1e-12)


@given(SEEDS, st.booleans(), st.sampled_from(NORMALIZATIONS))
def test_causal_parts_are_those_of_the_sum(seed, directed, kind):
    listing = Listing.draw(seed)
    times = np.random.default_rng(seed).integers(3, size=NODES)
    found = causal_parts(listing.matrix(), times, directed, kind, True)
    wanted = causal_parts(listing.matrix().merge_edges(), times, directed, kind, True)
    for part, right, side in zip(found, wanted, [listing, listing.flip()], strict=False):
        assert_near(part.to_dense(torch.float64), right.to_dense(torch.float64), 1e-12)
        keep = times[side.columns] <= times[side.rows]
        if directed:
            keep &= side.rows != side.columns
        side.check(part, keep=keep, weighted=False)


@given(SEEDS, st.integers(1, 2), st.booleans())
def test_a_k_hop_subgraph_has_its_inner_nodes_edges_and_every_degree(seed, hops, directed):
    listing = Listing.draw(seed, most=16)
    if not directed:
        listing = Listing(
            np.append(listing.rows, listing.columns),
            np.append(listing.columns, listing.rows),
            listing.weights.repeat(2),
            None if listing.keys is None else np.tile(listing.keys, 2),
        )
    whole = listing.graph(directed)
    is_old = whole.matrix.pattern.edges.ids % 2 == 0
    parts = [whole.with_matrix(whole.matrix.select(keep)) for keep in (is_old, ~is_old)]
    nodes, sizes, graph = k_hop_subgraph(parts, np.array([0]), hops)
    listing.check(graph.matrix, nodes[: sizes[-2]], nodes)
    listing.flip().check(graph.matrix.transposed, nodes[: sizes[-2]], nodes)
    for side in 0, 1:
        assert_near(graph.to_dense(torch.float64).sum(side)[:-1], listing.dense().sum(side)[nodes])


@given(SEEDS, st.sampled_from([1, 2, 100]))
def test_a_sample_has_some_of_each_rows_edges_in_their_order(seed, fanout):
    listing = Listing.draw(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "FANOUT", fanout)
        sampler = sampling.Sampler([listing.graph()], NODES)
        nodes, layers = sampler.draw(np.array([2, 0]), 2, np.random.default_rng(seed))
    for (block,) in layers:
        rows = nodes[: block.num_nodes]
        is_drawn = np.isin(np.arange(len(listing.rows)), block.matrix.pattern.edges.ids)
        listing.check(block.matrix, rows, nodes, is_drawn, weighted=False)
        if fanout == 100:
            assert_near(block.to_dense(), listing.dense()[rows][:, nodes[: block.matrix.shape[1]]])


@dataclass(frozen=True, eq=False, kw_only=True)
class Threads(ProcessGroup):
    """Threads that stand for processes."""

    post: dict
    barrier: Barrier

    def exchange(self, rows, sent, received):
        self.post[self.rank] = rows.split(sent)
        self.barrier.wait()
        arrived = torch.cat([self.post[other][self.rank] for other in range(self.size)])
        self.barrier.wait()
        return arrived


@given(SEEDS, st.integers(1, NODES - 1))
def test_shards_keep_their_edges_and_give_the_whole_product(seed, cut):
    listing = Listing.draw(seed)
    x = torch.randn(NODES, 3).double()
    cuts = np.array([0, cut, NODES])
    shared = {"size": 2, "post": {}, "barrier": Barrier(2, timeout=30)}

    def work(rank):
        lo, hi = cuts[rank : rank + 2]
        halo = HaloCsr.of(listing.matrix().row_range(lo, hi), cuts, Threads(rank, **shared))
        products = [ops.aggregate(matrix, x[lo:hi]) for matrix in (halo, halo.transposed)]
        nodes = ops.aggregate(halo.gathering, torch.arange(lo, hi).double()[:, None])
        listing.check(halo.gathered, ALL[lo:hi], nodes[:, 0].long().numpy())
        return torch.stack(products)

    with ThreadPoolExecutor(2) as pool:
        forward, backward = torch.cat(list(pool.map(work, [0, 1])), dim=1)
    assert_near(forward, listing.dense() @ x)
    assert_near(backward, listing.dense().T @ x)


@pytest.mark.parametrize(
    "action",
    [
        lambda graph, merged: graph @ merged,
        lambda graph, merged: merged @ graph,
        lambda graph, merged: graph.within_hops(2),
        lambda graph, merged: graph.partition("uniform"),
        lambda graph, merged: interleave_parts([graph.matrix]),
        lambda graph, merged: nn.EdgeImportance(graph),
        lambda graph, merged: k_hop_subgraph([merged, graph], ALL[:1], 1),
        lambda graph, merged: Csr(graph.matrix.pattern, graph.matrix.values, symmetric=True),
    ],
)
def test_what_would_lose_the_edges_is_refused(action):
    graph = Listing.draw(11).graph()
    with pytest.raises(ValueError, match="listed edges"):
        action(graph, graph.with_matrix(graph.matrix.merge_edges()))


def test_the_compiled_operator_which_merges_edges_is_passed_by():
    assert not is_compilable(Listing.draw(11).graph(), None, torch.ones(NODES, 1), AS_GIVEN)


@pytest.mark.parametrize(
    "keys", [[0, np.nan], np.array(["2024", "NaT"], "M8[D]"), ["a", "b"], [1, 2, 3]], ids=str
)
def test_keys_that_give_no_order_are_refused(keys):
    with pytest.raises(ValueError, match="key"):
        ListedEdges.of(2, np.array(keys))


def test_an_added_loop_is_past_the_end_of_the_list():
    one = np.array([1])
    matrix = Csr.of_entries(one, one, torch.ones(1), (2, 2), edges=ListedEdges.of(1))
    assert add_missing_loops(matrix, 1.0).pattern.edges.ids.tolist() == [1, 0]
    with pytest.raises(ValueError, match="1 entries got 2 edges"):
        Pattern.of_entries(one, one, (2, 2), ListedEdges.of(2))
