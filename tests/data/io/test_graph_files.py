"""Graph files and objects, against NetworkX's and SciPy's writers and readers."""

import csv
import gzip
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gcnkit
from gcnkit import DataWarning, InputError

WRITERS = {
    "graphml": nx.write_graphml,
    "graphml.gz": nx.write_graphml,
    "gexf": nx.write_gexf,
    "gml": nx.write_gml,
    "json": lambda g, path: Path(path).write_text(json.dumps(nx.node_link_data(g, edges="links"))),
    "object": None,
}
NAMES = st.text('ab07<&"é中 #[', min_size=1, max_size=4).filter(lambda name: name == name.strip())


@st.composite
def graphs(draw):
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph]))()
    names = draw(st.lists(NAMES, min_size=2, max_size=8, unique=True))
    for k, name in enumerate(names):
        graph.add_node(name, kind="xy"[k % 2], size=k + 0.5)
    for a, b in draw(st.lists(st.tuples(*[st.sampled_from(names)] * 2), max_size=10)):
        graph.add_edge(a, b, **draw(st.sampled_from([{}, {"weight": 2.5}, {"weight": 0.25}])))
    return graph


@pytest.mark.parametrize("suffix", WRITERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(graphs())
def test_what_networkx_writes_is_read_back(write, suffix, original):
    source = f"g.{suffix}" if WRITERS[suffix] else original
    if WRITERS[suffix]:
        WRITERS[suffix](original, source)
    graph = gcnkit.read(source, label="kind", directed=True)
    assert graph.ids.to_pylist() == list(original)
    assert graph.adjacency.to_dense().T.tolist() == nx.to_numpy_array(original).tolist()
    assert graph.labels.codes.tolist() == [k % 2 for k in range(len(original))]
    assert graph.features.table.columns == ["size"] + ["gml_id"] * (suffix == "gml")
    sizes = map(float, graph.features.table["size"].to_pylist())
    assert list(sizes) == [k + 0.5 for k in range(len(original))]


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d0" for="node" attr.name="label"><default>plain</default></key>
<key id="d1" for="node" attr.name="code"/><key id="d2" for="edge" attr.name="weight"/>
<graph edgedefault="directed">
<node id="a"><data key="d0">odd</data><data key="d1">A</data></node>
<node id="b"><data key="d1">B</data>
<graph edgedefault="undirected"><node id="c"><data key="d1">C</data></node>
<edge source="b" target="c"/></graph></node>
<edge source="a" target="b"><data key="d2">3</data></edge>
</graph></graphml>"""


def test_defaults_nested_graphs_mixed_directions_and_other_ids(write):
    graph = gcnkit.read(write("g.xml", GRAPHML), id="code", directed=True)
    assert graph.ids.to_pylist() == ["A", "B", "C"]
    assert (graph.labels.classes, graph.labels.codes.tolist()) == (["odd", "plain"], [0, 1, 1])
    assert graph.adjacency.to_dense().tolist() == [[0, 0, 0], [3, 0, 1], [0, 1, 0]]


def test_a_node_table_with_a_graph_file_of_edges(write):
    with pytest.warns(DataWarning, match='not used: "label", "code"'):
        graph = gcnkit.read(write("n.csv", "id\nc\nb\na\n"), edges=write("g.graphml", GRAPHML))
    assert graph.adjacency.to_dense()[1].tolist() == [1, 0, 3]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", GRAPHML.replace('target="b"', 'target="z"'), 'line 9: target "z" is not'),
        ("g.graphml", GRAPHML.replace(">3<", ">-3<"), "line 9: the weight.*negative"),
        ("g.graphml", GRAPHML.replace(">3<", ">NaN<"), "line 9: the weight.*NaN"),
        ("g.graphml", GRAPHML.replace('id="c"', 'id="a"'), 'line 7: the id "a" is also at'),
        ("g.graphml", GRAPHML[:-20], "can't be read.*line"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "holds 2 graphs"),
        ("g.graphml", "<graphml><graph><hyperedge/></graph></graphml>", "hyperedge"),
        ("g.gexf", "<gexf><graph/></gexf>", "has no rows"),
        ("g.xml", "<html/>", "neither GraphML nor GEXF"),
        ("g.gml", "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ] ]", 'line 3: target "2"'),
        ("g.gml", 'graph [\nnode [ id 1 label "a" ]\nedge [ source 1 target 2 ] ]', "line 3: no"),
        ("g.gml", 'graph [\nnode [ id 1 label "a ] ]', "line 2:.*out of place"),
        ("g.gml", "graph [ node [ id 1 ]", "ends in the middle"),
        ("g.json", '{"nodes": ["a"], "links": []}', "lists of objects"),
        ("g.mtx", "1 2\n2 3\n", "can't be read"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 1\n", "square"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 3 1\n", "can't be"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n2 1 -1\n", "row 2: the"),
        ("g.csv", ",a,b,d\na,0,1,0\nb,1,0,0\nc,0,0,0\n", 'the column "d" has no row'),
    ],
)
def test_a_bad_graph_file(write, name, text, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(write(name, text))


def test_a_nan_weight_in_networkx_is_no_default():
    with pytest.raises(InputError, match=r"edge 2: the weight.*NaN"):
        gcnkit.read(nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": np.nan})]))


def test_networkx_nodes_of_any_type():
    assert gcnkit.read(nx.grid_2d_graph(1, 2)).ids.to_pylist() == ["(0, 0)", "(0, 1)"]
    club = gcnkit.read(nx.karate_club_graph(), label="club")
    assert (club.ids[33].as_py(), club.adjacency.num_edges) == (33, 78)


def test_gephi_tables(write):
    nodes = write("n.csv", "Id,Label,class\n1,Ann,x\n2,Bob,y\n3,Cy,x\n")
    edges = write("e.csv", "Source,Target,Type,Id,Weight\n1,2,Undirected,0,2\n2,3,Directed,1,1\n")
    graph = gcnkit.read(nodes, edges=edges, directed=True)
    assert graph.adjacency.to_dense().tolist() == [[0, 2, 0], [2, 0, 0], [0, 1, 0]]
    assert graph.labels.classes == ["x", "y"]


def test_neo4j_ids_are_unique_only_within_their_space(write):
    files = [
        write("people.csv", "personId:ID(Person),age:int,tags:string[],:LABEL\n1,30,a;b,Person\n"),
        write("films.csv", "filmId:ID(Film),note:IGNORE,:LABEL\n1,x,Film\n2,y,Film\n"),
        write("roles.csv", ":START_ID(Person),:END_ID(Film),:TYPE\n1,2,ACTED_IN\n"),
    ]
    graph = gcnkit.read(files, id="personId")
    assert graph.ids.to_pylist() == ["Person:1", "Film:1", "Film:2"]
    assert graph.adjacency.to_dense().nonzero().tolist() == [[0, 2], [2, 0]]
    assert graph.features.table.data.to_pylist()[0] == {"age": "30", "tags": ["a", "b"]}


MATRIX = np.array([[0, 2, 0, 0, 0], [0, 0, 0.5, 0, 0], [1, 0, 0, 0, 0], [0, 0, 3, 0, 0], [0] * 5])
NAMED = pd.DataFrame(MATRIX, list("abcde"), list("abcde"))
MATRIX_WRITERS = {
    "a.mtx": lambda path: scipy.io.mmwrite(path, sp.coo_array(MATRIX)),
    "dense.mtx": lambda path: scipy.io.mmwrite(path, MATRIX),
    "a.npz": lambda path: sp.save_npz(path, sp.csc_array(MATRIX)),
    "a.npy": lambda path: np.save(path, MATRIX),
    "bare.txt": lambda path: np.savetxt(path, MATRIX),
    "named.csv": NAMED.to_csv,
    "named.xlsx": NAMED.to_excel,
    "columns shuffled.csv": NAMED[list("cbead")].to_csv,
    "from R.csv": NAMED.set_axis([f"V{k + 1}" for k in range(5)], axis=1).to_csv,
    "capitals.csv": NAMED.rename(columns=str.upper).to_csv,
    "header only.csv": lambda path: NAMED.to_csv(path, index=False),
    "numbered.csv": pd.DataFrame(MATRIX).to_csv,
    "numbered header.csv": lambda path: pd.DataFrame(MATRIX).to_csv(path, index=False),
    "gephi.csv": lambda path: NAMED.replace(0, np.nan).to_csv(path, sep=";", decimal=","),
}


@pytest.mark.parametrize("name", MATRIX_WRITERS)
def test_a_matrix_has_a_row_for_each_source(write, name):
    MATRIX_WRITERS[name](name)
    for graph in gcnkit.read(name, directed=True), gcnkit.read(edges=name, directed=True):
        assert graph.adjacency.to_dense().T.tolist() == MATRIX.tolist()


def test_a_matrix_is_matched_to_a_node_table(write):
    def matrix(nodes, edges):
        return gcnkit.read(pd.DataFrame(nodes), edges=edges, directed=True).adjacency.to_dense().T

    MATRIX_WRITERS["a.mtx"]("a.mtx")
    for edges in "a.mtx", sp.csr_matrix(MATRIX), MATRIX:
        for nodes in {"id": list("edcba")}, {"id": range(5)}, {"label": list("xyxyx")}:
            assert matrix(nodes, edges).tolist() == MATRIX.tolist()
    assert matrix({"id": [5, 4, 3, 2, 1]}, "a.mtx").tolist() == MATRIX[::-1, ::-1].tolist()
    assert matrix({"id": list("edcba")}, NAMED).tolist() == MATRIX[::-1, ::-1].tolist()
    with pytest.raises(InputError, match="has 5 rows, but the node table has 2"):
        matrix({"id": ["a", "b"]}, MATRIX)


def test_three_weighted_edges_are_no_matrix(write):
    graph = gcnkit.read(edges=write("e.txt", "0 1 5\n1 2 4\n2 3 1\n"), weight="3")
    assert (graph.num_nodes, graph.adjacency.num_edges) == (4, 3)


def from_rows(nodes, edges, key, ends):
    def rows(paths):
        for path in paths:
            with path.open(encoding="utf-8", newline="") as file:
                yield from csv.DictReader(file)

    graph = nx.Graph((row[ends[0]], row[ends[1]]) for row in rows(edges))
    graph.add_nodes_from(row[key] for row in rows(nodes))
    return graph


def edge_list(path):
    return nx.parse_edgelist(line for line in path.read_text().splitlines() if line[0].isdigit())


EXPORTS = {
    "air-routes-latest-nodes*": ("air-routes-latest-edges*", "~id", ("~from", "~to")),
    "asoiaf-all-nodes*": ("asoiaf-all-edges*", "Id", ("Source", "Target")),
    "starwars.nodes*": ("starwars.relationships*", ":ID", (":START_ID", ":END_ID")),
    "air-routes-small.graphml": nx.read_graphml,
    "LesMiserables.gexf": nx.read_gexf,
    "lesmiserables.gml": nx.read_gml,
    "chesapeake.mtx": lambda path: nx.relabel_nodes(
        nx.Graph(scipy.io.mmread(path)), lambda k: k + 1
    ),
    "email-Eu-core.txt": edge_list,
    "ca-GrQc.txt": edge_list,
}


@pytest.mark.parametrize("pattern", EXPORTS)
def test_real_exports_equal_an_independent_reading(real_data, pattern):
    nodes, edges, reader = sorted(real_data.glob(f"exports/{pattern}")), [], EXPORTS[pattern]
    if callable(reader):
        expected = nx.Graph(reader(*nodes))
    else:
        edges = sorted(real_data.glob(f"exports/{reader[0]}"))
        expected = from_rows(nodes, edges, *reader[1:])
    graph = gcnkit.read(nodes, edges=edges, directed=False)
    ids = graph.ids.to_pylist()
    pairs = zip(graph.edges.source, graph.edges.target, strict=True)
    assert sorted(ids) == sorted(expected)
    assert {frozenset((ids[a], ids[b])) for a, b in pairs} == set(map(frozenset, expected.edges))
    assert graph.adjacency.num_edges == len(expected.edges) - nx.number_of_selfloops(expected)


@pytest.mark.parametrize(
    ("data", "options", "counts", "least"),
    [
        (
            "linqs_cora/cora.content",
            {"edges": "linqs_cora/cora.cites", "label": "1435"},
            (2708, 5278),
            0.82,
        ),
        ("cora_ml.npz", {}, (2995, 8158), 0.86),
        ("lastfm/target.csv", {"edges": "lastfm/edges.csv"}, (7624, 27806), 0.8),
        ("heterophilous/minesweeper.npz", {}, (10000, 39402), 0.68),
        (
            "facebook/facebook_target.csv",
            {
                "edges": "facebook/facebook_edges.csv",
                "features": "facebook/facebook.json",
                "label": "page_type",
            },
            (22470, 170823),
            0.94,
        ),
    ],
)
def test_real_data_trains_from_its_files(real_data, monkeypatch, data, options, counts, least):
    monkeypatch.chdir(real_data)
    metrics = gcnkit.fit(gcnkit.read(data, **options), "arxiv", hidden=32, epochs=40).metrics
    assert (metrics["nodes"], metrics["edges"]) == counts
    score = metrics["held_out"]["score"]
    without_edges = metrics["baselines"].get("features_only", metrics["baselines"]["majority"])
    assert metrics["test"][score] > least > without_edges[score]


def test_a_compressed_matrix(write):
    text = b"%%MatrixMarket matrix coordinate pattern symmetric\r\n% note\r\n3 3 1\r\n3 1\r\n"
    graph = gcnkit.read(write("g.mtx.gz", gzip.compress(text)), directed=True)
    assert graph.ids.to_pylist() == [1, 2, 3]
    assert graph.adjacency.to_dense().nonzero().tolist() == [[0, 2], [2, 0]]


def test_the_row_labels_of_frames_are_kept():
    shuffled = pd.DataFrame(MATRIX).iloc[[2, 0, 1, 4, 3]]
    graph = gcnkit.read(shuffled, directed=True)
    order = np.argsort(graph.ids.to_pylist())
    assert graph.adjacency.to_dense().T[order][:, order].tolist() == MATRIX.tolist()
    nodes = pd.DataFrame({"label": list("xyxyx")})[::-1]
    with pytest.raises(InputError, match=r"could be the row numbers.*out of order"):
        gcnkit.read(nodes, edges=MATRIX)


def test_one_file_of_nodes_and_edges_from_apoc(write):
    text = "_id,_labels,age,_start,_end,_type,weight\n0,:A,3,,,,\n1,:B,4,,,,\n,,,0,1,KNOWS,2\n"
    graph = gcnkit.read(write("all.csv", text))
    assert graph.adjacency.to_dense().tolist() == [[0, 2], [2, 0]]
    assert (graph.labels.classes, graph.features.table.columns) == ([":A", ":B"], ["age"])


@pytest.mark.parametrize("suffix", WRITERS)
def test_new_nodes_in_a_graph_file(write, tables, example_model, suffix):
    row = tables[0][:1].drop(columns=["id", "label"])
    source = new = nx.Graph([("new", "p0001")])
    new.add_node("new", **row.to_dict("records")[0])
    if WRITERS[suffix]:
        WRITERS[suffix](new, source := f"g.{suffix}")
    expected = example_model.predict(row.assign(id="new"), nx.to_pandas_edgelist(new))
    pd.testing.assert_frame_equal(example_model.predict(source), expected)
    keyed = nx.relabel_nodes(new, {"new": "p0002", "p0001": "p0003"})
    nx.set_node_attributes(keyed, {"p0002": "new", "p0003": "p0001"}, "id")
    pd.testing.assert_frame_equal(example_model.predict(keyed), expected)
