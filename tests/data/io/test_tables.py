import csv
import gzip
import io
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.questions import collecting_questions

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
    assert len(graph.features.table.columns) == 1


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
    "commented header": lambda t: "# Our graph\n# " + t,
    "header again": lambda t: t.replace("\nnull", "\n" + t[: t.index("\n")] + "\nnull"),
    "UTF-16": lambda t: t.replace(",", "\t").encode("utf-16"),
    "spaces": lambda t: t.replace(",", " , "),
    "upper-case header": lambda t: t[: t.index("\n")].upper() + t[t.index("\n") :],
    "empty last column": lambda t: t.replace("\n", ",\n"),
    "all quoted": lambda t: "".join('"' + r.replace(",", '","') + '"\n' for r in t.splitlines()),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_files_as_people_save_them(read, variant):
    assert_is_the_clean_graph(read(variant(NODES), variant(EDGES)))


def test_gzip_parquet_frames_folders_and_several_files(write):
    frame(NODES).astype({"label": "category"}).to_parquet("nodes.parquet")
    write("edges.csv.gz", gzip.compress(EDGES.encode()))
    halves = (
        write("a.csv", "source,target,weight\n007,7,2"),
        write("b.csv", "Weight,Target,Source\n.5,7,null"),
    )
    assert_is_the_clean_graph(gcnkit.read("."))
    assert_is_the_clean_graph(gcnkit.read(frame(NODES).set_index("id"), edges=frame(EDGES)))
    assert_is_the_clean_graph(gcnkit.read([frame(NODES)[:2], frame(NODES)[2:]], edges=halves))


CELLS = st.text("ab7 ,;\t|\"'\né#", min_size=1, max_size=6).filter(lambda c: c == c.strip())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1), st.sampled_from(",;\t|"))
@example(rows=[["7", "7", "7"], ["77", "7", "7"], ["#", ";", ";"]], separator=",")
@example(rows=[["7", "7", "7"], ["# a", "b", "b"]], separator=",")
def test_any_cells_come_back_as_written_or_are_asked_about(write, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "b", "c"], *rows])
    with collecting_questions() as questions:
        table = read_table(write("t.csv", text.getvalue()), "node")
    assert questions or [list(row.values()) for row in table.data.to_pylist()] == rows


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
    assert (graph.split.tolist(), graph.features.table.columns) == ([0, 1, -1], [])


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
        ({"edges": "a,b,c\n7,NA,7\n"}, "source= and target="),
        ({"edges": "a,b,c\n7,x,NA\n"}, "source= and target="),
        ({"edges": "7>NA\n7>007\n"}, "has one column"),
        ({"nodes": "id,code\n1,007\n7,7\n3,null\n"}, 'fit "code" better than "id"'),
        ({"edges": "ghost,NA\n7,NA\n"}, 'row 1: 1 "ghost" is not an id'),
        ({"edges": "7,\n7,007\n"}, 'row 1: "2" is blank'),
        ({"nodes": ",user\n0,1\n1,0\n2,2\n", "edges": "a,b\n1,2\n"}, 'edges fit "user"'),
        ({"nodes": "id,split\n007,test\n7,trn\nnull,\n"}, 'row 3: "split" is "trn"'),
        ({"nodes": NODES + "7,x,1\n"}, 'nodes.csv, row 6: the id "7" is also at nodes.csv, row 3'),
        ({"nodes": NODES + 'a,"x,1\nb,y,2\n'}, "row 6: a quote is opened and never closed"),
        ({"nodes": NODES + 'a,x,"1\nb,y,2\n'}, "row 6: a quote is opened and never closed"),
        ({"nodes": b"\x89PNG\r\n\0\0\0"}, "not a text file"),
        ({"nodes": "id,size,size\n7,1,2\n"}, '2 columns called "size"'),
        ({"nodes": ""}, "nodes.csv has no rows"),
        ({"nodes": "id,label\n"}, "nodes.csv has no rows"),
        ({"label": "topic"}, r'no column "topic".*\nIts columns are "id", "label", "size"'),
        ({"ignore": ["sise"]}, 'no column "sise"'),
        ({"weight": "w"}, 'edges.csv has no column "w"'),
        ({"split": "label"}, 'row 2: "label" is "x"'),
        ({"label": ["label", "size"]}, "one label="),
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


def test_a_key_is_not_taken_for_classes(read):
    rows = "".join(f"n{k},name {k},x\n" for k in range(50))
    with pytest.raises(InputError, match="too many for classes"):
        read(f"id,class,note\n{rows}", "source,target\nn0,n1\n")


@pytest.mark.parametrize(
    ("label", "message"), [("X", "separate classes"), ("NA", "could be a class")]
)
def test_suspect_classes_are_asked_about(read, label, message):
    with pytest.raises(InputError, match=message):
        read(NODES + f"z,{label},1\n")


