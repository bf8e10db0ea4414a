import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import gcnkit
from gcnkit.data.database.opening import is_database, open_database, without_password
from gcnkit.data.database.records import BLANK, DAY
from gcnkit.data.database.shop import shop_tables
from gcnkit.data.database.sources import sql
from gcnkit.data.database.sources.connection import connecting
from gcnkit.errors import InputError

PASSWORD = "s3cr3tpw"
TABLES = """
CREATE TABLE "Group; ""x"" %s :y" ("select" integer PRIMARY KEY, mail text UNIQUE);
INSERT INTO "Group; ""x"" %s :y" VALUES (20, 'b@x'), (10, 'a@x'), (30, NULL);
CREATE TABLE slots (a text, b text, PRIMARY KEY (a, b));
INSERT INTO slots VALUES ('1+2', '3'), ('1', '2+3');
CREATE TABLE visits (
    n integer PRIMARY KEY, "by %" integer REFERENCES "Group; ""x"" %s :y",
    contact text REFERENCES "Group; ""x"" %s :y" (mail), p text, q text, created_at timestamp,
    price numeric, FOREIGN KEY (q, p) REFERENCES slots (b, a));
INSERT INTO visits VALUES (1, 20, 'a@x', '1+2', '3', '1970-01-02 00:00:00', 1),
    (2, NULL, NULL, '1', '2+3', NULL, NULL), (3, 10, 'b@x', NULL, '3', '1970-01-03 00:00:00', 2.5);
CREATE TABLE notes (id integer PRIMARY KEY, visit_id integer, created_at timestamp);
"""
GROUP = 'Group; "x" %s :y'
POSTGRESQL_TABLES = """
CREATE TABLE kinds (id uuid PRIMARY KEY, created timestamptz, valid_to date, doc jsonb, pic bytea,
    tags text[], span interval, opens time, ok boolean, ip inet, spot point);
INSERT INTO kinds VALUES ('00000000-0000-0000-0000-000000000001', '1970-01-02 09:00+09', 'infinity',
    '{"a": 1}', 'x', '{a,b}', '1 day', '09:00', true, '192.0.2.1', '(1,2)');
CREATE TABLE logs (n integer) PARTITION BY RANGE (n);
CREATE TABLE logs_1 PARTITION OF logs FOR VALUES FROM (0) TO (9);
INSERT INTO logs VALUES (1);
"""


