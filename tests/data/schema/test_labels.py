from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.inspection import collect_facts
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.schema.label_columns import labels_like, read_labels

ROWS = np.arange(300)
EDGES = pd.DataFrame({"source": ROWS[1:], "target": ROWS[:-1]})


def read(task=None, label=None, options=None, **columns):
    nodes = pd.DataFrame({"id": ROWS, **columns})
    return gcnkit.read(nodes, edges=EDGES, label=label or list(columns), task=task, **options or {})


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
    with pytest.raises(InputError, match="task is"):
        read("cluster", y=ROWS)


def test_a_quantity_is_read_as_people_write_it():
    cells = ["n/a", *(f"{k}.200,50 €" for k in ROWS[1:])]
    assert read(y=cells).labels.values[:3] == pytest.approx([np.nan, 1200.5, 2200.5], nan_ok=True)
    with pytest.raises(InputError, match='row 3: "y" holds numbers, but this cell is "ask"'):
        read(y=[*cells[:2], "ask", *cells[3:]])


def test_several_labels_are_flags():
    labels = read(p=["yes", "no", ""] * 100, q=[0, 1, 1] * 100).labels
    assert (labels.task, labels.values[:3].tolist()) == ("multilabel", [[1, 0], [0, 1], [-1, 1]])
    with pytest.raises(InputError, match=r'(?s)row 3: "q" is 2.*one label='):
        read(p=ROWS % 2, q=ROWS % 3)
    ticks = {"p": ["1", ""] * 150, "q": ROWS % 2}
    with pytest.raises(InputError, match='"p" is 1 or blank'):
        read(**ticks)
    assert read(options={"columns": {"p": "flag"}}, **ticks).labels.values[1].tolist() == [-1, 1]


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
        gcnkit.inspect(read(label="y", y=y, double=2 * y, other=y[::-1]), 0)
    with pytest.warns(DataWarning, match='"copy" gives the label away'):
        gcnkit.inspect(read(label=["p", "q"], p=y > 0, q=y[::-1] > 0, copy=y[::-1] > 0), 0)


def test_a_constant_quantity_is_refused():
    with pytest.raises(InputError, match="the same in all training rows"):
        gcnkit.fit(read("regress", y=1.5))


@pytest.mark.parametrize("odd", ["unknown", "-", "NA", "null", "?", "-100", "-1", -100, -1.0])
def test_a_label_that_looks_like_a_blank_is_asked_about(odd):
    y = [type(odd)(0), type(odd)(1), odd] * 100
    with pytest.raises(InputError, match=r"(?s)could be a class.*na_values=.*classes="):
        read(y=y)
    blanked, kept = (read(options={flag: [odd]}, y=y).labels for flag in ("na_values", "classes"))
    assert (len(blanked.classes), blanked.known.sum()) == (2, 200)
    assert (len(kept.classes), kept.known.sum()) == (3, 300)


@pytest.mark.parametrize(
    "classes", [[-1, 1], [-2, -1, 0, 1, 2], ["a", "b", r"\N"], ["1", "1.0", "2"]]
)
def test_labels_that_settle_themselves(classes):
    labels = read(y=np.resize(classes, 300)).labels
    assert labels.names == [str(name) for name in classes if name not in (r"\N", "1.0")]


@pytest.mark.parametrize("twin", ["Cat", "cat.", "\uff43at"])
def test_classes_that_are_nearly_alike_are_asked_about(twin):
    with pytest.raises(InputError, match="differ only in letter case"):
        read(y=["cat", twin, "dog"] * 100)
    assert len(read(options={"classes": [twin]}, y=["cat", twin, "dog"] * 100).labels.names) == 3


def test_one_class_in_two_unicode_forms_is_one():
    assert read(y=["cafe\u0301", "caf\u00e9", "bar"] * 100).labels.names == ["bar", "caf\u00e9"]


def test_a_sentinel_among_quantities_or_many_classes_is_asked_about():
    for values, task in (ROWS / 7, "regress"), (ROWS % 40, "classify"):
        y = np.where(ROWS < 9, -999, values)
        with pytest.raises(InputError, match='na_values="-999"'):
            read(y=y)
        assert read(options={"na_values": "-999"}, y=y).labels.known.sum() == 291
        assert read(options={"classes": "-999"}, y=y).labels.task == task


