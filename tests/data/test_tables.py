import csv
import gzip
import io
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.sources import read_tables

NODES = "id,label,size\n007,x,1.5\n7,y,2\nNA,x,\nnull,,4\n"
EDGES = "source,target,weight\n007,7,2\nnull,7,0.5\n"
MATRIX = [[0, 2, 0, 0], [2, 0, 0, 0.5], [0, 0, 0, 0], [0, 0.5, 0, 0]]


@pytest.fixture
def read(write):
    def read_texts(nodes=NODES, edges=EDGES, **options):
        return gcnkit.read(write("nodes.csv", nodes), edges=write("edges.csv", edges), **options)

    return read_texts


def assert_is_the_clean_graph(graph):
    assert graph.ids.to_pylist() == ["007", "7", "NA", "null"]
    assert (graph.labels.classes, graph.labels.codes.tolist()) == (["x", "y"], [0, 1, 0, -1])
    assert graph.adjacency.to_dense().tolist() == MATRIX
    assert len(graph.features.columns) == 1


VARIANTS = {
    "clean": lambda t: t,
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "pipes": lambda t: t.replace(",", "|"),
    "windows": lambda t: "\ufeff" + t.replace("\n", "\r\n"),
    "bare CR": lambda t: t.replace("\n", "\r"),
    "no last line end": lambda t: t.rstrip(),
    "empty rows": lambda t: "\n" + t.replace("\n", "\n\n,,\n  \n"),
    "title": lambda t: "Export of 1 May\n\n" + t,
    "padded title": lambda t: "Export,,\n,,\n" + t,
    "separator line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "comments": lambda t: "# by us, today\n" + t + "# end\n",
    "spaces": lambda t: t.replace(",", " , "),
    "upper-case header": lambda t: t[: t.index("\n")].upper() + t[t.index("\n") :],
    "empty last column": lambda t: t.replace("\n", ",\n"),
    "all quoted": lambda t: "".join('"' + r.replace(",", '","') + '"\n' for r in t.splitlines()),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_files_as_people_save_them(read, variant):
    assert_is_the_clean_graph(read(variant(NODES), variant(EDGES)))


def test_gzip_parquet_frames_folders_and_several_files(write):
    def frame(text):
        return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)

    frame(NODES).astype({"label": "category"}).to_parquet("nodes.parquet")
    write("edges.csv.gz", gzip.compress(EDGES.encode()))
    halves = (
        write("a.csv", "source,target,weight\n007,7,2"),
        write("b.csv", "Weight,Target,Source\n.5,7,null"),
    )
    assert_is_the_clean_graph(gcnkit.read("."))
    assert_is_the_clean_graph(gcnkit.read(frame(NODES).set_index("id"), edges=frame(EDGES)))
    assert_is_the_clean_graph(gcnkit.read([frame(NODES)[:2], frame(NODES)[2:]], edges=halves))


CELLS = st.text("ab7 ,;\t|\"'\né#", min_size=1, max_size=6).filter(
    lambda cell: cell == cell.strip()
)


@pytest.mark.filterwarnings("ignore:.*look like rows")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t|"))
def test_any_cells_come_back_as_written(write, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "b", "c"], *rows])
    table = read_tables(write("t.csv", text.getvalue()), "node")
    assert [list(row.values()) for row in table.data.to_pylist()] == rows


def test_tables_without_headers_lose_no_row(read):
    graph = read("10,a\n8000,b\n20,a\n", "10,20\n20,8000\n", label="2")
    assert (graph.ids.to_pylist(), graph.adjacency.num_edges) == (["10", "8000", "20"], 2)
    assert read(edges="NA,null\n7,NA\n").adjacency.num_edges == 2


