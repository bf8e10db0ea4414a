import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.inspection import inspect

ROWS = np.arange(300)
EDGES = pd.DataFrame({"source": ROWS[1:], "target": ROWS[:-1]})


def read(task=None, label=None, **columns):
    nodes = pd.DataFrame({"id": ROWS, **columns})
    return gcnkit.read(nodes, edges=EDGES, label=label or list(columns), task=task)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (ROWS % 7 * 5, "classify"),
        (ROWS % 40, "classify"),
        (ROWS % 2 + 0.5, "classify"),
        ([f"0{k % 30}" for k in ROWS], "classify"),
        (ROWS % 9 / 2, "regress"),
        (18 + ROWS % 60, "regress"),
        (ROWS**2, "regress"),
        (ROWS, "regress"),
    ],
)
def test_the_task_is_inferred_and_said(values, task, caplog):
    with caplog.at_level("INFO", "gcnkit"):
        assert read(y=values).labels.task == task
    assert f"Task: {task}, since" in caplog.text


def test_the_task_can_be_named():
    assert read("regress", y=ROWS % 3).labels.values[:4].tolist() == [0, 1, 2, 0]
    assert len(read("classify", y=18 + ROWS % 60).labels.classes) == 60
    with pytest.raises(InputError, match=r'row 1: "y" holds numbers, but this cell is "red"'):
        read("regress", y=["red", "blue"] * 150)
    with pytest.raises(InputError, match="--task is"):
        read("cluster", y=ROWS)


def test_a_quantity_is_read_as_people_write_it():
    cells = ["n/a", *(f"{k}.200,50 €" for k in ROWS[1:])]
    assert read(y=cells).labels.values[:3] == pytest.approx([np.nan, 1200.5, 2200.5], nan_ok=True)
    with pytest.raises(InputError, match='row 3: "y" holds numbers, but this cell is "ask"'):
        read(y=[*cells[:2], "ask", *cells[3:]])


def test_several_labels_are_flags():
    labels = read(p=["yes", "no", ""] * 100, q=[0, 1, 1] * 100).labels
    assert (labels.task, labels.values[:3].tolist()) == ("multilabel", [[1, 0], [0, 1], [-1, 1]])
    with pytest.raises(InputError, match=r'(?s)row 3: "q" is 2.*one --label'):
        read(p=ROWS % 2, q=ROWS % 3)
    with pytest.warns(DataWarning, match='a blank in "p" means unknown'):
        read(p=["1", ""] * 150, q=ROWS % 2)


def test_a_matrix_of_labels_is_flags_unless_each_row_has_one(write):
    def labels(y):
        np.savez("graph.npz", edges=EDGES.to_numpy().T, y=y)
        return gcnkit.read("graph.npz").labels

    assert labels(np.eye(3)[ROWS % 3]).codes[:4].tolist() == [0, 1, 2, 0]
    assert labels(np.tri(3)[ROWS % 3]).names == ["y0", "y1", "y2"]
    assert labels(ROWS[:, None] / 7).task == "regress"


def test_a_column_that_copies_a_quantity_or_a_flag_is_named():
    y = np.random.default_rng(0).normal(size=300)
    with pytest.warns(DataWarning, match='"double" gives the label away'):
        inspect(read(label="y", y=y, double=2 * y, other=y[::-1]), 0)
    with pytest.warns(DataWarning, match='"copy" gives the label away'):
        inspect(read(label=["p", "q"], p=y > 0, q=y[::-1] > 0, copy=y[::-1] > 0), 0)


def test_a_constant_quantity_is_refused():
    with pytest.raises(InputError, match="the same in all training rows"):
        gcnkit.fit(read("regress", y=1.5))
