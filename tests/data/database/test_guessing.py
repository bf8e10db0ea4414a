import tomllib

import numpy as np
import pandas as pd
import pytest

from gcnkit.data.database.opening import open_database
from gcnkit.data.database.shop import shop_tables
from gcnkit.errors import DataWarning, InputError

# A line is a table. * marks its key, @ its time, > a reference, and ~ a date that is no time.
# Other columns hold small whole numbers. Tables marked $ have text for keys.
STYLES = {
    "northwind": """
        Customers$ CustomerID* PostalCode Phone
        Employees EmployeeID* BirthDate~ HireDate@ ReportsTo>Employees Extension
        Shippers ShipperID* Phone
        Categories CategoryID*
        Products ProductID* CategoryID>Categories UnitsOnOrder ReorderLevel
        Orders OrderID* CustomerID>Customers EmployeeID>Employees OrderDate@ RequiredDate~ \
            ShippedDate~ ShipVia>Shippers ShipPostalCode
        Order_Details OrderID>Orders ProductID>Products Quantity""",
    "chinook": """
        Employee EmployeeId* ReportsTo>Employee BirthDate~ HireDate@
        Customer CustomerId* SupportRepId>Employee
        Invoice InvoiceId* CustomerId>Customer InvoiceDate@ Total
        InvoiceLine InvoiceLineId* InvoiceId>Invoice TrackId>Track
        MediaType MediaTypeId*
        Track TrackId* MediaTypeId>MediaType Milliseconds
        Playlist PlaylistId*
        PlaylistTrack PlaylistId>Playlist TrackId>Track""",
    "sakila": """
        address address_id* city_id>city last_update~
        city city_id* last_update~
        language language_id*
        film film_id* release_year language_id>language original_language_id>language
        staff staff_id* address_id>address store_id>store
        store store_id* manager_staff_id>staff
        customer customer_id* store_id>store create_date@ last_update~
        rental rental_id* rental_date@ customer_id>customer return_date~ last_update~""",
    "django": """
        auth_user id* last_login~ date_joined@
        blog_category id* parent_id>blog_category sort_order
        blog_post id* author_id>auth_user category_id>blog_category published~ created@
        shop_order id* user_id>auth_user status_id placed_at@ paid_at~""",
    "rails": """
        people id* manager_id>people company_id>companies created_at@ updated_at~ orders
        companies id* created_at@ updated_at~
        statuses id*
        movies id* year
        orders id* order_number person_id>people status_id>statuses movie_id>movies created_at@
        shipments id* order_id>orders shipped_at@ delivered_at~""",
    "tpc-h": """
        nation n_nationkey* n_name
        part p_partkey* p_size
        supplier s_suppkey* s_nationkey>nation
        partsupp ps_partkey>part ps_suppkey>supplier ps_availqty
        customer c_custkey* c_nationkey>nation
        orders o_orderkey* o_custkey>customer o_orderdate@ o_shippriority""",
    "olist": """
        olist_customers_dataset$ customer_id* customer_unique_id customer_zip_code_prefix
        olist_orders_dataset$ order_id* customer_id>olist_customers_dataset \
            order_purchase_timestamp@ order_approved_at~ order_estimated_delivery_date~
        olist_order_items_dataset order_id>olist_orders_dataset order_item_id shipping_limit_date~
        olist_order_reviews_dataset$ review_id* order_id>olist_orders_dataset \
            review_creation_date@ review_answer_timestamp~""",
    "flights": """
        airports$ faa* alt
        planes$ tailnum* year seats
        flights year month day tailnum>planes origin>airports dest>airports time_hour@""",
    "transfers": """
        accounts id* opened@ closed_on~
        transfers source>accounts target>accounts timestamp@ amount""",
}
ROWS = 60


