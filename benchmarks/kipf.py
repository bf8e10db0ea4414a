"""The `kipf` recipe's 200 epochs, beside PyG's, on a folder of Planetoid data sets.

    python benchmarks/kipf.py FOLDER [NAME ...]

Both score every node after each epoch. PyG gets a cached graph, and runs with dense features, as
its own example does, and with sparse ones. Reading is left out; gcnkit's preparation is not.
"""

import argparse
import time
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from tables import print_table
from torch import Tensor
from torch_geometric.io import read_planetoid_data
from torch_geometric.nn import GCNConv

import gcnkit
from gcnkit.objectives import objective_for
from gcnkit.training.recipe import KIPF
from gcnkit.training.tasks.kinds.nodes import NodeTask
from gcnkit.training.trial import run_trial


def pyg_seconds(folder: Path, sparse: bool) -> float:
    data = read_planetoid_data(str(folder), folder.name)
    x = F.normalize(data.x, p=1)
    x = x.to_sparse_csr() if sparse else x
    first = GCNConv(x.shape[1], KIPF.architecture.hidden, cached=True)
    second = GCNConv(KIPF.architecture.hidden, int(data.y.max()) + 1, cached=True)
    decayed = {"params": first.parameters(), "weight_decay": KIPF.optimization.weight_decay}
    optimizer = torch.optim.Adam([decayed, {"params": second.parameters()}], KIPF.optimization.lr)

    def logits(training: bool) -> Tensor:
        h = F.dropout(x.values() if sparse else x, KIPF.architecture.dropout, training)
        if sparse:
            h = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), h, x.shape)
        h = F.dropout(first(h, data.edge_index).relu(), KIPF.architecture.dropout, training)
        return second(h, data.edge_index)

    start = time.perf_counter()
    for _ in range(KIPF.optimization.epochs):
        optimizer.zero_grad()
        F.cross_entropy(logits(True)[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            right = logits(False).argmax(1) == data.y
        for mask in data.train_mask, data.val_mask, data.test_mask:
            right[mask].float().mean().item()
    return time.perf_counter() - start


def gcnkit_seconds(folder: Path) -> float:
    stored = gcnkit.fit(gcnkit.read(folder), "kipf", epochs=1)._state.dataset  # Loads the kernels.
    graph = gcnkit.read(folder).with_encoding(stored.feature_matrix, stored.split)
    task = NodeTask(graph, objective_for(graph.examples), 0, torch.device("cpu"))
    start = time.perf_counter()
    run_trial(task, KIPF, lambda epoch: None)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["cora", "pubmed"])
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    def time_forms(name: str) -> list[object]:
        folder = args.folder / name
        theirs = (pyg_seconds(folder, sparse) for sparse in (False, True))
        return [name.capitalize(), gcnkit_seconds(folder), *theirs]

    peers = "PyG, with dense features as in its example", "PyG, with sparse features"
    print_table(["", "gcnkit", *peers], map(time_forms, args.names))


if __name__ == "__main__":
    main()
