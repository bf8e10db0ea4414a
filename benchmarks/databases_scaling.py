"""The time and memory of ``gcnkit train`` on a generated shop, and on one ten times its size.

python benchmarks/databases_scaling.py [--customers 10000]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from databases import run_train
from tables import print_table

ORDERS, ITEMS, DAYS = 25, 3, 360  # For each customer, and for each order.
QUESTION = ["--table", "customers", "--future", "any:orders", "--horizon", "30d"]


def write_shop(folder: Path, customers: int) -> int:
    """Customers order at paces of their own. Returns the number of rows."""
    rng = np.random.default_rng(0)
    orders, products = ORDERS * customers, customers // 10
    pace = rng.lognormal(size=customers)
    seconds = np.sort(rng.integers(DAYS * 86_400, size=orders))
    tables = {
        "regions": {"region_id": range(10), "area": rng.random(10)},
        "customers": {
            "customer_id": range(customers),
            "region_id": rng.integers(10, size=customers),
            "age": rng.integers(18, 80, customers),
        },
        "products": {"product_id": range(products), "price": rng.lognormal(size=products)},
        "orders": {
            "order_id": range(orders),
            "customer_id": rng.choice(customers, orders, p=pace / pace.sum()),
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"),
            "channel": rng.choice(["app", "store", "web"], orders),
        },
        "items": {
            "order_id": np.arange(orders).repeat(ITEMS),
            "product_id": rng.integers(products, size=ITEMS * orders),
            "quantity": 1 + rng.poisson(1, ITEMS * orders),
        },
    }
    frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    for name, frame in frames.items():
        frame.to_parquet(folder / f"{name}.parquet")
    return sum(map(len, frames.values()))


def measure(customers: int) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        rows = write_shop(Path(scratch), customers)
        return [rows, *run_train([scratch, *QUESTION])[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--customers", type=int, default=10_000)
    customers = parser.parse_args().customers
    print_table(["Rows", "Seconds", "GiB"], map(measure, (customers, 10 * customers)))


if __name__ == "__main__":
    main()
