import json
import logging
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.data.cells.dates import holds_dates
from gcnkit.data.cells.numbers import read_numbers
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.features.choice import Chooser
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.features.quantities import read_days
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.matrices import dense
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Classes
from gcnkit.model.storage.migrations import upgrade_manifest
from gcnkit.model.storage.schema import ENCODER

ROWS = 60
TRAIN, LABELS = np.arange(40), np.arange(ROWS) % 2
rng = np.random.default_rng(0)


def encoded(cells, train=TRAIN, labels=LABELS, **options):
    nodes = pd.DataFrame(cells)
    edges = pd.DataFrame({"source": ["n0"], "target": ["n1"]})
    graph = gcnkit.read(
        nodes.assign(id=[f"n{k}" for k in range(len(nodes))]), edges=edges, **options
    )
    return fit_encoder(graph, train, None if labels is None else Classes(labels, []))


def fitted(**columns):
    found = encoded(columns)
    return found.encoder, dense(found.matrix)


def encode(encoder, **columns):
    """New rows, by the encoder as a model folder gives it back."""
    table = read_table(pd.DataFrame(columns), "node")
    stored = json.dumps(ENCODER.write(encoder))
    return dense(ENCODER.read(json.loads(stored)).encode(Rows(table), len(table), ""))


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


