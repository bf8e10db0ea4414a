"""What the calling program has set in PyTorch, or does with its threads, changes no result."""

import subprocess
import sys

import dense
import numpy as np
import pytest
import torch
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import Adjacency, nn
from gcnkit.runtime.exactness import exact_convolutions

ELSEWHERE = torch.device("meta")  # Like a GPU's, its tensors can't mix with the host's.


@pytest.mark.parametrize("form", ["edge_index", "weighted", "sparse", "adjacency"])
def test_layers_under_another_default_device(both_sizes, form):
    ends, weight = dense.random_edges(20, 60)
    ends[1, :3] = ends[0, :3]
    x, matrix = torch.randn(20, 4), dense.matrix(ends, weight, 20).float().to_sparse()
    conv, network = nn.GCNConv(4, 3), nn.GCN(4, 5, 3, 2, dropout=0)

    def run():
        adjacency = Adjacency.from_edges(*ends, 20, weight, directed=True)
        forms = {"weighted": [ends, weight], "sparse": [matrix], "adjacency": [adjacency]}
        graph = [g.clone() if torch.is_tensor(g) else g for g in forms.get(form, [ends])]
        out = conv(x, *graph) + network(x, graph[0])
        return out, torch.autograd.grad(out.sin().sum(), [conv.lin.weight, *network.parameters()])

    with ELSEWHERE:
        found = run()
    torch.testing.assert_close(found, run())


def test_a_model_under_another_default_device(tables, tmp_path):
    def run():
        graph = gcnkit.read(tables[0], edges=tables[1])
        gcnkit.fit(graph, "kipf", epochs=2, device="cpu").save(tmp_path / "m", overwrite=True)
        model = gcnkit.load(tmp_path / "m", "cpu")
        model.explain(tables[0].iloc[0, 0])
        model.evaluate()
        return model.predict()

    with ELSEWHERE:
        found = run()
    assert_frame_equal(found, run())


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs PyTorch 2.9")
def test_clips_train_in_full_precision_whatever_is_set(monkeypatch):
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with exact_convolutions():
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"
    clips = np.random.default_rng(0).normal(size=(20, 2, 6, 17))
    graph = gcnkit.read(clips, edges="coco", label=np.arange(20) % 2)
    assert len(gcnkit.fit(graph, epochs=1, hidden=8).metrics["history"]) == 1


UNJOINED = """
import threading, gcnkit
def run():
    threading.main_thread().join()
    from gcnkit.data.example import example_tables
    for name, table in example_tables(300).items():
        table.to_csv(name, index=False)
    graph = gcnkit.read("nodes.csv", edges="edges.csv")
    gcnkit.fit(graph, "kipf", epochs=2, threads=2).save("model")
    print(len(gcnkit.load("model").predict()))
threading.Thread(target=run).start()
"""


def test_fit_in_a_thread_that_outlives_the_main_one(write):
    done = subprocess.run([sys.executable, "-c", UNJOINED], capture_output=True, text=True)
    assert done.stdout == "300\n", done.stderr
