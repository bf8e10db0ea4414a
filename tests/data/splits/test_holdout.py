import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.holdout import Holdout


def split(codes, given=None, seed=0):
    labels = Classes(np.array(codes), ["a", "b", "c"])
    return Holdout(
        Examples.of_each(len(codes), label=labels, split=given), seed, "nodes.csv"
    ).split()


def grouped(tables, values, seed=0):
    nodes, edges = tables
    nodes = nodes.assign(by=values, label=nodes["label"].replace("", "physics"))
    return gcnkit.read(nodes, edges=edges, split_by="by").holdout(seed)


def test_each_class_is_split_60_20_20_by_the_seed():
    codes = np.repeat([0, 1, 2, -1], [100, 10, 5, 7])
    parts = split(codes)
    assert [np.bincount(parts[codes == k]).tolist() for k in range(3)] == [
        [60, 20, 20],
        [6, 2, 2],
        [3, 1, 1],
    ]
    assert (parts[codes == -1] == -1).all()
    assert (parts == split(codes)).all()
    assert (parts != split(codes, seed=1)).any()


def test_validation_is_carved_from_training_and_never_from_test():
    given = np.repeat([0, 2], 20).astype(np.int8)
    parts = split([0, 1] * 20, given)
    assert np.bincount(parts[:20]).tolist() == [16, 4]
    assert (parts[20:] == 2).all()


def test_a_class_of_one_is_trained_on_with_a_warning():
    with pytest.warns(DataWarning, match='one member only.*"c"'):
        assert split([0] * 5 + [1] * 5 + [2])[-1] == 0


@pytest.mark.parametrize(
    ("codes", "message"),
    [([1] * 9, 'only the class "b"'), ([-1] * 9, "no labels"), ([0, 1], "too few labels")],
)
def test_labels_that_cannot_be_learned_from(codes, message):
    with pytest.raises(InputError, match=message):
        split(codes)


DAYS = pd.Timestamp("2023-11-20") + pd.to_timedelta(np.arange(2000) * 7 % 100, "D")


@pytest.mark.parametrize(
    "spelled",
    [
        DAYS,
        DAYS.strftime("%d/%m/%Y"),
        DAYS.strftime("%b %d, %Y"),
        (DAYS - DAYS[0]).days.astype(str),
    ],
)
def test_a_split_by_dates_or_numbers_tests_on_the_latest(tables, spelled):
    parts = grouped(tables, spelled).split()
    assert np.bincount(parts).tolist() == [1200, 400, 400]
    assert DAYS[parts == 0].max() < DAYS[parts == 1].min()
    assert DAYS[parts == 1].max() < DAYS[parts == 2].min()


def test_a_split_by_text_keeps_equal_values_together(tables):
    teams = np.array([f"team {k % 37}" for k in range(2000)])
    parts, others = (grouped(tables, teams, seed).split() for seed in (0, 1))
    assert all(np.ptp(parts[teams == processes]) == 0 for processes in teams[:37])
    assert np.bincount(parts) == pytest.approx([1200, 400, 400], abs=60)
    assert (parts != others).any()


def test_a_group_with_most_rows_leaves_no_part_empty(tables):
    for years in [2020] * 1990 + [2021, 2022] * 5, [2020, 2021] * 5 + [2022] * 1990:
        assert (grouped(tables, years).split() == np.array(years) - 2020).all()
    with pytest.raises(InputError, match="too few different values"):
        grouped(tables, [2020, 2021] * 1000).split()


def test_a_blank_date_is_in_no_part(tables):
    with pytest.warns(DataWarning, match="blank in 1 labelled"):
        assert grouped(tables, DAYS.where(np.arange(2000) > 0)).split()[0] == -1


def test_the_column_to_split_by_is_no_feature_and_outranks_a_split_column(tables):
    nodes = tables[0].assign(by=DAYS, split="train")
    graph = gcnkit.read(nodes, edges=tables[1], split_by="BY")
    assert graph.examples.split is None and not {"by", "split"} & set(graph.features.table.columns)
    with pytest.raises(InputError, match="Pass one of them"):
        gcnkit.read(nodes, edges=tables[1], split_by="by", split="split")


def test_folds_test_each_labelled_row_once_and_keep_the_balance():
    codes = np.repeat([0, 1, -1], [100, 10, 7])
    folds, final = Holdout(
        Examples.of_each(len(codes), label=Classes(codes, ["a", "b"])), 0, "nodes.csv"
    ).folds(5)
    assert ((np.array(folds) == 2).sum(0) == (codes >= 0)).all()
    assert [np.bincount(codes[fold == 2]).tolist() for fold in folds] == [[20, 2]] * 5
    assert np.bincount(final[codes >= 0]).tolist() == [88, 22]


def test_folds_keep_groups_whole_and_never_train_on_the_future(tables):
    teams = np.array([f"team {k % 37}" for k in range(2000)])
    folds, _ = grouped(tables, teams).folds(4)
    assert ((np.array(folds) == 2).sum(0) == 1).all()
    assert all(np.ptp(fold[teams == processes]) == 0 for fold in folds for processes in teams[:37])
    for fold in grouped(tables, DAYS).folds(3)[0]:
        assert DAYS[fold == 0].max() < DAYS[fold == 1].min() <= DAYS[fold == 1].max()
        assert DAYS[fold == 1].max() < DAYS[fold == 2].min()
