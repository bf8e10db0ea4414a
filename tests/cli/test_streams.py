"""The program as a whole, with awkward standard streams and arguments."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import gcnkit
from gcnkit import cli
from gcnkit.cli import wildcards
from gcnkit.cli.groups import Reading, Tables
from gcnkit.data.example import example_tables

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full and a shell")


def run(line, **environment):
    return subprocess.run(
        ["sh", "-c", f'"$0" -m gcnkit {line}', sys.executable],
        capture_output=True,
        env=os.environ | environment,
        check=False,
    )


@on_linux
@pytest.mark.parametrize("ending", ["2>&1 | true", "2>/dev/full", "2>&-"])
def test_no_trouble_with_standard_error_costs_the_model(write, ending):
    nodes, edges = example_tables(100).values()
    nodes.assign(id=nodes["id"].mask(nodes.index == 0, "=1")).to_csv("nodes.csv", index=False)
    edges.replace(nodes["id"][0], "=1").to_csv("edges.csv", index=False)  # That id gets a warning.
    result = run(f"train . --preset kipf --epochs 2 {ending}")
    assert result.returncode == 0
    assert len(gcnkit.load("model").predict()) == 100 and Path("model/report.html").exists()


@on_linux
def test_what_standard_output_cannot_encode_is_escaped(write):
    result = run("example \u6771$(printf '\\377')", PYTHONIOENCODING="iso-8859-1", PYTHONUTF8="1")
    assert result.returncode == 0 and rb"Wrote \u6771\udcff/nodes.csv" in result.stdout


@on_linux
def test_a_full_standard_output_is_one_error():
    result = run("--version >/dev/full")
    assert result.returncode == 1
    assert result.stderr.startswith(b"Error: Standard output could not be written: No space")
    assert len(result.stderr.splitlines()) == 2


def test_on_windows_only_the_names_of_files_are_expanded(write, monkeypatch):
    for name in "a1.csv", "a2.csv", "b[1].csv", "b1.csv":
        write(name, "")
    options = {}
    monkeypatch.setattr(cli, "app", options.update)
    monkeypatch.setattr(cli, "prepare_streams", lambda: None)
    monkeypatch.setattr(cli, "gc", SimpleNamespace(set_threshold=int, freeze=int))
    cli.main()
    assert options["windows_expand_args"] is False
    monkeypatch.setattr(wildcards, "sys", SimpleNamespace(platform="win32"))
    calls = []
    monkeypatch.setattr(gcnkit, "read", lambda data, **keywords: calls.append((data, keywords)))
    tables = Tables(edges=["b[1].csv"], features=Path("a1*"))
    Reading(data=["a*.csv"], tables=tables, label=["~label"], ignore=["a*"]).read()
    [(data, keywords)] = calls
    assert data == ["a1.csv", "a2.csv"]
    expected = {"edges": ["b[1].csv"], "features": "a1.csv", "label": ["~label"], "ignore": ["a*"]}
    assert {name: keywords[name] for name in expected} == expected