def _make_style(lines):
    rng = np.random.default_rng(0)
    specs = {line.split()[0]: line.split()[1:] for line in lines.strip().splitlines()}
    keys = {
        name.rstrip("$"): [f"{name[:9]}{k}" if "$" in name else k + 1 for k in range(ROWS)]
        for name in specs
    }
    frames, expected = {}, {}
    for name, columns in zip(keys, specs.values(), strict=True):
        cells, key, time, references = {}, None, None, {}
        for spec in columns:
            column, _, parent = spec.rstrip("*@~").partition(">")
            cells[column] = rng.integers(1, 9, ROWS)
            if parent:
                cells[column] = rng.choice(keys[parent], ROWS)
                references[column] = parent
            elif spec.endswith("*"):
                cells[column], key = keys[name], column
            elif spec.endswith(("@", "~")):
                cells[column] = pd.to_datetime(rng.integers(19_000, 20_000, ROWS), unit="D")
                time = column if spec.endswith("@") else time
        frames[name] = pd.DataFrame(cells)
        expected[name] = key, time, references
    return frames, expected


def _find_roles(source, **keywords):
    tables = open_database(source, **keywords).tables
    return {name: (t.schema.key, t.schema.time, t.schema.references) for name, t in tables.items()}


@pytest.mark.parametrize("style", STYLES)
def test_the_usual_naming_styles_are_understood_in_frames_and_as_text(style, tmp_path):
    frames, expected = _make_style(STYLES[style])
    assert _find_roles(frames) == expected
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    assert _find_roles(tmp_path) == expected


@pytest.mark.parametrize("name", ["acm", "dblp", "f1", "flu_japan", "journey", "stats"])
def test_real_databases_come_out_as_their_schemas(real_data, name):
    folder = real_data / "databases" / name
    declared = tomllib.loads((folder / "schema.toml").read_text())
    assert _find_roles(folder / "tables") == {
        table: (said.get("key"), said.get("time"), said.get("references", {}))
        for table, said in declared.items()
    }


def test_the_shop_needs_no_help():
    assert _find_roles(shop_tables()) == {
        "customers": ("customer_id", "signed_up", {}),
        "order_items": (None, None, {"order_id": "orders", "product_id": "products"}),
        "orders": ("order_id", "placed", {"customer_id": "customers"}),
        "products": ("product_id", None, {}),
    }


def test_values_alone_make_a_reference_only_where_chance_would_not():
    sparse = np.arange(20) * 977 + 5000
    frames = {
        "rooms": pd.DataFrame({"id": range(1, 21)}),
        "guests": pd.DataFrame({"id": sparse}),
        "stays": pd.DataFrame({"kind_id": [*range(1, 21)] * 2, "holder_id": [*sparse] * 2}),
    }
    assert _find_roles(frames)["stays"] == (None, None, {"holder_id": "guests"})


def test_several_plausible_times_are_a_question_that_the_schema_settles():
    days = pd.date_range("2024-01-01", periods=3)
    frames = {"lineitem": pd.DataFrame({"l_shipdate": days, "l_receiptdate": days})}
    with pytest.raises(InputError, match=r'each of "l_shipdate", "l_receiptdate" could be when'):
        open_database(frames)
    assert _find_roles(frames, schema={"lineitem": {"time": "l_shipdate"}})["lineitem"][1]
    assert not open_database(frames, {"lineitem": {"time": False}}).has_times


def test_the_day_that_a_customer_left_is_not_the_customers_time():
    left = pd.to_datetime(["2024-01-01", None, None])
    assert not open_database(
        {"users": pd.DataFrame({"id": [1, 2, 3], "churned_at": left})}
    ).has_times


def test_unix_times_are_dates():
    database = open_database({"ratings": pd.DataFrame({"timestamp": [1_700_000_001] * 2})})
    assert database.has_dates and database.tables["ratings"].times[0] == 1_700_000_001e6


def test_a_few_bad_cells_do_not_make_a_table_timeless():
    frame = pd.DataFrame({"placed": ["2024-01-01", "soon", "2024-01-03"]})
    with pytest.raises(InputError, match=r'row 2: "soon" in "placed" can.t be read as a time'):
        open_database({"orders": frame})


def test_an_id_with_repeats_that_nothing_needs_is_left_out():
    frames = {"order_reviews": pd.DataFrame({"review_id": [0, *range(20)], "stars": 3})}
    with pytest.warns(DataWarning, match="review_id"):
        table = open_database(frames).tables["order_reviews"]
    assert table.keys is None and table.feature_cells.columns == ["stars"]


def test_passwords_are_no_features():
    frames = {"users": pd.DataFrame({"id": [1], "encrypted_password": ["x"], "age": [3]})}
    assert open_database(frames).tables["users"].feature_cells.columns == ["age"]
