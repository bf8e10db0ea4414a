import datetime
import decimal
from copy import copy
from dataclasses import fields, is_dataclass

import numpy as np
import pyarrow as pa
import pytest

from gcnkit.data.cells.table import Part, Table
from gcnkit.data.datasets import ClipDataset, LinkDataset, Motion, NodeDataset
from gcnkit.data.records.columns import Columns, Rows, Sides
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples, Groups
from gcnkit.data.records.labels import Classes, Flags, Quantities
from gcnkit.data.records.segments import Segments
from gcnkit.data.records.times import Times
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


def make_datasets():
    """Between them, they have every kind of record."""
    rows, ids = np.arange(2, dtype=np.int64), pa.chunked_array([["a", "b"]])
    table = Table(pa.table({"size": [0.5, None]}), (Part("nodes.csv", rows),))
    edges = Edges(rows, rows[::-1])
    shared = {"name": "data", "ids": ids, "edges": edges, "features": Rows(table)}
    times, groups = Times("day", rows / 2, are_dates=False), Groups("shop", rows, ordered=False)
    return {
        "nodes": NodeDataset(
            **shared,
            examples=Examples(rows, times, Classes(rows, ["no", "yes"]), group=groups),
            columns=Columns(id="id", label=["kind"]),
        ),
        "links": LinkDataset(
            **shared,
            examples=Examples(edges.ends(), label=Flags(rows[:, None], ["link"])),
            sides=Sides("user:", "item:"),
        ),
        "clips": ClipDataset(
            **shared,
            examples=Examples(rows, label=Quantities(rows / 4, ["speed"])),
            node_ids=ids,
            segments=Segments(rows),
            motion=Motion(["x"], coordinates=1, center=0, people=1),
            frame_times=rows,
        ),
    }


def test_the_digest_is_the_one_that_stored_runs_hold():
    """Were it to change, no checkpoint or study would resume."""
    assert {kind: digest_data(dataset)[:16] for kind, dataset in make_datasets().items()} == {
        "nodes": "ba4ed4e997ae3744",
        "links": "c6a918457dcddbe8",
        "clips": "9f3ae4a99ab283f4",
    }


def change_each_field(record):
    """Each field's name, at any depth, and a copy of the record with another value there."""
    for field in fields(record):
        value = getattr(record, field.name)
        if is_dataclass(value):
            changes = change_each_field(value)
        else:
            changes = [(field.name, {"other": "text"} if isinstance(value, dict) else ["other"])]
        for name, other in changes:
            changed = copy(record)
            object.__setattr__(changed, field.name, other)
            yield name, changed


@pytest.mark.parametrize("kind", ["nodes", "links", "clips"])
def test_every_field_counts_but_those_that_say_where_the_data_came_from(kind):
    dataset = make_datasets()[kind]
    before = digest_data(dataset)
    ignored = {name for name, other in change_each_field(dataset) if digest_data(other) == before}
    assert ignored == {"name", "arguments", "node_roles", "edge_roles", "parts"}
