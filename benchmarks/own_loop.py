"""The `arxiv` recipe in a user's own training loop, with one library's layers.

Prints one JSON line. Only the chosen library is imported, so this also runs in DGL's environment.
"""

import argparse
import json
import statistics
import time
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LAYERS, HIDDEN, LEARNING_RATE = 3, 256, 0.01


class PeerNetwork(nn.Module):
    def __init__(self, conv: Callable[..., nn.Module], widths: list[int], dropout: float) -> None:
        super().__init__()
        self.convs = nn.ModuleList(conv(*shape) for shape in pairwise(widths))
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:-1])
        self.dropout = dropout

    def between(self, z: Tensor, bn: nn.Module) -> Tensor:
        return F.dropout(bn(z).relu(), self.dropout, self.training)

    def convolve(self, conv: nn.Module, x: Tensor, graph: Any) -> Tensor:
        return conv(x, graph)

    def forward(self, x: Tensor, graph: Any) -> Tensor:
        x = self.convolve(self.convs[0], x, graph)
        for bn, conv in zip(self.bns, self.convs[1:], strict=True):
            x = self.between(x, bn)
            x = self.convolve(conv, x, graph)
        return x.log_softmax(dim=1)


def both_ways(edges: Tensor, count: int) -> Tensor:
    """Each edge once in each direction, sorted, without self loops. The layers add those."""
    source, target = edges[:, edges[0] != edges[1]]
    keys = torch.cat([source * count + target, target * count + source]).unique()
    return torch.stack([keys // count, keys % count])


def as_csr(edges: Tensor, count: int, weight: Tensor | None = None) -> Tensor:
    weight = torch.ones(edges.shape[1], device=edges.device) if weight is None else weight
    return torch.sparse_coo_tensor(edges, weight, (count, count)).to_sparse_csr()


def gcnkit_nn(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    from gcnkit.nn import GCN

    return GCN(widths[0], HIDDEN, widths[-1], LAYERS, dropout), as_csr(edges, count)


def pyg(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    from torch_geometric.nn import GCNConv

    return PeerNetwork(GCNConv, widths, dropout), as_csr(edges, count)


def pyg_tuned(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    network = PeerNetwork(lambda *shape: GCNConv(*shape, normalize=False), widths, dropout)
    network.between = torch.compile(network.between)
    looped, weight = gcn_norm(edges, num_nodes=count)
    return network, as_csr(looped, count, weight)


def pyg_edges(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    network = PeerNetwork(lambda *shape: GCNConv(*shape, normalize=False), widths, dropout)
    network.convolve = lambda conv, x, graph: conv(x, *graph)
    return network, gcn_norm(edges, num_nodes=count)


def pyg_compiled(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    network, graph = pyg_edges(edges, count, widths, dropout)
    network.compile()
    return network, graph


def dgl(edges: Tensor, count: int, widths: list[int], dropout: float) -> tuple[Any, Any]:
    import dgl.nn

    graph = dgl.graph((edges[0], edges[1]), num_nodes=count).add_self_loop()
    graph.create_formats_()
    network = PeerNetwork(dgl.nn.GraphConv, widths, dropout)
    network.convolve = lambda conv, x, graph: conv(graph, x)
    return network, graph


LIBRARIES = {
    build.__name__: build for build in (gcnkit_nn, pyg, pyg_tuned, pyg_edges, pyg_compiled, dgl)
}


@torch.autocast("cpu", enabled=False)
def aggregate_in_float32(adj_t: Tensor, x: Tensor) -> Tensor:
    """PyTorch has no bfloat16 product with a CSR matrix on the CPU, so PyG's own would fail."""
    return torch.sparse.mm(adj_t, x.float())


def load_weights(network: nn.Module, path: str) -> None:
    with np.load(path) as weights, torch.no_grad():
        for index, conv in enumerate(network.convs):
            weight = conv.lin.weight if hasattr(conv, "lin") else conv.weight.T
            weight.copy_(torch.from_numpy(weights[str(index)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("graph")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--dropout", type=float, default=0.5)
    parser.add_argument("--weights", help="an .npz file of each layer's initial weights")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)

    with np.load(args.graph) as data:
        x, y, edges = (torch.as_tensor(data[k], device=args.device) for k in ("x", "y", "edges"))
        parts = {
            p: torch.as_tensor(data[p], device=args.device) for p in ("train", "valid", "test")
        }
    x, y, edges = x.float(), y.long(), both_ways(edges.long(), len(y))
    widths = [x.shape[1], *[HIDDEN] * (LAYERS - 1), int(y.max()) + 1]
    network, graph = LIBRARIES[args.library](edges, len(y), widths, args.dropout)
    del edges
    if args.precision == "bfloat16" and args.library == "pyg":
        for conv in network.convs:
            conv.message_and_aggregate = aggregate_in_float32
    network.to(args.device)
    if args.weights:
        load_weights(network, args.weights)
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)

    def run() -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=args.precision == "bfloat16"):
            return network(x, graph)

    history = []
    for _ in range(args.epochs):
        start = time.perf_counter()
        optimizer.zero_grad()
        network.train()
        loss = F.nll_loss(run()[parts["train"]], y[parts["train"]])
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            network.eval()
            right = run().argmax(dim=1) == y
        scores = {p: {"accuracy": right[rows].float().mean().item()} for p, rows in parts.items()}
        history.append({"loss": loss.item(), "seconds": time.perf_counter() - start, **scores})
    seconds = statistics.median(epoch["seconds"] for epoch in history[1:] or history)
    print(json.dumps({"epoch_seconds": seconds, "history": history}))


if __name__ == "__main__":
    main()
