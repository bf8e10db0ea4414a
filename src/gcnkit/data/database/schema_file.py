"""The schema as TOML: a section for each table, which says as much or as little as it likes."""

import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import tomli_w

from gcnkit.atomic import expand_home, new_file
from gcnkit.data.cells.conventions import Kind
from gcnkit.data.cells.table import Table
from gcnkit.data.database.records import Database, TableSchema
from gcnkit.data.io.files import as_list, as_path, read_text, reading
from gcnkit.data.schema.names import plain
from gcnkit.errors import InputError, quote, quote_all

_FORMS = {
    "key": 'key = "order_id", or key = false for none',
    "time": 'time = "placed", or time = false for none',
    "references": 'references = { customer_id = "customers" }, or references = {} for none',
    "ignore": 'ignore = ["note"], or ignore = true for the whole table',
    "columns": f'columns = {{ zip = "category" }}, with these kinds: {", ".join(get_args(Kind))}',
}
_HEADING = """\
# Edit this, and pass it with --schema. What is deleted here is guessed again.
# key = false and time = false say that a table has none. ignore = true leaves a table out.
# ignore = ["note"] leaves columns out. columns = { zip = "category" } says what they hold.

"""


@dataclass(frozen=True)
class Declaration:
    """What is said of one table. The rest is left to be guessed."""

    schema: TableSchema = field(default_factory=TableSchema)
    settled: frozenset[str] = frozenset()  # The fields of ``schema`` that are final.
    is_left_out: bool = False

    def override(self, other: "Declaration") -> "Declaration":
        changes = {name: getattr(other.schema, name) for name in other.settled}
        is_left_out = other.is_left_out or (self.is_left_out and "ignore" not in other.settled)
        schema = replace(self.schema, **changes)
        return Declaration(schema, self.settled | other.settled, is_left_out)


def read_declarations(schema: Any, tables: Collection[str]) -> dict[str, Declaration]:
    """``schema`` is a TOML file, or a dict of that form. ``tables`` names those that exist."""
    place = "The schema"
    if (path := as_path(schema)) is not None:
        place = str(path)
        with reading(path, tomllib.TOMLDecodeError):
            schema = tomllib.loads(read_text(path))
    if not isinstance(schema, Mapping):
        raise InputError(f"--schema is a {type(schema).__name__}.\nGive a TOML file, or a dict.")
    return {
        require_table(str(name), tables, place): _read_section(section, str(name), tables, place)
        for name, section in schema.items()
    }


def require_table(name: str, tables: Collection[str], named_by: str) -> str:
    """The table of this name, whatever its letter case and spacing."""
    alike = [name] if name in tables else [one for one in tables if plain(one) == plain(name)]
    if len(alike) != 1:
        raise InputError(
            f"{named_by} names the table {quote(name)}, which is not in the data.\n"
            f"The tables are {quote_all(sorted(tables), 20)}."
        )
    return alike[0]


def resolve_columns(schema: TableSchema, table: Table) -> TableSchema:
    """The schema with its columns spelled as in the table, which must have them all."""

    def require(column: str, purpose: str) -> str:
        return table.require(column, f"named in the schema as {purpose}")

    return replace(
        schema,
        key=schema.key and require(schema.key, "its key"),
        time=schema.time and require(schema.time, "its time"),
        references={require(c, "a reference"): to for c, to in schema.references.items()},
        ignore=tuple(require(column, "one to ignore") for column in schema.ignore),
        columns={require(c, f"a {kind}"): kind for c, kind in schema.columns.items()},
    )


def write_schema(database: Database, path: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write the schema in full, so that nothing is guessed when it is read back."""
    target = expand_home(path)
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists already.\nName another file, or pass --overwrite.")
    sections = [_write_section(name, table.schema) for name, table in database.tables.items()]
    sections += [f"[{_spell_key(name)}]\nignore = true\n" for name in database.left_out]
    with new_file(target) as staged:
        staged.write_text(_HEADING + "\n".join(sections), encoding="utf-8")


def _read_section(section: Any, name: str, tables: Collection[str], place: str) -> Declaration:
    if not isinstance(section, Mapping):
        raise InputError(
            f"{place}: {quote(name)} is not a section.\n"
            'Write a line such as [orders], and key = "order_id" below it.'
        )
    fields: dict[str, Any] = {}
    for setting, value in section.items():
        if setting not in _FORMS:
            raise InputError(
                f"{place}: the table {quote(name)} has the unknown setting {quote(setting)}.\n"
                f"The settings are {quote_all(list(_FORMS))}."
            )
        if not _has_form(setting, value):
            raise InputError(
                f"{place}: {setting} of the table {quote(name)} is {quote(value)}.\n"
                f"Write {_FORMS[setting]}."
            )
        if setting == "references":
            fields[setting] = {c: require_table(to, tables, place) for c, to in value.items()}
        elif setting == "ignore":
            fields[setting] = () if isinstance(value, bool) else tuple(as_list(value))
        else:
            fields[setting] = dict(value) if setting == "columns" else value or None
    return Declaration(TableSchema(**fields), frozenset(fields), section.get("ignore") is True)


def _has_form(setting: str, value: Any) -> bool:
    if setting in ("key", "time"):
        return value is None or value is False or isinstance(value, str)
    if setting == "ignore":
        return isinstance(value, bool) or all(isinstance(name, str) for name in as_list(value))
    if not isinstance(value, Mapping):
        return False
    are_texts = all(isinstance(text, str) for pair in value.items() for text in pair)
    return are_texts and (setting == "references" or set(value.values()) <= set(get_args(Kind)))


def _write_section(name: str, schema: TableSchema) -> str:
    lines = [
        f"[{_spell_key(name)}]",
        f"key = {_spell_value(schema.key or False)}",
        f"time = {_spell_value(schema.time or False)}",
        f"references = {_spell_inline(schema.references)}",
    ]
    if schema.ignore:
        lines.append(f"ignore = [{', '.join(map(_spell_value, schema.ignore))}]")
    if schema.columns:
        lines.append(f"columns = {_spell_inline(schema.columns)}")
    return "\n".join(lines) + "\n"


def _spell_inline(pairs: Mapping[str, str]) -> str:
    """tomli-w would give these a section of their own, away from their table's other lines."""
    spelled = ", ".join(tomli_w.dumps({key: value}).strip() for key, value in pairs.items())
    return f"{{ {spelled} }}" if pairs else "{}"


def _spell_key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _spell_value(value: str | bool) -> str:
    return tomli_w.dumps({"a": value}).removeprefix("a = ").strip()
