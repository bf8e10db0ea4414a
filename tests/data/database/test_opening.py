import json
from datetime import date, timedelta
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import gcnkit
from gcnkit.data.database.opening import (
    describe_database,
    find_rows,
    format_duration,
    format_moments,
    is_database,
    open_database,
    parse_duration,
    parse_moment,
    read_moments,
    write_schema,
)
from gcnkit.data.database.records import BLANK, DANGLING, DAY
from gcnkit.data.io.tables.sources import read_table
from gcnkit.errors import DataWarning, InputError
from gcnkit.model.storage.stored_database import TABLE_SCHEMA, restore_database, write_database
from gcnkit.report.schema import schema_svg
from gcnkit.report.schema_text import schema_text

CUSTOMERS = "customer_id,zip,note\n7,01234,a\n8,99501,b\n9,10001,c\n"
ORDERS = """order_id,customer_id,placed
1,7.0,2024-01-31 10:00:00.000001
2,,2024-02-01
3,12,
4,NULL,2024-02-03
5,9,2024-02-04
"""


@pytest.fixture
def folder(tmp_path):
    shop = tmp_path / "shop"
    shop.mkdir()
    (shop / "customers.csv").write_text(CUSTOMERS)
    (shop / "orders.csv").write_text(ORDERS)
    return shop


def _get_schemas(database):
    return {name: table.schema for name, table in database.tables.items()}


def _make_numbered():
    return open_database({"steps": pd.DataFrame({"t": [1, 2]})})


def test_references_may_be_blank_dangling_or_spelled_as_floats(folder):
    database = open_database(folder)
    assert list(database.tables["orders"].parents["customer_id"]) == [0, BLANK, DANGLING, BLANK, 2]
    for cells in [9, 7], [9.0, 7.0], ["9", "7"]:
        assert list(find_rows(database.tables["customers"], pa.chunked_array([cells]))) == [2, 0]
    orders = json.loads(json.dumps(describe_database(database)))["tables"]["orders"]
    assert orders["dangling"] == {"customer_id": 1} and orders["blank_times"] == 1


def test_one_moment_is_one_number_however_it_is_written(folder):
    zoned = pd.to_datetime(["2024-01-31 11:00:00.000001+01:00"])
    pd.DataFrame({"time": zoned}).to_parquet(folder / "visits.parquet")
    database = open_database(folder)
    moment = database.tables["orders"].times[0]
    assert moment == database.tables["visits"].times[0] == 1_706_695_200_000_001
    assert moment == parse_moment("2024-01-31T10:00:00.000001Z", database)
    assert moment == parse_moment(zoned[0], database)
    assert parse_moment(date(1970, 1, 3), database) == 2 * DAY
    shown = format_moments(np.array([moment, np.nan]), database)
    assert shown[0] == zoned[0].tz_convert(None) and pd.isna(shown[1])


def test_a_short_table_takes_the_order_of_day_and_month_from_a_longer_one():
    frames = {
        "a": pd.DataFrame({"date": ["02/01/1970"]}),
        "b": pd.DataFrame({"date": ["13/01/1970"]}),
    }
    database = open_database(frames)
    assert database.tables["a"].times[0] == DAY
    newer = open_database(frames, like={"a": database.tables["a"].schema})
    assert newer.tables["a"].times[0] == DAY


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("customers", CUSTOMERS + "8,1,d\n", r'customers.csv, row 5: the key "8" .* row 3'),
        ("customers", CUSTOMERS + ",1,d\n", r'row 5: the key "customer_id" is blank'),
        ("orders", "order_id,customer_id\n1,C7\n", r'row 2: .*no key of "customers".*"C7".*"7"'),
        ("orders", ORDERS + "6,7,2024-02-31\n", r'row 7: "2024-02-31" in "placed" can.t be read'),
    ],
)
def test_bad_cells_are_named(folder, name, content, message):
    (folder / f"{name}.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        open_database(folder)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"order": {}}, 'table "order", which is not in the data'),
        ({"orders": {"kye": "x"}}, 'unknown setting "kye"'),
        ({"orders": {"key": "x"}}, 'has no column "x"'),
        ({"orders": {"key": 3}}, "key = false for none"),
        ({"orders": {"columns": {"placed": "when"}}}, "with these kinds"),
        ({"orders": {"references": {"customer_id": "people"}}}, 'table "people"'),
        ({"orders": "order_id"}, "is not a section"),
        ({"customers": {"time": "zip"}}, "times can't be compared"),
        ({"customers": {"time": "note"}}, "row 2: .* can't be read as a time"),
        (
            {"customers": {"key": False}, "orders": {"references": {"customer_id": "customers"}}},
            "which has no key",
        ),
    ],
)
def test_a_bad_schema_is_explained(folder, schema, message):
    with pytest.raises(InputError, match=message):
        open_database(folder, schema)


