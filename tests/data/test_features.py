import json
import logging
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.features.encoder import Encoder, fit_encoder
from gcnkit.data.graph import Rows
from gcnkit.data.labels import Classes
from gcnkit.data.matrices import dense
from gcnkit.data.tables.numbers import read_numbers
from gcnkit.data.tables.sources import read_table

ROWS = 60
TRAIN, LABELS = np.arange(40), np.arange(ROWS) % 2
rng = np.random.default_rng(0)


def encoded(columns, train=TRAIN, labels=LABELS):
    nodes = pd.DataFrame(columns)
    edges = pd.DataFrame({"source": ["n0"], "target": ["n1"]})
    graph = gcnkit.read(nodes.assign(id=[f"n{k}" for k in range(len(nodes))]), edges=edges)
    return fit_encoder(graph, train, None if labels is None else Classes(labels, []))


def fitted(**columns):
    found = encoded(columns)
    return found.encoder, dense(found.matrix)


def encode(encoder, **columns):
    """New rows, by the encoder as a model folder gives it back."""
    table, stored = read_table(pd.DataFrame(columns), "node"), json.dumps(encoder.to_json())
    return dense(Encoder.from_json(json.loads(stored)).encode(Rows(table), len(table), ""))


def test_numbers_are_scaled_by_the_training_rows():
    values = np.append(rng.normal(5e6, 1e6, 40), np.full(20, 9e9))
    _, x = fitted(money=values)
    assert (x[:40].mean(), x[:40].std()) == pytest.approx((0, 1), abs=1e-5)


def test_a_blank_is_imputed_and_said(caplog):
    with caplog.at_level(logging.INFO):
        _, x = fitted(age=["", "n/a", *map(str, rng.normal(40, 9, ROWS - 2))], same=1)
    assert x[:2, 0].tolist() == [0, 0]
    assert re.search("imputed with the training rows' mean.*age", caplog.text)


def test_each_kind_of_column_gets_its_use():
    encoder, x = fitted(
        flag=rng.integers(2, size=ROWS),
        colour=rng.choice(["red", "Red. ", "blue"], ROWS),
        area=rng.choice(["02134", "90210"], ROWS),
        zip_code=rng.choice([10001, 90210], ROWS),
        open=rng.random(ROWS) < 0.5,
        email=[f"u{k}@example.org" for k in range(ROWS)],
        row=range(ROWS),
        account_id=rng.permutation(10**6)[:ROWS],
        same=3,
        empty="",
    )
    assert encoder.feature_names == [
        *["flag", "colour=blue", "colour=red", "area=02134", "area=90210"],
        *["zip_code=10001", "zip_code=90210", "open"],
    ]
    assert set(np.unique(x)) == {0, 1}


LEAKS = {
    "a copy": lambda y: np.array(list("abc"))[y],
    "finer classes": lambda y: [f"{k}-{rng.integers(20)}" for k in y],
    "a number": lambda y: y + rng.random(len(y)),
    "a number, wrong now and then": lambda y: np.where(rng.random(len(y)) < 0.01, 0, y),
    "a flag for one class": lambda y: y == 1,
    "being blank": lambda y: np.where(y == 2, np.nan, rng.normal(size=len(y))),
    "a word": lambda y: [f"filed under {'xyz'[k]} as {rng.integers(10**6)}" for k in y],
    "a one-hot vector": lambda y: list(np.eye(3)[y]),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_column_that_gives_the_label_away_is_named(leak):
    labels = np.sort(rng.integers(3, size=600))
    with pytest.warns(DataWarning, match='"odd" gives the label away'):
        encoded({"odd": leak(labels)}, np.arange(600), labels)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02]])
def test_good_or_useless_columns_give_nothing_away_in_a_sorted_file(shares):
    labels = np.sort(rng.choice(2, 2000, p=shares))
    columns = {"good": 2 * labels + rng.normal(size=2000), "usual": rng.random(2000) < 0.995}
    columns["town"] = [f"t{k}" for k in rng.integers(900, size=2000)]
    assert "away" not in str(encoded(columns, np.arange(2000), labels).uses)


