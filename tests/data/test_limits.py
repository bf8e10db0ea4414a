import gzip

import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import InputError
from gcnkit.data import limits
from gcnkit.runtime import resources

EDGES = pd.DataFrame({"source": ["a"], "target": ["b"]})
GRAPH = '<graphml><graph><node id="a"><data key="k">&e;</data></node></graph></graphml>'


@pytest.mark.parametrize(
    "doctype",
    ['[<!ENTITY e "text">]', '[<!ENTITY e SYSTEM "other.txt">]', 'SYSTEM "other.txt"'],
)
def test_xml_entities_are_never_expanded(write, doctype):
    write("other.txt", "text")
    with pytest.raises(InputError, match="never expanded"):
        gcnkit.read(write("g.graphml", f"<!DOCTYPE graphml {doctype}>{GRAPH}"))


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 100_000])
@pytest.mark.parametrize(
    ("name", "start", "opening", "closing", "end"),
    [
        ("g.graphml", "<graphml>", "<a>", "</a>", "</graphml>"),
        ("g.gml", "graph [", " a [", " ]", " ]"),
        ("g.jsonl", '{"id": ', "[", "]", "}"),
        ("g.json", '{"links": [], "nodes": [{"id": 1, "a": ', "[", "]", "}]}"),
    ],
)
def test_nesting(write, depth, name, start, opening, closing, end):
    with pytest.raises(InputError, match="nested more than 64 deep"):
        gcnkit.read(write(name, start + opening * depth + closing * depth + end))


def test_a_file_that_unpacks_too_far(write, monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED", 2**20)
    write("n.csv.gz", gzip.compress(b"\n" * 2**23))
    np.savez_compressed("g.npz", edges=np.zeros((2, 2**20), int))
    for name in "n.csv.gz", "g.npz":
        with pytest.raises(InputError, match="unpacks to more than"):
            gcnkit.read(name)


def test_a_huge_cell_and_too_many_columns(write):
    with pytest.raises(InputError, match="a row of more than 16 MiB"):
        gcnkit.read(write("n.csv", "id,text\na,x\nb," + "y" * 3 * limits.ROW_BYTES), edges=EDGES)
    header = ",".join(f"c{k}" for k in range(limits.COLUMNS + 1))
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        gcnkit.read(write("n.csv", f"{header}\n"), edges=EDGES)


def test_a_long_cell_below_the_limit(write):
    graph = gcnkit.read(write("n.csv", f"id,text\na,{'y ' * 2**20}y\nb,x\n"), edges=EDGES)
    assert len(graph.features.table["text"][0].as_py()) == 2**21 + 1


@pytest.mark.parametrize(
    ("size", "message"),
    [("3000000000 3000000000 1", "nodes; the limit is"), ("9 9 2000000000", "GiB of memory")],
)
def test_a_small_file_that_claims_a_huge_graph(write, monkeypatch, size, message):
    monkeypatch.setattr(resources, "free_memory", lambda: 2**30)
    with pytest.raises(InputError, match=message):
        gcnkit.read(
            write("g.mtx", f"%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2")
        )


def test_training_past_the_memory_is_refused(tables, monkeypatch):
    monkeypatch.setattr(resources, "free_memory", lambda: 2**30)
    with pytest.raises(InputError, match=r"Training needs about .* 1\.0 GiB is free.\n.*hidden="):
        gcnkit.fit(gcnkit.read(tables[0], edges=tables[1]), hidden=60_000)


def test_more_classes_than_can_be_scored_are_refused_before_training(write, monkeypatch):
    nodes = np.arange(10_000)
    np.savez("g.npz", edges=[nodes, nodes[::-1]], x=nodes[:, None] % 7.0, y=nodes % 500)
    graph = gcnkit.read("g.npz", task="classify")
    monkeypatch.setattr(resources, "free_memory", lambda: 150 * 2**20)  # Enough for training.
    with pytest.raises(InputError, match=r"Scoring 10,000 rows with 500 outputs.*\nUse fewer cl"):
        gcnkit.fit(graph, "kipf", epochs=1)
