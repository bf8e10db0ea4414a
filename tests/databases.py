"""Small generated databases, with times in whole days."""

import numpy as np
import pandas as pd

import gcnkit

START, DAYS = pd.Timestamp("2024-01-01"), 200
SCHEMA = {
    "regions": {"key": "region_id", "time": False, "references": {}},
    "alerts": {"key": False, "time": "at", "references": {"region_id": "regions"}},
    "customers": {
        "key": "customer_id",
        "time": "at",
        "references": {"region_id": "regions", "referrer_id": "customers"},
    },
    "products": {"key": "product_id", "time": False, "references": {}},
    "orders": {"key": "order_id", "time": "at", "references": {"customer_id": "customers"}},
    "items": {
        "key": False,
        "time": False,
        "references": {"order_id": "orders", "product_id": "products"},
    },
    "returns": {"key": False, "time": "at", "references": {"order_id": "orders"}},
    "wishes": {
        "key": False,
        "time": False,
        "references": {"customer_id": "customers", "product_id": "products"},
    },
}


def on_day(days):
    return START + pd.to_timedelta(days, "D")


def make_tables(seed, customers=300, untidy=False):
    """Nothing in it tells of anything else. An untidy one has blanks, and rows before parents."""
    rng, orders = np.random.default_rng(seed), 12 * customers

    def draw(count, size):
        values = rng.integers(count + 2 * untidy, size=size).astype(float)
        return np.where(untidy & (rng.random(size) < 0.05), np.nan, values)

    def draw_times(size, days=DAYS):
        return on_day(
            np.where(untidy & (rng.random(size) < 0.03), np.nan, rng.integers(days, size=size))
        )

    regions, products = customers // 3, 30
    return {
        "regions": pd.DataFrame({"region_id": range(regions), "area": rng.random(regions)}),
        "alerts": pd.DataFrame(
            {"region_id": draw(regions, 8 * regions), "at": draw_times(8 * regions)}
        ).assign(level=rng.random(8 * regions)),
        "customers": pd.DataFrame(
            {
                "customer_id": range(customers),
                "at": draw_times(customers, DAYS // 2 if untidy else 5),
                "region_id": draw(regions, customers),
                "referrer_id": draw(customers, customers),
                "tier": rng.choice(["gold", "plain"], customers),
            }
        ),
        "products": pd.DataFrame(
            {"product_id": range(products), "aisle": np.resize(list("abcdefghij"), products)}
        ),
        "orders": pd.DataFrame(
            {
                "order_id": range(orders),
                "customer_id": draw(customers, orders),
                "at": draw_times(orders),
                "total": np.where(
                    untidy & (rng.random(orders) < 0.1), np.nan, rng.lognormal(size=orders)
                ),
                "channel": rng.choice(["web", "shop"], orders),
            }
        ),
        "items": pd.DataFrame(
            {"order_id": draw(orders, 2 * orders), "product_id": draw(products, 2 * orders)}
        ).assign(pieces=rng.integers(1, 9, 2 * orders)),
        "returns": pd.DataFrame({"order_id": draw(orders, customers), "at": draw_times(customers)}),
        "wishes": pd.DataFrame(
            {"customer_id": draw(customers, customers), "product_id": draw(products, customers)}
        ),
    }


def make_targets(tables, label_of):
    """An example of each customer every 15 days. ``label_of(moment)`` gives a label for each id."""
    ids = tables["customers"]["customer_id"]
    return pd.concat(
        pd.DataFrame(
            {
                "customer_id": ids,
                "at": moment,
                "label": label_of(moment).reindex(ids, fill_value=False).to_numpy(int),
            }
        )
        for moment in on_day(np.arange(45, DAYS - 15, 15))
    ).reset_index(drop=True)


def read(tables, **question):
    return gcnkit.read(tables, schema=SCHEMA, **{"table": "customers", **question})


def between(rows, moment, first_day, last_day):
    days = (rows["at"] - moment).dt.days
    return rows[(days > first_day) & (days <= last_day)]