def test_a_label_far_from_all_others_is_refused_with_its_row():
    with pytest.raises(InputError, match=r'row 7: "y" is 1e\+30'):
        read(y=np.where(ROWS == 6, 1e30, ROWS / 7))
    amounts = np.exp(5 * np.random.default_rng(0).normal(size=300)) * (ROWS % 3 == 0)
    assert read(y=amounts).labels.task == "regress"


def test_a_named_or_declared_kind_sets_the_task():
    assert read(options={"columns": {"y": "number"}}, y=ROWS % 3).labels.task == "regress"
    assert read(options={"columns": {"y": "category"}}, y=ROWS % 25 * 7).labels.task == "classify"
    assert read(y=[f"{k} kg" for k in ROWS]).labels.values[:2].tolist() == [0, 1]
    table = read_table(pd.DataFrame({"y": ROWS % 25 * 7}), "node")
    table = replace(table, parts=(replace(table.parts[0], declared_text=frozenset("y")),))
    assert len(read_labels(table, ["y"], None).classes) == 25


@pytest.mark.parametrize("spell", [";".join, "|".join, ", ".join, str, list])
def test_a_cell_may_hold_several_labels(spell):
    cells = [spell(["a", "b c"]), spell(["b c", "a"]), spell(["a"]), None]
    labels = read(y=cells * 75).labels
    assert labels.names == ["a", "b c"]
    assert labels.values[:4].tolist() == [[1, 1], [1, 1], [1, 0], [-1, -1]]
    new = read_table(pd.DataFrame({"y": [spell(["b c"]), cells[0]]}), "node")
    assert labels_like(labels, new, ["y"]).values.tolist() == [[0, 1], [1, 1]]
    with pytest.raises(InputError, match=r'row 1: "z" in "y" is none of the model'):
        labels_like(labels, read_table(pd.DataFrame({"y": [spell(["z"])]}), "node"), ["y"])


@pytest.mark.parametrize(
    "classes",
    [["Portland, OR", "Salem, OR"], ["R&amp;D", "Sales"], ["(0, 5]", "[5, 9]"], ["1,5", "1", "5"]],
)
def test_a_name_with_a_mark_in_it_is_one_class(classes):
    assert read("classify", y=["a;b", "b;a"] * 150).labels.names == ["a;b", "b;a"]
    assert read(y=np.resize(classes, 300)).labels.task != "multilabel"


def test_a_model_of_listed_labels_is_saved_and_evaluated(tmp_path):
    graph = read(label="y", y=["a;b", "b", "c;a"] * 100, x=np.sin(ROWS))
    gcnkit.fit(graph, epochs=2, preset="kipf").save(tmp_path / "m")
    new = pd.DataFrame({"id": [900, 901], "y": ["b;a", "c"], "x": 0.5})
    edges = pd.DataFrame({"source": [900, 901], "target": [0, 1]})
    assert gcnkit.load(tmp_path / "m").evaluate(new, edges)["rows"] == 2


def test_na_is_a_code_among_codes_where_blanks_are_empty():
    assert "NA" in read(y=["NA", "EU", "AS", "AF", "OC", ""] * 50).labels.names
    with pytest.raises(InputError, match='"NA" could be a class'):
        read(y=["NA", "EU", "AS", "AF", "OC"] * 60)


def test_a_databases_types_of_node_are_not_asked_about_their_own_properties():
    types = {":LABEL": np.where(ROWS % 2, "Film", "Actor")}
    with pytest.warns(DataWarning, match='type, which "age" give away'):
        collect_facts(read(label=":LABEL", age=np.where(ROWS % 2, np.nan, ROWS), **types), 0)
    with pytest.raises(InputError, match='"copy" gives the label away'):
        collect_facts(read(label=":LABEL", copy=ROWS % 2, **types), 0)


def test_labels_that_all_look_like_blanks_are_asked_about():
    with pytest.raises(InputError, match="could be a class"):
        read(y=["NA", "n/a", "-"] * 100)