def test_a_stray_word_among_numbers_is_a_blank_with_a_warning():
    with pytest.warns(DataWarning, match='row 60: "old" in "age" is no number'):
        _, x = fitted(age=[*map(str, rng.random(ROWS - 1)), "old"])
    assert x[-1, 0] == 0 and x[:40].std() == pytest.approx(1)


def test_a_column_of_numbers_and_words_is_not_left_out_quietly():
    with pytest.warns(DataWarning, match='"size" mixes numbers'):
        fitted(size=[f"{k}{'kg' * (k % 2)}" for k in range(ROWS)])


def test_one_letter_in_two_unicode_forms_is_one_category():
    encoder, _ = fitted(town=rng.choice(["Caf\u00e9", "cafe\u0301", "bar"], ROWS))
    assert len(encoder.feature_names) == 2


def test_real_features_are_not_left_out():
    amounts = ["012", *map(str, rng.random(ROWS - 1))]
    ages = [str(age) if age > 30 else "unknown" for age in rng.integers(20, 70, ROWS)]
    ticks, posts = rng.choice(["1", ""], ROWS), rng.integers(500, size=ROWS)
    encoder, _ = fitted(amount=amounts, age=ages, num_post=posts, ticked=ticks)
    assert encoder.feature_names == ["amount", "age", "age is blank", "num_post", "ticked=1"]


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
@pytest.mark.filterwarnings("ignore:.*as in training")
def test_a_lone_new_cell_means_what_it_meant_in_training(trained, new):
    encoder, x = fitted(v=np.sort(np.resize(trained, ROWS)))
    alone = encode(encoder, v=[new])
    same = np.sort(np.resize(trained, ROWS)).tolist().index(trained[0])
    assert abs(alone - x[[same]]).sum() == 0


def numbers(*cells):
    return read_numbers(read_table(pd.DataFrame({"v": cells}), "node"), "v", "").tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-0.5"),
        ("+1.2345E3", "\N{MINUS SIGN}.5"),
        ("1234,5", "-0,5"),
        ("\uff11234\uff0e5", "\uff0d0.5"),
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


def test_an_unclear_column_follows_the_others_or_gets_a_warning():
    thousands = [
        f"{k // 1000}.{k % 1000:03}" if k > 999 else str(k) for k in rng.integers(3000, size=ROWS)
    ]
    _, x = fitted(v=thousands, share=[f"0,{k}" for k in rng.integers(99, size=ROWS)])
    assert np.corrcoef(x[:, 0], [int(v.replace(".", "")) for v in thousands])[0, 1] > 0.9999
    with pytest.warns(DataWarning, match="taken to mark decimals"):
        fitted(v=thousands)


@pytest.mark.parametrize("tail", ["lognormal", "one outlier"])
def test_heavy_tails_leave_the_usual_values_apart(tail):
    z = rng.normal(size=1000)
    values = np.exp(3 * z) if tail == "lognormal" else np.append(z[:-1] + 100, 1e12)
    found = encoded({"v": values}, np.arange(1000), None)
    x = found.matrix[:, 0]
    assert np.subtract(*np.quantile(x, [0.75, 0.25])) > 0.7 and abs(x).max() < 10
    assert (np.diff(x[np.argsort(values)]) >= 0).all()
    with pytest.warns(DataWarning, match="far from the values in training"):
        assert encode(found.encoder, v=[1e30]) < 12


def test_wide_sparse_columns_stay_sparse():
    counts = sp.csr_array(9 * rng.random((ROWS, 300)) * (rng.random((ROWS, 300)) < 0.05))
    frame = pd.DataFrame(
        {k: pd.arrays.SparseArray(v, fill_value=0.0) for k, v in enumerate(counts.toarray().T)}
    )
    x = encoded(frame, np.arange(ROWS), None).matrix
    assert sp.issparse(x) and x.nnz == counts.nnz


DAYS = pd.Timestamp("2019-03-01") + pd.to_timedelta(rng.integers(1500, size=ROWS), "D")


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"],
)
def test_dates_in_any_spelling(spelling):
    encoder, x = fitted(day=DAYS.strftime(spelling))
    np.testing.assert_allclose(x, fitted(day=DAYS)[1], atol=1e-6)
    assert np.corrcoef(x[:, 0], DAYS.map(pd.Timestamp.toordinal))[0, 1] > 0.9999
    unclear = np.flatnonzero((DAYS.day <= 12) & (DAYS.day != DAYS.month))[:1]
    np.testing.assert_array_equal(encode(encoder, day=DAYS.strftime(spelling)[unclear]), x[unclear])


