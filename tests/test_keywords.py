"""A Python user's messages name keywords, and the user's own text is never reworded."""

import ast
import inspect
import re
from collections import deque
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from typer.testing import CliRunner

import gcnkit
from gcnkit import DataWarning, InputError, keywords
from gcnkit.cli.commands import app
from gcnkit.errors import quote, warn
from gcnkit.keywords import reword_for_python

SOURCE = Path(gcnkit.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
NO_MESSAGES = "cli", "keywords.py", "command.py", "text.py"  # These write or print commands.
TORCHRUNS = {"--master-addr"}


@pytest.fixture(autouse=True)
def _no_texts_of_other_tests(monkeypatch):
    monkeypatch.setattr(keywords, "_users_texts", deque())


def texts_in_source():
    """Every string but the docstrings."""
    for file in SOURCE.rglob("*.py"):
        if set(file.relative_to(SOURCE).parts).isdisjoint(NO_MESSAGES):
            nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.Constant) and node not in docstrings:
                    yield str(node.value)


def test_every_flag_in_a_message_has_a_keyword_form():
    texts = [text for text in texts_in_source() if FLAG.search(text)]
    assert len(texts) > 100
    left = {flag for text in texts for flag in FLAG.findall(reword_for_python(text))}
    assert left == TORCHRUNS


def test_every_flag_becomes_a_keyword_that_python_takes():
    """Some messages make a flag's name as they run, so the source's strings don't show it."""
    model = gcnkit.Model
    functions = gcnkit.read, gcnkit.fit, gcnkit.tune, gcnkit.show, gcnkit.example, model.predict
    functions += gcnkit.inspect, gcnkit.serve
    taken = {name for function in functions for name in inspect.signature(function).parameters}
    commands = typer.main.get_command(app).commands.values()
    options = [option for command in commands for option in command.params]
    flags = {flag for option in options for flag in (*option.opts, *option.secondary_opts)}
    flags = set(filter(FLAG.match, flags)) - {"--json"}
    assert {reword_for_python(flag).partition("=")[0] for flag in flags} - taken == set()


def test_every_phrase_that_is_reworded_is_in_some_message():
    texts = "\0".join(texts_in_source())
    assert [phrase for phrase in keywords._PHRASES if phrase not in texts] == []


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            'Pass --split-by "date", or --transductive.',
            'Pass split_by="date", or transductive=True.',
        ),
        ('pass --column "a=b=category".', 'pass columns={"a=b": "category"}.'),
        ('or --class "NA" to keep it', 'or classes="NA" to keep it'),
        ("or --no-directed to take", "or directed=False to take"),
        ("pass --source 1 --target 2.", "pass source=1, target=2."),
        ("--top 1,000 for 3 nodes", "top=1_000 for 3 nodes"),
        ("pass --unknown-nodes drop.", 'pass unknown_nodes="drop".'),
        ('Pass --decimal "," for decimals', 'Pass decimal="," for decimals'),
        ("--weight-decay is -1.", "weight_decay is -1."),
        ("pass --edges a b/edge.csv.gz --task link", 'pass edges="a b/edge.csv.gz", task="link"'),
        ("Name it with --id.", "Name it with id=."),
    ],
)
def test_a_flag_and_its_value_become_python(written, shown):
    assert str(InputError(written)) == shown
    with pytest.warns(DataWarning, match=f"^{re.escape(shown)}$"):
        warn(written)


@pytest.mark.parametrize("text", ["--label", "a --label b", 'a" --label "b', "Run this command"])
def test_a_cell_or_a_column_is_never_reworded(text):
    edges = pd.DataFrame({"source": ["a", "a"], "target": ["b", text]})
    nodes = pd.DataFrame({"id": ["a", "b"], "topic": ["x", "y"]})
    with pytest.raises(InputError, match=f'(?s)target "{text}" is not.*unknown_nodes="drop"'):
        gcnkit.read(nodes, edges=edges)
    with pytest.raises(InputError, match=rf'no column "{text}" \(named by ignore=\)'):
        gcnkit.read(nodes, edges=edges.assign(target="b"), ignore=text)
    error = InputError(f"Pass --ignore {quote(text)}, or --column {quote(f'{text}=list')}.")
    assert str(error) == f'Pass ignore="{text}", or columns={{"{text}": "list"}}.'


@pytest.mark.parametrize("name", ["--label.csv", "my --label file.csv", "a --overwrite (1).csv"])
def test_a_files_name_is_never_reworded_even_in_a_later_call(write, name):
    with pytest.raises(InputError, match=f"^{re.escape(name)} does not exist"):
        gcnkit.read(name)
    edges = write("edges.csv", "source,target\nn0,n1\n")
    rows = "".join(f"n{k},{'xy'[k % 2]}\n" for k in range(20))
    graph = gcnkit.read(write(name, f"id,topic\n{rows}"), edges=edges)
    with pytest.raises(InputError, match=f"(?s)^{re.escape(name)} has no labels.* with label=,"):
        gcnkit.fit(graph)


def test_the_command_names_flags_and_leaves_python_its_keywords(write):
    gcnkit.example(".")
    assert "with --edges." in CliRunner().invoke(app, ["train", "nodes.csv"]).stderr
    with pytest.raises(InputError, match="with edges="):
        gcnkit.read("nodes.csv")