def test_a_schema_overrides_the_folders_own_key_by_key(folder):
    (folder / "schema.toml").write_text("[orders]\ntime = false\nkey = false\n")
    schema = open_database(folder, {"orders": {"key": "Order ID"}}).tables["orders"].schema
    assert (schema.key, schema.time) == ("order_id", None)
    assert schema.references == {"customer_id": "customers"}


def test_a_spreadsheets_sums_are_no_row(folder):
    (folder / "products.csv").write_text("id,price\n1,2\n2,5\nTotal,7\n")
    assert len(open_database(folder).tables["products"]) == 2


def test_a_table_without_rows_keeps_its_roles(folder):
    full = _get_schemas(open_database(folder))
    (folder / "orders.csv").write_text("order_id,customer_id,placed\n")
    assert _get_schemas(open_database(folder)) == full
    assert len(open_database(folder, like=full).tables["orders"].times) == 0


def test_a_newer_copy_is_read_by_the_models_schema_alone(folder):
    like = _get_schemas(open_database(folder, {"customers": {"ignore": ["note"]}}))
    (folder / "extra.parquet").write_text("damaged")
    (folder / "customers.csv").write_text("CustomerID,created_at\n1,2024-01-01\n")
    with pytest.warns(DataWarning, match="matches no key"):
        customers = open_database(folder, like=like).tables["customers"]
    assert customers.times is None and customers.feature_cells.columns == ["created_at"]
    (folder / "orders.csv").write_text("order_id,customer_id\n1,1\n")
    with pytest.raises(InputError, match='no column "placed"'):
        open_database(folder, like=like)
    (folder / "orders.csv").unlink()
    with pytest.raises(InputError, match='table "orders"'):
        open_database(folder, like=like)


def test_graphs_are_no_databases(folder, tmp_path):
    nodes, _ = gcnkit.example(tmp_path / "graph")
    parts = tmp_path / "parts"
    parts.mkdir()
    for k in range(2):
        (parts / f"part-{k}.csv").write_text(CUSTOMERS)
    others = nodes, nodes.parent, parts, "cora", "https://x/y.csv", pd.DataFrame(), None, [nodes]
    assert not any(map(is_database, others))
    parts.rename(folder / "clients")
    assert is_database(folder)
    database = open_database(
        folder, {"clients": {"key": False}}, other_files=[folder / "orders.csv"]
    )
    assert {name: len(t) for name, t in database.tables.items()} == {"clients": 6, "customers": 3}


def test_the_shop_is_written_as_a_database(tmp_path):
    assert len(gcnkit.example(tmp_path, kind="shop")) == 4
    assert len(open_database(tmp_path).tables["customers"]) == 600