def test_typed_ids_and_labels_keep_their_type_and_match_text(write):
    nodes = pd.DataFrame({"id": [20, 10, 8000, 3], "label": [5, 1, 5, np.nan]})
    graph = gcnkit.read(nodes, edges=write("edges.csv", "src,dst\n10,8000\n"))
    assert (graph.ids.to_pylist(), graph.labels.classes) == ([20, 10, 8000, 3], [1, 5])
    assert graph.adjacency.to_dense().nonzero().tolist() == [[1, 2], [2, 1]]


def test_flags_name_unusual_columns(read):
    nodes = "kind,part,key,junk\nx,Train,a,1\ny,VAL,b,2\nx,,c,3\n"
    columns = {"id": "key", "label": "Kind", "split": "part", "source": "by", "target": "of"}
    graph = read(
        nodes, "of,by,n,year\na,b,3,1999\n", weight="n", ignore="junk", directed=True, **columns
    )
    assert graph.adjacency.to_dense().tolist() == [[0, 3, 0], [0, 0, 0], [0, 0, 0]]
    assert (graph.split.tolist(), graph.features.columns) == ([0, 1, -1], [])


def test_a_weight_column_can_be_ignored(read):
    assert read(ignore="weight").adjacency.to_dense().max() == 1


def test_unknown_nodes_are_dropped_or_added(read):
    edges = EDGES + "7,ghost,1\n"
    with pytest.warns(DataWarning, match="dropped 1 of 3 edges"):
        assert_is_the_clean_graph(read(edges=edges, unknown_nodes="drop"))
    graph = read(edges=edges, unknown_nodes="add")
    assert (graph.ids[-1].as_py(), graph.labels.codes[-1], graph.adjacency.num_edges) == (
        "ghost",
        -1,
        3,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": EDGES + "\n7,p9,1\np8,7,1\n"}, r'edges.csv, row 5: target "p9".*1 more row\)'),
        ({"edges": "Title\n" + EDGES + "# c\n7,NA,-1\n"}, r"row 6: the weight.*negative \(-1\)"),
        ({"edges": EDGES + "7,NA,NaN\n"}, "edges.csv, row 4: the weight.*NaN"),
        ({"edges": EDGES + "7,NA,\n"}, "row 4: the weight.*blank"),
        ({"edges": EDGES + "7,NA,inf\n"}, "row 4:.*too large"),
        ({"edges": EDGES + "7,NA,heavy\n"}, 'row 4:.*"heavy"'),
        ({"edges": EDGES + "7,,1\n"}, 'row 4: "target" is blank'),
        ({"edges": EDGES + "7,NA\n"}, "row 4: there are 2 cells, but the table has 3"),
        ({"edges": "a,b,c\n7,NA,1\n"}, "--source and --target"),
        ({"edges": "7 NA\n7 007\n"}, "has one column"),
        ({"edges": "ghost,NA\n7,NA\n"}, 'row 1: 1 "ghost" is not an id'),
        ({"edges": "7,\n7,007\n"}, 'row 1: "2" is blank'),
        ({"nodes": "null,x\n7,y\n007,x\n"}, "seems to have no header"),
        ({"nodes": ",user\n0,1\n1,0\n2,2\n", "edges": "a,b\n1,2\n"}, 'edges fit "user"'),
        ({"nodes": "id,split\n007,test\n7,trn\nnull,\n"}, 'row 3: "split" is "trn"'),
        ({"nodes": NODES + "7,x,1\n"}, 'nodes.csv, row 6: the id "7" is also at nodes.csv, row 3'),
        ({"nodes": NODES + 'a,"x,1\nb,y,2\n'}, "row 6: a quote is opened and never closed"),
        ({"nodes": NODES + 'a,x,"1\nb,y,2\n'}, "row 6: a quote is opened and never closed"),
        ({"nodes": NODES.encode() + b"caf\xe9,x,1\n"}, "row 6: this is not UTF-8"),
        ({"nodes": "id,size,size\n7,1,2\n"}, '2 columns called "size"'),
        ({"nodes": ""}, "nodes.csv has no rows"),
        ({"nodes": "id,label\n"}, "nodes.csv has no rows"),
        ({"label": "topic"}, r'no column "topic".*\nIts columns are "id", "label", "size"'),
        ({"ignore": ["sise"]}, 'no column "sise"'),
        ({"weight": "w"}, 'edges.csv has no column "w"'),
        ({"split": "label"}, 'row 2: "label" is "x"'),
        ({"label": ["label", "size"]}, "one --label"),
        ({"label": "id"}, "both the id and the label"),
    ],
)
def test_an_error_names_the_file_the_row_and_the_cause(read, options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv.gz", "t.xlsx"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(InputError, match=name):
        gcnkit.read(write(name, NODES), edges=write("edges.csv", EDGES))


def test_a_quantity_is_not_taken_for_classes(read):
    rows = "".join(f"n{k},{k / 7}\n" for k in range(50))
    with pytest.raises(InputError, match="looks like a quantity"):
        read(f"id,label\n{rows}", "source,target\nn0,n1\n")


@pytest.mark.parametrize(
    ("label", "message"), [("X", "separate classes"), ("NA", "taken as a class")]
)
def test_suspect_classes_get_a_warning(read, label, message):
    with pytest.warns(DataWarning, match=message):
        read(NODES + f"z,{label},1\n")


def test_a_row_of_totals_gets_a_warning(read):
    with pytest.warns(DataWarning, match='row 6: "Total" is read as a node'):
        read(NODES + "Total,,7.5\n")


def test_stray_quotes_that_swallow_rows_get_a_warning(read):
    with pytest.warns(DataWarning, match="row 2: a quoted cell runs on over 2 more lines"):
        read(edges='source,target,note\n7,NA,"big\n7,007,\n7,null,12" disk\n')


def test_the_header_that_pandas_makes_up_gets_a_warning(read):
    with pytest.warns(DataWarning, match="the first row, 0,1, is read as data"):
        read("id\n0\n1\n2\n", "0,1\n1,2\n")


def test_ignore_takes_a_node_column_before_an_edge_column(read):
    graph = read(NODES.replace("size", "weight"), ignore="weight")
    assert (graph.features.columns, graph.adjacency.to_dense().max()) == ([], 2)


def test_frames_of_any_types_are_read_and_copied(write):
    keys = [uuid.UUID(int=k) for k in range(4)]
    nodes = pd.DataFrame({"size": [1.0, 2, 3, 4], "mixed": [1, "a", None, 2.5]}, index=keys)
    nodes["label"], nodes["rare"] = (
        pd.cut(nodes["size"], [0, 2, 4]),
        pd.arrays.SparseArray([0, 0, 5, 0]),
    )
    edges = pd.DataFrame({"source": keys[:1], "target": keys[1:2]}).set_index(["source", "target"])
    graph = gcnkit.read(nodes, edges=edges)
    nodes.iloc[0, 0] = 99
    assert (graph.labels.classes, graph.adjacency.num_edges) == (["(0, 2]", "(2, 4]"], 1)
    assert graph.features.data.to_pydict() == {
        "size": [1, 2, 3, 4],
        "mixed": ["1", "a", None, "2.5"],
        "rare": [0, 0, 5, 0],
    }


def test_row_numbers_that_pandas_saves_are_no_column(write):
    pd.DataFrame({"a": ["7", "NA"], "b": ["NA", "007"]}, index=[5, 2]).to_parquet(
        "e.parquet", index=True
    )
    assert gcnkit.read(write("n.csv", NODES), edges="e.parquet").adjacency.num_edges == 2


def test_edges_alone_name_the_nodes(write):
    graph = gcnkit.read(edges=write("e.csv", "from,to\n10,2\n2,1\n"), directed=True)
    assert graph.ids.to_pylist() == ["1", "2", "10"]
    assert graph.adjacency.to_dense().nonzero().tolist() == [[0, 1], [1, 2]]
