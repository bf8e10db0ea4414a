import dense
import networkx as nx
import pytest
import torch
from dense import assert_near

from gcnkit import Adjacency, InputError

INF = float("inf")
PATH = Adjacency.from_edges([0, 1, 2], [1, 2, 3])


def matrices(*arguments, graph=PATH, **options):
    return [part.to_dense() for part in graph.partition(*arguments, **options)]


def test_degree_powers_compose_the_normalizations():
    x, looped = torch.randn(4, 2), PATH.normalized("sum")
    root = PATH.degree_power(-0.5)
    assert PATH.degree_power(1).to_dense().diagonal().tolist() == [2, 3, 3, 2]
    assert PATH.degree_power(2, self_loops=False).to_dense().diagonal().tolist() == [1, 4, 4, 1]
    assert_near(root @ (looped @ (root @ x)), PATH.normalized() @ x)
    assert_near(looped.degree_power(-1) @ (looped @ x), PATH.normalized("mean") @ x)
    assert Adjacency.from_edges([0], [1], 3).degree_power(-1, False).to_dense()[2, 2] == 0


@pytest.mark.parametrize("directed", [False, True])
def test_hop_distances_agree_with_networkx(directed):
    ends, _ = dense.random_edges(25, 30)
    graph = Adjacency.from_edges(*ends, 25, directed=directed)
    expected = torch.full((25, 25), INF).fill_diagonal_(0)
    other = (nx.DiGraph if directed else nx.Graph)(ends.T.tolist())
    for source, lengths in nx.all_pairs_shortest_path_length(other):
        expected[list(lengths), source] = torch.tensor([*lengths.values()]).float()
    assert torch.equal(graph.hop_distances(), expected)
    assert torch.equal(graph.hop_distances(7), expected[:, 7])
    for hops, part in enumerate(matrices("distance", graph=graph, max_hops=3)):
        assert torch.equal(part > 0, expected == hops)


def test_weights_fall_with_hops_between_nodes():
    assert PATH.within_hops(3, decay=0.5).to_dense()[0].tolist() == [0, 1, 0.5, 0.25]
    assert PATH.within_hops(2).to_dense()[0].tolist() == [0, 1, 1, 0]


def test_weights_fall_with_the_distance_from_the_center():
    graph = Adjacency.from_edges([0, 1, 2, 3, 4], [1, 2, 3, 4, 6], weight=[1, 1, 1, 3, 1])
    assert graph.distance_weighted(1).to_dense().diagonal(1).tolist() == [1, 1, 0.5, 0.75, 0, 0]
    assert Adjacency.from_edges([0], [1], 3).distance_weighted(2, 1.0).to_dense().sum() == 0


def test_spatial_parts_of_a_path():
    itself, farther, nearer = (part.nonzero().tolist() for part in matrices("spatial", center=0))
    assert itself == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert farther == [[0, 1], [1, 2], [2, 3]]
    assert nearer == [[1, 0], [2, 1], [3, 2]]


def test_a_neighbour_equally_far_from_the_center_counts_as_farther():
    triangle = Adjacency.from_edges([0, 0, 1], [1, 2, 2])
    assert matrices("spatial", 0, graph=triangle)[1].nonzero().tolist() == [
        [0, 1],
        [0, 2],
        [1, 2],
        [2, 1],
    ]


@pytest.mark.parametrize(("strategy", "count"), [("uniform", 1), ("distance", 2), ("spatial", 3)])
def test_parts_add_up_to_the_mean_matrix(strategy, count):
    ends, weight = dense.random_edges(20, 40)
    parts = matrices(strategy, 1, graph=Adjacency.from_edges(*ends, 20, weight, directed=True))
    assert len(parts) == count
    assert_near(sum(parts), dense.normalized(dense.matrix(ends, weight, 20), "mean"))


def test_direction_parts_are_normalized_alone():
    ends, weight = dense.random_edges(20, 60)
    parts = matrices("direction", graph=Adjacency.from_edges(*ends, 20, weight, directed=True))
    expected = torch.eye(20), *dense.directions(dense.matrix(ends, weight, 20))
    assert_near(torch.stack(parts), torch.stack(expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PATH.partition("spatial"), "needs a center"),
        (lambda: PATH.partition("spatial", 4), "center is 4"),
        (lambda: PATH.partition("radial"), "not a strategy"),
        (lambda: PATH.partition("distance", max_hops=0), "max_hops is 0"),
        (lambda: PATH.normalized().partition("uniform"), "normalized already"),
        (lambda: PATH.hop_distances(-1), "center is -1"),
        (lambda: PATH.distance_weighted(0, decay=2), "decay is 2"),
        (lambda: Adjacency.from_edges([0], [10**5]).hop_distances(), "pairs of nodes"),
        (lambda: Adjacency.from_edges([0] * 10**5, range(10**5)).within_hops(2), "pairs of nodes"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