EANS = [4006381333931, 5901234123457, 9780306406157, 5000112637922, 8711000530085, 36000291452]


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize(
    ("name", "values", "features"),
    [
        ("Strichcode_EU", EANS, 6),
        ("ISBN-13", [9780000000001 + 7 * k for k in range(6)], 6),
        ("product_sku", [5000 + 7 * k for k in range(6)], 6),
        ("bytes", [ean + 1 for ean in EANS], 1),
        ("units_per_sku", [5000 + 7 * k for k in range(6)], 1),
    ],
)
def test_barcodes_are_told_from_quantities(name, values, features, kind, tmp_path):
    nodes = pd.DataFrame({"id": range(ROWS), name: [kind(v) for v in values] * (ROWS // 6)})
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    for source in [tmp_path / "nodes.csv", *[nodes] * (kind is not str)]:
        graph = gcnkit.read(source, edges=pd.DataFrame({"source": [0], "target": [1]}))
        assert len(fit_encoder(graph, TRAIN, None).encoder.feature_names) == features


LEAKS = {
    "a copy": lambda y: np.array(list("abc"))[y],
    "finer classes": lambda y: [f"{k}-{rng.integers(20)}" for k in y],
    "a number": lambda y: y + rng.random(len(y)),
    "a number, wrong now and then": lambda y: np.where(rng.random(len(y)) < 0.01, 0, y),
    "a number or a word": lambda y: [k if rng.random() < 0.97 else "refused" for k in map(str, y)],
    "a flag for one class": lambda y: y == 1,
    "being blank": lambda y: np.where(y == 2, np.nan, rng.normal(size=len(y))),
    "a word": lambda y: [f"filed under {'xyz'[k]} as {rng.integers(10**6)}" for k in y],
    "a one-hot vector": lambda y: list(np.eye(3)[y]),
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_a_column_that_gives_the_label_away_is_asked_about(leak):
    labels = np.sort(rng.integers(3, size=600))
    data = {"odd": leak(labels)}, np.arange(600), labels
    with pytest.raises(InputError, match=r'(?s)"odd" gives the label away.*ignore=') as asked:
        encoded(*data)
    kind = re.search(r'columns={"odd": "(\w+)"}', str(asked.value))[1]
    assert encoded(*data, columns={"odd": kind}).leaks == ["odd"]
    assert not encoded(*data, ignore="odd").leaks


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02]])
def test_good_or_useless_columns_give_nothing_away_in_a_sorted_file(shares):
    labels = np.sort(rng.choice(2, 2000, p=shares))
    columns = {"good": 2 * labels + rng.normal(size=2000), "usual": rng.random(2000) < 0.995}
    columns["town"] = [f"t{k}" for k in rng.integers(900, size=2000)]
    assert "away" not in str(encoded(columns, np.arange(2000), labels).uses)


def test_a_stray_word_among_numbers_gets_a_feature_and_a_warning():
    with pytest.warns(DataWarning, match='row 60: "old" in "age" is no number'):
        _, x = fitted(age=[*map(str, rng.random(ROWS - 1)), "old"])
    assert x[-1].tolist() == [0, 1] and x[:40, 0].std() == pytest.approx(1)


def test_a_column_of_numbers_and_words_is_not_left_out_quietly():
    with pytest.warns(DataWarning, match='"size" mixes numbers'):
        fitted(size=[f"{k}{'kg' if k % 2 else 'lb'}" for k in range(ROWS)])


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


def test_an_unclear_column_follows_the_others_or_is_asked_about():
    thousands = [
        f"{k // 1000}.{k % 1000:03}" if k > 999 else str(k) for k in rng.integers(3000, size=ROWS)
    ]
    _, x = fitted(v=thousands, share=[f"0,{k}" for k in rng.integers(99, size=ROWS)])
    assert np.corrcoef(x[:, 0], [int(v.replace(".", "")) for v in thousands])[0, 1] > 0.9999
    with pytest.raises(InputError, match=r"(?s)decimals or thousands.*decimal="):
        fitted(v=thousands)
    np.testing.assert_array_equal(encoded({"v": thousands}, decimal=",").matrix[:, 0], x[:, 0])
    assert fitted(v=np.char.mod("%.3f", rng.uniform(1, 9, ROWS)))[0].columns[0].decimal_mark == "."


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


def test_vectors_that_numpy_cut_short_are_asked_about():
    with pytest.raises(InputError, match=r"(?s)cut short.*ignore="):
        fitted(v=[str(rng.random(2000)) for _ in range(ROWS)])


def test_a_new_file_cannot_overrule_the_stored_decimal_mark(write):
    def first_feature(encoder, path):
        table = read_table(path, "node")
        return dense(encoder.encode(Rows(table), 1, ""))[0, 0]

    v, w = (np.char.mod("%.2f", rng.uniform(2, 4, ROWS)) for _ in range(2))
    points, commas = fitted(v=v, w=w)[0], fitted(v=np.char.replace(v, ".", ","), w=w)[0]
    expected = encode(points, v=[3.125], w=[3.0])[0, 0]
    pd.DataFrame({"v": [3.125], "w": [3]}).to_excel("new.xlsx", index=False)
    assert first_feature(commas, "new.xlsx") == expected
    assert first_feature(commas, write("new.csv", "v,w\n3.1250,2.5\n")) == expected
    for encoder, text in (commas, "v,w\n3.125,2.5\n"), (points, "v;w\n3,125;3\n2,5;3\n"):
        with pytest.raises(InputError, match=r"new.csv, row 2: .* decimals or thousands"):
            first_feature(encoder, write("new.csv", text))
    with pytest.warns(DataWarning, match="3125 in .v. is far"):
        first_feature(commas, write("new.csv", "v,w\n3.125,3\n"))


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
    _, x = fitted(born=born.strftime(spelling))
    np.testing.assert_allclose(x, fitted(born=born)[1], atol=1e-6)
    older = {"born": pd.date_range("1925-01-20", periods=ROWS, freq="365D").strftime(spelling)}
    with pytest.raises(InputError, match="1930s or the 2030s"):
        encoded(older)
    assert encoded(older, columns={"born": "date"}).uses["born"].startswith("date")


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


@pytest.mark.parametrize("spelling", ["{} kg", "{}kg", "{},0 km/h", "{} °C", "{} m2", "{} years"])
def test_a_column_with_one_unit_is_numbers(spelling):
    values = rng.integers(40, 99, ROWS)
    encoder, x = fitted(v=list(map(spelling.format, values)))
    np.testing.assert_array_equal(x, fitted(v=values)[1])
    np.testing.assert_array_equal(
        encode(encoder, v=[spelling.format(values[0]), str(values[1])]), x[:2]
    )
    with pytest.raises(InputError, match=r'row 1: "v" is in .*"70 lb"'):
        encode(encoder, v=["70 lb"])


def test_a_multiplier_is_no_unit():
    with pytest.warns(DataWarning, match="mixes numbers"):
        fitted(v=[f"{k}k" if k % 2 else f"{k}0" for k in range(ROWS)])


def test_numbers_stay_numbers_and_no_two_values_merge():
    encoder, x = fitted(
        reynolds_number=rng.permutation(10**5)[:ROWS],
        rank=rng.permutation(ROWS) + 1,
        size=[*np.repeat(list("123"), ROWS // 3 - 1), "5+", "5+", ""],
        answer=np.resize(list("FNT"), ROWS),
    )
    assert encoder.feature_names == [
        "reynolds_number",
        "rank",
        "size",
        "size=5+",
        "answer=f",
        "answer=n",
        "answer=t",
    ]
    assert x[-2, 2] > x[:-3, 2].max() and x[-3:, 3].tolist() == [1, 1, 0]
    new = encode(encoder, reynolds_number=[5], rank=[5], size=["5+"], answer=["N"])
    assert new[0, 2:].tolist() == x[-2, 2:].tolist()


def test_numbers_with_many_different_words_are_asked_about():
    cells = {"v": [f"x{k}" if k < 25 else str(k / 4) for k in range(300)]}
    with pytest.raises(InputError, match=r'(?s)row 1: "v" mixes.*columns={"v": "category"}'):
        encoded(cells, labels=None)


@pytest.mark.parametrize(
    ("name", "cells", "kind", "features"),
    [
        ("zip", ["02134", "10001", "90210"], "number", ["zip"]),
        ("v", [1, 2, 5], "category", ["v=1", "v=2", "v=5"]),
        ("v", ["T", "no", "0"], "flag", ["v"]),
        ("v", ["red car", "red", "car"], "text", ["v has car", "v has red"]),
        ("v", ["1 1", "2 1", "3 3"], "list", ["v has 1", "v has 2", "v has 3"]),
        ("v", ["1;2", "2;3", "3;1"], "vector", ["v[0]", "v[1]"]),
        ("v", [45000, 45001, 45002], "date", ["v"]),
    ],
)
def test_a_named_kind_overrules_the_guess_in_training_and_after(name, cells, kind, features):
    found = encoded({name: cells * 20}, columns={name.upper(): kind})
    assert found.encoder.feature_names == features
    np.testing.assert_array_equal(encode(found.encoder, **{name: cells}), dense(found.matrix)[:3])


@pytest.mark.parametrize("kind", ["number", "flag", "date", "vector"])
def test_cells_that_are_not_of_the_named_kind_are_refused(kind):
    with pytest.raises(InputError, match=r'row 1: .*"red"'):
        encoded({"v": ["red", "blue"] * 30}, columns={"v": kind})


def test_a_kind_for_a_column_that_is_not_there_is_refused():
    with pytest.raises(InputError, match=r'no column "w" \(named by columns='):
        encoded({"v": range(ROWS)}, columns={"w": "number"})


def test_more_spellings_of_a_blank_hold_for_new_rows_too():
    cells = {"n": ["-999", "1.5", "3", "4"] * 15, "c": ["x", "a", r"\N", "b"] * 15}
    cells["day"] = ["x", "2024-01-01", "2024-01-02", "2024-01-03"] * 15
    found = encoded(cells, labels=None, na_values=["-999", "x"])
    assert found.encoder.feature_names == ["n", "n is blank", "c=a", "c=b", "day", "day is blank"]
    assert encode(found.encoder, n=[-999.0], c=["x"], day=["x"]).tolist() == [[0, 1, 0, 0, 0, 1]]


def test_digits_that_are_declared_as_text_are_categories():
    table = read_table(pd.DataFrame({"v": ["3", "14", "15"] * 20}), "node")
    table = replace(table, parts=(replace(table.parts[0], declared_text=frozenset("v")),))
    assert Chooser(table, TRAIN).choose("v")[0].terms == ["14", "15", "3"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda v: "[" + ", ".join(f"np.float64({x})" for x in v) + "]",
        lambda v: f"array({v}, dtype=float32)",
        lambda v: f"tensor([{v}], device='cuda:0', grad_fn=<AddBackward0>)",
        lambda v: "[" + ", ".join(f"tensor({x})" for x in v) + "]",
        lambda v: f"c{tuple(v)}",
        lambda v: ";".join(map(str, v)).replace(".", ","),
    ],
)
def test_printed_vectors_are_numbers(spell):
    vectors = rng.normal(size=(ROWS, 3)).round(4).tolist()
    encoder, x = fitted(v=list(map(spell, vectors)))
    np.testing.assert_array_equal(x, fitted(v=vectors)[1])
    np.testing.assert_array_equal(encode(encoder, v=[spell(vectors[0])]), x[:1])


@pytest.mark.parametrize(
    "spell", [float.hex, "np.float32({})".format, lambda v: f"{v:.3E}".replace("E", "D")]
)
def test_numbers_as_programs_print_them(spell):
    assert numbers(spell(-0.375), spell(1250.0)) == [-0.375, 1250]


def test_a_column_that_varies_is_never_left_out_unmentioned(caplog):
    with pytest.raises(InputError, match='vectors in "v" differ in length'):
        fitted(v=[rng.random(k % 5 + 2).tolist() for k in range(ROWS)])
    with pytest.raises(InputError, match="lists within lists"):
        fitted(v=[f"(3,[{k % 3}],[0.5])" for k in range(ROWS)])
    with pytest.warns(DataWarning, match='"v" is left out, as none of its tokens repeats'):
        fitted(v=[[f"a{k}", f"b{k}"] for k in range(ROWS)])
    with caplog.at_level(logging.INFO):
        fitted(**{f"key{c}": [f"u{k}" for k in range(ROWS)] for c in range(12)})
    assert '"key11"' in caplog.text


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: (days - pd.Timestamp("1899-12-30")).days,
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: days.as_unit("s").astype("int64"),
        lambda days: days.as_unit("ms").astype("int64"),
    ],
)
def test_numbers_are_dates_only_when_named_so(spell):
    assert encoded({"day": spell(DAYS)}).uses["day"].startswith("number")
    found = encoded({"day": spell(DAYS)}, columns={"day": "date"})
    np.testing.assert_allclose(found.matrix, fitted(day=DAYS)[1], atol=1e-6)
    for new in spell(DAYS[:1]), DAYS[:1].strftime("%Y-%m-%d"):
        np.testing.assert_allclose(encode(found.encoder, day=new), found.matrix[:1], atol=1e-6)