def test_an_unclear_date_is_not_guessed():
    with pytest.raises(InputError, match=r'"01/02/2024" in "day" could have the day or the month'):
        fitted(day=np.resize(["01/02/2024", "03/04/2024"], ROWS))


def test_text_is_tf_idf():
    from sklearn.feature_extraction.text import TfidfVectorizer

    vocabulary = [f"Word{k}" for k in range(40)]
    text = [" ".join(rng.choice(vocabulary, 9)) + "." for _ in range(ROWS)]
    expected = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(text).toarray()
    np.testing.assert_allclose(fitted(text=text)[1], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("phrase", "term"),
    [
        ("中国好声音", "声音"),
        ("ภาษาไทย", "ไท"),
        ("हिन्दी भाषा", "हिन्दी"),
        ("ПРИВЕТ, мир", "привет"),
        ("مرحبا بالعالم", "مرحبا"),
    ],
)
def test_text_in_any_script(phrase, term):
    encoder, x = fitted(v=[f"{phrase if k % 3 else 'other words'} n{k}" for k in range(ROWS)])
    feature = x[:, encoder.feature_names.index(f"v has {term}")]
    assert (feature > 0).tolist() == [k % 3 > 0 for k in range(ROWS)]


@pytest.mark.parametrize("spell", [list, str, json.dumps, ";".join, ", ".join, "|".join])
def test_lists_of_tokens(spell):
    tags = [
        rng.choice(["jazz", "hip hop", "folk", "pop", "soul"], k % 3 + 1, False).tolist()
        for k in range(ROWS)
    ]
    encoder, x = fitted(v=list(map(spell, tags)))
    terms = sorted({tag for row in tags for tag in row})
    assert x.tolist() == [[term in row for term in terms] for row in tags]
    assert encode(encoder, v=[spell(["pop", "new"])]).tolist() == [[t == "pop" for t in terms]]


@pytest.mark.parametrize(
    "spell", [list, str, lambda v: str(v.tolist()), lambda v: ";".join(map(str, v))]
)
def test_vectors(spell):
    vectors = rng.normal(3, 2, (ROWS, 4)).round(4)
    encoder, x = fitted(v=list(map(spell, vectors)))
    np.testing.assert_allclose(x, (vectors - vectors[:40].mean(0)) / vectors[:40].std(0), atol=1e-5)
    with pytest.raises(InputError, match='row 2: "v" has 3 values, where 4'):
        encode(encoder, v=[spell(vectors[0]), spell(vectors[1, :3])])


def test_vectors_that_numpy_cut_short_are_not_used():
    with pytest.warns(DataWarning, match="cut short"):
        encoder, _ = fitted(v=[str(rng.random(2000)) for _ in range(ROWS)])
    assert not encoder.columns


def test_a_new_files_own_decimal_mark_comes_before_the_stored_one(write):
    def first_feature(encoder, path):
        table = read_table(path, "node")
        return dense(encoder.encode(Rows(table), 1, ""))[0, 0]

    v, w = (np.char.mod("%.2f", rng.uniform(2, 4, ROWS)) for _ in range(2))
    points, commas = fitted(v=v, w=w)[0], fitted(v=np.char.replace(v, ".", ","), w=w)[0]
    expected = encode(points, v=[3.125], w=[3.0])[0, 0]
    pd.DataFrame({"v": [3.125], "w": [3]}).to_excel("new.xlsx", index=False)
    assert first_feature(commas, "new.xlsx") == expected
    assert first_feature(commas, write("new.csv", "v,w\n3.125,2.5\n")) == expected
    assert first_feature(points, write("new.csv", "v;w\n3,125;2,5\n")) == expected
    with pytest.warns(DataWarning, match="thousands, as in training|3125 in .v. is far") as said:
        first_feature(commas, write("new.csv", "v,w\n3.125,3\n"))
    assert len(said) == 2


