"""Finding that a table's rows are the same things at several times, as customers are each month."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Table, as_text, is_plain
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.times import Times

MOST_COLUMNS = 50  # What names a thing stands near the front.
FEWEST = 10  # A pattern in fewer pairs of rows may be chance.
# In "c17_2024-03", "c17w3" and "2024-03/c17", the parts that may be the time.
_TIME_IN_ID = r"\d{4}([-/.]\d\d?){1,2}([T ][\d:]+)?", r"\d+$", r"^\d+"


def are_snapshots(table: Table, id_column: str, times: Times, edges: Edges) -> bool:
    dated = ~np.isnan(times.values)
    moments = np.full(len(dated), -1)
    _, moments[dated], sizes = np.unique(
        times.values[dated], return_inverse=True, return_counts=True
    )
    if len(sizes) < 2 or dated.sum() < 2 * len(sizes):
        return False
    things = _possible_things(table, id_column, times.column)
    return _are_chained(moments, edges) or any(_recur(keys, moments) for keys in things)


def _possible_things(table: Table, id_column: str, time_column: str) -> Iterator[pa.ChunkedArray]:
    ids = as_text(table[id_column])
    for pattern in _TIME_IN_ID:
        yield pc.replace_substring_regex(ids, pattern, "")
    for column in table.columns[:MOST_COLUMNS]:
        kind = table[column].type
        is_key = is_plain(kind) and not pa.types.is_floating(kind) and not pa.types.is_null(kind)
        if is_key and column not in (id_column, time_column):
            yield table[column]


def _recur(keys: pa.ChunkedArray, moments: np.ndarray) -> bool:
    """Whether most keys recur, but not at one moment, where by chance many would."""
    codes = np.asarray(keys.combine_chunks().dictionary_encode().indices.fill_null(-1), np.int64)
    known = (codes >= 0) & (moments >= 0)
    codes, moments = codes[known], moments[known]
    if not len(codes):
        return False
    rows = np.bincount(codes)
    if 2 * rows[rows > 1].sum() < len(known) or np.count_nonzero(rows > 1) < FEWEST:
        return False
    together = np.unique(codes << 32 | moments, return_counts=True)[1]
    by_chance = _pairs(rows) * _pairs(np.bincount(moments)) / _pairs(np.array([len(codes)]))
    return bool(by_chance >= FEWEST and _pairs(together) <= 0.02 * by_chance)


def _pairs(sizes: np.ndarray) -> float:
    return float(sizes @ (sizes - 1.0) / 2)


def _are_chained(moments: np.ndarray, edges: Edges) -> bool:
    """Whether the edges between times join each row to one row of the next time."""
    gaps = moments[edges.target] - moments[edges.source]
    crossing = (gaps != 0) & (moments[edges.source] >= 0) & (moments[edges.target] >= 0)
    if not crossing.any() or np.mean(np.abs(gaps[crossing]) == 1) < 0.9:
        return False
    forward = edges.flip(gaps < 0).select(crossing)
    steps = len(np.unique(forward.keys()))
    ends = min(len(np.unique(end)) for end in (forward.source, forward.target))
    is_one_to_one = ends >= 0.95 * steps
    return is_one_to_one and steps >= max(FEWEST, 0.4 * len(moments))
