import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import gcnkit
from gcnkit.cli.commands import app

TRAIN = "train example --out model --epochs 3"


def run(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture(autouse=True)
def _example(write):
    run("example example")


def test_json_is_alone_on_stdout_and_epochs_are_lines_on_stderr():
    result = run(f"{TRAIN} --json")
    metrics = json.loads(result.stdout)
    assert metrics == json.loads(Path("model/metrics.json").read_text())
    assert list(metrics) == [
        *("task", "nodes", "edges", "best_epoch", "epoch_seconds"),
        *("train", "valid", "test", "baselines", "held_out", "trials", "training"),
        *("replace", "verdict", "history"),
    ]
    last = metrics["history"][-1]
    assert list(last) == ["epoch", "loss", "seconds", "train", "valid", "test"]
    scores = "  ".join(f"{p} {last[p]['accuracy']:.4f}" for p in ("train", "valid", "test"))
    assert f"\nepoch 3/3  loss {last['loss']:.4f}  accuracy: {scores}\n" in result.stderr


def test_the_command_and_the_library_give_the_same_model():
    run(f"{TRAIN} --seed 5 --preset kipf --hidden 9 --layers 3 --lr 0.1 --normalization mean")
    options = {"epochs": 3, "hidden": 9, "layers": 3, "lr": 0.1, "normalization": "mean"}
    expected = gcnkit.fit(gcnkit.read("example"), "kipf", 5, **options).predict()
    assert gcnkit.load("model").predict().equals(expected)
    assert list(pd.read_csv("model/predictions.csv"))[:5] == [
        *("id", "prediction", "confidence", "split", "p_biology")
    ]


def test_a_new_process_repeats_the_predictions_without_the_input_files():
    run(TRAIN)
    for file in Path("example").iterdir():
        file.unlink()
    subprocess.run(
        [sys.executable, "-m", "gcnkit", "predict", "model", "--out", "a.csv"], check=True
    )
    assert Path("a.csv").read_bytes() == Path("model/predictions.csv").read_bytes()


def test_new_nodes_to_parquet(write):
    run(TRAIN)
    pd.read_csv("example/nodes.csv")[:1].assign(id="new").to_csv("new.csv", index=False)
    write("links.csv", "source,target\nnew,p0001\n")
    result = run("predict model new.csv --edges links.csv --out scored.parquet --json")
    assert json.loads(result.stdout) == {"rows": 1, "out": "scored.parquet"}
    assert pd.read_parquet("scored.parquet")["id"].tolist() == ["new"]
    for out in "new.csv", "model/predictions.csv":
        assert "would be lost" in run(f"predict model new.csv --out {out} --overwrite", 2).stderr


def test_a_table_is_replaced_only_on_request_even_by_its_like():
    run(TRAIN)
    for command, name in ("predict", "a.csv"), ("predict", "a.parquet"), ("embed", "b.csv"):
        line, out = f"{command} model --out {name}", Path(name)
        run(line)
        written = out.read_bytes()
        out.write_bytes(written + b"checked")
        assert "--overwrite" in run(line, 2).stderr
        assert out.read_bytes() == written + b"checked"
        run(f"{line} --overwrite")
        assert out.read_bytes() == written


def test_a_table_needs_a_known_suffix():
    run(TRAIN)
    assert ".csv or .parquet" in run("predict model --out a.xlsx", 2).stderr


def test_embed_evaluate_and_explain():
    metrics = json.loads(run(f"{TRAIN} --hidden 9 --json").stdout)
    run("embed model --out vectors.csv")
    assert pd.read_csv("vectors.csv").shape == (1000, 10)
    assert "would be lost" in run("embed model --out model/predictions.csv", 2).stderr
    assert (
        json.loads(run("evaluate model --json").stdout)["accuracy"] == metrics["test"]["accuracy"]
    )
    assert f"{metrics['test']['accuracy']:.4f}" in run("evaluate model").stdout
    found = json.loads(run("explain model p0007 --top 3 --json").stdout)
    assert len(found["neighbours"]) == len(found["columns"]) == 3
    assert found["neighbours"][0]["id"] in run("explain model p0007").stdout


def test_an_existing_model_is_refused_before_training():
    run(TRAIN)
    assert run(TRAIN, 2).stderr.startswith("Error: model holds a model already.")
    run(f"{TRAIN} --overwrite")


def test_example_keeps_a_users_file(write):
    write("example/edges.csv", "mine")
    run("example example", 2)
    assert Path("example/edges.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train", "No data is given"),
        ("train nowhere", "nowhere does not exist"),
        ("train example/nodes.csv", "--edges"),
        ("train example --edges bad.csv", 'bad.csv, row 2: target "nobody" is not an id'),
        ("train example --label topic", 'no column "topic"'),
        ("train example --ignore label", "--label"),
        ("train example --folds 1", "--folds is 1"),
        ("train example --split-by day", 'no column "day"'),
        ("tune example --minutes 0", "--minutes is 0"),
        ("train example --epochs 0", "--epochs is 0"),
        pytest.param(f"train example --epochs {'9' * 401}", "is 1.00e+401", id="long number"),
        pytest.param(f"train example --out {'m' * 300}", "can't be written", id="long name"),
        ("train example --out example --overwrite", "not a gcnkit model"),
        ("train example --out bad.csv/model", "not a writable folder"),
        ("train example --out .", "current folder"),
        ("predict example --out a.csv", "not a gcnkit model"),
    ],
)
def test_bad_input_gets_one_error_and_status_2(write, line, message):
    write("bad.csv", "source,target\np0001,nobody\n")
    result = run(line, 2)
    assert message in result.stderr
    assert (result.stderr.count("Error:"), result.stdout) == (1, "")
    assert not Path("model").exists()


def test_a_diverging_run_has_status_1():
    assert "NaN" in run(f"{TRAIN} --lr 1e30", 1).stderr


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gcnkit", "train", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "numba", "pandas", "pyarrow"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "gcnkit", *TRAIN.split()]
    child, shown = subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}), b""
    os.close(theirs)
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
        while more := terminal.read(4096):  # On Linux, this ends with an error.
            shown += more
    assert child.wait() == 0
    shown = shown.decode()
    assert "━" in shown
    assert "epoch 1/3" not in shown
