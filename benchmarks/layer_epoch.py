"""Train a user's own model class on a large graph, and print one line of JSON.

python benchmarks/layer_epoch.py graph.npz pyg|dgl|gcnkit gcn|sage|gin|gat [--accelerate]
"""

import argparse
import json
import statistics
import time
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

HIDDEN, HEADS = 256, 4
MODULES = {"pyg": "torch_geometric.nn", "dgl": "dgl.nn", "gcnkit": "gcnkit.nn"}


def make_conv(library: str, kind: str, inputs: int, outputs: int) -> nn.Module:
    layers = import_module(MODULES[library])
    if kind == "gin":
        return layers.GINConv(nn.Linear(inputs, outputs))
    if kind == "gat":
        return layers.GATConv(inputs, outputs // HEADS, HEADS)
    if kind == "sage":
        return layers.SAGEConv(inputs, outputs, "mean")
    return (layers.GraphConv if library == "dgl" else layers.GCNConv)(inputs, outputs)


def make_graph(library: str, kind: str, edges: Tensor, count: int) -> Any:
    """In each library's faster form."""
    if library == "dgl":
        dgl = import_module("dgl")
        graph = dgl.to_bidirected(dgl.graph((edges[0], edges[1]), num_nodes=count))
        graph = graph.add_self_loop() if kind in ("gcn", "gat") else graph
        graph.create_formats_()
        return graph
    tools = import_module("torch_geometric.utils")
    edges = tools.to_undirected(edges, num_nodes=count)
    return edges if kind == "gat" else tools.to_torch_csr_tensor(edges, size=count)


class Model(nn.Module):
    def __init__(self, library: str, kind: str, widths: list[int]) -> None:
        super().__init__()
        self.is_dgl = library == "dgl"
        self.convs = nn.ModuleList(make_conv(library, kind, *shape) for shape in pairwise(widths))
        self.norms = nn.ModuleList(map(nn.BatchNorm1d, widths[1:-1]))

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        for index, conv in enumerate(self.convs):
            if index:
                x = F.dropout(self.norms[index - 1](x).relu(), 0.5, self.training)
            x = conv(graph, x).flatten(1) if self.is_dgl else conv(x, graph)
        return x.log_softmax(dim=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph")
    parser.add_argument("library", choices=MODULES)
    parser.add_argument("kind", choices=["gcn", "sage", "gin", "gat"])
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--accelerate", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(0)
    with np.load(options.graph) as data:
        x, y, train, edges = (torch.from_numpy(data[key]) for key in ("x", "y", "train", "edges"))
    graph = make_graph(options.library, options.kind, edges, len(x))
    model = Model(options.library, options.kind, [x.shape[1], HIDDEN, HIDDEN, int(y.max()) + 1])
    if options.accelerate:
        import_module("gcnkit").accelerate(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    ends, losses = [time.perf_counter()], []
    for _ in range(options.epochs):
        optimizer.zero_grad()
        loss = F.nll_loss(model.train()(x, graph)[train], y[train])
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            model.eval()(x, graph).argmax(dim=1)
        losses.append(loss.item())
        ends.append(time.perf_counter())
    seconds = np.diff(ends).tolist()
    print(json.dumps({"epoch_s": statistics.median(seconds[1:] or seconds), "losses": losses}))


if __name__ == "__main__":
    main()
