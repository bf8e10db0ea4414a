"""A row of data is read, or refused with its number."""

import openpyxl
import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.io.tables.sources import read_table

NODES = "id,label,size\nann,x,1.5\nbo,y,2\ncy,x,4\n"
EDGES = "source,target\nann,bo\nbo,cy\n"


@pytest.fixture
def read(write):
    def read_texts(nodes=NODES, edges=EDGES, **options):
        nodes = nodes and write("nodes.csv", nodes)
        return gcnkit.read(nodes, edges=write("edges.csv", edges), **options)

    return read_texts


@pytest.mark.parametrize(
    ("text", "first_cells"),
    [
        (NODES + "# 1 fan,x,7\n% off,z,3\n#,y,1\n", ["ann", "bo", "cy", "# 1 fan", "% off", "#"]),
        ("# 1 fan,x,7\nann,x,1\nbo,y,2\n", ["# 1 fan", "ann", "bo"]),
        ("id,note\n# a,p\n# b,q\n", ["# a", "# b"]),
        ('id,note\nann,p\n"# b",q\n', ["ann", "# b"]),
        ("from to\nthe #\n# of\nof the\n", ["the", "#", "of"]),
        ("1 2\n# end\n2 3\n# 7\n", ["1", "2"]),
        ("from,to\n1,2\n# more, later\n2,3\n#the end\n", ["1", "2"]),
        ("from to\nann bo\n# end\nbo cy\n", ["ann", "bo"]),
    ],
)
def test_a_marked_row_is_told_from_a_comment_by_the_other_rows(write, text, first_cells):
    table = read_table(write("t.csv", text), "node")
    assert table[table.columns[0]].to_pylist() == first_cells


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (NODES + "# by us, in May, twice\n", 'row 5: "# by us" could start a comment or a row'),
        ('id,size\n"# a",1\nann,2\n# b,\n', 'row 4: "# b" could start'),
        ("id,label\n1,x\n# 2,y\n3,y\n", 'row 3: "# 2" could start'),
        (NODES + "#tag,x\n", "row 5: there are 2 cells"),
        ("id,label\n#a,x\n#b\n#c,y\n", "row 3: there are 1 cells"),
        (NODES + '# so,"to\ndi,x,1\ned,y,2"\n', "row 5: .*\nIt runs on over several lines"),
        (NODES + 'di,"x,1\ned,y,2\nfay,12" z,3\n', "row 5: a quoted cell runs on"),
        (NODES + 'di,"x,1\n\ned,y",2\n', "row 5: a quoted cell runs on"),
        ((NODES + 'di,",1\ned,",2\n').replace("\n", "\r"), "row 5: a quoted cell runs on"),
        ('id,"label,size\nann,x",1\nbo,y,2\ncy,x,3\n', "row 1: a quoted cell runs on"),
        (NODES + "Total,,99\n", 'row 5: "Total" could be a node, or a row of sums'),
        (NODES + "Total,x,7.5\n", 'row 5: "Total" could be a node'),
        ("di,,\n,,\nann,x,1\nbo,y,2\ncy,x,3\n", 'row 1: "di" could be a title or a row of data'),
    ],
)
def test_a_row_in_doubt_is_refused_with_its_number(read, nodes, message):
    with pytest.raises(InputError, match=message):
        read(nodes)


def test_an_address_over_two_lines_is_one_cell(read):
    graph = read('id,address\nann,"1 High St\nLeeds, UK"\nbo,none\ncy,none\n')
    assert graph.features.table["address"][0].as_py() == "1 High St\nLeeds, UK"


def test_a_row_called_total_is_passed_over_only_if_it_adds_up(read):
    assert read(NODES + "Total,,7.5\n").num_nodes == 3
    assert read(NODES + "Total,y,3\n").num_nodes == 4
    assert read(NODES + "Total,,7.5\n", EDGES + "cy,Total\n").num_nodes == 4


def test_a_title_that_can_be_no_node_is_passed_over(read):
    assert read(None, "Links,\n,\n5,7\n6,7\n").adjacency.num_edges == 2


def test_a_first_row_that_is_spelled_like_the_edges_is_asked_about(read):
    edges = "ann,bo\ncy,di\n"
    with pytest.raises(InputError, match='"ann", "bo" could be column names, or the first edge'):
        read(None, edges)
    for first_row in "ann,ann\ncy,di\n", "#1,2\n3,4\n":
        with pytest.raises(InputError, match="could be column names, or the first edge"):
            read(None, first_row)
    assert read(None, edges, source="1", target="2").num_nodes == 4
    assert read(None, edges, source="ann", target="bo").num_nodes == 2
    assert read(None, "ann,bo\nbo,cy\n").adjacency.num_edges == 2


@pytest.mark.parametrize(
    "text", ["citing,cited\ncy,di\n", "who,whom\nu1,u2\n", "p1,p2,n\np7,p8,3\n"]
)
def test_a_plain_header_is_not_asked_about(read, text):
    assert read(None, text).num_nodes == 2


def test_the_names_that_pandas_makes_up(read):
    shuffled = "0,1\n8,5\n3,9\n"
    with pytest.raises(InputError, match="row 1: 0,1 could be an edge, or the column names"):
        read(None, shuffled)
    assert read(None, shuffled, source="0", target="1").adjacency.num_edges == 2
    assert read(None, shuffled, source="1", target="2").adjacency.num_edges == 3
    assert read("id\n3\n5\n8\n9\n", shuffled).adjacency.num_edges == 2
    assert read(edges="0,1\nann,bo\nbo,cy\n").adjacency.num_edges == 2
    with pytest.warns(DataWarning, match="0,1 is read as an edge"):
        assert read(None, "0,1\n1,2\n").adjacency.num_edges == 2


def test_a_second_sheet_with_the_same_header_is_asked_about(write):
    with pd.ExcelWriter("nodes.xlsx") as book:
        pd.DataFrame({"id": range(50), "size": 1}).to_excel(book, sheet_name="May", index=False)
        pd.DataFrame({"id": [50], "size": 1}).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match='"May", "June" could each hold the nodes'):
        read_table("nodes.xlsx", "node")


def test_a_far_cell_counts_only_if_it_has_a_value(write):
    book = openpyxl.Workbook()
    for row in ["id", "size"], ["ann", 1], ["bo", 2]:
        book.active.append(row)
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    book.save("formatted.xlsx")
    assert read_table("formatted.xlsx", "node")["id"].to_pylist() == ["ann", "bo"]
    book.active["XFD1048576"] = 1
    book.save("filled.xlsx")
    with pytest.raises(InputError, match="reach column XFD and row 1,048,576"):
        read_table("filled.xlsx", "node")