def test_new_lists_may_be_spelled_in_another_way():
    tags = [rng.choice(["a, Inc", "b c", "d"], 2, False).tolist() for _ in range(ROWS)]
    for trained in tags, list(map(str, tags)):
        encoder, _ = fitted(v=trained)
        for new in ["a, Inc", "d"], "a, Inc;d", "d|a, Inc", "['a, Inc' 'd']", '["d","a, Inc"]':
            assert encode(encoder, v=[new]).tolist() == [[1, 0, 1]]
    with pytest.warns(DataWarning, match="knows none of the tokens"):
        encode(encoder, v=["x/y"])


def test_a_polars_column_of_lists():
    tags = [["a", "b"], ["b"], ["a"]] * 2
    pl = pytest.importorskip("polars")
    nodes = pl.DataFrame({"id": range(6), "tags": tags})
    graph = gcnkit.read(nodes, edges=pl.DataFrame({"from": [0], "to": [1]}))
    assert fit_encoder(graph, np.arange(6)).matrix[:3].tolist() == [[1, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize("spelling", ["%m/%d/%y", "%d-%b-%y", "%b %d, %y", "%d.%m.%y %H:%M"])
def test_years_of_two_digits(spelling):
    born = pd.Timestamp("1945-01-01") + pd.to_timedelta(rng.integers(25000, size=ROWS), "D")
    with pytest.warns(DataWarning, match="1940 to 2039"):
        _, x = fitted(born=born.strftime(spelling))
    np.testing.assert_allclose(x, fitted(born=born)[1], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "spell", "use"),
    [
        ("lines_of_code", str, "number"),
        ("price index", str, "number"),
        ("paid", str, "number"),
        ("v", "R$ {},50".format, "number"),
        ("v", "{}.5 zł".format, "number"),
        ("v", lambda k: f"{k % 90 + 1},{k % 100:02},{k % 1000:03}", "number"),
        ("v", lambda k: [k, k + 1], "vector"),
        ("v", lambda k: f"1.{k % 3}.{10 + k % 4}", "category"),
        ("customerid", str, "left out"),
        ("accountNumber", str, "left out"),
        ("contact", "+14155{:06}".format, "left out"),
    ],
)
def test_names_and_spellings_that_could_mislead(name, spell, use):
    values = rng.permutation(10**6)[:ROWS].tolist()
    assert encoded({name: list(map(spell, values))}).uses[name].startswith(use)


def test_a_quantity_with_a_unit_gets_a_warning():
    with pytest.warns(DataWarning, match='as in "40 kg"'):
        fitted(mass=[f"{40 + k} kg" for k in range(ROWS)])


def timed(nodes, past=TRAIN):
    edges = pd.DataFrame({"source": [0], "target": [1]})
    graph = gcnkit.read(nodes.assign(id=range(len(nodes))), edges=edges)
    return fit_encoder(graph, past[:30], None, past)


def test_later_rows_change_no_earlier_rows_features():
    early, late = slice(40), slice(40, None)
    nodes = pd.DataFrame(
        {
            "flag, then count": np.append(rng.integers(2, size=40), rng.integers(9, size=20)),
            "constant at first": np.append(np.ones(40), rng.random(20)),
            "empty at first": np.append(np.full(40, np.nan), rng.random(20)),
            "shop": np.append(rng.choice(["a", "b"], 40), rng.choice(["b", "c"], 20)),
            "tags": [f"t{k % 3};t{k // 8}" for k in range(ROWS)],
            "note": [f"word{k % 4} word{k // 6} and n{k}" for k in range(ROWS)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROWS) ** 1.5 // 1, "D"),
            "vector": list(np.append(rng.integers(2, size=(40, 5)), rng.random((20, 5)), axis=0)),
        }
    )
    whole, cut = timed(nodes), timed(nodes[early])
    assert whole.encoder == cut.encoder
    np.testing.assert_array_equal(dense(whole.matrix)[early], dense(cut.matrix))
    assert dense(whole.matrix)[late].any() and "shop=c" not in whole.encoder.feature_names


def test_only_past_nodes_get_a_feature_of_their_own():
    found = timed(pd.DataFrame(index=range(5)), past=np.array([1, 4]))
    assert dense(found.matrix).tolist() == [[0, 0], [1, 0], [0, 0], [0, 0], [0, 1]]
    assert found.encoder.identities == 2
