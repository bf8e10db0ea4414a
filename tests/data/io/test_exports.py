"""Tables as other programs write them, and one table in several files."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gcnkit
from gcnkit import InputError
from gcnkit.data.io.tables.sources import read_table

EDGES = "source,target\n1,2\n2,3\n"


def pairs_of(graph):
    ids = graph.ids.to_pylist()
    return [(ids[a], ids[b]) for a, b in zip(graph.edges.source, graph.edges.target, strict=True)]


def cells_of(graph):
    return graph.features.table.data.to_pydict()


@pytest.mark.parametrize(
    "text",
    [
        "gene\tgene\np\tq\nq\tr\n",
        ",gene,gene\n0,p,q\n1,q,r\n",
        "# first\tsecond\np\tq\nq\tr\n",
        "#node1\tnode2\tscore\np\tq\t0.5\nq\tr\t0.7\n",
        "#protein_a protein_b score\np q 500\nq r 700\n",
        'Source Target Interval\np q "[1, 2]"\nq r "[3, 4]"\n',
    ],
)
def test_unusual_headers_of_edges(write, text):
    edges = write("e.txt", text)
    for nodes in None, write("n.csv", "id\np\nq\nr\n"):
        assert pairs_of(gcnkit.read(nodes, edges=edges)) == [("p", "q"), ("q", "r")]


def test_ends_of_one_name_show_a_list_of_edges(write):
    assert pairs_of(gcnkit.read(write("e.csv", "user,user\n5,6\n"))) == [("5", "6")]


def test_node_tables_are_joined_on_their_ids_in_any_order(write):
    sizes = [write("a.csv", "id,size\n1,10\n2,20\n"), write("b.csv", "id,size\n3,30\n")]
    classes = pd.DataFrame({"node_id": [3, 4, 1], "class": ["y", "y", "x"]})
    graph = gcnkit.read([*sizes, classes], edges=write("e.csv", EDGES))
    assert graph.ids.to_pylist() == ["1", "2", "3", "4"]
    assert cells_of(graph) == {"size": ["10", "20", "30", None]}
    assert graph.labels.codes.tolist() == [0, -1, 1, 1]


def test_a_table_without_a_header_is_joined_on_its_first_column(write):
    tables = [write("a.csv", "1,0.5\n2,0.7\n3,0.9\n"), write("b.csv", "tx,class\n3.0,y\n1.0,x\n")]
    graph = gcnkit.read(tables, edges=write("e.csv", EDGES))
    assert (graph.columns.id, graph.labels.codes.tolist()) == ("tx", [0, -1, 1])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,size,label\n3,30,x\n1,11,y\n", 'a.csv, row 2 and b.csv, row 3: .* differ in "size"'),
        ("id,label\n3,x\n3,y\n", 'b.csv, row 3: the id "3" is also at b.csv, row 2'),
        ("id,split\n3,oops\n1,train\n", 'a.csv, row 4 and b.csv, row 2: "split" is "oops"'),
    ],
)
def test_an_error_in_joined_tables_names_both_rows(write, second, message):
    tables = [write("a.csv", "id,size\n1,10\n2,20\n3,30\n"), write("b.csv", second)]
    with pytest.raises(InputError, match=message):
        gcnkit.read(tables, edges=write("e.csv", EDGES))


@pytest.mark.parametrize("header", ["id,size_cm,label", "id,size,class", "id,size,labell"])
def test_a_column_that_one_file_calls_otherwise_is_asked_about(write, header):
    tables = [
        write("a.csv", "id,size,label\n1,10,x\n"),
        write("b.csv", f"{header}\n2,5,y\n3,6,x\n"),
    ]
    with pytest.raises(InputError, match=r"in a\.csv and .* in b\.csv could be one column"):
        gcnkit.read(tables, edges=write("e.csv", EDGES))


def test_a_frame_of_nothing_but_an_index_lists_the_nodes(write):
    pd.DataFrame(index=[3, 2, 1, 9]).to_parquet("n.parquet")
    for nodes in pd.DataFrame(index=[3, 2, 1, 9]), pd.Index([3, 2, 1, 9]), "n.parquet":
        assert gcnkit.read(nodes, edges=write("e.csv", EDGES)).ids.to_pylist() == [3, 2, 1, 9]


def test_a_folder_of_parts_is_one_table(write):
    nodes = pa.table({"id": [1, 2, 3], "label": ["a/b", None, "c"], "size": [0.5, 1, 2]})
    pq.write_to_dataset(nodes, "nodes.parquet", partition_cols=["label"])
    Path("edges.csv").mkdir()
    write("edges.csv/part-0.csv", "source,target\n1,2\n")
    write("edges.csv/part-1.csv", "")
    write("edges.csv/part-2.csv", "source,target\n2,3\n")
    write("edges.csv/_SUCCESS", "")
    graph = gcnkit.read(".")
    assert gcnkit.read("nodes.parquet", edges="edges.csv").ids.equals(graph.ids)
    assert pairs_of(graph) == [(1, 2), (2, 3)]
    assert (graph.labels.classes, graph.labels.known.sum()) == (["a/b", "c"], 2)
    Path("nodes.parquet/_delta_log").mkdir()
    with pytest.raises(InputError, match="versioned table"):
        gcnkit.read(".")


def test_uuids_match_their_spelling_in_a_text_file(write):
    keys = [uuid.UUID(int=k << 100) for k in (1, 2)]
    pq.write_table(pa.table({"id": pa.array([k.bytes for k in keys], pa.uuid())}), "n.parquet")
    graph = gcnkit.read("n.parquet", edges=write("e.csv", f"from,to\n{keys[1]},{keys[0]}\n"))
    assert pairs_of(graph) == [(str(keys[1]), str(keys[0]))]


def test_sparks_vectors_sparse_or_dense(write):
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [5.0]}
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]}
    rows = [{"id": 1, "v": sparse}, {"id": 2, "v": dense}, {"id": 3, "v": None}]
    pq.write_table(pa.Table.from_pylist(rows), "n.parquet")
    pd.DataFrame(rows).to_json("n.jsonl", orient="records", lines=True)
    for name in "n.parquet", "n.jsonl":
        cells = read_table(name, "node").data.to_pydict()
        assert cells == {"id": [1, 2, 3], "v": [[0, 0, 5], [1, 2, 3], None]}
    sparse["indices"] = [3]
    with pytest.raises(InputError, match='row 1: the indices of the sparse vector "v"'):
        read_table(pa.Table.from_pylist(rows), "node")


def test_categories_and_typed_codes_are_declared_as_text(write):
    nodes = pd.DataFrame({"id": [1, 2], "zip": ["01", "20"], "dirty": ["3", "?"], "n": [7, 8]})
    nodes = nodes.assign(code=pd.Categorical(["1.5", "2"]), kind=pd.Categorical([7, 8]))
    nodes.to_parquet("n.parquet")
    for source, declared in (nodes, ["code", "kind"]), ("n.parquet", ["zip", "code", "kind"]):
        table = read_table(source, "node")
        assert list(filter(table.is_declared_text, table.columns)) == declared
    assert not read_table(pa.table({"id": ["1"], "n": ["7"]}), "node").is_declared_text("n")


@pytest.mark.parametrize(
    "header",
    [
        "_id,_labels,age,_start,_end,_type,age",
        "_id:id,_labels:label,age:long,_start:id,_end:id,_type:label,age:long",
    ],
)
def test_apocs_file_with_types_or_a_shared_property(write, header):
    file = write("all.csv", f"{header}\n1,:A,30,,,,\n2,:B,40,,,,\n,,,1,2,KNOWS,5\n")
    for graph in gcnkit.read(file), gcnkit.read(file, edges=file):
        assert (pairs_of(graph), cells_of(graph)) == ([("1", "2")], {"age": ["30", "40"]})


def test_neo4js_header_files(write):
    write("people-header.csv", "name:ID,zip:string,:LABEL\n")
    write("people.csv", "ann,10,A\nbo,20,B\n")
    write("knows_header.csv", ":START_ID,:END_ID\n")
    write("knows-part1.csv", "bo,ann\n")
    assert pairs_of(gcnkit.read(".")) == [("bo", "ann")]
    write("rows.csv", "bo,ann\n")
    for graph in (
        gcnkit.read("people.csv", edges="knows-part1.csv"),
        gcnkit.read(["people.csv", "people-header.csv"], edges=["knows_header.csv", "rows.csv"]),
    ):
        assert (pairs_of(graph), cells_of(graph)) == ([("bo", "ann")], {"zip": ["10", "20"]})
        assert graph.features.table.is_declared_text("zip")
    with pytest.raises(InputError, match=r"2 cells, but people-header\.csv names 3"):
        gcnkit.read(["people-header.csv", "rows.csv"], edges="knows-part1.csv")


def test_neo4js_composite_ids_and_vectors(write):
    nodes = write("n.csv", "a:ID(P),b:ID(P),v:vector{dimensions:2}\nx,1,0.5;1\nx,2,2;3\n")
    graph = gcnkit.read(nodes, edges=write("e.csv", ":START_ID(P),:END_ID(P)\nx2,x1\n"))
    assert (pairs_of(graph), cells_of(graph)) == ([("x2", "x1")], {"v": [["0.5", "1"], ["2", "3"]]})


def test_ids_that_were_escaped_for_spreadsheets_are_found(write):
    nodes = write("n.csv", "id\n@ann\n'=bo\n=bo\n'+cy\n")
    graph = gcnkit.read(nodes, edges=write("e.csv", "source,target\n'@ann,'=bo\n=bo,+cy\n"))
    assert pairs_of(graph) == [("@ann", "'=bo"), ("=bo", "'+cy")]


def test_a_files_name_may_start_with_a_tilde(write):
    write("~nobody_here.csv", EDGES)
    assert gcnkit.read(edges="~nobody_here.csv").num_nodes == 3


def test_tables_of_two_things_that_count_from_1_are_not_joined_unasked():
    users = pd.DataFrame({"id": range(1, 31), "age": range(30), "label": [0, 1] * 15})
    items = pd.DataFrame({"id": range(1, 9), "price": np.linspace(1, 2, 8)})
    edges = pd.DataFrame({"source": [1, 2], "target": [3, 4]})
    with pytest.raises(InputError, match="may list different things: only 8 of the 30"):
        gcnkit.read([users, items], edges=edges)
    assert gcnkit.read([users, items], edges=edges, id="id").num_nodes == 30
    some_labels = users[["id", "label"]][:10]
    assert gcnkit.read([users[["id", "age"]], some_labels], edges=edges).num_nodes == 30
