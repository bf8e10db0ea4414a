from pathlib import Path
from xml.etree import ElementTree

import dense
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import gcnkit
from gcnkit import Adjacency, InputError
from gcnkit.cli.commands import app

FIVE = Adjacency.from_edges([0, 0, 0, 1, 2], [1, 2, 4, 2, 3])


def heatmaps(figure):
    return [np.asarray(axes.images[0].get_array()) for axes in figure.axes[1:]]


def labels(figure):
    return [label.get_text() for label in figure.axes[1].get_yticklabels()]


def test_each_panel_holds_its_step():
    x, layer = torch.arange(1.0, 6)[:, None], gcnkit.nn.GCNConv(1, 2)
    torch.nn.init.ones_(layer.bias)
    figure, a = gcnkit.show(FIVE, x=x, layer=layer), FIVE.to_dense().double()
    forms = [dense.normalized(a, kind) for kind in ("sum", "mean", "symmetric")]
    expected = x, a, *forms, forms[2] @ x.double(), layer(x, FIVE).detach()
    for found, wanted in zip(heatmaps(figure), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)
    summed = gcnkit.show(FIVE, x=x, normalization="sum").axes[6]
    assert [text.get_text() for text in summed.texts] == ["11", "6", "10", "7", "6"]


@pytest.mark.parametrize("node", [None, 0, 7, 59])
def test_a_neighbourhood_shows_the_whole_graphs_values(node):
    graph, x = Adjacency.from_edges(*dense.random_edges(60, 150)[0], 60), torch.randn(60, 3)
    figure = gcnkit.show(graph, x=x, node=node)
    first, *others = shown = [int(label) for label in labels(figure)]
    neighbours = set(graph.to_dense()[first].nonzero().flatten().tolist()) - {first}
    assert node in (None, first)
    assert set(others) <= neighbours
    assert len(others) == min(len(neighbours), 9)
    np.testing.assert_allclose(heatmaps(figure)[5], (graph.normalized() @ x)[shown], atol=1e-6)


def test_names_stay_text(tmp_path):
    names = ["<script>", r"$\bad{$", "=1+1"]
    graph = gcnkit.read(edges=pd.DataFrame({"source": names, "target": names[1:] + names[:1]}))
    figure = gcnkit.show(graph, tmp_path / "steps.svg", node=names[1])
    assert sorted(labels(figure)) == sorted(names)
    assert not [e for e in ElementTree.parse(tmp_path / "steps.svg").iter() if "script" in e.tag]


def test_the_command_draws_a_table(write):
    for line in "example example", "show example --node p0007 --directed --out steps.png":
        assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0
    assert Path("steps.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "steps.jpg"}, ".png or .svg"),
        ({"node": 9}, '"9" is not an id'),
        ({"x": np.ones(4)}, "4 rows"),
        ({"layer": gcnkit.nn.GCNConv(2, 2)}, "takes 2 features"),
        ({"normalization": "row"}, "not a normalization"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gcnkit.show(FIVE, **options)


def test_long_names_with_one_beginning_stay_apart():
    names = [f"customer_account_{k:04d}" for k in range(4)]
    graph = gcnkit.read(edges=pd.DataFrame({"source": names[:2], "target": names[2:]}))
    assert len(set(labels(gcnkit.show(graph)))) == 4
