"""Recall at 10 among all candidates, beside the baselines, as means over seeds.

python benchmarks/links.py DATA_FOLDER [NAME ...] [--seeds 3]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from databases import report_runs

DATA = {
    "air-routes": "exports/air-routes-latest-nodes.csv --edges exports/air-routes-latest-edges.csv",
    "ca-GrQc": "exports/ca-GrQc.txt",
    "lastfm": "lastfm/edges.csv",
    "cora": "planetoid/cora",
    "journey": None,
}


def write_purchases(tables: Path, path: Path) -> None:
    items, baskets = (pd.read_parquet(tables / f"{name}.parquet") for name in ("items", "baskets"))
    purchases = items.merge(baskets[["basket_id", "household_id"]])
    purchases[["household_id", "product_id", "time"]].to_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(DATA), help=", ".join(DATA))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            if given := DATA[name]:
                words = [str(options.folder / w) if "/" in w else w for w in given.split()]
            else:
                purchases = Path(scratch) / "purchases.parquet"
                write_purchases(options.folder / "databases/journey/tables", purchases)
                ends = ["--source", "household_id", "--target", "product_id"]
                words = ["--edges", str(purchases), "--bipartite", *ends]
            report_runs(name, [*words, "--task", "link"], "recall_at_10", options.seeds)


if __name__ == "__main__":
    main()
