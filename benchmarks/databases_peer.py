"""A heterogeneous GraphSAGE over PyG's temporal ``NeighborLoader``, after RelBench's recipe.

    python benchmarks/databases_peer.py DATABASE_FOLDER TABLE TARGETS

It needs pyg-lib, and reads the folder's ``schema.toml``. It prints a JSON line for each epoch.
Small networks stand in for RelBench's ResNets on the columns, which makes it quicker.
"""

import argparse
import json
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import HeteroConv, PositionalEncoding, SAGEConv
from torch_geometric.nn.module_dict import ModuleDict

WIDTH, NEIGHBOURS, BATCH, RATE, MOST_TERMS = 128, [128, 64], 512, 0.005, 32


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def to_seconds(dates: pd.Series) -> torch.Tensor:
    return torch.tensor(pd.to_datetime(dates).to_numpy("datetime64[s]").astype(np.int64))


def encode(columns: pd.DataFrame) -> torch.Tensor:
    parts = [np.ones((len(columns), 1))]
    for _, column in columns.items():
        if pd.api.types.is_numeric_dtype(column):
            values = column.astype(float)
            parts.append(((values - values.mean()) / (values.std() or 1)).fillna(0).clip(-5, 5))
        else:
            common = column.value_counts().index[:MOST_TERMS]
            parts += [column.isin([term]) for term in common]
    return torch.tensor(np.column_stack(parts), dtype=torch.float32)


def build_graph(folder: Path) -> tuple[HeteroData, dict[str, pd.Index]]:
    schema = tomllib.loads((folder / "schema.toml").read_text())
    tables = {name: read_table(next(folder.glob(f"tables/{name}.*"))) for name in schema}
    keys = {name: pd.Index(tables[name][s["key"]]) for name, s in schema.items() if "key" in s}
    graph = HeteroData()
    for name, roles in schema.items():
        rows, references = tables[name], roles.get("references", {})
        graph[name].x = encode(
            rows.drop(columns=[roles.get("key"), roles.get("time"), *references], errors="ignore")
        )
        if "time" in roles:
            graph[name].time = to_seconds(rows[roles["time"]])
        for column, target in references.items():
            parents = keys[target].get_indexer(rows[column])
            edges = torch.tensor(np.stack([np.arange(len(rows)), parents])[:, parents >= 0])
            edges = edges.contiguous()
            graph[name, column, target].edge_index = edges
            graph[target, f"rev_{column}", name].edge_index = edges.flip(0)
    return graph, keys


class Model(nn.Module):
    def __init__(self, graph: HeteroData, entity: str) -> None:
        super().__init__()
        self.entity = entity
        self.encoders = ModuleDict()
        for name, x in graph.x_dict.items():
            layers = nn.Linear(x.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
            self.encoders[name] = nn.Sequential(*layers)
        self.ages = ModuleDict(
            {
                name: nn.Sequential(PositionalEncoding(WIDTH), nn.Linear(WIDTH, WIDTH))
                for name in graph.time_dict
            }
        )
        self.convs = nn.ModuleList(
            HeteroConv({kind: SAGEConv(WIDTH, WIDTH, aggr="sum") for kind in graph.edge_types})
            for _ in NEIGHBOURS
        )
        self.norms = nn.ModuleList(
            ModuleDict({name: nn.LayerNorm(WIDTH) for name in graph.node_types}) for _ in NEIGHBOURS
        )
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, batch: HeteroData) -> torch.Tensor:
        moments = batch[self.entity].seed_time
        x = {name: self.encoders[name](values) for name, values in batch.x_dict.items()}
        for name, encoder in self.ages.items():
            x[name] = x[name] + encoder((moments[batch[name].batch] - batch[name].time) / 86_400)
        for conv, norms in zip(self.convs, self.norms, strict=True):
            x = {name: norms[name](h).relu() for name, h in conv(x, batch.edge_index_dict).items()}
        return self.head(x[self.entity][: len(moments)])[:, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("table")
    parser.add_argument("targets", type=Path, help="a key, a time, the label and split")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--minutes", type=float, default=5, help="after which no epoch starts")
    options = parser.parse_args()
    torch.manual_seed(0)
    start = time.perf_counter()
    graph, keys = build_graph(options.folder)
    targets = read_table(options.targets)
    key, moment = keys[options.table].name, targets.select_dtypes(exclude="number")
    moment = moment.columns.difference([key, "split"])[0]
    label = targets.columns.difference([key, moment, "split"])[0]

    def load(part: str) -> tuple[NeighborLoader, torch.Tensor]:
        rows = targets[targets["split"].str.startswith(part)]
        loader = NeighborLoader(
            graph,
            NEIGHBOURS,
            input_nodes=(options.table, torch.tensor(keys[options.table].get_indexer(rows[key]))),
            input_time=to_seconds(rows[moment]),
            time_attr="time",
            batch_size=BATCH,
            shuffle=part == "train",
        )
        return loader, torch.tensor(rows[label].to_numpy(np.float32))

    (train, labels), (valid, truth) = load("train"), load("val")
    model = Model(graph, options.table)
    optimizer = torch.optim.Adam(model.parameters(), RATE)
    for epoch in range(1, options.epochs + 1):
        for batch in train:
            optimizer.zero_grad()
            wanted = labels[batch[options.table].input_id]
            nn.functional.binary_cross_entropy_with_logits(model(batch), wanted).backward()
            optimizer.step()
        with torch.no_grad():
            score = roc_auc_score(truth, torch.cat([model(batch) for batch in valid]))
        line = {"epoch": epoch, "seconds": time.perf_counter() - start, "valid": score}
        print(json.dumps(line), flush=True)
        if line["seconds"] > 60 * options.minutes:
            break


if __name__ == "__main__":
    main()
