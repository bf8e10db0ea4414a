"""Models of databases: the rule of time, what they can find, and putting them to work."""

import json
import re
import warnings
from datetime import timedelta
from pathlib import Path

import databases
import numpy as np
import pandas as pd
import pytest
from databases import between, make_tables, make_targets, on_day, read
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.cli.commands import app

QUICK = {"epochs": 2, "hidden": 8}
ORDERING = {"future": "any:orders", "horizon": "15d"}


def rewrite_the_future(tables, moment, rng, deleting):
    """Each row after the moment is deleted, or gets other values and points elsewhere."""
    changed = dict(tables)
    for name, rows in tables.items():
        if "at" not in rows:
            continue
        is_later = (rows["at"] > moment).to_numpy()
        if deleting:
            changed[name] = rows[~is_later]
            continue
        changed[name] = rows = rows.copy()
        for column in rows.columns.difference([databases.SCHEMA[name]["key"] or ""]):
            rows.loc[is_later, column] = rng.permutation(np.array(rows.loc[is_later, column]))
        if "total" in rows:
            rows.loc[is_later, "total"] *= 1e12
    return changed


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "question", [ORDERING, {"table": "products", "future": "sum:items.pieces", "horizon": "10d"}]
)
def test_no_later_row_bears_on_a_prediction(monkeypatch, seed, question):
    monkeypatch.setattr("gcnkit.training.tasks.kinds.database.BLENDS", [0.5])  # Both have a say.
    tables, rng = make_tables(seed, 60, untidy=True), np.random.default_rng(seed)
    model = gcnkit.fit(read(tables, **question), **QUICK)
    for day in rng.integers(20, 190, size=2):
        moment = on_day(day)
        wanted = model.predict(tables, at=moment)
        assert wanted.select_dtypes("floating").nunique().max() > 5
        for deleting in True, False:
            found = model.predict(rewrite_the_future(tables, moment, rng, deleting), at=moment)
            assert_frame_equal(found, wanted, check_exact=True)


def test_rows_after_the_validation_examples_bear_on_no_weight():
    tables = make_tables(0, 60)
    targets = make_targets(
        tables, lambda t: tables["customers"]["tier"].eq("gold") ^ (t.day % 2 > 0)
    )
    first = gcnkit.fit(read(tables, targets=targets), **QUICK).predict().query("split != 'test'")
    changed = rewrite_the_future(tables, first["time"].max(), np.random.default_rng(0), True)
    second = gcnkit.fit(read(changed, targets=targets), **QUICK).predict().query("split != 'test'")
    assert_frame_equal(first, second)


def score(tables, label_of, **settings):
    targets = make_targets(tables, label_of)
    assert 0.1 < targets["label"].mean() < 0.9
    return gcnkit.fit(read(tables, targets=targets), **settings).metrics


def test_a_label_that_only_the_future_reveals_scores_as_chance():
    tables = make_tables(0)
    metrics = score(
        tables, lambda t: between(tables["orders"], t, 0, 15).groupby("customer_id").size() > 0
    )
    assert abs(metrics["test"]["roc_auc"] - 0.5) < 0.07


def test_a_signal_two_keys_away_is_found():
    tables = make_tables(0)
    bought = tables["orders"].merge(tables["items"]).merge(tables["products"]).query("aisle == 'c'")
    metrics = score(tables, lambda t: between(bought, t, -45, 0).groupby("customer_id").size() > 0)
    assert metrics["test"]["roc_auc"] > 0.97
    assert metrics["baselines"]["features_only"]["roc_auc"] < 0.6


def test_a_signal_in_a_timeless_neighbours_recent_events_is_found():
    tables = make_tables(0)
    heard = tables["alerts"].merge(tables["customers"][["customer_id", "region_id"]])
    metrics = score(tables, lambda t: between(heard, t, -15, 0).groupby("customer_id").size() > 0)
    assert metrics["test"]["roc_auc"] > 0.97


def test_a_signal_in_the_order_of_events_is_found():
    tables = make_tables(0)
    orders = tables["orders"].sort_values("at", kind="stable")

    def went_from_web_to_shop(moment):
        channels = between(orders, moment, -999, 0).groupby("customer_id")["channel"]
        return channels.agg(lambda c: c.tolist()[-2:] == ["web", "shop"]).astype(bool)

    assert score(tables, went_from_web_to_shop)["test"]["roc_auc"] > 0.97


