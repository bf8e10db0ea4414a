"""What programs may rely on: ``public_surface.txt``, which is what the user docs show.

It may gain lines, but never lose or change one. A line is a name, a parameter with its default and
its place, or a command with its flags.
"""

import inspect
import re
from functools import reduce
from pathlib import Path

import typer.main

import gcnkit
from gcnkit import nn
from gcnkit.cli.commands import app

ROOT = Path(__file__).parents[1]
LINES = (ROOT / "tests/public_surface.txt").read_text().splitlines()
COMMANDS = [line for line in LINES if line.startswith("gcnkit ")]
PARAMETERS = [line for line in LINES if "(" in line]
NAMES = [line for line in LINES if " " not in line]


def code_of(page):
    spans = re.findall(r"(?s)```\w*\n(.*?)```|`([^`]+)`", page.read_text("utf-8"))
    return " ".join(block or span for block, span in spans)


PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
CODE = [code_of(page) for page in PAGES if page.name != "architecture.md"]
FLAGS_SHOWN = set(re.findall(r"--[\w-]+", " ".join(CODE)))
WORDS_SHOWN = [set(re.findall(r"\w+", code)) for code in CODE]


def find(name):
    """Some attributes of a module exist only once it is built."""
    built = {
        nn.GCN: nn.GCN(2, 2, 2, 2, 0.0),
        nn.GCNConv: nn.GCNConv(2, 2),
        nn.EdgeImportance: nn.EdgeImportance(gcnkit.Adjacency.from_edges([0], [1])),
    }

    def look_up(owner, member):
        return getattr(owner if hasattr(owner, member) else built.get(owner, owner), member)

    return reduce(look_up, name.split(".")[1:], gcnkit)


def parameters_of(name):
    for place, one in enumerate(inspect.signature(find(name)).parameters.values()):
        if one.name != "self":
            where = "by name" if one.kind is one.KEYWORD_ONLY else f"at {place}"
            default = "" if one.default is one.empty else f"={one.default!r}"
            yield f"{name}({one.name}{default}) {where}"


def test_each_name_exists_with_its_parameters():
    for name in NAMES:
        find(name)
    callables = {line.partition("(")[0] for line in PARAMETERS}
    assert set(PARAMETERS) - {line for name in callables for line in parameters_of(name)} == set()


def test_the_commands_have_just_these_flags():
    lines = []
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for one in command.params for flag in one.opts if flag.startswith("--")]
        lines.append(" ".join(["gcnkit", name, *sorted(flags)]))
    assert lines == COMMANDS


def test_all_that_is_exported_is_listed():
    exported = [f"{module.__name__}.{name}" for module in (gcnkit, nn) for name in module.__all__]
    exported += [f"gcnkit.Model.{name}" for name in vars(gcnkit.Model) if name[0] != "_"]
    functions = [name for name in exported if inspect.isfunction(find(name))]
    parameters = [line for name in functions for line in parameters_of(name)]
    assert {*exported, *parameters} - set(LINES) == set()


def test_the_docs_show_each_name_on_a_page_with_its_owner():
    names = [name.removesuffix(".forward") for name in NAMES]  # The docs call a module itself.
    missing = [
        name
        for name in names
        if not any(words.issuperset(name.split(".")[-2:]) for words in WORDS_SHOWN)
    ]
    assert missing == []


def test_the_docs_show_each_parameter_and_flag():
    keywords = {flag[2:].replace("-", "_") for flag in FLAGS_SHOWN}.union(*WORDS_SHOWN)
    assert [line for line in PARAMETERS if re.search(r"\((\w+)", line)[1] not in keywords] == []
    assert {flag for line in COMMANDS for flag in line.split()[2:]} - FLAGS_SHOWN == set()
