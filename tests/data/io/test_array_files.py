"""The formats that hold a whole graph, and their downloads."""

import functools
import http.server
import os
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gcnkit
from gcnkit import GcnkitError, InputError
from gcnkit.data.io import downloads

ARRAYS = {
    "edges": np.array([[0, 1, 2], [1, 2, 3]]),
    "x": np.arange(8.0).reshape(4, 2),
    "y": np.array([1, 5, 5, 1]),
    "train": np.array([0, 1]),
    "valid": np.array([3]),
    "test": np.array([2]),
}


def assert_is_the_sample(graph):
    assert graph.adjacency.to_dense().triu().nonzero().T.tolist() == ARRAYS["edges"].tolist()
    assert graph.features.matrix.tolist() == ARRAYS["x"].tolist()
    assert (graph.labels.classes, graph.labels.codes.tolist()) == ([1, 5], [0, 1, 1, 0])
    assert graph.split.tolist() == [0, 0, 2, 1]


def read_npz(**changes):
    np.savez("g.npz", **{k: v for k, v in (ARRAYS | changes).items() if v is not None})
    return gcnkit.read("g.npz")


def test_npz(write):
    assert_is_the_sample(read_npz())
    mask, column = np.arange(4) < 2, ARRAYS["y"][:, None] * 1.0
    assert_is_the_sample(
        read_npz(edges=ARRAYS["edges"].T, train=mask, y=column, valid=None, val=[3])
    )
    for blank in np.nan, -1:
        assert read_npz(y=[1, 5, blank, 1], test=None).labels.codes.tolist() == [0, 1, -1, 0]
    assert read_npz(y=["a", "b", "", "a"]).labels.codes.tolist() == [0, 1, -1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": [[0, 1], [1, 4]]}, "g.npz: Edge 1 has the target 4, which is out of range"),
        ({"edges": [[0, -1], [1, 2]]}, "source -1"),
        ({"edges": [[0.5], [1]]}, "integers"),
        ({"edges": None}, 'no array "edges"'),
        ({"weight": [1, -1, 1]}, "edge 1 has the weight -1"),
        ({"weight": [1, 1, np.nan]}, "edge 2 has the weight nan"),
        ({"x": [[0, 1]] * 3 + [[1, np.nan]]}, "feature 1 of node 3 is nan"),
        ({"x": np.ones((3, 2))}, "4 labels and 3 rows"),
        ({"x": np.array([{}] * 4)}, "can't be read"),
        ({"y": np.ones((4, 3, 2))}, "one class"),
        ({"test": [4]}, '"test" has the node 4, which is out of range'),
        ({"test": [1]}, 'also in "train"'),
        ({"train": [1, 1, 0, 0]}, "mask as booleans"),
    ],
)
def test_bad_npz(write, changes, message):
    with pytest.raises(InputError, match=message):
        read_npz(**changes)


def test_a_table_flag_is_refused_and_not_ignored(write):
    read_npz()
    with pytest.raises(InputError, match="Leave out label="):
        gcnkit.read("g.npz", label="topic")
    with pytest.raises(InputError, match="can't be read"):
        gcnkit.read(write("g.npz", "not a zip file"))


def test_the_sparse_layout_skips_its_pickled_members(write):
    members = {"labels": ARRAYS["y"], "metadata": np.array({"name": "tiny"})}
    adjacency = sp.csr_array((np.ones(3), tuple(ARRAYS["edges"])), (4, 4))
    for name, matrix in ("adj_matrix", adjacency), ("attr_matrix", sp.csr_array(ARRAYS["x"])):
        members |= {
            f"{name}.{k}": getattr(matrix, k) for k in ("data", "indices", "indptr", "shape")
        }
    np.savez("g.npz", **members)
    graph = gcnkit.read("g.npz", directed=True)
    assert graph.adjacency.to_dense().T.tolist() == adjacency.toarray().tolist()
    assert graph.features.matrix.toarray().tolist() == ARRAYS["x"].tolist()
    np.savez("g.npz", **members | {"attr_matrix.indices": members["attr_matrix.indices"] + 9})
    with pytest.raises(InputError, match="can't be read"):
        gcnkit.read("g.npz")