def test_without_times_labels_travel_and_none_comes_back_to_itself():
    rng = np.random.default_rng(0)
    papers = pd.DataFrame({"paper_id": range(900), "venue_id": np.arange(900) % 100})
    tables = {"papers": papers, "venues": pd.DataFrame({"venue_id": range(100)})}
    scores = []
    for labels in rng.integers(2, size=100)[papers["venue_id"]], rng.integers(2, size=900):
        tables["papers"] = papers.assign(topic=labels)
        model = gcnkit.fit(gcnkit.read(tables, table="papers", label="topic"))
        scores.append(model.metrics)
        shuffled = tables | {"papers": papers.sample(frac=1, random_state=0)}
        again = model.predict(shuffled).sort_values("id")
        np.testing.assert_allclose(again["p_1"], model.predict()["p_1"], atol=1e-5)
    assert scores[0]["test"]["accuracy"] > 0.95
    assert max(scores[1][part]["accuracy"] for part in ("train", "test")) < 0.68


@pytest.mark.parametrize(
    "future", ["any:orders", "count:items", "sum:orders.total", "mean:orders.total"]
)
def test_the_labels_are_what_came_in_the_next_horizon(future):
    tables = make_tables(0, 30)
    dataset = read(tables, future=future, horizon="15d")
    rows = tables["orders"].merge(tables["items"]) if "items" in future else tables["orders"]
    kind = future.split(":")[0]
    moments = pd.to_datetime(dataset.moments, unit="us")
    assert moments.max() + pd.Timedelta("15D") == tables["orders"]["at"].max()
    for k in range(0, len(moments), 7):
        own = between(rows, moments[k], 0, 15).query(f"customer_id == {dataset.examples.entity[k]}")
        wanted = {"any": min(len(own), 1), "count": len(own)}.get(kind, own["total"].agg(kind))
        assert dataset.labels.spell()[k] == pytest.approx(wanted, nan_ok=True)


def test_no_label_reaches_into_a_later_part():
    tables = make_tables(0, 30)
    targets = make_targets(tables, lambda t: tables["customers"]["tier"].eq("gold"))
    split = read(tables, targets=targets, horizon="20d").holdout(0).split()
    train, valid, test = (targets["at"][split == part] for part in range(3))
    assert (valid.min() - train.max()).days == (test.min() - valid.max()).days == 30