def test_odd_names_survive_the_schema_file_and_stay_text_in_the_drawing(tmp_path):
    odd = 'a "b".<c>\\\n\x1b顧客'
    frames = {
        odd: pd.DataFrame({odd: [1, 2], "up]": [2, 1], "x": 0}),
        "rest": pd.DataFrame({"a": [1]}),
    }
    said = {"key": odd, "references": {"up]": odd}, "ignore": ["x"], "columns": {"x": "text"}}
    database = open_database(frames, {odd: said, "rest": {"ignore": True}})
    write_schema(database, tmp_path / "s.toml")
    assert _get_schemas(open_database(frames, tmp_path / "s.toml")) == _get_schemas(database)
    with pytest.raises(InputError, match="exists already"):
        write_schema(database, tmp_path / "s.toml")
    description = describe_database(database)
    assert r'a "b".<c>\\n\x1b顧客' in ElementTree.fromstring(schema_svg(description)).itertext()
    assert "\x1b" not in schema_text(description)


def test_each_reference_is_drawn_in_cycles_and_across_columns():
    parents = {"a": "b", "b": "a", "c": "a", "d": "ac", "e": "ade", "f": ""}
    tables = {
        name: {"rows": 1, "key": None, "time": None, "references": {p: p for p in others}}
        for name, others in parents.items()
    }
    assert schema_svg({"tables": tables}).count("stroke-width") == 8


def test_stored_tables_come_back_the_same(folder, tmp_path):
    np.save(folder / "customers.npy", np.arange(6).reshape(3, 2))
    sp.save_npz(folder / "orders.npz", sp.csr_array(np.eye(5, 9)))
    database = open_database(folder, {"customers": {"ignore": ["note"]}})
    files = write_database(database, tmp_path, {"orders": [], "customers": ["zip"]})
    assert sorted(files) == sorted(path.name for path in tmp_path.glob("*.*"))
    stored = json.dumps({n: TABLE_SCHEMA.write(s) for n, s in _get_schemas(database).items()})
    schemas = {name: TABLE_SCHEMA.read(schema) for name, schema in json.loads(stored).items()}
    restored = restore_database(tmp_path, "model", schemas, True)
    assert describe_database(restored) == describe_database(database)
    for name, table in database.tables.items():
        copy = restored.tables[name]
        assert copy.keys == table.keys and copy.feature_cells.data == table.feature_cells.data
        np.testing.assert_equal([copy.times, copy.parents], [table.times, table.parents])
        assert type(copy.matrix) is type(table.matrix) and not (copy.matrix != table.matrix).sum()
    assert "note" not in restored.tables["customers"].cells.columns


def test_a_matrix_needs_a_row_for_each_row(folder):
    np.save(folder / "customers.npy", np.ones(2))
    with pytest.raises(InputError, match=r"has 2 rows, but .* has 3"):
        open_database(folder)


def test_durations(folder):
    database = open_database(folder)
    for text in "30d", "15min", "12h", "90s":
        assert format_duration(parse_duration(text, database), True) == text
    assert parse_duration("2w", database) == parse_duration(timedelta(14), database) == 14 * DAY
    refused = {"1mo": "vary in length", "3m": "minutes or months", 30: "a unit", "0d": "above zero"}
    for text, message in (refused | {"soon": "a unit"}).items():
        with pytest.raises(InputError, match=message):
            parse_duration(text, database)
    assert parse_duration(3, _make_numbered()) == 3
    with pytest.raises(InputError, match="with no unit"):
        parse_duration("3d", _make_numbered())


def test_dates_and_numbers_do_not_mix(folder):
    dated, numbered = open_database(folder), _make_numbered()
    targets = read_table(pd.DataFrame({"day": ["2024-01-01"], "week": [3]}), "target")
    assert format_moments(read_moments(targets, "week", numbered), numbered).dtype == np.int64
    for column, database in ("day", numbered), ("week", dated):
        with pytest.raises(InputError, match=r"row 1: .* but the times of"):
            read_moments(targets, column, database)
        with pytest.raises(InputError, match="and the times of"):
            parse_moment(targets[column][0].as_py(), database)