def test_ignore_takes_a_node_column_before_an_edge_column(read):
    graph = read(NODES.replace("size", "weight"), ignore="weight")
    assert (graph.features.table.columns, graph.adjacency.to_dense().max()) == ([], 2)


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
    assert {c: graph.features.table[c].to_pylist() for c in graph.features.table.columns} == {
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


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


WRITERS = {
    "csv.gz": lambda t, path: t.to_csv(path, index=False),
    "csv.bz2": lambda t, path: t.to_csv(path, index=False),
    "csv.xz": lambda t, path: t.to_csv(path, index=False),
    "csv.zip": lambda t, path: t.to_csv(path, index=False),
    "TSV": lambda t, path: t.to_csv(path, index=False, sep="\t"),
    "xlsx": lambda t, path: t.to_excel(path, index=False, startrow=2, startcol=1),
    "jsonl": lambda t, path: t.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda t, path: t.to_json(path, orient="records", lines=True),
    "json": lambda t, path: t.to_json(path, orient="records", indent=1),
    "json.gz": lambda t, path: t.to_json(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_table_format(write, suffix):
    for name, text in ("nodes", NODES), ("edges", EDGES):
        WRITERS[suffix](frame(text), f"{name}.{suffix}")
    assert_is_the_clean_graph(gcnkit.read(f"nodes.{suffix}", edges=f"edges.{suffix}"))
    assert_is_the_clean_graph(gcnkit.read("."))


def test_polars_frames():
    pl = pytest.importorskip("polars")
    nodes, edges = (pl.read_csv(text.encode(), infer_schema=False) for text in (NODES, EDGES))
    nodes = nodes.with_columns(pl.col("label").cast(pl.Categorical))
    assert_is_the_clean_graph(gcnkit.read(nodes, edges=edges.lazy()))


def test_one_workbook_holds_both_tables(write):
    with pd.ExcelWriter("graph.xlsx") as book:
        frame(EDGES).to_excel(book, sheet_name="Links", index=False)
        frame(NODES).to_excel(book, sheet_name="People", index=False)
    assert_is_the_clean_graph(gcnkit.read("graph.xlsx"))


def test_a_cover_sheet_is_passed_over(write):
    with pd.ExcelWriter("nodes.xlsx") as book:
        frame("About\nOur graph").to_excel(book, sheet_name="Cover", index=False)
        frame(NODES).to_excel(book, sheet_name="Data", index=False)
    assert_is_the_clean_graph(gcnkit.read("nodes.xlsx", edges=frame(EDGES)))


def test_whole_numbers_in_a_workbook_match_those_in_text(write):
    pd.DataFrame({"id": [10, 20], "label": [1, 5]}).to_excel("n.xlsx", index=False)
    graph = gcnkit.read("n.xlsx", edges=write("e.txt", "10 20\n"))
    assert (graph.ids.to_pylist(), graph.labels.classes) == (["10", "20"], ["1", "5"])


def test_a_legacy_encoding_is_read_and_named(read):
    with pytest.warns(DataWarning, match="is not Unicode"):
        graph = read((NODES + "café,x,1\n").encode("cp1252"), EDGES + "café,7,1\n")
    assert graph.ids[-1].as_py() == "café"


@pytest.mark.parametrize("label", ["2", None])
def test_a_first_row_of_text_is_kept_as_a_node(read, label):
    assert read("null,z\n7,y\n007,x\n", label=label).ids.to_pylist() == ["null", "7", "007"]


@pytest.mark.parametrize(
    "edges",
    [
        "007 7\nnull   7\n",
        "007,7,\nnull,7,\n",
        "# Directed graph\n# Nodes: 4 Edges: 2\n# FromNodeId\tToNodeId\n007\t7\nnull\t7\n",
        "% sym unweighted\n007 7\nnull\t7 \n",
        ",citing,cited\n0,007,7\n1,null,7\n",
        "citing,cited,year\n007,7,1999\nnull,7,2001\n",
    ],
)
def test_edge_lists_need_no_flags(read, edges):
    assert read(edges=edges).adjacency.to_dense().triu().nonzero().tolist() == [[0, 1], [1, 3]]


def test_a_third_column_without_a_name_is_not_guessed_to_be_a_weight(read):
    edges = "007 7 2\nnull 7 0.5\n"
    with pytest.warns(DataWarning, match='not used.*: "3".*weight='):
        assert read(edges=edges).adjacency.to_dense().max() == 1
    assert_is_the_clean_graph(read(edges=edges, weight="3"))


def test_ends_that_were_saved_as_floats(read):
    assert read("id\n1\n2\n3\n", "source,target\n1,2.0\n2,3.0\n").adjacency.num_edges == 2


def test_node_and_edge_tables_are_told_apart_without_a_flag(write):
    assert_is_the_clean_graph(gcnkit.read([write("a.csv", EDGES), write("b.csv", NODES)]))
    with pytest.raises(InputError, match="there are no edges"):
        gcnkit.read("b.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"id": "a"}\n# note\n{"id": "b",}\n', "line 3: this is not JSON"),
        ('{"id": "a"}\n[1]\n', "line 2: this is not an object"),
        ('{"id": "a"}\n{"id": "a"}\n', 'line 2: the id "a" is also at'),
    ],
)
def test_bad_json_lines(write, text, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(write("n.jsonl", text), edges=write("e.csv", "source,target\na,a\n"))


IDS = st.lists(st.text("ab07.é", min_size=1, max_size=4), min_size=3, max_size=12, unique=True)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(IDS, st.data())
def test_any_way_of_saving_a_graph_gives_that_graph(write, ids, data):
    pairs = data.draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), min_size=1, max_size=9))

    def saved(name, rows):
        text = io.StringIO()
        end = data.draw(st.sampled_from(["\n", "\r\n", "\r"]))
        rows[0] = list(map(data.draw(st.sampled_from([str, str.upper, str.title])), rows[0]))
        text.write(data.draw(st.sampled_from(["", f"Our export{end}{end}", f"# a, b{end}"])))
        rows.insert(data.draw(st.integers(0, len(rows))), [])
        quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        separator = data.draw(st.sampled_from(",;\t|"))
        csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
        encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
        return write(name, text.getvalue().encode(encoding))

    nodes = saved("n.csv", [["id", "size"], *([key, k] for k, key in enumerate(ids))])
    graph = gcnkit.read(nodes, edges=saved("e.csv", [["source", "target"], *pairs]))
    assert graph.ids.to_pylist() == ids
    assert [
        (ids[a], ids[b]) for a, b in zip(graph.edges.source, graph.edges.target, strict=True)
    ] == pairs