def days(*cells):
    return read_days(read_table(pd.DataFrame({"v": cells}), "node"), "v", None).tolist()


@pytest.mark.parametrize(
    "time",
    [
        "10:00 EST",
        "10:00:00 AM EST",
        "17:00 CEST",
        "17:00 GMT+2",
        "15:00 UTC",
        "15:00Z",
        "16:00+01:00[Europe/Paris]",
        "10:00:00 -0500 EST",
        "20:30 UTC+05:30",
    ],
)
def test_a_time_with_a_zone(time):
    assert days(f"1970-01-02 {time}") == pytest.approx([1 + 15 / 24])


@pytest.mark.parametrize("cell", ["2024-01-02 10:00 IST", "2024-02-30", "soon"])
def test_a_cell_that_is_no_date_is_never_made_blank(cell):
    with pytest.raises(InputError, match=r"(?s)row 2: .* is no date.*na_values="):
        days("2024-01-01", cell)
    with pytest.raises(InputError, match=r"row 1: .* is no date"):
        encode(fitted(day=DAYS)[0], day=[cell])


def test_zoned_times_are_read_without_a_database_of_zones():
    zoned = pa.chunked_array([pa.array([0, 86_400], pa.timestamp("s", "No/Such_Zone"))])
    table = Table(pa.table({"v": zoned}), (Part("t", np.arange(2)),))
    assert holds_dates(table, "v") and read_days(table, "v", None).tolist() == [0, 1]
    assert Chooser(table, np.arange(2)).choose("v")[0].kind == "date"


