import json

import pytest
from typer.testing import CliRunner

from gcnkit.cli.commands import app

NODES = "id,label,size,same\na,x,1,k\nb,x,2,k\nc,y,,k\nd,y,4,k\ne,y,5,k\nf,,6,k\n"
EDGES = "source,target,year\na,b,1\nb,a,1\nb,c,1\nc,c,1\nd,f,1\n"


@pytest.fixture
def inspect(write):
    def run(nodes, *flags):
        files = write("nodes.csv", nodes), "--edges", write("edges.csv", EDGES)
        result = CliRunner().invoke(app, ["inspect", *files, *flags], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout) if "--json" in flags else result.stdout

    return run


def test_the_facts(inspect):
    facts = inspect(NODES, "--json")
    assert facts.pop("columns") == {
        "id": "id",
        "label": "label",
        "size": "number: scaled; blanks imputed: 1",
        "same": "left out: it is the same in every row",
    }
    assert facts == {
        "member_sizes": [],
        "nodes": 6,
        "edges": 3,
        "directed": False,
        "weighted": False,
        "repeated_edges": 1,
        "self_loops": 1,
        "components": 3,
        "largest_component": 3,
        "isolated_nodes": 1,
        "classes": {"x": 2, "y": 3},
        "unlabelled": 1,
        "homophily": 0.5,
        "homophily_by_chance": 0.625,
        "features": 1,
        "split": {"train": 2, "valid": 2, "test": 1},
        "edge_columns": {"source": "source", "target": "target", "year": "not used"},
        "warnings": [],
    }
    directed = inspect(NODES, "--json", "--directed")
    assert (directed["edges"], directed["repeated_edges"], directed["components"]) == (4, 0, 3)
    assert "same   left out" in inspect(NODES)


@pytest.mark.parametrize(
    ("nodes", "warning"),
    [
        (
            NODES.replace("label", "topic"),
            'has no labels. Name the column to predict with --label, from "topic"',
        ),
        (NODES.replace("y", "x"), "only the class"),
        (NODES + "".join(f"n{k},y,1,k\n" for k in range(30)), "Most nodes have no edge"),
        (NODES + "".join(f"n{k},y,1,k\n" for k in range(30)), "One class has 90%"),
        (NODES + "".join(f"n{k},{'xy'[k % 2]},{k % 2},k\n" for k in range(99)), '"size" gives the'),
    ],
    ids=range(5),
)
def test_what_is_suspect_is_a_warning(inspect, nodes, warning):
    assert warning in str(inspect(nodes, "--json")["warnings"])