def test_one_of_several_splits(write):
    splits = np.array([[0, 0, 2, 1], [1, 2, 0, 0], [2, 0, 0, 1]])
    masks = {f"{part}_masks": splits == k for k, part in enumerate(["train", "val", "test"])}
    arrays = {"node_features": ARRAYS["x"], "node_labels": ARRAYS["y"], "edges": ARRAYS["edges"].T}
    np.savez("g.npz", **arrays, **masks)
    assert_is_the_sample(gcnkit.read("g.npz"))
    assert gcnkit.read("g.npz", split=2).split.tolist() == splits[2].tolist()
    with pytest.raises(InputError, match="It has 3, numbered from 0"):
        gcnkit.read("g.npz", split="3")


def test_a_pyg_object():
    import torch
    from torch_geometric.data import Data, HeteroData

    masks = {
        f"{name}_mask": torch.tensor(np.isin(range(4), ARRAYS[part]))
        for name, part in (("train", "train"), ("val", "valid"), ("test", "test"))
    }
    x, y, edges = (torch.tensor(ARRAYS[name]) for name in ("x", "y", "edges"))
    assert_is_the_sample(gcnkit.read(Data(x.requires_grad_(), edges, y=y, **masks)))
    weighted = Data(edge_index=edges, edge_weight=torch.tensor([1.0, 2, 3]), num_nodes=5)
    dense = gcnkit.read(weighted, directed=True).adjacency.to_dense()
    assert (dense.shape, dense[2, 1], dense[1, 2]) == ((5, 5), 2, 0)
    transposed = gcnkit.read(Data(adj_t=dense.to_sparse(), num_nodes=5), directed=True)
    assert transposed.adjacency.to_dense().equal(dense)
    with pytest.raises(InputError, match="to_homogeneous"):
        gcnkit.read(HeteroData())