def test_the_order_of_day_and_month_can_be_named():
    cells = {"day": np.resize(["01/02/2024", "02/01/2024"], ROWS)}
    for order, first_is_later in ("day", True), ("month", False):
        found = encoded(cells, labels=None, date_order=order)
        assert (found.matrix[0, 0] > found.matrix[1, 0]) == first_is_later
        np.testing.assert_array_equal(encode(found.encoder, day=["01/02/2024"]), found.matrix[:1])


@pytest.mark.parametrize(
    ("trained", "cell", "others"),
    [
        (["1,200.5", "900", "1,500"], "1,234", ["2,5", "2.5", "1.000,5"]),
        (["1.200,5", "900", "1.500"], "1.234", ["2,5", "2.5"]),
        (["1", "900", "1500"], "1.234", ["2,5", "2.5"]),
        (["01/20/2024", "03/04/2024", "05/06/2024"], "01/02/2024", ["25/01/2024", "01/25/2024"]),
        (["a;b", "b;c", "c;a", "a", "c;b", "a;b;c"], "a;b", ["a|b|c", "x,y", "['a', 'c']"]),
        ([["a", "b"], ["c"], ["a", "c"]], "a;b", ["a|b|c", "a,c"]),
    ],
)
def test_a_new_row_has_one_answer_or_an_error_whatever_the_other_rows(trained, cell, others):
    encoder, _ = fitted(v=(trained * ROWS)[:ROWS])
    alone, answered = encode(encoder, v=[cell])[0], 0
    for other in others:
        with suppress(InputError):
            assert encode(encoder, v=[cell, other, other])[0].tolist() == alone.tolist()
            answered += 1
    assert answered


