"""PyG scripts with model classes of their own, timed before and after one import is changed.

    python benchmarks/drop_in.py graph.npz --cora FOLDER

Each case runs in a process of its own, with PyG's `GCNConv` and gcnkit's in turn. An epoch is
training and then an evaluation.
"""

import argparse
import importlib
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from own_loop import HIDDEN, PeerNetwork, as_csr, both_ways
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.io import read_planetoid_data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import global_mean_pool

LIBRARIES = "torch_geometric.nn", "gcnkit.nn"
EPOCHS = {"edge_index": 4, "csr": 4, "cora": 200, "batches": 15}


class TwoLayers(nn.Module):
    def __init__(self, conv: type, inputs: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = conv(inputs, 16), conv(16, classes)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = F.dropout(self.first(x, edge_index).relu(), 0.5, self.training)
        return self.second(x, edge_index).log_softmax(dim=1)


class GraphClassifier(nn.Module):
    def __init__(self, conv: type) -> None:
        super().__init__()
        self.convs = nn.ModuleList([conv(7, 64), conv(64, 64), conv(64, 64)])
        self.head = nn.Linear(64, 2)

    def forward(self, batch: Data) -> Tensor:
        x = batch.x
        for conv in self.convs:
            x = conv(x, batch.edge_index).relu()
        return self.head(global_mean_pool(x, batch.batch))


def whole_graph(model: nn.Module, x: Tensor, graph: Tensor, y: Tensor, train: Tensor) -> Callable:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def epoch() -> None:
        optimizer.zero_grad()
        F.nll_loss(model.train()(x, graph)[train], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            model.eval()(x, graph).argmax(dim=1)

    return epoch


def small_graphs(conv: type, batch_size: int) -> Callable:
    """512 graphs of about the size of MUTAG's molecules, shuffled into new batches each epoch."""
    graphs = []
    for size in torch.randint(10, 29, (512,)).tolist():
        edges = both_ways(torch.randint(size, (2, size + 2)), size)
        graphs.append(Data(torch.randn(size, 7), edges, y=torch.randint(2, (1,))))
    model, loader = GraphClassifier(conv), DataLoader(graphs, batch_size, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def epoch() -> None:
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
        with torch.no_grad():
            for batch in loader:
                model(batch).argmax(dim=1)

    return epoch


def prepare(case: str, conv: type, args: argparse.Namespace) -> Callable:
    if case == "batches":
        return small_graphs(conv, args.batch_size)
    if case == "cora":
        cora = read_planetoid_data(args.cora, "cora")
        return whole_graph(
            TwoLayers(conv, 1433, 7), cora.x, cora.edge_index, cora.y, cora.train_mask
        )
    with np.load(args.graph) as data:
        x, y, train, edges = (torch.from_numpy(data[key]) for key in ("x", "y", "train", "edges"))
    edges = both_ways(edges, len(y))
    model = PeerNetwork(conv, [x.shape[1], HIDDEN, HIDDEN, int(y.max()) + 1], dropout=0.5)
    return whole_graph(model, x, as_csr(edges, len(y)) if case == "csr" else edges, y, train)


def time_case(case: str, library: str, args: argparse.Namespace) -> float:
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    epoch, seconds = prepare(case, importlib.import_module(library).GCNConv, args), []
    for _ in range(EPOCHS[case]):
        start = time.perf_counter()
        epoch()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph", nargs="?", help="an .npz graph, for the two large cases")
    parser.add_argument("--cora", help="a folder with Cora's Planetoid files")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(time_case(*args.child, args))
        return

    print(f"{'ms an epoch':12}{'PyG':>10}{'gcnkit':>10}{'ratio':>8}")
    for case in ["edge_index", "csr"] * bool(args.graph) + ["cora"] * bool(args.cora) + ["batches"]:
        commands = [[sys.executable, *sys.argv, "--child", case, library] for library in LIBRARIES]
        rounds = [[float(subprocess.check_output(c)) for c in commands] for _ in range(args.rounds)]
        pyg, ours = 1000 * np.median(rounds, axis=0)
        print(f"{case:12}{pyg:10.1f}{ours:10.1f}{pyg / ours:8.2f}", flush=True)


if __name__ == "__main__":
    main()
