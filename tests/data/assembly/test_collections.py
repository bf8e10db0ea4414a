"""Reading lists of graphs, TU targets, and the axes and channels of clips."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from members import clips, rings_and_chains

import gcnkit
from gcnkit import InputError
from gcnkit.graph.skeletons import SKELETONS


def shapes(count):
    graphs = [[nx.path_graph, nx.cycle_graph][k % 2](3 + k % 5) for k in range(count)]
    for k, graph in enumerate(graphs):
        graph.graph.update(label=k % 2, other_target=k % 2 + 0.5)
        nx.set_node_attributes(graph, {node: node / 2 for node in graph}, "size")
    return graphs


def as_pyg(graph):
    from torch_geometric.data import Data

    edges = torch.tensor(list(graph.to_directed().edges)).T
    x = torch.arange(len(graph))[:, None] / 2
    return Data(x, edges, y=torch.tensor([graph.graph["label"]]))


def as_batch(graphs):
    from torch_geometric.data import Batch

    return Batch.from_data_list(list(map(as_pyg, graphs)))


@pytest.mark.parametrize("form", [list, lambda graphs: list(map(as_pyg, graphs)), as_batch])
def test_a_list_of_graphs_is_a_collection(form, tmp_path):
    graphs = shapes(30)
    found = gcnkit.read(form(graphs))
    assert found.labels.codes.tolist() == [0, 1] * 15
    expected = nx.to_numpy_array(nx.disjoint_union_all(graphs))
    assert found.adjacency.to_dense().tolist() == expected.tolist()
    assert "other_target" not in found.node_roles
    gcnkit.fit(found, epochs=2, hidden=4).save(tmp_path / "model")
    model = gcnkit.load(tmp_path / "model")
    stored = model.predict().select_dtypes(float)
    for count in 1, 4:
        again = model.predict(form(graphs[:count])).select_dtypes(float)
        np.testing.assert_allclose(again, stored[:count], atol=1e-5)
    assert model.evaluate(form(shapes(40)[31:]))["rows"] == 9


def test_networkx_graphs_without_labels_or_common_nodes_are_parts_of_one():
    parts = [nx.path_graph("ab"), nx.path_graph("cd")]
    assert gcnkit.read(parts).unit == "node"
    assert gcnkit.read(parts, label=np.array(["x", "y"])).sizes.tolist() == [2, 2]


def test_pyg_graphs_that_do_not_make_a_collection():
    graphs = list(map(as_pyg, shapes(3)))
    graphs[2].x, graphs[2].num_nodes = None, 5
    with pytest.raises(InputError, match="graph 2 has 0 features"):
        gcnkit.read(graphs)
    for data in graphs[:2]:
        data.y = torch.zeros(data.num_nodes)
    with pytest.raises(InputError, match="for each node"):
        gcnkit.read(graphs[:2])


@pytest.fixture
def tu_folder(write):
    Path("D").mkdir()
    write("D/D_A.txt", "1, 2\n3, 4\n5, 6\n")
    write("D/D_graph_indicator.txt", "1\n1\n2\n2\n3\n3\n")
    write("D/D_graph_attributes.txt", "0.5, 1.5\n0.25, 2.5\n0.75, 3.5\n")
    return "D"


def test_the_other_targets_of_a_tu_data_set_are_no_features(write, tu_folder):
    with pytest.raises(InputError, match=r"several targets.*\n.*label="):
        gcnkit.read(tu_folder)
    assert gcnkit.read(tu_folder, label="label 2").features.table.columns == []
    write("D/D_graph_labels.txt", "1\n2\n1\n")
    graph = gcnkit.read(tu_folder)
    assert (graph.labels.classes, graph.features.table.columns) == (["1", "2"], [])
    assert graph.node_roles["graph attribute 1"] == "ignored"
    graph = gcnkit.read(tu_folder, label="graph attribute 2")
    assert (graph.labels.values.tolist(), graph.features.table.columns) == ([1.5, 2.5, 3.5], [])


def poses(*shape):
    return np.random.default_rng(0).normal(size=shape)


def with_last(x, axis, values):
    np.moveaxis(x, axis, 0)[-1] = values
    return x


@pytest.mark.parametrize(
    "x",
    [
        poses(4, 1, 6, 17, 2),
        poses(4, 2, 6, 17, 3),
        with_last(poses(4, 2, 6, 17, 2), 1, 0),
        with_last(poses(4, 3, 6, 17, 3), 4, 0.5),
        poses(4, 6, 2, 17),
        poses(4, 6, 17, 2),
        poses(4, 2, 17, 30),
    ],
)
@pytest.mark.parametrize("edges", ["coco", np.array(SKELETONS["coco"].edges)])
def test_clips_with_their_axes_in_another_order(x, edges):
    center = None if isinstance(edges, str) else 0
    with pytest.raises(InputError, match=r"(?s)has the shape \(4, .*\(N, C, T, V, M\)"):
        gcnkit.read(x, edges=edges, center=center)


@pytest.mark.parametrize(
    "x",
    [
        poses(4, 2, 6, 17, 2),
        poses(4, 3, 6, 17, 2),
        with_last(poses(4, 2, 6, 17, 4), 4, 0),
        with_last(poses(4, 3, 6, 17, 2), 1, 0),
    ],
)
def test_clips_of_several_people(x):
    assert gcnkit.read(x, edges="coco").motion.people == x.shape[4]


def scores(most):
    return np.random.default_rng(1).uniform(0, most, (4, 6, 17))


def turning_body():
    """Rigid, and standing on the floor at z = 0."""
    x, y, z = np.random.default_rng(0).uniform(0, 1.8, (3, 17))
    angles = np.linspace(0, 1.5, 6)[:, None]
    cos, sin = np.cos(angles), np.sin(angles)
    return np.tile([x + 0 * cos, y * cos - z * sin, y * sin + z * cos], (4, 1, 1, 1))


@pytest.mark.parametrize(
    ("x", "coordinates"),
    [
        (with_last(200 + 50 * poses(4, 3, 6, 17), 1, scores(1.3)), 2),
        (with_last(200 + 50 * poses(4, 3, 6, 17), 1, scores(100)), 2),
        (with_last(poses(4, 4, 6, 17), 1, scores(1)), 3),
        (with_last(200 + 50 * poses(4, 4, 6, 17), 1, scores(3)), 3),
        (with_last(poses(4, 3, 6, 17), 1, 2 + scores(1)), 3),
        (turning_body(), 3),
        (poses(4, 3, 6, 17), 3),
        (poses(4, 4, 6, 17), 0),
    ],
)
@pytest.mark.parametrize("edges", ["coco", np.array(SKELETONS["coco"].edges)])
def test_a_confidence_is_no_coordinate(x, coordinates, edges):
    assert gcnkit.read(x, edges=edges).motion.coordinates == coordinates


def read_clips(table, bones, **options):
    return gcnkit.read(table, edges=bones, graph="graph", time="frame", **options)


def test_a_column_of_confidences_is_no_coordinate():
    table, bones = clips(4)
    table = table.rename(columns={"x": "u", "y": "v"})
    table.insert(0, "score", np.linspace(0, 3, len(table)))
    motion = read_clips(table, bones, center=0).motion
    assert (motion.channels, motion.coordinates) == (["u", "v", "score"], 2)


def test_joints_that_could_count_from_0_or_from_1():
    table, _ = clips(4)
    with pytest.raises(InputError, match="from 0 or from 1"):
        read_clips(table.assign(id=table["id"] + 1), "coco")


def test_a_skeleton_beside_a_table_that_is_not_clips():
    with pytest.raises(InputError, match=r"(?s)coco names a skeleton.*graph="):
        gcnkit.read(pd.DataFrame({"label": ["a"], "nose_x": [1.0]}), edges="coco")


@pytest.mark.filterwarnings("ignore:.*have no row")
def test_edges_that_name_their_graphs_under_another_heading_are_not_shared():
    nodes, edges = rings_and_chains(6)
    with pytest.raises(InputError, match='"molecule" seems to say which graph'):
        gcnkit.read(nodes, edges=edges.rename(columns={"graph": "molecule"}), graph="graph")


def test_words_among_a_coordinate_are_refused_until_they_are_called_blanks():
    table, bones = clips(4)
    table["y"] = table["y"].astype(str).mask(table.index % 3 == 1, "lost")
    with pytest.raises(InputError, match="lost"):
        read_clips(table, bones)
    assert read_clips(table, bones, na_values="lost").motion.channels == ["x", "y"]


def test_the_labels_of_graphs_follow_the_conventions():
    nodes, edges = rings_and_chains(6)
    nodes.loc[nodes["graph"] == "g0", "label"] = "pending"
    graph = gcnkit.read(nodes, edges=edges, graph="graph", na_values="pending")
    assert graph.labels.codes.tolist() == [-1, 1, 0, 1, 0, 1]


def test_new_clips_follow_the_conventions_of_training(tmp_path):
    table, bones = clips(12)
    table["y"] = table["y"].mask(table.index % 7 == 1, -999)
    gcnkit.fit(read_clips(table, bones, na_values="-999"), epochs=1, hidden=4).save(tmp_path / "m")
    model = gcnkit.load(tmp_path / "m")
    pd.testing.assert_frame_equal(model.predict(table), model.predict(table.replace(-999, np.nan)))