def test_a_pandas_index_holds_the_ids_where_no_column_does(write):
    nodes = pd.DataFrame({"label": ["x", "y", "x"], "rank": [7, 9, 8]}, index=[2, 0, 1])
    edges = pd.DataFrame({"source": [2], "target": [1]})
    nodes.to_parquet("unnamed.parquet")
    for source in nodes, nodes[["rank", "label"]], "unnamed.parquet":
        assert gcnkit.read(source, edges=edges).ids.to_pylist() == [2, 0, 1]
    nodes.set_axis(pd.RangeIndex(1, 4, name="id")).to_parquet("range.parquet")
    assert gcnkit.read("range.parquet", edges=edges).ids.to_pylist() == [1, 2, 3]


def test_ends_saved_as_floats_make_no_second_node(read, write):
    edges = "source,target\n1,2.0\n2,3.0\n2,9.0\n"
    assert gcnkit.read(edges=write("e.csv", edges)).ids.to_pylist() == ["1", "2", "3", "9"]
    assert read("id\n1\n2\n3\n", edges, unknown_nodes="add").num_nodes == 4
    np.savetxt("e.txt", [[1, 2], [2, 3], [3, 3]])
    assert gcnkit.read("nodes.csv", edges="e.txt").adjacency.num_edges == 2
    assert read("id\n1\n100000\n", "source,target\n1,1e+05\n").adjacency.num_edges == 1


def test_weights_follow_the_files_decimal_mark(read):
    graph = read(edges="source;target;weight;cost\n007;7;1.200;1,5\nnull;7;950;2,5\n")
    assert graph.edges.weight.tolist() == [1200, 950]


def test_the_words_in_two_names_tell_source_from_target(read):
    graph = read(edges="to_account,amount,fromAccount\n007,7,7\n", directed=True)
    assert graph.adjacency.to_dense().nonzero().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("#,user,group\n1,ann,x\n2,bob,y\n", ["#", "user", "group"]),
        ("% share,id\n1,ann\n2,bob\n", ["% share", "id"]),
        ('"id" "size"\n"1" "a b" 5\n"2" "c" NA\n', ["column 1", "id", "size"]),
    ],
)
def test_headers_that_look_like_something_else(write, text, columns):
    table = read_table(write("t.txt", text), "node")
    assert (table.columns, len(table)) == (columns, 2)


def test_a_column_number_does_not_turn_a_header_into_a_node(read):
    with pytest.raises(InputError, match='no column "2"'):
        read(label="2")


def test_a_second_sheet_of_edges_is_not_passed_over_silently(write):
    with pd.ExcelWriter("graph.xlsx") as book:
        for name, text in ("LinkedIn", NODES), ("Edges 2023", EDGES), ("Edges 2024", EDGES):
            frame(text).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match='"Edges 2023", "Edges 2024" could each hold the edges'):
        gcnkit.read("graph.xlsx")


def test_the_default_edge_lists_of_networkx_and_pandas(write):
    pairs = [(k, k + 1) for k in range(30)]
    pd.DataFrame(pairs).to_csv("e.csv")
    nodes = pd.DataFrame({"id": range(31)})
    assert gcnkit.read(nodes, edges="e.csv").adjacency.num_edges == 30
    graph = gcnkit.read(nodes, edges=write("e.txt", "".join(f"{a} {b} {{}}\n" for a, b in pairs)))
    assert graph.adjacency.num_edges == 30