def test_someone_who_is_not_yet_known_is_no_example():
    tables = make_tables(0, 30)
    tables["orders"] = tables["orders"].query("customer_id != 3 or at > '2024-05-01'")
    schema = databases.SCHEMA | {"customers": {"time": False, "references": {}, "ignore": ["at"]}}
    dataset = gcnkit.read(tables, schema=schema, table="customers", **ORDERING)
    assert (
        dataset.moments[dataset.examples.entity == 3].min() > pd.Timestamp("2024-05-01").value / 1e3
    )


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (ORDERING | {"horizon": "90d"}, "span only 199d"),
        ({"future": "any:orders"}, "needs horizon"),
        (ORDERING | {"future": "sum:orders"}, "names no column"),
        (ORDERING | {"future": "all:orders"}, "Write any:TABLE"),
        (ORDERING | {"future": "any:alerts"}, "No reference leads"),
        (ORDERING | {"future": "any:products"}, "has no time"),
        (ORDERING | {"table": "clients"}, '"clients", which is not in the data'),
        (
            {"targets": pd.DataFrame({"customer_id": [1, 99], "at": on_day([9, 9]), "y": 1})},
            '99" in',
        ),
        ({"targets": pd.DataFrame({"customer_id": [1, 2], "y": [0, 1]})}, "when each example is"),
        ({"targets": pd.DataFrame({"customer_id": [1], "at": [7], "y": 1}), "time": "at"}, "dates"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(question, message):
    with pytest.raises(InputError, match=message):
        read(make_tables(0, 30), **question)


def test_a_column_that_gives_the_label_away_is_asked_about():
    tables = make_tables(0)
    tables["customers"]["is_gold"] = tables["customers"]["tier"] == "gold"
    with pytest.raises(InputError, match=r'ignore="customers\.tier"'):
        gcnkit.fit(read(tables, label="is_gold"), **QUICK)
    model = gcnkit.fit(read(tables, label="is_gold", ignore="customers.tier"), **QUICK)
    assert model.metrics["test"]["roc_auc"] < 0.7


@pytest.mark.parametrize("kept_up", ["count", "max"])
def test_a_total_or_last_date_that_was_kept_up_to_date_is_noticed(kept_up):
    tables = make_tables(0)
    times = tables["orders"].groupby("customer_id")["at"]
    tables["customers"]["so_far"] = times.agg(kept_up)
    with pytest.warns(DataWarning, match='"so_far" follows each row\'s later "orders"'):
        model = gcnkit.fit(read(tables, **ORDERING), **QUICK)
    assert any('too good if "customers.so_far"' in line for line in model.metrics["verdict"])


def list_suspects(tables, **question):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gcnkit.inspect(gcnkit.read(tables, **question))
    return set(
        re.findall(
            r'leaks the future: pass ignore="(.+?)"', " ".join(str(w.message) for w in caught)
        )
    )


def test_the_overwritten_columns_of_a_real_dump_are_noticed(real_data):
    stats = real_data / "databases/stats"
    tables = {path.stem: pd.read_parquet(path) for path in (stats / "tables").iterdir()}
    totals = pd.read_parquet(stats / "as_of_dump/users.parquet")
    tables["users"] = tables["users"].merge(totals, on="Id")
    found = list_suspects(tables, table="users", targets=stats / "targets/user-badge.parquet")
    assert found == {f"users.{name}" for name in totals.columns.drop("Id")}


@pytest.mark.parametrize("task", ["top3", "dnf"])
def test_a_date_of_birth_is_not_taken_for_an_overwritten_column(real_data, task):
    f1 = real_data / "databases/f1"
    targets = f1 / f"targets/driver-{task}.csv.gz"
    assert list_suspects(f1 / "tables", table="drivers", targets=targets) == set()


def run(command):
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_shop_from_its_tables_to_next_months_list(write):
    run("example shop --kind shop")
    tables = json.loads(run("inspect shop --json --write-schema schema.toml"))["tables"]
    assert tables["orders"]["references"] == {"customer_id": "customers"}
    question = "shop --schema schema.toml --table customers --future any:orders --horizon 30d"
    metrics = json.loads(run(f"train {question} --out model --json"))
    assert metrics["test"]["roc_auc"] > metrics["baselines"]["last_label"]["roc_auc"] + 0.08
    assert (
        "finished already" in CliRunner().invoke(app, f"train {question} --resume".split()).output
    )
    assert "data:image/svg+xml" in Path("model/report.html").read_text()

    stored = pd.read_csv("model/predictions.csv")
    assert list(stored)[:3] == ["id", "time", "prediction"]
    tested = stored.query("split == 'test'")
    tested[["id", "time"]].to_csv("targets.csv", index=False)
    run("predict model shop --targets targets.csv --out again.csv")
    np.testing.assert_allclose(pd.read_csv("again.csv")["p_1"], tested["p_1"], atol=1e-5)
    run(f"predict model --at {tested['time'].max()[:10]} --out everyone.csv")
    last = tested[tested["time"] == tested["time"].max()]
    everyone = pd.read_csv("everyone.csv").set_index("id")
    np.testing.assert_allclose(everyone["p_1"][last["id"]], last["p_1"], atol=1e-5)

    evaluated = json.loads(run("evaluate model shop --json"))
    assert evaluated["roc_auc"] == pytest.approx(metrics["test"]["roc_auc"], abs=1e-4)
    assert evaluated["left_out"] == len(stored) - len(tested)
    explained = json.loads(run(f"explain model {last['id'].iloc[0]} --json"))
    assert explained["confidence"] == pytest.approx(last["confidence"].iloc[0], abs=1e-5)
    assert (
        "orders" in explained["tables"][0]["name"] and explained["columns"] and explained["windows"]
    )
    assert "Window" in run(f"explain model {last['id'].iloc[0]}")


def test_the_explanation_names_the_planted_table_and_window():
    tables = make_tables(0, 150)
    heard = tables["alerts"].merge(tables["customers"][["customer_id", "region_id"]])
    targets = make_targets(
        tables, lambda t: between(heard, t, -15, 0).groupby("customer_id").size() > 0
    )
    model = gcnkit.fit(read(tables, targets=targets))
    stored = model.predict()
    assert roc_auc_score(targets["label"], stored["p_1"]) > 0.97
    usual = int(targets["label"].mean() > 0.5)
    row = targets[targets["label"] != usual].iloc[-1]
    found = model.explain(int(row["customer_id"]), at=row["at"])
    assert found["tables"][0]["name"] == "customers > regions > alerts"


def test_an_interrupted_run_resumes_to_the_same_model(write, monkeypatch):
    from gcnkit.training.recipe import Optimization
    from gcnkit.training.storage import checkpoints

    monkeypatch.setattr(checkpoints, "LONG_EPOCH", 0)
    dataset, rate, settings = (
        read(make_tables(0, 45), **ORDERING),
        Optimization.lr_at,
        QUICK | {"epochs": 4},
    )
    with monkeypatch.context() as patch:
        patch.setattr(Optimization, "lr_at", lambda self, epoch: rate(self, epoch) / (epoch != 3))
        with pytest.raises(ZeroDivisionError):
            gcnkit.fit(dataset, checkpoint="run", **settings)
    assert list(Path("run").glob("trial-*"))
    resumed = gcnkit.fit(dataset, checkpoint="run", **settings)
    assert_frame_equal(resumed.predict(), gcnkit.fit(dataset, **settings).predict())


@pytest.mark.parametrize("label", ["kind", ["is_gold", "is_early"]])
def test_several_classes_or_flags_are_learned_in_folds_and_embedded(label):
    tables = make_tables(0, 240)
    customers = tables["customers"].drop(columns="at")
    regions = tables["regions"].assign(area=np.arange(80) % 4)
    area = regions["area"][customers["region_id"]].to_numpy()
    labels = pd.DataFrame({"kind": np.array(list("abcd"))[area], "is_gold": area % 2})
    labels["is_early"] = area // 2
    given = {"customers": customers.join(labels[label]), "regions": regions}
    model = gcnkit.fit(gcnkit.read(given, table="customers", label=label), folds=2)
    assert model.metrics["test"]["macro_f1"] > 0.9
    assert model.embed().shape == (240, 1 + 96)


def test_tuning_a_database_gives_a_model():
    model = gcnkit.tune(read(make_tables(0, 45), **ORDERING), minutes=0.1)
    assert model.metrics["trials"] and "trees" in model.metrics["baselines"]


@pytest.fixture(scope="module")
def of_the_future():
    tables = make_tables(0, 90)
    return tables, gcnkit.fit(
        read(tables, future="any:orders", horizon=timedelta(days=15)), **QUICK
    )


def test_evaluate_takes_the_examples_of_the_time_that_is_given(of_the_future):
    tables, model = of_the_future
    stored = model.predict()
    moment = stored["time"].max()
    for data in None, tables:
        found = model.evaluate(data, at=moment)
        assert found["rows"] == (stored["time"] == moment).sum() < model.evaluate()["rows"]
    with pytest.raises(InputError, match="names a column of targets"):
        model.evaluate(label="ordered")


def test_the_top_of_a_database_are_as_of_its_end(of_the_future):
    tables, model = of_the_future
    assert_frame_equal(model.predict(top=20), model.predict(tables, top=20))


def test_a_time_long_after_the_data_is_pointed_out(of_the_future):
    with pytest.warns(DataWarning, match="The data ends at"):
        of_the_future[1].predict(at="2040-01-01")


def test_the_verdict_and_an_explanation_are_in_the_datas_own_terms(of_the_future):
    tables, model = of_the_future
    tested = model.predict().query("split == 'test'")["time"]
    assert str(tested.max().date()) in model.metrics["verdict"][-1]
    assert '"1" has orders in the next 15d' in model.metrics["verdict"][-1]
    customer = tables["customers"].iloc[0]
    found = model.explain(int(customer["customer_id"]), top=1000)
    shown = {
        c["name"].removeprefix("customers."): c["value"] for c in found["columns"] if "value" in c
    }
    assert shown and all(str(customer[name]).startswith(text[:4]) for name, text in shown.items())


def test_like_keeps_a_horizon_that_was_no_text(of_the_future):
    tables, model = of_the_future
    assert gcnkit.read(tables, like=model).horizon == model._state.dataset.horizon
