"""A small generated shop, whose customers order at their own pace until they drift away.

Who orders next month shows in the recent orders, and in what was in them: a flimsy product drives
its buyer off, and pet food brings the buyer back.
"""

import numpy as np
import pandas as pd

CUSTOMERS, PRODUCTS, DAYS = 600, 60, 540
OPENING = pd.Timestamp("2024-01-01")
CATEGORIES = "books", "garden", "kitchen", "pet food", "toys"
REGIONS = "east", "north", "south", "west"
FLIMSY_BELOW = 2.5  # A product's rating.
# The chance that an order is the customer's last, without and with a flimsy product in it.
LEAVING, LEAVING_UPSET = 0.01, 0.7
PET_FOOD_PACE = 3  # How much sooner the next order comes.


def shop_tables() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    products = _make_products(rng)
    joined = np.sort(rng.uniform(0, 0.85 * DAYS, CUSTOMERS))
    is_member = rng.random(CUSTOMERS) < 0.3
    customers = pd.DataFrame(
        {
            "customer_id": [f"c{k:04d}" for k in range(CUSTOMERS)],
            "signed_up": _to_dates(joined).normalize(),
            "region": rng.choice(REGIONS, CUSTOMERS),
            "age": rng.integers(18, 80, CUSTOMERS),
            "plan": np.where(is_member, "member", "guest"),
        }
    )
    gaps = rng.lognormal(np.log(np.where(is_member, 18, 28)), 0.5)
    baskets = [
        (day, customer, basket)
        for customer in range(CUSTOMERS)
        for day, basket in _draw_orders(rng, products, joined[customer], gaps[customer])
    ]
    baskets.sort(key=lambda order: order[0])
    days, buyers, contents = zip(*baskets, strict=True)
    orders = pd.DataFrame(
        {
            "order_id": 10_001 + np.arange(len(days)),
            "customer_id": customers["customer_id"].to_numpy()[list(buyers)],
            "placed": _to_dates(np.array(days)),
            "channel": rng.choice(["app", "store", "web"], len(days)),
        }
    )
    bought = np.concatenate(contents)
    items = pd.DataFrame(
        {
            "order_id": orders["order_id"].to_numpy().repeat(list(map(len, contents))),
            "product_id": products["product_id"].to_numpy()[bought],
            "quantity": 1 + rng.poisson(0.5, len(bought)),
        }
    )
    costs = items["quantity"] * products["price"].to_numpy()[bought]
    orders["total"] = costs.groupby(items["order_id"]).sum().round(2).to_numpy()
    return {"customers": customers, "order_items": items, "orders": orders, "products": products}


def _make_products(rng: np.random.Generator) -> pd.DataFrame:
    is_flimsy = np.arange(PRODUCTS) % 19 == 7
    ratings = np.where(is_flimsy, rng.uniform(1.2, 2.2, PRODUCTS), rng.uniform(3.2, 5, PRODUCTS))
    return pd.DataFrame(
        {
            "product_id": [f"p{k:02d}" for k in range(PRODUCTS)],
            "category": np.resize(CATEGORIES, PRODUCTS),
            "price": rng.lognormal(2.8, 0.6, PRODUCTS).round(2),
            "rating": ratings.round(1),
        }
    )


def _draw_orders(
    rng: np.random.Generator, products: pd.DataFrame, joined: float, usual_gap: float
) -> list[tuple[float, np.ndarray]]:
    """The day and the products of each of a customer's orders."""
    is_flimsy = products["rating"].to_numpy() < FLIMSY_BELOW
    is_pet_food = products["category"].to_numpy() == "pet food"
    orders = []
    day = joined
    while day < DAYS:
        basket = rng.choice(PRODUCTS, 1 + rng.binomial(3, 0.35), replace=False)
        orders.append((day, basket))
        if rng.random() < (LEAVING_UPSET if is_flimsy[basket].any() else LEAVING):
            break
        pace = PET_FOOD_PACE if is_pet_food[basket].any() else 1
        day += rng.gamma(4, 1.4 * usual_gap / pace / 4)
    return orders


def _to_dates(days: np.ndarray) -> pd.DatetimeIndex:
    return OPENING + pd.to_timedelta(np.round(days * 86_400), unit="s")