@pytest.fixture(scope="module")
def server():
    """The folder of the Unix socket of a new PostgreSQL server, which listens nowhere else."""
    psycopg = pytest.importorskip("psycopg")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        pytest.skip("Debian's package of PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are private, and long.
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [installed[-1].with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-Uann", "-Ascram-sha-256", "--pwfile=password", "--no-sync", "-EUTF8")
        run("pg_ctl", "start", "-llog", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            with psycopg.connect(_make_url(folder)) as connection:
                connection.execute(TABLES + POSTGRESQL_TABLES)
            yield folder
        finally:
            run("pg_ctl", "stop", "-mimmediate")


def _make_url(folder, password=PASSWORD):
    return f"postgresql://ann:{password}@/postgres?host={folder}"


@pytest.fixture
def sqlite_file(tmp_path):
    path = tmp_path / "a b?#.data"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(TABLES)
    return path


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request):
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_file")
    return _make_url(request.getfixturevalue("server"))


def test_declared_keys_are_taken_and_the_rest_are_found(address, monkeypatch, caplog):
    monkeypatch.setattr(sql, "BATCH_ROWS", 1)
    caplog.set_level(logging.INFO, "gcnkit")
    assert is_database(address)
    database = open_database(address)
    visits = database.tables["visits"]
    assert visits.schema.references == {"by %": GROUP, "contact": GROUP, "p+q": "slots"}
    assert {column: list(rows) for column, rows in visits.parents.items()} == {
        "by %": [1, BLANK, 0],
        "contact": [0, BLANK, 1],
        "p+q": [1, 0, BLANK],
    }
    assert visits.times[2] == 2 * DAY and visits.cells["price"].to_pylist() == [1, None, 2.5]
    notes = database.tables["notes"].schema
    assert (notes.time, notes.references) == ("created_at", {"visit_id": "visits"})
    assert PASSWORD not in caplog.text + database.name + visits.cells.name
    like = {name: table.schema for name, table in database.tables.items()}
    assert list(open_database(address, like=like).tables["visits"].parents["contact"]) == [0, -1, 1]


def test_nothing_can_be_written(address):
    with pytest.raises(InputError, match=r"read-?only"), connecting(address) as connection:
        connection.exec_driver_sql("DELETE FROM visits")


def test_the_types_and_partitions_of_postgresql(server):
    tables = open_database(_make_url(server)).tables
    assert "logs_1" not in tables and len(tables["logs"]) == 1
    kinds = tables["kinds"]
    assert kinds.times[0] == DAY and "pic" not in kinds.cells.columns
    assert kinds.keys.to_pylist() == ["00000000-0000-0000-0000-000000000001"]


def test_all_tables_are_read_as_of_one_moment(server, monkeypatch):
    writer = sa.create_engine(_make_url(server), poolclass=sa.NullPool)
    tidy = sql.tidy

    def write_and_tidy(*arguments):
        with writer.begin() as connection:
            connection.exec_driver_sql("INSERT INTO logs VALUES (2)")
        return tidy(*arguments)

    monkeypatch.setattr(sql, "tidy", write_and_tidy)
    rows = len(open_database(_make_url(server)).tables["logs"])
    with writer.begin() as connection:
        assert connection.exec_driver_sql("DELETE FROM logs WHERE n = 2").rowcount > 1
    assert rows == 1


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ann:{secret}@/postgres?host={folder}",
        "postgres://ann@/postgres?password={secret}&host={folder}",
        "postgresql://ann:x@{secret}@/postgres?host={folder}",
        "postgresql://ann:{secret}@/postgres?host={folder}/none",
        "nosuch://ann:{secret}@/postgres",
    ],
)
def test_no_error_shows_the_password(server, form):
    secret = "wr0ng"
    with pytest.raises(InputError) as caught:
        open_database(form.format(secret=secret, folder=server))
    shown = "".join(traceback.format_exception(caught.value))
    assert secret not in shown and "***" in shown


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://u:a/b@c:d@h:1/n", "postgresql://u:***@h:1/n"),
        ("mysql://h/n?a=1&PWD=x&y&b=2", "mysql://h/n?a=1&PWD=***&b=2"),
        ("mssql:///?odbc_connect=UID%3Du%3BPWD%3Dx", "mssql:///?odbc_connect=***"),
        (Path("postgresql://u:x@h/n"), "postgresql:/u:***@h/n"),
        ("data/a:b@c", "data/a:b@c"),
    ],
)
def test_secrets_are_hidden(url, shown):
    assert without_password(url) == shown


def test_a_missing_driver_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r'pip install "psycopg\[binary\]"'):
        open_database(_make_url(tmp_path))


def test_a_missing_or_damaged_file_is_explained_and_not_made(sqlite_file, tmp_path):
    with pytest.raises(InputError, match="is not a file"):
        open_database(f"sqlite:///{tmp_path}/none.db")
    assert not (tmp_path / "none.db").exists()
    sqlite_file.write_bytes(sqlite_file.read_bytes()[:200])
    with pytest.raises(InputError, match="can't be read"):
        open_database(sqlite_file)


def test_a_reference_follows_its_parents_declared_key_only(sqlite_file):
    visits = open_database(sqlite_file, {GROUP: {"key": False}}).tables["visits"]
    assert visits.schema.references == {"p+q": "slots"}


def test_a_model_of_a_server_holds_no_password_and_predicts_from_it(server, tmp_path, caplog):
    tables = shop_tables()
    engine = sa.create_engine(_make_url(server).replace("postgresql", "postgresql+psycopg"))
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("CREATE DATABASE shop")
    shop = sa.create_engine(engine.url.set(database="shop"))
    for name, rows in tables.items():
        rows.to_sql(name, shop, index=False)
    engine.dispose()
    shop.dispose()
    url = _make_url(server).replace("/postgres?", "/shop?")
    with caplog.at_level(logging.INFO, "gcnkit"):
        data = gcnkit.read(url, table="customers", future="any:orders", horizon="90d")
        model = gcnkit.fit(data, epochs=2, hidden=8, out=tmp_path / "model")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "model/report.html" in files
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in caplog.text
    assert model.predict(url).equals(model.predict(tables))
