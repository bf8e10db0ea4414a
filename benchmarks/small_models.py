"""Small PyG models, as they are, with gcnkit's layers, and accelerated.

    python benchmarks/small_models.py CORA_FOLDER

An epoch is training and then an evaluation. The three forms take turns, an epoch each.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
import torch_geometric
from tables import print_table
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.io import read_planetoid_data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_undirected

import gcnkit

KINDS = "gcn", "sage", "gin", "gat", "gatv2", "gine"
EDGE_FEATURES = 4


def make_conv(layers: Any, kind: str, inputs: int, outputs: int) -> nn.Module:
    if kind.startswith("gat"):
        heads = 4 if outputs % 4 == 0 else 1
        return (layers.GATConv if kind == "gat" else layers.GATv2Conv)(
            inputs, outputs // heads, heads
        )
    if not kind.startswith("gin"):
        return (layers.GCNConv if kind == "gcn" else layers.SAGEConv)(inputs, outputs)
    net = nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))
    return layers.GINConv(net) if kind == "gin" else layers.GINEConv(net, edge_dim=EDGE_FEATURES)


class Net(nn.Module):
    def __init__(self, layers: Any, kind: str, widths: list[int]) -> None:
        super().__init__()
        self.convs = nn.ModuleList(make_conv(layers, kind, *shape) for shape in pairwise(widths))
        self.takes_features = kind == "gine"

    def forward(self, data: Data) -> Tensor:
        graph = (data.edge_index, data.edge_attr)[: 1 + self.takes_features]
        x = data.x
        for conv in self.convs[:-1]:
            x = F.dropout(conv(x, *graph).relu(), 0.5, self.training)
        x = self.convs[-1](x, *graph)
        return x if data.batch is None else torch_geometric.nn.global_mean_pool(x, data.batch)


def make_molecules() -> list[Data]:
    """512 graphs of about the size of MUTAG's."""
    graphs = []
    for size in torch.randint(10, 29, (512,)).tolist():
        edges = to_undirected(torch.randint(size, (2, size + 2)), num_nodes=size)
        features = torch.randn(edges.shape[1], EDGE_FEATURES)
        graphs.append(Data(torch.randn(size, 7), edges, features, y=torch.randint(2, (1,))))
    return graphs


def make_epoch(model: nn.Module) -> Callable[[list[Data]], float]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def run(batches: list[Data]) -> float:
        start = time.perf_counter()
        for batch in batches:
            optimizer.zero_grad()
            F.cross_entropy(model.train()(batch), batch.y).backward()
            optimizer.step()
        with torch.no_grad():
            for batch in batches:
                model.eval()(batch).argmax(dim=1)
        return time.perf_counter() - start

    return run


def compare(
    kind: str, widths: list[int], draw: Callable[[], list[Data]], epochs: int
) -> list[float]:
    """PyG's milliseconds an epoch, and how many times as fast the two other forms are."""
    models = [Net(each, kind, widths) for each in (torch_geometric.nn, gcnkit.nn)]
    models.append(gcnkit.accelerate(Net(torch_geometric.nn, kind, widths)))
    runs = list(map(make_epoch, models))
    rounds = [[run(draw()) for run in runs] for _ in range(epochs)]
    pyg, own, fast = (1000 * statistics.median(each) for each in zip(*rounds[1:], strict=True))
    return [pyg, pyg / own, pyg / fast]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cora", help="a folder with Cora's Planetoid files")
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args()
    torch.manual_seed(0)
    cora = read_planetoid_data(options.cora, "cora")
    cora.edge_attr = torch.randn(cora.num_edges, EDGE_FEATURES)
    loader = DataLoader(make_molecules(), options.batch_size, shuffle=True)

    def time_kind(kind: str) -> list[object]:
        on_cora = compare(kind, [cora.num_features, 16, 7], lambda: [cora], 30)
        return [kind, *on_cora, *compare(kind, [7, 64, 64, 2], lambda: list(loader), 10)]

    ratios = "With the import", "With accelerate"
    header = "", "Cora: PyG, ms", *ratios, "Small graphs: PyG, ms", *ratios
    print_table(header, map(time_kind, KINDS))


if __name__ == "__main__":
    main()
