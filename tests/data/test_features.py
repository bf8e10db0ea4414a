import logging

import numpy as np
import pandas as pd
import pytest

from gcnkit import DataWarning, InputError
from gcnkit.data.features import fit_encoder
from gcnkit.data.numbers import read_numbers
from gcnkit.data.sources import read_tables

ROWS = 60
TRAIN, LABELS = np.arange(40), np.arange(ROWS) % 2
rng = np.random.default_rng(0)


def fitted(**columns):
    table = read_tables(pd.DataFrame(columns), "node")
    encoder = fit_encoder(table, TRAIN, LABELS)
    return encoder, encoder.encode(table)


def test_numbers_are_scaled_by_the_training_rows():
    values = np.append(rng.normal(5e6, 1e6, 40), np.full(20, 9e9))
    _, x = fitted(money=values)
    assert (x[:40].mean(), x[:40].std()) == pytest.approx((0, 1), abs=1e-5)


def test_a_blank_is_imputed_and_said(caplog):
    with caplog.at_level(logging.INFO):
        _, x = fitted(age=["", "n/a", *map(str, rng.normal(40, 9, ROWS - 2))], same=1)
    assert x[:2, 0].tolist() == [0, 0]
    assert 'imputed with the training rows\' mean: "age"' in caplog.text


def test_each_kind_of_column_gets_its_use():
    encoder, x = fitted(
        flag=rng.integers(2, size=ROWS),
        colour=rng.choice(["red", "Red ", "blue"], ROWS),
        area=rng.choice(["02134", "90210"], ROWS),
        zip_code=rng.choice([10001, 90210], ROWS),
        open=rng.random(ROWS) < 0.5,
        email=[f"u{k}@example.org" for k in range(ROWS)],
        row=range(ROWS),
        account_id=rng.permutation(10**6)[:ROWS],
        same=3,
        empty="",
    )
    assert [number.name for number in encoder.numbers] == ["flag"]
    assert {category.name: category.values for category in encoder.categories} == {
        "colour": ["blue", "red"],
        "area": ["02134", "90210"],
        "zip_code": ["10001", "90210"],
        "open": ["0", "1"],
    }
    assert set(np.unique(x.toarray())) == {0, 1}


def test_a_copy_of_the_label_is_named():
    with pytest.warns(DataWarning, match='"copy" gives the label away'):
        fitted(copy=np.array(["yes", "no"])[LABELS])


def test_a_stray_word_among_numbers_is_an_error():
    with pytest.raises(InputError, match=r'row 60: "age" holds numbers, but this cell is "old"'):
        fitted(age=[*map(str, rng.random(ROWS - 1)), "old"])


def test_a_column_of_numbers_and_words_is_not_left_out_quietly():
    with pytest.warns(DataWarning, match='"size" mixes numbers'):
        fitted(size=[f"{k}{'kg' * (k % 2)}" for k in range(ROWS)])


def test_one_letter_in_two_unicode_forms_is_one_category():
    encoder, _ = fitted(town=rng.choice(["Caf\u00e9", "cafe\u0301", "bar"], ROWS))
    assert len(encoder.categories[0].values) == 2


def test_real_features_are_not_left_out():
    amounts = ["012", *map(str, rng.random(ROWS - 1))]
    ages = [str(age) if age > 30 else "unknown" for age in rng.integers(20, 70, ROWS)]
    ticks, posts = rng.choice(["1", ""], ROWS), rng.integers(500, size=ROWS)
    encoder, _ = fitted(amount=amounts, age=ages, num_post=posts, ticked=ticks)
    assert encoder.feature_names == ["amount", "age", "num_post", "ticked=1"]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["6.500", "1.200,50", "7"], "6.500"),
        (["$6,500", "$1,234.50", "7"], "6,500"),
        (["6.500", "1.25", "7"], "6,5"),
        (["True", "False"], 1),
        (["94110.0", "x", "y"], 94110),
    ],
)
def test_a_lone_new_cell_means_what_it_meant_in_training(trained, new):
    encoder, x = fitted(v=np.sort(np.resize(trained, ROWS)))
    alone = encoder.encode(read_tables(pd.DataFrame({"v": [new]}), "node"), new=True)
    same = np.sort(np.resize(trained, ROWS)).tolist().index(trained[0])
    assert abs(alone - x[[same]]).sum() == 0


def numbers(*cells):
    return read_numbers(read_tables(pd.DataFrame({"v": cells}), "node"), "v", "").tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-0.5"),
        ("+1.2345E3", "\N{MINUS SIGN}.5"),
        ("1234,5", "-0,5"),
        ("$1,234.50", "($0.50)"),
        ("123450 %", "0.5-"),
        ("1,234.5", "-0.5"),
        ("1.234,5", "-0,5"),
        ("1\N{NO-BREAK SPACE}234,5", "-0,500"),
    ],
)
def test_spellings_of_numbers(cells):
    assert numbers(*cells) == [1234.5, -0.5]


def test_an_ambiguous_comma_is_not_guessed():
    with pytest.raises(InputError, match=r"row 2:.*decimals or thousands"):
        numbers("12", "1,234")
