"""One table's columns as a narrow, dense matrix that can be summed. A blank number stays NaN."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from gcnkit.data.cells.table import Table
from gcnkit.data.database.records import DAY, DatabaseTable
from gcnkit.data.features.choice import Chooser, Column
from gcnkit.data.features.quantities import Date, Number
from gcnkit.data.features.scale import Scale
from gcnkit.data.features.terms import Category, Found, find_categories
from gcnkit.data.matrices import Matrix, dense
from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError
from gcnkit.runtime import scratch

MOST_TERMS = 32  # Of a category. The rarer ones count as blanks.
MOST_NAMED = 64  # A table of up to this many rows has a feature for each of its keys.
COMPONENTS = 64  # What anything wider, such as text, is projected to.
FITTED_ROWS = 50_000  # For the components.
COMMON_SHARE, MOST_COMMON = 0.1, 4  # A number that so many rows have, such as a status, is a flag.
MATRIX = "features"  # What the columns of a table's matrix are called.
# Numbers are summed in their own unit, and none is too far from the others.
_UNSCALED = Scale(spread=1e300)


@dataclass(frozen=True, eq=False)
class Block:
    """The features of one column; or, without one, of the table's matrix."""

    column: Column | None
    source_width: int  # Before any projection.
    common: tuple[float, ...] = ()
    basis: np.ndarray | None = None  # (source_width, components)

    @property
    def name(self) -> str:
        return MATRIX if self.column is None else self.column.name

    @property
    def is_date(self) -> bool:
        return isinstance(self.column, Date)

    @property
    def is_number(self) -> bool:
        return isinstance(self.column, Number | Date)

    @property
    def width(self) -> int:
        return self.source_width + len(self.common) if self.basis is None else self.basis.shape[1]

    def encode(self, table: DatabaseTable) -> np.ndarray:
        values = self._read(table)
        if self.basis is not None:
            projected = values @ self.basis
            return projected / np.linalg.norm(projected, axis=1, keepdims=True).clip(1e-12)
        values = dense(values)
        flags = [values[:, 0] == value for value in self.common]
        return np.column_stack([values, *flags]) if flags else values

    def _read(self, table: DatabaseTable) -> Matrix:
        column = self.column
        if column is None:
            if table.matrix is None or table.matrix.shape[1] != self.source_width:
                raise InputError(
                    f"{table.cells.name} was trained with a matrix of {self.source_width:,} "
                    "features.\nPut that beside the table, under the table's name."
                )
            return table.matrix
        name = table.cells.require(column.name, "which the model was trained on")
        if isinstance(column, Number):
            return column.read(table.cells, name).values[:, None]
        if isinstance(column, Date):
            return column.read(table.cells, name)[:, None]
        return column.encode(column.read(table.cells, name))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class TableEncoder:
    blocks: list[Block]

    @property
    def block_of_features(self) -> list[Block]:
        return [block for block in self.blocks for _ in range(block.width)]

    def encode(self, table: DatabaseTable) -> np.ndarray:
        x = scratch.large_array((len(table), len(self.block_of_features)))
        first = 0
        for block in self.blocks:
            x[:, first : first + block.width] = block.encode(table)
            first += block.width
        return x


def days_since(dates: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """A date column counts by how long ago it was, since its own value only grows."""
    return np.where(np.isfinite(moments), moments / DAY, np.nan)[:, None] - dates


def fit_table_encoder(
    table: DatabaseTable, seen: np.ndarray
) -> tuple[TableEncoder, dict[str, str]]:
    """From the rows ``seen`` alone. Also returns how each column is used, or why it is not."""
    blocks: list[Block] = []
    uses = {}
    cells = table.feature_cells
    if not len(seen):
        return TableEncoder([]), dict.fromkeys(cells.columns, "left out: no row is early enough")
    chooser = Chooser(cells, seen, has_times=True)
    for name in cells.columns:
        choice = chooser.choose(name)
        if isinstance(choice, str):
            uses[name] = f"left out: {choice}"
            continue
        blocks.append(_fit_block(*choice, seen))
        uses[name] = _describe_use(blocks[-1])
    if table.matrix is not None:
        blocks.append(Block(None, table.matrix.shape[1], basis=_fit_basis(table.matrix, seen)))
    if table.schema.key and 1 < len(seen) <= MOST_NAMED:
        blocks.append(_name_rows(table.cells, table.schema.key, seen))
    return TableEncoder(blocks), uses


def _fit_block(column: Column, cells: object, seen: np.ndarray) -> Block:
    if isinstance(column, Number):
        values = cells.values[seen]  # type: ignore[attr-defined]
        scale = column.scale if column.is_flag else _UNSCALED
        return Block(replace(column, scale=scale), 1, _find_common_values(values))
    if isinstance(column, Date):
        return Block(column, 1)
    if isinstance(column, Category) and isinstance(cells, Found):
        terms, _ = cells.among(seen).find_common(MOST_TERMS, least=1)
        return Block(replace(column, terms=terms), len(terms))
    values = column.encode(cells)  # type: ignore[arg-type]
    return Block(column, values.shape[1], basis=_fit_basis(values, seen))


def _find_common_values(values: np.ndarray) -> tuple[float, ...]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= 2:
        return ()
    ranked = np.argsort(-counts, kind="stable")[:MOST_COMMON]
    return tuple(distinct[ranked[counts[ranked] >= COMMON_SHARE * len(values)]].tolist())


def _fit_basis(values: Matrix, seen: np.ndarray) -> np.ndarray | None:
    """The leading singular vectors. Sparse columns are first weighed by their rarity."""
    if values.shape[1] <= COMPONENTS:
        return None
    from sklearn.preprocessing import normalize  # scikit-learn takes a second to import.
    from sklearn.utils.extmath import randomized_svd

    rows = values[sample(seen, FITTED_ROWS)]
    weights = np.ones(values.shape[1])
    if sp.issparse(rows):
        holders = np.asarray((rows != 0).sum(axis=0)).ravel()
        weights = 1 + np.log((1 + rows.shape[0]) / (1 + holders))
    weighed = normalize(rows @ sp.diags_array(weights))
    _, _, vectors = randomized_svd(weighed, min(COMPONENTS, *rows.shape), random_state=0)
    return (weights[:, None] * vectors.T).astype(np.float32)


def _name_rows(cells: Table, key: str, seen: np.ndarray) -> Block:
    terms, _ = find_categories(cells[key]).among(seen).find_common(MOST_NAMED, least=1)
    return Block(Category(key, terms), len(terms))


def _describe_use(block: Block) -> str:
    assert block.column is not None
    if block.is_date:
        return "date: how long ago"
    if block.is_number:
        return "number"
    if block.basis is not None:
        return f"{block.column.kind}: {block.width} components"
    return block.column.use
