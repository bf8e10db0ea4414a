import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

from gcnkit.data.cells.table import Part, Table
from gcnkit.data.datasets import NodeDataset
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.model.storage.digest import digest_data

MOMENTS = [datetime.datetime(2024, 1, day, tzinfo=datetime.UTC) for day in (1, 2)]
# Two different values of each type.
VALUES = {
    pa.int8(): [1, 2],
    pa.float64(): [1.0, 1 + 1e-15],
    pa.bool_(): [True, False],
    pa.string(): ["ab", "a"],
    pa.large_string(): ["", "a"],
    pa.string_view(): ["ab", "a"],
    pa.binary(2): [b"ab", b"ac"],
    pa.decimal128(5, 2): [decimal.Decimal("1.10"), decimal.Decimal("1.11")],
    pa.date32(): [moment.date() for moment in MOMENTS],
    pa.timestamp("ns", "Europe/Paris"): MOMENTS,
    pa.time64("ns"): [1, 2],
    pa.duration("s"): [1, 2],
    pa.dictionary(pa.int8(), pa.string()): ["a", "b"],
    pa.list_(pa.float32()): [[1, 2], [1, None]],
    pa.list_(pa.string(), 1): [["a"], ["b"]],
    pa.struct({"a": pa.int8()}): [{"a": 1}, {"a": 2}],
    pa.map_(pa.string(), pa.int8()): [[("a", 1)], [("a", 2)]],
}


def digest(*chunks, name="nodes.csv"):
    column, ends = pa.chunked_array(chunks), np.zeros(1, np.int32)
    table = Table(pa.table({"value": column}), (Part(name, np.arange(len(column))),))
    ids = pa.chunked_array([["a", "b", "c"]])
    examples = Examples.of_each(len(ids))
    edges, features = Edges(ends, ends), Rows(table)
    return digest_data(
        NodeDataset(name=name, ids=ids, edges=edges, features=features, examples=examples)
    )


@pytest.mark.parametrize("kind", VALUES, ids=str)
def test_the_values_and_their_order_count_but_not_chunks_or_the_files_name(kind):
    a, b = VALUES[kind]
    rows = [a, b, None], [b, a, None], [a, None, b], [a, a, None], [None, None, None]
    digests = [digest(pa.array(values, kind)) for values in rows]
    assert len(set(digests)) == len(rows)
    longer = pa.array([b, a, b, None], kind)
    assert digest(longer[1:2], longer[2:], name="moved.csv") == digests[0]
