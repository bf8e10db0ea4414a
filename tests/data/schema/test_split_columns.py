import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import InputError

PART = np.array([0, 0, 0, 0, 1, 1, 2, 2, 2, -1])
NODES = pd.DataFrame({"id": range(10), "size": np.linspace(0, 1, 10), "label": [0, 1] * 5})
EDGES = pd.DataFrame({"source": range(9), "target": range(1, 10)})


@pytest.mark.parametrize(
    "names",
    [
        ("train_mask", "val_mask", "test_mask"),
        ("Is Train", "Is Valid", "Is Test"),
        ("training", "validation", "testing"),
    ],
)
@pytest.mark.parametrize("spelled", [bool, int, lambda mark: "yes" if mark else ""])
def test_masks_are_the_split_and_no_features(names, spelled):
    masks = {name: [spelled(part == k) for part in PART] for k, name in enumerate(names)}
    graph = gcnkit.read(NODES.assign(**masks), edges=EDGES)
    assert graph.split.tolist() == PART.tolist() and graph.features.table.columns == ["size"]


def test_one_mask_parts_its_rows_from_the_rest():
    for mask in {"train_mask": PART == 0}, {"test_mask": PART != 0}:
        assert gcnkit.read(NODES.assign(**mask), edges=EDGES).split.tolist() == [0] * 4 + [2] * 6


def test_split_takes_one_of_several_sets_of_masks():
    nodes = NODES.assign(train_mask_0=PART == 0, train_mask_1=PART == 2)
    graph = gcnkit.read(nodes, edges=EDGES, split=1)
    assert (graph.split == 0).tolist() == (PART == 2).tolist()
    assert graph.features.table.columns == ["size"]


def test_a_column_of_parts_is_the_split_under_any_name():
    nodes = NODES.assign(subset=np.array(["Train", "Val", "Test", ""])[PART])
    assert gcnkit.read(nodes, edges=EDGES).split.tolist() == PART.tolist()


def test_facts_that_are_named_like_parts_stay_features():
    graph = gcnkit.read(NODES.assign(train=PART == 0, bus=PART == 1), edges=EDGES)
    assert graph.examples.split is None and graph.features.table.columns == ["size", "train", "bus"]


def test_a_row_in_two_parts_is_refused():
    with pytest.raises(InputError, match=r'row 4: "test_mask" marks a row that is in train'):
        gcnkit.read(NODES.assign(train_mask=PART == 0, test_mask=NODES["id"] >= 3), edges=EDGES)
