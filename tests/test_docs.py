"""Each page's examples, run in order in an empty folder."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from gcnkit.cli.commands import app
from gcnkit.training.search import auto

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(page):
    """Python blocks, and the gcnkit commands of shell blocks."""
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            yield code
        else:
            commands = map(shlex.split, re.split(r"\n|&&", code))
            yield from (words[1:] for words in commands if words[:1] == ["gcnkit"])


def write_stand_ins(monkeypatch):
    """Small generated data, in the places and the forms of the public data that is downloaded."""
    monkeypatch.setattr(auto, "SEARCH_COST", 0.0)
    monkeypatch.setenv("GCNKIT_CACHE", "cache")
    for folder in "cache/cora", "MUTAG":
        Path(folder).mkdir(parents=True)
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(1600, 1800), "word": rng.normal(size=200)})
    noisy = nodes["word"] + rng.normal(size=200)
    nodes.assign(label=np.where(noisy > 0, "a", "b")).to_csv("cache/cora/nodes.csv", index=False)
    edges = pd.DataFrame(rng.integers(1600, 1800, (600, 2)), columns=["id_1", "id_2"])
    for path in "cache/cora/edges.csv", "edges.csv":
        edges.to_csv(path, index=False)
    atoms = np.arange(1, 121).reshape(40, 3)
    bonds = np.vstack([atoms[:, :2], atoms[:, 1:]])
    files = {
        "A": np.vstack([bonds, bonds[:, ::-1]]),
        "graph_indicator": np.arange(1, 41).repeat(3),
        "graph_labels": np.resize([-1, 1], 40),
        "node_labels": rng.integers(3, size=120),
    }
    for name, values in files.items():
        np.savetxt(f"MUTAG/MUTAG_{name}.txt", values, "%d", ", ")


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples_run(page, write, monkeypatch):
    if page.parent.name == "examples":
        write_stand_ins(monkeypatch)
    names = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example.replace("50_000", "500"), page.name, "exec"), names)
        else:
            result = CliRunner().invoke(app, example, catch_exceptions=False)
            assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
