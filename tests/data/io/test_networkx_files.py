"""The formats that NetworkX parses: Pajek, edge lists, adjacency lists and adjacency JSON."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import gcnkit
from gcnkit import InputError

WRITERS = {
    "g.edgelist": nx.write_edgelist,
    "g.txt": nx.write_edgelist,
    "g.txt.gz": nx.write_edgelist,
    "commas.csv": lambda graph, path: nx.write_edgelist(graph, path, delimiter=","),
    "lines.adjlist": nx.write_multiline_adjlist,
    "g.net": nx.write_pajek,
    "pajek.txt": nx.write_pajek,
    "g.json": lambda graph, path: Path(path).write_text(json.dumps(nx.adjacency_data(graph))),
}


def weights(graph):
    ids, matrix = graph.ids.to_pylist(), graph.adjacency.to_dense().T
    return {(ids[a], ids[b]): matrix[a, b].item() for a, b in matrix.nonzero().tolist()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_weighted_graph_is_read_back(write, name):
    edges = {("elm", "ash"): 1.5, ("ash", "elm"): 4.0, ("ash", "c#"): 2.0, ("fir", "elm"): 0.25}
    original = nx.DiGraph([(*ends, {"weight": weight}) for ends, weight in edges.items()])
    WRITERS[name](original, name)
    assert weights(gcnkit.read(name, directed=True)) == edges


def test_numpy_weights_in_an_edge_list(write):
    nx.write_edgelist(nx.Graph([("a", "b", {"weight": np.float32(0.5)})]), "g.edgelist")
    assert gcnkit.read("g.edgelist").edges.weight.tolist() == [0.5]


@pytest.mark.parametrize("name", ["g.adjlist", "g.txt"])
def test_an_adjacency_list_keeps_nodes_without_edges(write, name):
    original = nx.star_graph(3)
    original.add_node(9)
    nx.write_adjlist(original, name)
    graph = gcnkit.read(name)
    assert (graph.num_nodes, graph.adjacency.num_edges) == (5, 3)


def test_pajek_mixes_arcs_and_edges_and_may_repeat_a_name(write):
    text = '*Vertices 3\n1 "Ann"\n2 "Ann"\n% note\n*Arcs\n1 2 2\n*Edges\n2 3 5\n'
    graph = gcnkit.read(write("g.net", text), directed=True)
    assert weights(graph) == {("1", "2"): 2, ("2", "3"): 5, ("3", "2"): 5}


@pytest.mark.parametrize("form", [nx.adjacency_data, lambda g: nx.node_link_data(g, edges="edges")])
def test_tuples_are_ids_in_json_too(write, form):
    grid = nx.grid_2d_graph(2, 3)
    assert weights(gcnkit.read(write("g.json", json.dumps(form(grid))))) == weights(
        gcnkit.read(grid)
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.edgelist", "a b {}\nb c {'weight': len('x')}\n", "line 2.*not an edge"),
        ("g.edgelist", "a b {}\nc\n", "line 2.*not an edge"),
        ("g.edgelist", "a b {'weight': 1}\nb c {'weight': -1}\n", "line 2.*negative"),
        ("g.adjlist", "a b\nb #c\n", "line 2.*id or start a comment"),
        ("g.adjlist", "a 2\nb {}\n", "line 2.*not an edge"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "line 3.*no vertex's number"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 heavy\n", "line 3.*not an edge"),
        ("g.net", "*Vertices 2\n*Edges\n1 2 1 [3-5]\n", "line 3.*only at times"),
        ("g.net", "*Vertices 99999999999\n", "nodes"),
        ("g.json", '{"nodes": [{"id": 1}], "adjacency": []}', "list of neighbours"),
    ],
)
def test_a_bad_file(write, name, text, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(write(name, text))
