import numpy as np
import pytest

from gcnkit import Adjacency
from gcnkit.data.records.edges import Edges
from gcnkit.graph import paths
from gcnkit.graph.paths import Structure, undirected_links
from gcnkit.training.tasks.link_baselines import list_link_baselines

NODES, SOURCES = 60, 25
EVERY = Edges(*np.indices((NODES, NODES), np.int32).reshape(2, -1))


def make_links(has_sides):
    rng = np.random.default_rng(0)
    spans = ((0, SOURCES), (SOURCES, NODES - 2)) if has_sides else ((0, NODES - 2),) * 2
    ends = (rng.integers(*span, size=200) for span in spans)
    links = undirected_links(Adjacency.from_edges(*ends, NODES, directed=True))
    return links, np.arange(NODES) < SOURCES if has_sides else None


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(paths, "BLOCK", 150)


def test_the_sums_over_shared_neighbours_are_those_of_dense_products():
    links, _ = make_links(False)
    a = links.toarray().astype(float)
    degrees = a.sum(1)
    some = degrees.clip(1)
    closure = (np.diag(a @ a @ a) + 0.5) / (some * (some - 1) + 2)
    weights = paths._weigh_entries(*np.broadcast_arrays(some[:, None], some, closure, a @ a))
    wanted = np.stack([((a * each) @ (a * each).T).ravel() for each in weights], axis=1)
    np.testing.assert_allclose(wanted[:, 1], (a / some @ a).ravel())
    found = Structure.of(links, None, np.zeros((NODES, 3))).paths.between(
        EVERY.source, EVERY.target
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_with_two_sides_a_pair_has_the_same_paths_from_either_end():
    found = Structure.of(*make_links(True), np.zeros((NODES, 3))).paths.between(
        EVERY.source, EVERY.target
    )
    found = found.reshape(NODES, NODES, -1)
    np.testing.assert_allclose(found, found.transpose(1, 0, 2), rtol=1e-5)
    assert found[:SOURCES, SOURCES:].any() and not found[:SOURCES, :SOURCES].any()


@pytest.mark.parametrize("has_sides", [False, True])
def test_resource_allocation_is_the_published_one(has_sides):
    links, is_source = make_links(has_sides)
    a = links.toarray().astype(float)
    step = a / a.sum(0).clip(1)
    wanted = step @ step @ a if has_sides else step @ a
    is_candidate = (a == 0) & (is_source[:, None] & ~is_source if has_sides else True)
    scorer = list_link_baselines(links, is_source)["resource_allocation"]
    for found in scorer.score_all(np.arange(NODES)).numpy(), scorer.score_pairs(EVERY):
        found = found.reshape(NODES, NODES)
        np.testing.assert_allclose(found[is_candidate], wanted[is_candidate], rtol=1e-5)


def test_a_hub_relays_no_paths_past_the_budget():
    leaves = np.arange(1, 100_001)
    links = undirected_links(Adjacency.from_edges(0 * leaves, leaves))
    structure = Structure.of(links, None, np.zeros((100_001, 3)))
    assert not structure.paths.between(leaves[:-1], leaves[1:]).any()


def test_the_latest_edges_count_most_and_those_of_one_time_alike():
    ends = np.arange(400).reshape(200, 2)
    rising = paths.measure_activity(ends, np.arange(200.0), 400)[::2]
    assert (np.diff(rising, axis=0) > 0).all()
    level = paths.measure_activity(ends, np.zeros(200), 400)[::2]
    np.testing.assert_allclose(level, np.tile(rising.mean(axis=0), (200, 1)))