def write_ogb(folder):
    files = {f"split/time/{part}": ARRAYS[part] for part in ("train", "valid", "test")}
    files |= {
        "raw/edge": ARRAYS["edges"].T,
        "raw/node-feat": ARRAYS["x"],
        "raw/node-label": ARRAYS["y"],
    }
    for name, array in (files | {"raw/num-node-list": [4], "raw/num-edge-list": [3]}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(array).to_csv(folder / f"{name}.csv.gz", header=False, index=False)
    return folder


def test_an_undirected_ogb_data_set_runs_both_ways_and_names_what_is_unused(tmp_path):
    assert gcnkit.read(write_ogb(tmp_path), directed=True).adjacency.to_dense().sum() == 3
    (tmp_path / "split/time").rename(tmp_path / "split/species")
    for name in "edge-feat", "node_species":
        shutil.copy(tmp_path / "raw/node-feat.csv.gz", tmp_path / f"raw/{name}.csv.gz")
    graph = gcnkit.read(tmp_path, directed=True)
    assert graph.adjacency.to_dense().equal(gcnkit.read(tmp_path).adjacency.to_dense())
    assert graph.edge_roles == {"edge-feat": "not used"}
    assert graph.node_roles == {"node_species": "not used"}


def test_other_kinds_of_ogb_data_set_are_named(tmp_path):
    labels = write_ogb(tmp_path) / "raw/node-label.csv.gz"
    labels = labels.rename(labels.with_name("graph-label.csv.gz"))
    with pytest.raises(InputError, match="is a graph-property data set"):
        gcnkit.read(tmp_path)
    labels.unlink()
    with pytest.raises(InputError, match="is a link-property data set"):
        gcnkit.read(tmp_path, task="link")


def test_a_split_under_another_name_is_used_or_asked_about(write):
    renamed = {f"idx_{part}": ARRAYS[part] for part in ("train", "valid", "test")}
    assert_is_the_sample(read_npz(train=None, valid=None, test=None, **renamed))
    with pytest.raises(InputError, match='"test_nodes" may hold a split'):
        read_npz(train=None, valid=None, test=None, test_nodes=[2])


def test_minus_one_can_be_declared_a_class(write):
    read_npz(y=[1, 5, -1, 1], test=None)
    assert gcnkit.read("g.npz", classes="-1").labels.classes == [-1, 1, 5]


def test_ogb_is_fetched_over_https(tmp_path, monkeypatch):
    def refuse(url, path, sha256):
        raise OSError(f"no answer from {url}")

    monkeypatch.setattr(downloads, "_fetch", refuse)
    monkeypatch.setenv("GCNKIT_CACHE", str(tmp_path))
    monkeypatch.delenv("GCNKIT_MIRROR", raising=False)
    with pytest.raises(GcnkitError, match="no answer from https://"):
        gcnkit.read("ogbn-arxiv")


def test_ogb_in_both_layouts(tmp_path):
    assert_is_the_sample(gcnkit.read(write_ogb(tmp_path), split="time"))
    with pytest.raises(InputError, match='no split "random"'):
        gcnkit.read(tmp_path, split="random")
    (tmp_path / "raw/node-label.csv.gz").write_bytes(b"\x1f\x8b")
    with pytest.raises(InputError, match=r"node-label\.csv\.gz can't be read"):
        gcnkit.read(tmp_path)
    arrays = {"edge_index": ARRAYS["edges"], "node_feat": ARRAYS["x"], "num_nodes_list": [4]}
    np.savez(tmp_path / "raw/data.npz", num_edges_list=[3], **arrays)
    np.savez(tmp_path / "raw/node-label.npz", node_label=ARRAYS["y"][:, None])
    assert_is_the_sample(gcnkit.read(tmp_path))


@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_planetoid_equals_pygs_reading(real_data, name):
    from torch_geometric.io import read_planetoid_data

    graph = gcnkit.read(real_data / "planetoid" / name)
    data, labelled = (
        read_planetoid_data(str(real_data / "planetoid" / name), name),
        graph.labels.codes >= 0,
    )
    np.testing.assert_array_equal(graph.features.matrix.toarray(), data.x)
    np.testing.assert_array_equal(graph.labels.codes[labelled], data.y[labelled])
    assert np.count_nonzero(~labelled) == (15 if name == "citeseer" else 0)
    assert graph.adjacency.num_edges == data.num_edges // 2
    for part, mask in enumerate([data.train_mask, data.val_mask, data.test_mask]):
        np.testing.assert_array_equal(graph.split == part, mask)


def write_planetoid(folder, **changes):
    x, y = sp.csr_matrix(np.arange(10, dtype="f4").reshape(5, 2)), np.eye(2)[[0, 1, 0, 1, 0]]
    parts = {"allx": x[:3], "tx": x[3:], "ally": y[:3], "ty": y[3:], "y": y[:2], "graph": {0: [5]}}
    for name, value in (parts | changes).items():
        (folder / f"ind.tiny.{name}").write_bytes(pickle.dumps(value, protocol=2))
    (folder / "ind.tiny.test.index").write_text("5\n3\n")
    return folder


def test_planetoid_test_rows_follow_their_index(tmp_path):
    graph = gcnkit.read(write_planetoid(tmp_path))
    assert graph.features.matrix.toarray()[3:].tolist() == [[8, 9], [0, 0], [6, 7]]
    assert graph.labels.codes.tolist() == [0, 1, 0, 0, -1, 1]
    assert graph.split.tolist() == [0, 0, 1, 2, -1, 2]


def test_a_planetoid_pickle_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"ind\.tiny\.tx.*mkdir, which no Planetoid file needs"):
        gcnkit.read(write_planetoid(tmp_path, tx=MakesAFolder()))
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mirror on loopback. Yields its folder and the requests that it has had."""
    served, requests = tmp_path / "served", []
    served.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=served)
    ) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GCNKIT_MIRROR", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("GCNKIT_CACHE", str(tmp_path / "cache"))
        yield served, requests
        httpd.shutdown()


def test_an_ogb_data_set_is_downloaded_once(server):
    served, requests = server
    shutil.make_archive(served / "arxiv", "zip", write_ogb(Path("source/arxiv")).parent)
    for _ in range(2):
        assert_is_the_sample(gcnkit.read("ogbn-arxiv"))
    assert requests == ["/arxiv.zip"]


def test_the_real_planetoid_files_pass_their_checksums(server, real_data):
    for name in downloads.PLANETOID:
        for file in (real_data / "planetoid" / name).iterdir():
            shutil.copyfile(file, server[0] / file.name)
    assert [gcnkit.read(name).num_nodes for name in ("Cora", "citeseer", "pubmed")] == [
        2708,
        3327,
        19717,
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("cora", "checksum"), ("pubmed", "404"), ("ogbn-arxiv", "zip")]
)
def test_a_failed_download_leaves_nothing_in_the_cache(server, name, message):
    for file in "ind.cora.allx", "arxiv.zip":
        (server[0] / file).write_text("something else")
    with pytest.raises(GcnkitError, match=message):
        gcnkit.read(name)
    assert not list(Path("cache").iterdir())
