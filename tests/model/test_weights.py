import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.example import example_tables


@pytest.fixture
def weighted():
    nodes, edges = example_tables(200).values()
    edges = edges[edges["source"] < edges["target"]]
    return nodes, edges.assign(weight=np.random.default_rng(0).integers(1, 9, len(edges)))


@pytest.mark.parametrize("normalization", ["symmetric", "sum"])
@pytest.mark.parametrize("unit", [1e-4, 1e25])
def test_the_unit_of_the_weights_changes_nothing(weighted, unit, normalization):
    nodes, edges = weighted
    models = [
        gcnkit.fit(gcnkit.read(nodes, edges=some), "kipf", epochs=10, normalization=normalization)
        for some in (edges, edges.assign(weight=edges["weight"] * unit))
    ]
    assert_frame_equal(models[0].predict(), models[1].predict(), atol=1e-5)
    assert models[0].metrics["baselines"]["label_propagation"] == pytest.approx(
        models[1].metrics["baselines"]["label_propagation"], abs=1e-3
    )


def test_an_edge_that_is_sent_again_is_the_same_edge(weighted):
    nodes, edges = weighted
    model = gcnkit.fit(gcnkit.read(nodes, edges=pd.concat([edges, edges[:5]])), "kipf", epochs=5)
    node, link = nodes[:1].assign(id="new"), edges[:1].assign(source="new")
    wanted = model.predict(node, link)
    stored = pd.concat([edges, edges[:5]])
    backwards = stored.rename(columns={"source": "target", "target": "source"})
    for again in stored, backwards, pd.concat([stored, backwards]):
        assert_frame_equal(model.predict(node, pd.concat([link, again])), wanted, atol=1e-6)
    heavier = pd.concat([link, edges[:1].assign(weight=500)])
    assert abs(model.predict(node, heavier)["confidence"] - wanted["confidence"]).item() > 1e-5


def test_a_file_that_declares_itself_directed_keeps_both_weights(write):
    nx.write_graphml(nx.DiGraph([(0, 1, {"weight": 2.0}), (1, 0, {"weight": 5.0})]), "g.graphml")
    assert gcnkit.read("g.graphml").adjacency.to_dense().tolist() == [[0, 5], [2, 0]]
    with pytest.warns(DataWarning, match="larger"):
        assert not gcnkit.read("g.graphml", directed=False).adjacency.directed


@pytest.mark.parametrize("directed", [None, True])
def test_parallel_undirected_edges_add_up_whichever_way_they_are_listed(write, directed):
    rows = "x,y,Undirected,3\ny,x,Undirected,3\ny,z,Undirected,3\ny,z,Undirected,3\n"
    graph = gcnkit.read(
        edges=write("e.csv", f"Source,Target,Type,Weight\n{rows}"), directed=directed
    )
    assert graph.adjacency.to_dense().tolist() == [[0, 6, 0], [6, 0, 6], [0, 6, 0]]


def test_weights_that_differ_by_direction_are_asked_about():
    flows = pd.DataFrame({"source": list("abbc"), "target": list("bacb"), "weight": [1, 9, 2, 4]})
    with pytest.raises(InputError, match=r"(?s)100% of the pairs.*directed=True.*directed=False"):
        gcnkit.read(edges=flows)
    assert gcnkit.read(edges=flows.assign(weight=7)).adjacency.to_dense().max() == 7


def test_a_weight_that_would_overflow_is_refused_by_its_row(weighted):
    nodes, edges = weighted
    edges = edges.reset_index(drop=True).astype({"weight": float})
    edges.loc[6, "weight"] = 1e30
    with pytest.raises(InputError, match=r"row 7: the weight .* is 1e\+30, where \d is usual"):
        gcnkit.read(nodes, edges=edges)
