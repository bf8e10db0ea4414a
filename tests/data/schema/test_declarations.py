"""What graph files declare of their values, directions and times."""

import json

import networkx as nx
import numpy as np
import pytest

import gcnkit
from gcnkit import InputError


def graphml(kind, values):
    nodes = "".join(
        f'<node id="n{k}"><data key="d">{value}</data></node>\n' for k, value in enumerate(values)
    )
    return (
        f'<graphml><key id="d" for="node" attr.name="v" attr.type="{kind}"/>\n'
        f'<graph edgedefault="undirected">\n{nodes}'
        '<edge source="n0" target="n1"/></graph></graphml>'
    )


def gexf(nodes, mode="static"):
    return (
        f'<gexf><graph mode="{mode}"><attributes class="node">'
        '<attribute id="0" title="v" type="double"/></attributes>\n'
        f'<nodes>{nodes}</nodes><edges><edge source="a" target="b"/></edges></graph></gexf>'
    )


def cells(graph):
    return [value and float(value) for value in graph.features.table["v"].to_pylist()]


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_nan_is_no_class(write, suffix):
    graph = nx.path_graph(6)
    nx.set_node_attributes(graph, dict(enumerate([0.0, 1.0, np.nan] * 2)), "v")
    getattr(nx, f"write_{suffix}")(graph, f"g.{suffix}")
    assert gcnkit.read(f"g.{suffix}", label="v").labels.codes.tolist() == [0, 1, -1] * 2


def test_numbers_as_java_spells_them(write):
    text = graphml("float", ["0x1.8p1", "-0X.8P0f", "2.5f", "1e2D", "7"])
    assert cells(gcnkit.read(write("g.graphml", text))) == [3, -0.5, 2.5, 100, 7]


def test_gexf_values_need_no_wrapper(write):
    nodes = '<node id="a"><attvalue for="0" value="1.5"/></node><node id="b"/>'
    assert cells(gcnkit.read(write("g.gexf", gexf(nodes)))) == [1.5, None]


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", None])
def test_strings_of_digits_are_declared_text(write, suffix):
    source = nx.path_graph(3)
    for node, values in source.nodes(data=True):
        values.update(code=str(100 + node), size=node)
    if suffix:
        getattr(nx, f"write_{suffix}")(source, source := f"g.{suffix}")
    table = gcnkit.read(source).features.table
    assert table.is_declared_text("code") and not table.is_declared_text("size")


def test_a_gexf_label_that_equals_the_id_is_kept_only_as_a_class(write):
    graph = nx.path_graph(9)
    nx.write_gexf(graph, "bare.gexf")
    assert gcnkit.read("bare.gexf").features.table.columns == []
    nx.set_node_attributes(graph, {node: node % 3 for node in graph}, "label")
    nx.write_gexf(graph, "classes.gexf")
    assert gcnkit.read("classes.gexf").labels.codes.tolist() == [0, 1, 2] * 3


@pytest.mark.parametrize(
    "node",
    [
        '<node id="a" start="2020"/>',
        '<node id="a"><spells><spell end="3"/></spells></node>',
        '<node id="a"><attvalues><attvalue for="0" value="1" timestamp="2"/></attvalues></node>',
    ],
)
def test_a_gexf_file_with_times_is_refused(write, node):
    with pytest.raises(InputError, match="line 2: the graph is dynamic"):
        gcnkit.read(write("g.gexf", gexf(node + '<node id="b"/>', "dynamic")))


def test_a_gexf_file_that_is_dynamic_only_in_name_is_read(write):
    text = gexf('<node id="a"/><node id="b"/>', "dynamic")
    assert gcnkit.read(write("g.gexf", text)).num_nodes == 2


def old_node_link(ids, links, graph):
    return json.dumps(
        {
            "directed": False,
            "multigraph": False,
            "graph": graph,
            "nodes": [{"id": key} for key in ids],
            "links": [{"source": a, "target": b} for a, b in links],
        }
    )


@pytest.mark.parametrize(
    ("ids", "links", "graph", "expected"),
    [
        (["c", "a", "b"], [(0, 1)], {}, ["c", "a"]),
        ([1, 2, 3], [(0, 1), (1, 2)], {}, [1, 2]),
        ([2, 0, 1], [(0, 1)], [], [2, 0]),
        ([2, 0, 1], [(2, 1), (0, 1)], {}, [2, 1]),
    ],
)
def test_links_are_positions_where_the_file_shows_it(write, ids, links, graph, expected):
    found = gcnkit.read(write("g.json", old_node_link(ids, links, graph)))
    assert found.ids.take([found.edges.source[0], found.edges.target[0]]).to_pylist() == expected


def test_links_that_fit_as_ids_and_as_positions_are_refused(write):
    text = old_node_link([1, 2, 0], [(0, 1)], {})
    with pytest.raises(InputError, match="ids, or their positions"):
        gcnkit.read(write("g.json", text))
    assert gcnkit.read(write("g.json", text.replace("links", "edges"))).edges.source == [2]


def matrix_market(kind, *entries):
    return "\n".join([f"%%MatrixMarket matrix coordinate {kind}", f"3 3 {len(entries)}", *entries])


@pytest.mark.parametrize(
    ("field", "value", "weight"), [("integer", "0.75", 0.75), ("real", "2.5D-01", 0.25)]
)
def test_matrix_market_values_are_read_whole(write, field, value, weight):
    text = matrix_market(f"{field} general", f"1 2 {value}")
    assert gcnkit.read(write("g.mtx", text)).edges.weight.tolist() == [weight]


@pytest.mark.parametrize("directed", [None, False, True])
def test_a_symmetric_matrix_keeps_its_weights_both_ways(write, directed):
    text = matrix_market("real symmetric", "2 1 3", "2 3 5")
    found = gcnkit.read(write("g.mtx", text), directed=directed).adjacency.to_dense()
    assert found.tolist() == [[0, 3, 0], [3, 0, 5], [0, 5, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (matrix_market("real general", "1 2 1", "2 3 1,5"), 'line 4: "2 3 1,5" is no entry'),
        (matrix_market("pattern general", "1 2 7"), "line 3.*pattern matrix"),
        (matrix_market("real symmetric", "1 2 4", "2 1 4"), "mirror image"),
    ],
)
def test_a_bad_matrix_market_entry(write, text, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(write("g.mtx", text))


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "pajek", None])
@pytest.mark.parametrize("kind", [nx.MultiDiGraph, nx.MultiGraph])
def test_the_declared_direction_counts(write, suffix, kind):
    source = kind([("a", "b", {"weight": 2.0}), ("b", "a", {"weight": 3.0})])
    expected = nx.to_numpy_array(source).tolist()
    if suffix:
        getattr(nx, f"write_{suffix}")(source, source := f"g.{suffix}")
    assert gcnkit.read(source).adjacency.to_dense().T.tolist() == expected