def test_a_column_that_showed_its_spelling_keeps_it_whatever_the_flags():
    cells = {"v": ["1.250", "2.5", "3"] * 20, "day": ["01/02/2024", "01/25/2024"] * 30}
    found = encoded(cells, labels=None, decimal=",", date_order="day")
    new = read_table(pd.DataFrame(cells)[:1], "node").with_conventions(found.encoder.conventions)
    np.testing.assert_array_equal(found.encoder.encode(Rows(new), 1, ""), found.matrix[:1])


def test_a_new_file_settles_what_training_never_saw():
    encoder, _ = fitted(day=DAYS, v=np.arange(ROWS) / 9)
    right = encode(encoder, day=["2021-02-01", "2021-02-25"], v=[1.234, 2.5])
    spelled = {"day": ["01/02/2021", "25/02/2021"], "v": ["1,234", "2,5"]}
    np.testing.assert_array_equal(encode(encoder, **spelled), right)
    for alone in {"day": ["01/02/2021"], "v": [1]}, {"day": [None], "v": ["1,234"]}:
        with pytest.raises(InputError, match=r"row 1: .*training had neither"):
            encode(encoder, **alone)


def test_a_new_list_with_another_separator_is_refused():
    encoder, _ = fitted(v=["a;b", "b;c", "c;a", "a", "c;b", "a;b;c"] * 10)
    with pytest.raises(InputError, match=r'row 2: "a\|b" in "v" has "\|".*training had ";"'):
        encode(encoder, v=["a;b", "a|b"])


def test_columns_stored_without_the_later_fields_read_words_as_blanks():
    stored = ENCODER.write(fitted(n=rng.random(ROWS), day=DAYS)[0])
    number, date = stored["columns"]
    del stored["conventions"], number["words"], number["unit"], date["numbering"], date["has_words"]
    number["has_words"] = True
    manifest = {"task": "classify", "readout": {}, "recipe": {}, "features": stored}
    upgraded = upgrade_manifest(manifest, version=1)["features"]
    with pytest.warns(DataWarning, match="is no number|is no date"):
        assert not encode(ENCODER.read(upgraded), n=["5+"], day=["soon"]).any()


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


def test_a_graph_without_a_table_stores_what_the_user_said(write):
    np.savez("g.npz", edges=[[0, 1, 2], [1, 2, 3]], x=np.eye(4), y=[0, 1, -100, 1])
    found = fit_encoder(gcnkit.read("g.npz", na_values="-100"), np.arange(2))
    assert "-100" in found.encoder.conventions.na_values
