"""A read-only connection, which sees the whole database as of one moment."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from gcnkit.atomic import expand_home
from gcnkit.data.database.sources.urls import has_bare_at_sign, hide_secrets, without_password
from gcnkit.errors import InputError
from gcnkit.keywords import keep_verbatim

_MYSQL_SNAPSHOT = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
)
_SNAPSHOTS = {
    "sqlite": ("BEGIN",),
    "postgresql": (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "SET LOCAL TIME ZONE 'UTC'",
    ),
    "mysql": _MYSQL_SNAPSHOT,
    "mariadb": _MYSQL_SNAPSHOT,
    "oracle": ("SET TRANSACTION READ ONLY",),
}
_PACKAGES = {
    "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
}
_FORM = "Write it as postgresql://user:password@host/name"


@contextmanager
def connecting(address: str | Path) -> Iterator[sa.Connection]:
    """``address`` is a URL or a SQLite file. Nothing is ever committed."""
    name = keep_verbatim(without_password(address))
    try:
        with _create_engine(address, name).connect() as connection:
            for statement in _SNAPSHOTS.get(connection.dialect.name, ()):
                connection.exec_driver_sql(statement)
            yield connection
    except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
        said = hide_secrets(str(getattr(error, "orig", None) or error), str(address))
        cause = keep_verbatim(" ".join(said.split()).rstrip("."))
        remedy = "Check the address and the password, and that this user may read the tables."
        if isinstance(address, Path) or address.startswith("sqlite"):
            remedy = "Check the file, or export it again."
        raise InputError(f"{name} can't be read: {cause}.\n{remedy}") from None


def _create_engine(address: str | Path, name: str) -> sa.Engine:
    if isinstance(address, Path):
        return _create_sqlite_engine(address)
    url = _parse_url(address, name)
    if url.get_backend_name() == "sqlite":
        return _create_sqlite_engine(expand_home((url.database or "").removeprefix("file:")))
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        raise InputError(
            f"{name}: SQLAlchemy doesn't know this kind of database.\n"
            f"{_FORM}, or install the package with its dialect."
        ) from None
    except ImportError as error:
        package = _PACKAGES.get(error.name or "", error.name or url.get_driver_name())
        raise InputError(
            f"{name} needs a driver that is not installed.\nRun: pip install {package}"
        ) from None


def _parse_url(address: str, name: str) -> sa.URL:
    if has_bare_at_sign(address):
        raise InputError(f"The password of {name} has an @ in it.\nWrite that as %40.")
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        # Without an @, what follows the colon may be a password that isn't known for one.
        raise InputError(f"The database's URL can't be read.\n{_FORM}.") from None
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _create_sqlite_engine(path: Path) -> sa.Engine:
    if not path.is_file():
        raise InputError(f"{path} is not a file.\nGive the path of a SQLite database.")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        # SQLite stores whatever bytes it is given as text.
        connection.text_factory = lambda text: text.decode(errors="replace")
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
