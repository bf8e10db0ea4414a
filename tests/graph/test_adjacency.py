import dense
import numpy as np
import pytest
import torch
from dense import assert_near, exact

from gcnkit import Adjacency, DataWarning, InputError
from gcnkit.graph.selection import community_order, into, reorder_nodes

X = torch.tensor([1.0, 2.0, 4.0])
B = [1.3165, 2.7079, 2.8165]


@pytest.mark.parametrize(
    ("source", "target", "options", "kind", "expected"),
    [
        ([0, 1], [1, 2], {}, "symmetric", B),
        ([0, 1], [1, 2], {}, "mean", [1.5, 2.3333, 3]),
        ([0, 1], [1, 2], {}, "sum", [3, 7, 6]),
        ([0, 1], [1, 2], {"directed": True}, "symmetric", [1, 1.7071, 3]),
        ([0, 0, 1, 1, 1], [1, 1, 0, 0, 2], {}, "symmetric", B),
        ([0, 1, 1], [1, 2, 1], {}, "symmetric", B),
        ([0], [1], {}, "symmetric", [1.5, 1.5, 4]),
        ([], [], {}, "symmetric", [1, 2, 4]),
        ([0, 1], [1, 2], {"weight": [1, 1]}, "symmetric", B),
    ],
)
def test_values_on_a_path(source, target, options, kind, expected):
    adjacency = Adjacency.from_edges(source, target, num_nodes=3, **options).normalized(kind)
    assert (adjacency @ X).tolist() == pytest.approx(expected, abs=1e-4)
    assert (adjacency.to_dense() @ X).tolist() == pytest.approx(expected, abs=1e-4)


def test_sums_on_five_nodes_from_integers():
    adjacency = Adjacency.from_edges([0, 0, 0, 1, 2], [1, 2, 4, 2, 3]).normalized("sum")
    assert (adjacency @ np.arange(1, 6)).tolist() == [11, 6, 10, 7, 6]


def test_a_hub_adds_up_in_bfloat16():
    star = Adjacency.from_edges([0] * 4000, range(1, 4001)).normalized()
    assert (star @ torch.ones(4001, 1).bfloat16())[0].item() == pytest.approx(44.72, rel=0.01)


def test_a_row_is_the_receiver():
    assert Adjacency.from_edges([0], [1], directed=True).to_dense().tolist() == [[0, 0], [1, 0]]


def test_weighted_repeats_add_and_the_larger_direction_wins():
    with pytest.warns(DataWarning, match="1 of the node pairs.*directed=True"):
        adjacency = Adjacency.from_edges([0, 0, 1, 1, 2], [1, 1, 0, 2, 2], weight=[1, 2, 2, -4, 5])
    assert adjacency.to_dense().tolist() == [[0, 3, 0], [3, 0, -4], [0, -4, 5]]
    assert adjacency.num_edges == 2


def test_an_isolated_node_without_a_loop_gets_zero():
    adjacency = Adjacency.from_edges([0], [1], 3)
    for kind in "symmetric", "mean":
        assert (adjacency.normalized(kind, self_loops=False) @ X).tolist() == [2, 1, 0]


@pytest.mark.parametrize("kind", ["symmetric", "mean", "sum"])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
def test_products_and_gradients_match_dense_ones(many_chunks, kind, directed):
    ends, weight = dense.random_edges(41, 200)
    a = dense.matrix(ends, weight, 41)
    x = torch.randn(2, 41, 19, requires_grad=True)
    twin = exact(x)
    out = Adjacency.from_edges(*ends, 41, weight, directed).normalized(kind) @ x
    expected = dense.normalized(a if directed else a.maximum(a.T), kind) @ twin
    assert_near(out, expected)
    out.square().sum().backward()
    expected.square().sum().backward()
    assert_near(x.grad, twin.grad)


def test_changing_the_inputs_later_changes_nothing():
    source, weight = np.array([0, 1]), torch.ones(2, dtype=torch.float64)
    adjacency = Adjacency.from_edges(source, [1, 2], weight=weight, directed=True)
    source[:], weight[:] = 10**6, 9
    assert (adjacency @ X).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 3], [1, 2], 3), "Edge 1 has the source 3, which is out of range"),
        (([0], [-1]), "target -1"),
        (([0], [2**40]), "nodes"),
        (([0, 1], [1]), "2 sources but 1 targets"),
        (([0.5], [1]), "whole node numbers"),
        ((["a"], ["b"]), "gcnkit.read"),
        (([0], [1], 2, [np.nan]), "weight nan"),
        (([0], [1], 2, [1, 2]), "weights of shape"),
    ],
)
def test_bad_edges_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Adjacency.from_edges(*arguments)


def test_bad_uses_are_refused():
    adjacency = Adjacency.from_edges([0], [1], weight=[-3])
    with pytest.raises(InputError, match="negative degree"):
        adjacency.normalized()
    with pytest.raises(InputError, match="not a normalization"):
        adjacency.normalized("row")
    with pytest.raises(InputError, match="normalized already"):
        adjacency.normalized("sum").normalized("sum")
    with pytest.raises(InputError, match="one row for each node"):
        adjacency @ X


def test_reordering_and_selecting_keep_the_weights():
    ends, weight = dense.random_edges(30, 90)
    adjacency = Adjacency.from_edges(*ends, 30, weight, directed=True).normalized()
    full, order = adjacency.to_dense(), community_order(adjacency)
    assert torch.equal(reorder_nodes(adjacency, order).to_dense(), full[order][:, order])
    assert torch.equal(into(adjacency, np.arange(10)).to_dense()[:10], full[:10])
    assert not into(adjacency, np.arange(10)).to_dense()[10:].any()


def test_communities_end_up_together():
    pairs = [(a, b) for a in range(30) for b in range(30) if a % 3 == b % 3]
    groups = community_order(Adjacency.from_edges(*np.array(pairs).T)) % 3
    assert np.count_nonzero(np.diff(groups)) == 2


def test_the_community_order_brings_planted_groups_together():
    rng = np.random.default_rng(0)
    source = rng.integers(4000, size=30_000)
    target = (source + 8 * rng.integers(500, size=30_000) + (rng.random(30_000) < 0.05)) % 4000
    order = community_order(Adjacency.from_edges(source, target, 4010))
    assert sorted(order) == list(range(4010))
    assert np.count_nonzero(np.diff(order[order < 4000] % 8)) < 200


def test_a_product_of_graphs_is_the_matrix_product():
    path = Adjacency.from_edges([0, 1], [1, 2])
    mean = path.degree_power(-1) @ path.normalized("sum")
    assert (mean @ X).tolist() == pytest.approx([1.5, 7 / 3, 3])
    assert mean.normalization  # Or a layer would normalise it again.

    ends, weight = dense.random_edges(9, 30)
    weight.requires_grad_()
    left = Adjacency.from_edges(*ends, 9, weight, directed=True)
    right = Adjacency.from_edges(*ends[:, :12], 9)
    found, expected = (left @ right).to_dense(), left.to_dense() @ right.to_dense()
    assert_near(found, expected)
    to_weight = [torch.autograd.grad(m.sin().sum(), weight, None, True) for m in (found, expected)]
    assert_near(to_weight[0][0], to_weight[1][0])


def test_a_product_that_cannot_be_made_names_the_remedy():
    star = Adjacency.from_edges(np.zeros(20_000, int), np.arange(1, 20_001))
    with pytest.raises(InputError, match=r"a @ \(b @ x\)"):
        star @ star
    with pytest.raises(InputError, match="same num_nodes"):
        star @ Adjacency.from_edges([0], [1])
